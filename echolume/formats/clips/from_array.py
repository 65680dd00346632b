"""A clip from an array in a file, whose axes may come in any order, as in NRRD, MetaImage and NIfTI."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, Decode
from echolume.formats.file_errors import check_length
from echolume.formats.frame_limits import check_frames, checked_frame_bytes
from echolume.formats.memory import check_fits, free_memory
from echolume.formats.parsers.array_data import ArrayData
from echolume.formats.parsers.stored_array import NO_RESCALE, StoredArray, real_type, rescaled

SPACE = "space"
TIME = "time"
CHANNEL = "channel"
_BLOCK_BYTES = 512 << 20


class FrameAxes(NamedTuple):
    """Indices into a header's sizes, which come fastest first. None stands for an axis of length 1."""

    across: int
    down: int
    frames: int | None
    channels: int | None
    frame_count: int


def frame_axes(sizes: Sequence[int], roles: Sequence[str]) -> FrameAxes:
    """Find the axes by their roles: SPACE, TIME or CHANNEL. Without time, a third of space is the frames."""
    varying = [axis for axis, size in enumerate(sizes) if size != 1]
    channels = [axis for axis in varying if roles[axis] == CHANNEL]
    plane = [axis for axis in varying if roles[axis] == SPACE]
    if len(plane) != 2 or not any(roles[axis] == TIME for axis in varying):
        plane = [axis for role in (SPACE, TIME) for axis in range(len(sizes)) if roles[axis] == role][:2]
    others = [axis for axis in varying if axis not in (*plane, *channels)]
    if len(plane) < 2 or len(others) > 1 or len(channels) > 1:
        advice = "; open it as a volume" if len(others) > 1 else ""
        size = " × ".join(map(str, sizes))
        raise InputError(f"an array of {size} is neither a frame nor a sequence of frames{advice}")
    count = math.prod(sizes[axis] for axis in others)
    check_frames(count, [sizes[axis] for axis in (plane[1], plane[0], *channels)])
    return FrameAxes(plane[0], plane[1], next(iter(others), None), next(iter(channels), None), count)


def clip_from_array(
    path: Path,
    data: ArrayData,
    axes: FrameAxes,
    notices: Sequence[str],
    times: Sequence[float] | np.ndarray | None,
    spacing: tuple[float, float] | None,
    rescale: tuple[float, float] = NO_RESCALE,
) -> Clip:
    """Return a clip that reads its frames from the array on demand."""
    array = data.array
    count = axes.frame_count
    # Where time runs fastest, one frame takes a pass through the whole file, so each pass keeps many.
    interleaved = axes.frames is not None and axes.frames < axes.down
    frame_bytes = math.prod(array.shape) // count * array.dtype.itemsize
    per_block = max(min(_BLOCK_BYTES, free_memory() // 4) // frame_bytes, 1) if interleaved else 1

    @functools.lru_cache(int(interleaved))
    def block(first: int) -> np.ndarray:
        return _read_frames(array, axes, slice(first, min(first + per_block, count)))

    def decode(index: int) -> np.ndarray:
        frame = block(index - index % per_block)[index % per_block]
        if rescale != NO_RESCALE:
            dtype = real_type(array.dtype, [rescale])
            return rescaled(frame, rescale, dtype).astype(dtype)
        return frame.copy() if interleaved else frame

    notices = [*notices, *data.notices]
    if axes.channels is not None and array.shape[::-1][axes.channels] == 2:
        notices.append("Only the first of its two channels is read.")
    return Clip(
        path.name,
        count,
        decode,
        keyframes=None if data.is_raw or interleaved else [0],
        files=data.files,
        notices=notices,
        close=block.cache_clear,
        times=times,
        spacing=spacing,
    )


def _read_frames(array: StoredArray, axes: FrameAxes, frames: slice) -> np.ndarray:
    """Read some frames, as (frames, rows, columns, channels)."""
    sizes = array.shape[::-1]
    spans = [frames if axis == axes.frames else slice(0, size) for axis, size in enumerate(sizes)]
    order = [axis for axis in (axes.frames, axes.down, axes.across, axes.channels) if axis is not None]
    order += [axis for axis in range(len(sizes)) if axis not in order]
    shape = [spans[axis].stop - spans[axis].start for axis in order]
    check_fits(math.prod(shape) * array.dtype.itemsize, "reading its frames")
    result = np.empty(shape, array.dtype)
    as_stored = result.transpose(np.argsort(order)[::-1])
    for where, values in array.parts(tuple(spans[::-1])):
        as_stored[where] = values
    return result.reshape(frames.stop - frames.start, sizes[axes.down], sizes[axes.across], -1)


def raw_frame_decoder(path: Path, offset: int, count: int, shape: tuple[int, ...], dtype: np.dtype) -> Decode:
    """Return a reader of consecutive raw frames. Unlike a memory map, it survives a file that shrinks."""
    frame_bytes = checked_frame_bytes(count, shape, dtype)
    check_length(path.stat().st_size, max(offset, 0) + count * frame_bytes)

    def decode(index: int) -> np.ndarray:
        start = offset + index * frame_bytes
        frame = np.fromfile(path, dtype, math.prod(shape), offset=start)
        if frame.nbytes < frame_bytes:
            check_length(path.stat().st_size, start + frame_bytes)
        return frame.reshape(shape)

    return decode
