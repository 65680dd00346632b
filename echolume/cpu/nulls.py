"""Filling the speckle's nulls, between a first pass that makes a guide and the pass that smooths.

On a logarithmic scale speckle has deep, narrow nulls, which add much noise and little information. A pixel
below the guide is lifted towards it. The mean lift around it is then taken off again, so that tissue keeps
its brightness. That mean is gathered in wide cells, and interpolated between their centres. Pairs are (y, x).
"""

import numpy as np

from echolume.array_types import ByteArray, FloatArray, Size
from echolume.contract.speckle import NullsPlan
from echolume.cpu.compile import kernel
from echolume.cpu.mask import TISSUE


@kernel(sums=True, allocates=False)
def _gather(original: FloatArray, guide: FloatArray, mask: ByteArray, cell: Size, cells: FloatArray) -> None:
    """`cells` starts as zeros, and gets the sum of the lifts, and the number of tissue pixels."""
    height, width = original.shape
    for y in range(height):
        for column in range(cells.shape[2]):
            start, stop = column * cell[1], min((column + 1) * cell[1], width)
            values, guides, total, count = original[y, start:stop], guide[y, start:stop], 0.0, stop - start
            for x in range(stop - start):  # Both are zero outside the tissue.
                total += max(guides[x] - values[x], 0)
            if len(mask):
                kinds, count = mask[y, start:stop], 0
                for x in range(stop - start):
                    count += kinds[x] == TISSUE
            cells[0, y // cell[0], column] += total
            cells[1, y // cell[0], column] += count


@kernel(inner=True, inline=True)
def _between(at: int, cell: int, cells: int) -> tuple[int, int, float]:
    """The cells whose centres lie on either side of a pixel, and the share of the second."""
    place = min(max((at + 0.5) / cell - 0.5, 0.0), cells - 1.0)
    return int(place), min(int(place) + 1, cells - 1), place - int(place)


@kernel(allocates=False)
def _fill(
    original: FloatArray,
    guide: FloatArray,
    cell: Size,
    cells: FloatArray,
    across: FloatArray,
    amount: float,
    lowest: float,
) -> None:
    real = guide.dtype.type
    height, width = original.shape
    for x in range(width):
        left, right, part = _between(x, cell[1], cells.shape[2])
        for kind in range(2):
            for row in range(cells.shape[1]):
                across[kind, row, x] = (1 - part) * cells[kind, row, left] + part * cells[kind, row, right]
    for y in range(height):
        top, bottom, part = _between(y, cell[0], cells.shape[1])
        above, below, values, out = real(1 - part), real(part), original[y], guide[y]
        sums, counts = (across[0, top], across[0, bottom]), (across[1, top], across[1, bottom])
        for x in range(width):
            count = max(above * counts[0][x] + below * counts[1][x], real(1e-6))
            lift = max(out[x] - values[x], real(0)) - (above * sums[0][x] + below * sums[1][x]) / count
            out[x] = max(values[x] + amount * lift, min(values[x], lowest))


class NullFiller:
    def __init__(self, height: int, width: int, real: np.dtype, plan: NullsPlan) -> None:
        self._original = np.empty((height, width), real)
        self._cell = plan.cell
        self._cells = np.empty((2, -(-height // plan.cell[0]), -(-width // plan.cell[1])))
        self._across = np.empty((2, self._cells.shape[1], width), real)
        self._amount = real.type(plan.amount)
        self._lowest = real.type(plan.lowest)

    def save_original(self, u: np.ndarray) -> None:
        """Call this before `u` becomes the guide."""
        self._original[...] = u[: len(self._original), : self._original.shape[1]]

    def apply(self, u: np.ndarray, mask: np.ndarray) -> None:
        """Replace the guide `u` by the filled original."""
        self._cells.fill(0)
        _gather(self._original, u, mask, self._cell, self._cells)
        _fill(self._original, u, self._cell, self._cells, self._across, self._amount, self._lowest)
