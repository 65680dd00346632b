"""Sharing a frame's lines out to the blocks of the solvers, and the solver for all four directions."""

import math
from typing import Any, NamedTuple

import numpy as np

from echolume.gpu.chain import Launch
from echolume.gpu.compile import PIXEL_BLOCK, grid_over, load_kernel
from echolume.network import DIRECTIONS

_CHUNK = 8  # As in the kernels.
_SECTOR = 32  # The bytes of one memory transaction.


class Layout(NamedTuple):
    """A block's threads, and the rows or columns that it solves."""

    threads: int
    rows: int
    columns: int


def solver_layout(height: int, width: int, real: np.dtype) -> Layout:
    """A block holds whole lines, and whole sectors if it can."""
    per_row, per_column = -(-width // _CHUNK), -(-height // _CHUNK)
    wanted = max(per_row, per_column * _SECTOR // real.itemsize)
    # Doubles need too many registers for the largest block, so they take it only when they must.
    largest = 1024 if real.itemsize == 4 or max(per_row, per_column) > 512 else 512
    threads = next((size for size in (256, 512) if size >= wanted), largest)
    return Layout(threads, threads // per_row, 2 ** int(math.log2(threads // per_column)))


class DirectionSolver:
    """Iterations of steered diffusion, on planes of `height` rows that are `pitch` values apart."""

    def __init__(self, height: int, width: int, pitch: int, real: np.dtype) -> None:
        threads, rows, columns = solver_layout(height, width, real)
        self._solve, self._average = (
            load_kernel("steered", name, REAL=real, THREADS_PER_BLOCK=threads)
            for name in ("solve_directions", "average_solves")
        )
        self._lines = Launch((max(-(-height // rows), -(-width // columns)), len(DIRECTIONS)), (threads,))
        self._pixels = Launch(grid_over(width, height), PIXEL_BLOCK)
        self._shares = np.array([rows, columns], np.int32)
        self.size = np.array([width, height, pitch], np.int32)
        self.plane = np.int64(height * int(pitch))

    def launch(self, u: Any, links: Any, solves: Any, result: Any) -> None:
        """`solves` gets a plane for each direction, and `result`, which may be `u`, their mean."""
        self._lines.chain(self._solve, u, links, solves, self.plane, *self.size, *self._shares)
        self._pixels.chain(self._average, solves, self.plane, result, *self.size)
