"""The kernel launches that filter one frame, and the working planes that they share."""

import math
from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.memory import Pitched

# These repeat the kernels' own constants.
_DIFFUSIVITIES = ("rational", "coherence", "exponential", "weickert")
_TABLE_SIDE = 511
_TILE = (32, 16)
_TILE_THREADS = 256
_CHUNK = 8

_SECTOR = 32  # The bytes of one memory transaction.


def _solver_layout(height: int, width: int, real: np.dtype) -> tuple[int, int, int]:
    """Threads, rows and columns of a block. A block holds whole lines, and whole sectors if it can."""
    per_row, per_column = -(-width // _CHUNK), -(-height // _CHUNK)
    wanted = max(per_row, per_column * _SECTOR // real.itemsize)
    # Doubles need too many registers for the largest block, so they take it only when they must.
    largest = 1024 if real.itemsize == 4 or max(per_row, per_column) > 512 else 512
    threads = next((size for size in (256, 512) if size >= wanted), largest)
    columns = 2 ** int(math.log2(threads // per_column))
    return threads, threads // per_row, columns


def _reach(step: float, real: np.dtype) -> int:
    """The distance in pixels at which one pixel's influence on another falls below rounding."""
    decay_per_pixel = math.acosh(1 + 1 / (4 * step))
    return math.ceil(-math.log(np.finfo(real).eps) / decay_per_pixel)


class Diffusion:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        height, width, channels = shape
        self._height, self._width, self._real = height, width, real
        self._u, self._g, self._along_x, self._along_y = (Pitched(height, width, real) for _ in range(4))
        self._table = Pitched(_TABLE_SIDE, _TABLE_SIDE, real)
        self._table_settings: tuple[str, float] | None = None
        self._layout = _solver_layout(height, width, real)
        types: dict[str, Any] = {"REAL": real, "PIXEL": pixel, "CHANNELS": channels}
        self._build_table = load_kernel("table", "build_table", REAL=real)
        self._of_frame = load_kernel("conductance", "conductance_of_frame", **types)
        self._of_solves = load_kernel("conductance", "conductance_of_solves", **types)
        self._solve = load_kernel("tridiagonal", "solve_lines", REAL=real, THREADS_PER_BLOCK=self._layout[0])
        self._store = load_kernel("pixels", "store_result", **types)

    def configure(
        self,
        iterations: int,
        step: float,
        weights: np.ndarray,
        diffusivity: str,
        threshold: float,
        levels: tuple[float, ...],
    ) -> None:
        self._iterations, self._step = iterations, step
        self._weights = cupy.asarray(weights.astype(self._real))
        self._levels = tuple(np.array(levels, self._real))
        if self._table_settings != (diffusivity, threshold):
            choice = np.int32(_DIFFUSIVITIES.index(diffusivity))
            arguments = (self._table.padded, self._table.pitch, choice, np.float64(threshold))
            self._build_table(grid_over(_TABLE_SIDE, _TABLE_SIDE), PIXEL_BLOCK, arguments)
            self._table_settings = (diffusivity, threshold)

    def launch(self, frame: Pitched, result: Any) -> None:
        """Queue the whole filter on the current stream. Nothing is allocated, so it can be captured."""
        width, height = self._width, self._height
        size = (np.int32(width), np.int32(height), self._u.pitch)
        working = (self._u.padded, self._g.padded)
        solved = (self._along_x.padded, self._along_y.padded)

        radius = len(self._weights) // 2
        tile_rows, tile_columns = _TILE[1] + 2 * radius + 2, _TILE[0] + 2 * radius + 2
        shared = tile_rows * (tile_columns + _TILE[0] + 2) * self._real.itemsize
        conducting = (self._table.texture, self._weights, np.int32(radius), *working, *size)

        threads, rows, columns = self._layout
        row_blocks, column_blocks = -(-height // rows), -(-width // columns)
        sharing = np.array([_reach(self._step, self._real), row_blocks, rows, columns], np.int32)
        solving = (*working, *solved, *size, self._real.type(self._step), *sharing)

        conduct, source = self._of_frame, (frame.texture, *self._levels[:2])
        for _ in range(self._iterations):
            conduct(grid_over(width, height, _TILE), (_TILE_THREADS,), source + conducting, shared_mem=shared)
            self._solve((row_blocks + column_blocks,), (threads,), solving)
            conduct, source = self._of_solves, (self._along_x.texture, self._along_y.texture)
        storing = (frame.padded, frame.pitch, *solved, *size, *self._levels, result)
        self._store(grid_over(width, height), PIXEL_BLOCK, storing)
