"""The headers of NumPy's .npy files, and the members of its .npz archives."""

import io
import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.streams import BEST_DEFLATE_RATIO

_MAX_HEADER_BYTES = 1 << 14
MAX_ARRAYS = 1000
_BEST_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: BEST_DEFLATE_RATIO}


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def as_frames(self) -> tuple[int, tuple[int, ...]] | None:
        """Return the count and the shape of the frames, or None if the array is not frames."""
        shape = self.shape
        axes = 3 if len(shape) == 4 or (len(shape) == 3 and shape[2] in (3, 4)) else 2
        return (math.prod(shape[:-axes]), shape[-axes:]) if len(shape) - axes in (0, 1) else None


def read_header(file: IO[bytes]) -> NpyHeader:
    """Read a .npy header. NumPy's own reader accepts any stated length, and negative sizes."""
    old = np.lib.format.read_magic(file) == (1, 0)
    stated = file.read(2 if old else 4)
    if (length := int.from_bytes(stated, "little")) > _MAX_HEADER_BYTES:
        raise InputError(f"an array's header of {length:,} bytes is past the limit of {_MAX_HEADER_BYTES:,}")
    parse = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, column_major, dtype = parse(io.BytesIO(stated + file.read(length)))
    if min(shape, default=0) < 0:
        raise InputError(f"it is damaged: an array cannot have the shape {shape}")
    return NpyHeader(shape, column_major, dtype)


def write_header(file: IO[bytes], shape: Sequence[int], dtype: np.dtype) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, header)


def check_array_count(count: int) -> None:
    if count > MAX_ARRAYS:
        raise InputError(f"its {count:,} arrays are past the limit of {MAX_ARRAYS:,}")


def array_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return an archive's .npy members, having checked that the file is large enough to hold them."""
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    check_array_count(len(members))
    if any(member.compress_type not in _BEST_RATIOS for member in members):
        raise InputError("it is not compressed as NumPy compresses; save it with numpy.savez_compressed")
    needed = sum(max(it.compress_size, it.file_size // _BEST_RATIOS[it.compress_type]) for it in members)
    check_length(Path(str(archive.filename)).stat().st_size, needed)
    return members
