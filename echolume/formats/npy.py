"""NumPy's .npy files."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.excerpt import Excerpt
from echolume.formats.raw import frames_at
from echolume.formats.record import MAX_RECORD_BYTES, Record
from echolume.formats.staging import open_output

_MAX_HEADER_BYTES = 1 << 14


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """NumPy would read a header of whatever length the file states, and lets negative sizes pass."""
    old = np.lib.format.read_magic(file) == (1, 0)
    stated = file.read(2 if old else 4)
    if (length := int.from_bytes(stated, "little")) > _MAX_HEADER_BYTES:
        raise InputError(f"an array's header of {length:,} bytes is past the limit of {_MAX_HEADER_BYTES:,}")
    parse = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, column_major, dtype = parse(io.BytesIO(stated + file.read(length)))
    if min(shape, default=0) < 0:
        raise InputError(f"it is damaged: an array cannot have the shape {shape}")
    return shape, column_major, dtype


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        shape, column_major, dtype = read_header(file)
        offset = file.tell()
    if dtype.kind not in "uifb":
        raise InputError(f"the array holds {dtype}, not integers or floats")
    colour = len(shape) == 4 or (len(shape) == 3 and shape[2] in (3, 4))
    frame_axes = 3 if colour else 2
    if len(shape) - frame_axes not in (0, 1):
        raise InputError(f"an array of shape {shape} is neither a frame nor a stack of frames")
    count, frame_shape = math.prod(shape[:-frame_axes]), shape[-frame_axes:]
    decode = frames_at(path, offset, count, frame_shape, dtype)

    def decode_interleaved(index: int) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, (count, *frame_shape), "F")[index])

    return Clip(path.name, count, decode_interleaved if column_major else decode)


def write(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    """The record is a second array in the file, as NumPy allows. `numpy.load` gives the first."""
    header = {"descr": excerpt.dtype.str, "fortran_order": False, "shape": excerpt.stack_shape}
    with open_output(paths[0]) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for frame in frames:
            file.write(frame.tobytes())
        np.save(file, np.array(record.to_text().encode()))
    return []


def record_text(path: Path) -> str:
    with path.open("rb") as file:
        shape, _, dtype = read_header(file)
        if file.seek(math.prod(shape) * dtype.itemsize, 1) >= path.stat().st_size:
            return ""
        read_header(file)
        return file.read(MAX_RECORD_BYTES).decode(errors="replace")
