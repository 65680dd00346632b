"""Checking a frame that is already on the GPU against a stream's analysis, without downloading it."""

import cupy
import numpy as np

from echolume.gpu.launch import load_kernel
from echolume.gpu.memory import pinned_array

_THREADS = 1024


class ChangeCounter:
    """For frames of the shape and type of `like`. The arrays cover the checked `columns`."""

    def __init__(
        self,
        like: cupy.ndarray,
        value_range: tuple[float, float],
        columns: slice,
        expected: tuple[np.ndarray, ...],
    ) -> None:
        self._kernel = load_kernel(
            "change_counter", "change_counter", REAL=np.dtype("d"), PIXEL=like.dtype, CHANNELS=like.shape[2]
        )
        self._counts = pinned_array((3,), np.dtype(np.int32), write_combined=False)  # The kernel writes here.
        black, white = np.array(value_range, np.float64)
        self._arguments = (
            *(black, 255 / (white - black)),
            *(cupy.asarray(np.ascontiguousarray(plane)) for plane in expected),
            *np.array([*expected[0].shape, columns.start, columns.step], np.int32),
            np.uint64(self._counts.ctypes.data),
        )

    def __call__(self, frame: cupy.ndarray) -> list[int]:
        self._kernel((1,), (_THREADS,), (frame, *frame.strides, *self._arguments))
        cupy.cuda.get_current_stream().synchronize()
        return self._counts.tolist()
