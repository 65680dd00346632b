"""A clip from an array whose axes may come in any order, as in NRRD, MetaImage and NIfTI."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_count, check_frame_size
from echolume.formats.memory import check_fits, free_memory
from echolume.formats.parsers.array_data import Payload
from echolume.formats.volumes.stored import NO_RESCALE, StoredArray, real_type, rescaled

SPACE, TIME, CHANNEL = "space", "time", "channel"
_BLOCK_BYTES = 512 << 20


class FrameAxes(NamedTuple):
    """Positions among a header's sizes, which come fastest first. None stands for an axis of one."""

    across: int
    down: int
    frames: int | None
    channels: int | None
    frame_count: int


def frame_axes(sizes: Sequence[int], roles: Sequence[str]) -> FrameAxes:
    """Each role is SPACE, TIME or CHANNEL. Without time, a third axis of space gives the frames."""
    long = [axis for axis, size in enumerate(sizes) if size != 1]
    channels = [axis for axis in long if roles[axis] == CHANNEL]
    plane = [axis for axis in long if roles[axis] == SPACE]
    if len(plane) != 2 or not any(roles[axis] == TIME for axis in long):
        plane = [axis for role in (SPACE, TIME) for axis in range(len(sizes)) if roles[axis] == role][:2]
    others = [axis for axis in long if axis not in (*plane, *channels)]
    if len(plane) < 2 or len(others) > 1 or len(channels) > 1:
        advice = "; open it as a volume" if len(others) > 1 else ""
        size = " × ".join(map(str, sizes))
        raise InputError(f"an array of {size} is neither a frame nor a sequence of frames{advice}")
    count = math.prod(sizes[axis] for axis in others)
    check_frame_size(sizes[plane[1]], sizes[plane[0]])
    check_frame_count(count)
    if channels and not 1 <= sizes[channels[0]] <= 4:
        raise InputError(f"pixels of {sizes[channels[0]]} channels are neither grey nor colour")
    return FrameAxes(plane[0], plane[1], next(iter(others), None), next(iter(channels), None), count)


def clip_in(
    path: Path,
    data: Payload,
    axes: FrameAxes,
    *,
    rescale: tuple[float, float] = NO_RESCALE,
    notices: Sequence[str] = (),
    **fields: Any,
) -> Clip:
    """`fields` go to the clip."""
    array, count = data.array, axes.frame_count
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
        **fields,
    )


def _read_frames(array: StoredArray, axes: FrameAxes, frames: slice) -> np.ndarray:
    """As (frames, rows, columns, channels)."""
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
