"""Frames that follow each other in a file."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import check_frame_count, check_frame_size, cut_short

Decode = Callable[[int], np.ndarray]


def data_file(header: Path, name: str) -> Path:
    """The file that a detached header names. Devices and pipes count as missing."""
    data = header.parent / name
    if not os.path.isfile(data):  # noqa: PTH113  Path's own raises for a name that is too long.
        raise InputError(f"its data file {name!r} is missing")
    return data


def checked_frame_bytes(count: int, shape: tuple[int, ...], dtype: np.dtype) -> int:
    check_frame_size(*shape[:2])
    check_frame_count(count)
    if len(shape) == 3 and not 1 <= shape[2] <= 4:
        raise InputError(f"pixels of {shape[2]} channels are neither grey nor colour")
    return math.prod(shape) * dtype.itemsize


def frames_at(path: Path, offset: int, count: int, shape: tuple[int, ...], dtype: np.dtype) -> Decode:
    """Read bare frames. Unlike a memory map, this survives a file that shrinks meanwhile."""
    frame_bytes = checked_frame_bytes(count, shape, dtype)
    size, needed = path.stat().st_size, max(offset, 0) + count * frame_bytes
    if size < needed:
        raise cut_short(size, needed)

    def decode(index: int) -> np.ndarray:
        start = offset + index * frame_bytes
        frame = np.fromfile(path, dtype, math.prod(shape), offset=start)
        if frame.nbytes < frame_bytes:
            raise cut_short(path.stat().st_size, start + frame_bytes)
        return frame.reshape(shape)

    return decode
