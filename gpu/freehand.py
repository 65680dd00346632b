"""Placing frames and filling holes, on the current stream. See `echolume.contract.freehand`."""

import functools
import itertools
import weakref
from collections.abc import Iterator

import cupy
import numpy as np
from cupy.cuda import runtime

from echolume.array_types import Array
from echolume.contract.freehand import LINES
from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.memory import pinned_array

_SLOTS = 3
_FILL_BLOCK = 128
_Slot = tuple[np.ndarray, cupy.cuda.Event]  # A page-locked frame, and the end of its upload.


def _kernel(name: str, pixel: np.dtype, channels: int) -> cupy.RawKernel:
    return load_kernel("freehand", name, REAL=np.dtype(np.float32), PIXEL=pixel, CHANNELS=channels)


def _wait_for(slots: list[_Slot]) -> None:
    for _, uploaded in slots:
        uploaded.synchronize()


class Placer:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype) -> None:
        self._frame = cupy.empty(shape, pixel)
        self._cells = cupy.empty((*shape[:2], 3), np.float32)
        self._size = np.int32(shape[0]), np.int32(shape[1])
        self._sum_cells = _kernel("sum_cells", pixel, shape[2])
        self._place = _kernel("place", pixel, shape[2])

    @functools.cached_property
    def _ring(self) -> Iterator[_Slot]:
        """One slot is filled while the others are uploaded."""
        shape = self._frame.shape
        slots = [
            (
                pinned_array(shape, self._frame.dtype, write_combined=True),
                cupy.cuda.Event(disable_timing=True),
            )
            for _ in range(_SLOTS)
        ]
        weakref.finalize(self, _wait_for, slots)  # Locked memory must outlive its upload.
        return itertools.cycle(slots)

    def upload(self, frame: Array) -> Array:
        if isinstance(frame, cupy.ndarray):
            return cupy.ascontiguousarray(frame)
        staging, uploaded = next(self._ring)
        uploaded.synchronize()
        staging[...] = frame
        stream = cupy.cuda.get_current_stream()
        kind = runtime.memcpyHostToDevice
        runtime.memcpyAsync(self._frame.data.ptr, staging.ctypes.data, staging.nbytes, kind, stream.ptr)
        uploaded.record(stream)
        return self._frame

    def place(
        self, frame: Array, mask: Array, least: float, black: float, placement: np.void, state: Array
    ) -> None:
        lines, along, _ = (placement["stop"] - placement["start"]).tolist()
        if min(lines, along) <= 0:
            return
        by_value = np.asarray(placement)[None]
        down, across = placement["cell"].tolist()
        grid = grid_over(-(-mask.shape[1] // across), -(-mask.shape[0] // down))
        self._sum_cells(
            grid, PIXEL_BLOCK, (frame, mask, *self._size, np.float32(least), by_value, self._cells)
        )
        self._place(
            grid_over(along, lines)[::-1],
            PIXEL_BLOCK,
            (self._cells, mask, *self._size, np.float64(black), by_value, state),
        )


def fill_holes(state: Array, lengths: np.ndarray, most_steps: np.ndarray) -> Array:
    out = cupy.empty(state.shape[:3], np.float32)
    holes = cupy.zeros(out.shape, np.uint8)
    shared = (state, *np.array(out.shape, np.int32), cupy.asarray(LINES), cupy.asarray(most_steps), holes)
    launch = (-(-out.size // _FILL_BLOCK),), (_FILL_BLOCK,)
    if most_steps.max() > 1:
        _kernel("mark_holes", np.dtype(np.uint8), 1)(*launch, shared)
    _kernel("fill_holes", np.dtype(np.uint8), 1)(*launch, (*shared, cupy.asarray(lengths), out))
    return out
