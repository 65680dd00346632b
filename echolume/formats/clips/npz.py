"""NumPy's .npz archives. Nothing is unpickled, and an array is inflated a frame at a time."""

import contextlib
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, Decode
from echolume.formats.file_errors import check_length, closed_on_error
from echolume.formats.frame_limits import checked_frame_bytes
from echolume.formats.memory import check_fits
from echolume.formats.parsers.npy import array_members, read_header

MAX_INTERLEAVED_BYTES = 1 << 30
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
    files = contextlib.ExitStack()
    with closed_on_error(files.close):
        archive = files.enter_context(zipfile.ZipFile(path))
        arrays = _picture_arrays(archive)
        frames = _choose(arrays)
        truth = arrays.get("truth")
        size = frames.frame_shape[:2]
        picture = None
        if truth and truth is not frames and (truth.length, *truth.frame_shape[:2]) == (1, *size):
            with archive.open(truth.member) as file:
                picture = Clip("truth", 1, _decoder(truth, file))[0]
        # Opened last: Python 3.12 seeks to the wrong place in a member after another has been read.
        decode = _decoder(frames, files.enter_context(archive.open(frames.member)))
        if picture is None:
            return Clip(path.name, frames.length, decode, close=files.close)
        return ClipWithTruth(path.name, frames.length, decode, picture, close=files.close)


def _picture_arrays(archive: zipfile.ZipFile) -> dict[str, _Array]:
    """Return those arrays whose headers describe a frame or a stack of frames."""
    if not (members := array_members(archive)):
        raise InputError("it is a ZIP archive without NumPy arrays; unpack it first")
    arrays = {}
    for member in members:
        with archive.open(member) as file:
            header = read_header(file)
            offset = file.tell()
        if header.dtype.kind in "uifb" and (frames := header.as_frames()):
            name = member.filename.removesuffix(".npy")
            arrays[name] = _Array(member, offset, *frames, header.dtype, header.column_major)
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
    check_length(array.member.file_size, array.offset + size)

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
