"""Dividing a frame's lines among the blocks of the solvers, and the solver for any of the four directions."""

import math
from typing import NamedTuple

import cupy
import numpy as np

from echolume.gpu.launch import Launch, load_kernel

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
    """Steps of steered diffusion, on planes of `height` rows that are `pitch` values apart."""

    def __init__(self, height: int, width: int, pitch: int, real: np.dtype) -> None:
        threads, rows, columns = solver_layout(height, width, real)
        self._solve = load_kernel("steered", "solve_direction", REAL=real, THREADS_PER_BLOCK=threads)
        self.size = tuple(map(np.int32, (width, height, pitch)))
        self._by_rows = Launch((-(-height // rows),), (threads,)), np.int32(rows)
        self._by_columns = Launch((-(-width // columns),), (threads,)), np.int32(columns)

    def launch(self, u: cupy.ndarray, links: cupy.ndarray, direction: int, result: cupy.ndarray) -> None:
        """`direction` is an index into `echolume.network.DIRECTIONS`. `result` may be `u`."""
        blocks, per_block = self._by_columns if direction else self._by_rows
        blocks.chain(self._solve, u, links, result, np.int32(direction), *self.size, per_block)
