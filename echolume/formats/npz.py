"""NumPy's .npz archives. Nothing is unpickled, and an array is inflated a frame at a time."""

import contextlib
import math
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, cut_short
from echolume.formats.memory import check_fits
from echolume.formats.npy import read_header
from echolume.formats.raw import Decode, checked_frame_bytes
from echolume.formats.streams import BEST_DEFLATE_RATIO

MAX_ARRAYS = 1000
MAX_INTERLEAVED_BYTES = 1 << 30
_BEST_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: BEST_DEFLATE_RATIO}
_SMALLEST_SIDE = 5  # Anything narrower is a list of points or a transform, unless it is named as a picture.


class ClipWithTruth(Clip):
    """A simulated clip. `truth` is the picture that its frames would be without speckle."""

    def __init__(self, name: str, count: int, decode: Decode, truth: np.ndarray, **details: Any) -> None:
        super().__init__(name, count, decode, **details)
        self.truth = truth


class _Array(NamedTuple):
    member: zipfile.ZipInfo
    offset: int
    length: int
    frame_shape: tuple[int, ...]
    dtype: np.dtype
    column_major: bool


def open_clip(path: Path) -> Clip:
    kept = contextlib.ExitStack()  # The files stay open only if a clip comes of them.
    with contextlib.ExitStack() as files:
        archive = files.enter_context(zipfile.ZipFile(path))
        arrays = _picture_arrays(archive)
        frames, truth = _choose(arrays), arrays.get("truth")
        size, picture = frames.frame_shape[:2], None
        if truth and truth is not frames and (truth.length, *truth.frame_shape[:2]) == (1, *size):
            with archive.open(truth.member) as file:
                picture = Clip("truth", 1, _decoder(truth, file))[0]
        # Opened last: Python 3.12 seeks to the wrong place in a member after another has been read.
        decode = _decoder(frames, files.enter_context(archive.open(frames.member)))
        if picture is not None:
            clip: Clip = ClipWithTruth(path.name, frames.length, decode, picture, close=kept.close)
        else:
            clip = Clip(path.name, frames.length, decode, close=kept.close)
        kept.push(files.pop_all())
    return clip


def check_array_count(count: int) -> None:
    if count > MAX_ARRAYS:
        raise InputError(f"its {count:,} arrays are past the limit of {MAX_ARRAYS:,}")


def array_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Together, their sizes are no more than the file can unpack to."""
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    check_array_count(len(members))
    if any(member.compress_type not in _BEST_RATIOS for member in members):
        raise InputError("it is not compressed as NumPy compresses; save it with numpy.savez_compressed")
    present = Path(str(archive.filename)).stat().st_size
    needed = sum(max(it.compress_size, it.file_size // _BEST_RATIOS[it.compress_type]) for it in members)
    if present < needed:
        raise cut_short(present, needed)
    return members


def _picture_arrays(archive: zipfile.ZipFile) -> dict[str, _Array]:
    """Those arrays whose headers describe a frame or a stack of frames."""
    if not (members := array_members(archive)):
        raise InputError("it is a ZIP archive without NumPy arrays; unpack it first")
    arrays = {}
    for member in members:
        with archive.open(member) as file:
            shape, column_major, dtype = read_header(file)
            offset = file.tell()
        axes = 3 if len(shape) == 4 or (len(shape) == 3 and shape[2] in (3, 4)) else 2
        if dtype.kind in "uifb" and len(shape) - axes in (0, 1):
            layout = (math.prod(shape[:-axes]), shape[-axes:], dtype, column_major)
            arrays[member.filename.removesuffix(".npy")] = _Array(member, offset, *layout)
    return arrays


def _choose(arrays: dict[str, _Array]) -> _Array:
    if "noisy" in arrays:
        return arrays["noisy"]
    names = [name for name, array in arrays.items() if min(array.frame_shape[:2]) >= _SMALLEST_SIDE]
    names = [name for name in names if name != "truth"] or names or list(arrays)
    if not names:
        raise InputError("none of its arrays is a frame or a stack of frames")
    if len(names) > 1:
        raise InputError(f"it holds {len(names)} pictures; name the one to open “noisy”, or save it as .npy")
    return arrays[names[0]]


def _decoder(array: _Array, file: IO[bytes]) -> Decode:
    frame_bytes = checked_frame_bytes(array.length, array.frame_shape, array.dtype)
    size = array.length * frame_bytes
    if array.member.file_size < array.offset + size:
        raise cut_short(array.member.file_size, array.offset + size)

    def read(start: int, size: int) -> np.ndarray:
        file.seek(array.offset + start)
        return np.frombuffer(file.read(size), array.dtype)

    if not array.column_major:
        return lambda index: read(index * frame_bytes, frame_bytes).reshape(array.frame_shape)
    if size > MAX_INTERLEAVED_BYTES:
        raise InputError(
            f"an array in Fortran order is read whole, and is limited to {MAX_INTERLEAVED_BYTES >> 30} GiB"
        )
    check_fits(2 * size, "an array in Fortran order")
    return read(0, size).reshape((array.length, *array.frame_shape), order="F").__getitem__
