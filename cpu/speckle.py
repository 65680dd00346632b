"""The speckle filter for frames of one shape and type, on the CPU."""

import math
import time
from dataclasses import dataclass

import numpy as np

from echolume.cpu.compile import read_only
from echolume.cpu.conductance import MARGIN, diffusivity_table
from echolume.cpu.diffusion import diffuse
from echolume.cpu.pixels import load_luma, store_result
from echolume.cpu.simd import LANES
from echolume.cpu.threads import pool_lock, thread_count
from echolume.cpu.tridiagonal import SUMMARY_ROWS

_CACHE_LINE = 64
_PIXELS_PER_THREAD = 16_384  # Below this, waking a thread costs more than it saves.


@dataclass(frozen=True)
class Job:
    """A frame that has been filtered. On the CPU the work is over by the time a job exists."""

    source: np.ndarray
    result: np.ndarray
    elapsed: float

    def done(self) -> bool:
        return True

    def wait(self) -> None:
        pass

    def seconds(self) -> float:
        return self.elapsed


def _aligned_zeros(shape: tuple[int, ...], real: np.dtype) -> np.ndarray:
    size = math.prod(shape) * real.itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(real).reshape(shape)


class FrameFilter:
    """Holds the buffers for (rows, columns, channels) frames. Call `configure`, then `submit`."""

    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._shape, self._pixel, self._real = shape, pixel, real
        height, width, _ = shape
        bands, padded_width = -(-height // LANES), -(-width // LANES) * LANES
        # An odd number of cache lines per row keeps a column from falling into a few cache sets.
        pitch = padded_width + _CACHE_LINE // real.itemsize
        self._parts = max(1, min(thread_count(), bands, height * width // _PIXELS_PER_THREAD))
        shapes = (
            (bands * LANES, pitch),
            (bands * LANES, pitch),
            (bands, SUMMARY_ROWS, pitch),
            (self._parts, 4, padded_width + 2 * MARGIN),
            (self._parts, 3, max(padded_width, 2 * LANES), LANES),
        )
        self._buffers = tuple(_aligned_zeros(shape, real) for shape in shapes)

    def configure(
        self,
        *,
        iterations: int,
        step: float,
        weights: np.ndarray,
        diffusivity: str,
        threshold: float,
        levels: tuple[float, float, float, float, float],
    ) -> None:
        """Set the filter up. `levels` is described in `echolume.cpu.pixels`."""
        table = diffusivity_table(diffusivity, threshold, self._real)
        self._iterations = iterations
        self._setup = (self._real.type(step), weights.astype(self._real), table)
        self._levels = np.array(levels, self._real)

    def submit(self, frame: np.ndarray, out: np.ndarray | None = None, *, timed: bool = False) -> Job:
        """Filter a frame into `out`, which must be contiguous."""
        started = time.perf_counter()
        height, width, channels = self._shape
        result = np.empty(self._shape, self._pixel) if out is None else out
        rows, luma = read_only(frame).reshape(height, -1), self._buffers[0]
        load_luma(rows, channels, self._levels, luma)
        threaded = min(self._parts, thread_count()) > 1
        with pool_lock():
            diffuse(self._iterations, threaded, (height, width), self._setup, self._buffers)
        store_result(rows, channels, self._levels, luma, self._pixel.kind != "f", result.reshape(height, -1))
        return Job(frame, result, time.perf_counter() - started)
