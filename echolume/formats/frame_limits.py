"""The limits on a clip's frames, checked before memory is taken."""

import math
from collections.abc import Sequence

import numpy as np

from echolume.errors import InputError

MAX_SIDE = 8192
MAX_FRAMES = 2_000_000


def check_frame_size(rows: int, columns: int) -> None:
    if min(rows, columns) < 1:
        raise InputError(f"a frame of {columns} × {rows} pixels is empty")
    if max(rows, columns) > MAX_SIDE:
        raise InputError(f"a frame of {columns} × {rows} pixels is past the limit of {MAX_SIDE} × {MAX_SIDE}")


def check_frame_count(count: int) -> None:
    if count < 1:
        raise InputError("it holds no frames")
    if count > MAX_FRAMES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_FRAMES:,}")


def check_frames(count: int, shape: Sequence[int]) -> None:
    check_frame_size(*shape[:2])
    check_frame_count(count)
    if len(shape) == 3 and not 1 <= shape[2] <= 4:
        raise InputError(f"pixels of {shape[2]} channels are neither grey nor colour")


def checked_frame_bytes(count: int, shape: Sequence[int], dtype: np.dtype) -> int:
    check_frames(count, shape)
    return math.prod(shape) * dtype.itemsize
