"""The launches that fill the speckle's nulls: the twin of cpu/nulls.py."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.memory import Pitched

_THREADS = 256  # As in the kernels.


class NullFiller:
    def __init__(
        self,
        height: int,
        width: int,
        types: dict[str, Any],
        *,
        amount: float,
        lowest: float,
        cell: tuple[int, int],
    ) -> None:
        self._gather, self._fill = (
            load_kernel("nulls", name, **types) for name in ("gather_lifts", "fill_nulls")
        )
        self._pixel_grid, self._cell_grid = (
            grid_over(width, height),
            grid_over(width, height, (cell[1], cell[0])),
        )
        shape = self._cell_grid[::-1]
        self._cells = (*np.array(cell, np.int32), cupy.empty((*shape, 2), types["REAL"]))
        self._numbers = (*np.array(shape, np.int32), *np.array([amount, lowest], types["REAL"]))

    def launch(self, frame: Pitched, mask: Any, levels: tuple[Any, ...], solved: tuple[Any, ...]) -> None:
        """Replace the guide in `solved` by the filled original."""
        arguments = (frame.padded, frame.pitch, mask, *levels[:2], *solved, *self._cells)
        self._gather(self._cell_grid, (_THREADS,), arguments)
        self._fill(self._pixel_grid, PIXEL_BLOCK, arguments + self._numbers)
