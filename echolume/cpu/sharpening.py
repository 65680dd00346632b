"""Steepening the edges of the filtered picture, without a halo.

A pixel moves away from the (1, 2, 1) average of nine pixels, `reach` apart, by `amount` times its distance
from it. It stays between the lowest and the highest of them. A pixel that is not tissue counts as the centre.
"""

import numpy as np
from numba import prange

from echolume.array_types import ByteArray, FloatArray, Size
from echolume.contract.speckle import SharpeningPlan
from echolume.cpu.compile import kernel, threaded_kernel
from echolume.cpu.mask import TISSUE

_ABSENT = 1e38  # Stands for a pixel that is not tissue, or lies beyond the frame.


@kernel(inner=True)
def _sharpen_row(rows: tuple[FloatArray, ...], across: int, amount: float, out: FloatArray) -> None:
    real = out.dtype.type
    for x in range(len(out)):
        centre = lowest = highest = rows[1][np.uintp(x + across)]
        rise = real(0)
        for down in range(3):
            for side in range(3):
                value = rows[down][np.uintp(x + side * across)]
                value = centre if value > real(_ABSENT / 2) else value
                rise += real((1 + down % 2) * (1 + side % 2) / 16) * (centre - value)
                lowest, highest = min(lowest, value), max(highest, value)
        out[x] = out[x] if centre > real(_ABSENT / 2) else min(max(centre + amount * rise, lowest), highest)


@threaded_kernel
def _sharpen(luma: FloatArray, mask: ByteArray, reach: Size, amount: float, copy: FloatArray) -> None:
    down, across = reach
    height, width = len(copy) - 2 * down, copy.shape[1] - 2 * across
    for row in prange(height):
        y = np.intp(row)
        target = copy[y + down, across:]
        for x in range(width):
            target[x] = luma[y, x]
        for x in range(mask.shape[1]):
            target[x] = target[x] if mask[y, x] == TISSUE else _ABSENT
    for row in prange(height):
        y = np.intp(row)
        _sharpen_row((copy[y], copy[y + down], copy[y + 2 * down]), across, amount, luma[y, :width])


class Sharpener:
    def __init__(self, height: int, width: int, real: np.dtype, plan: SharpeningPlan) -> None:
        self._reach = plan.reach
        self._amount = real.type(plan.amount)
        self._copy = np.full((height + 2 * plan.reach[0], width + 2 * plan.reach[1]), _ABSENT, real)

    def apply(self, luma: np.ndarray, mask: np.ndarray) -> None:
        """Sharpen `luma` in place. If nothing is masked, `mask` has no rows or columns."""
        _sharpen(luma, mask, self._reach, self._amount, self._copy)
