"""Steepening the edges of the filtered picture, without a halo.

A pixel moves away from the (1, 2, 1) average of nine pixels, `reach` apart, by `amount` times its distance
from it. It stays between the lowest and the highest of them. A pixel that is not tissue counts as the centre.
"""

import numpy as np

from echolume.array_types import ByteArray, FloatArray, Size
from echolume.contract.speckle import SharpeningPlan
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.mask import TISSUE

_ABSENT = 1e38  # Stands for a pixel that is not tissue, or lies beyond the frame.


@threaded
@kernel(inner=True)
def _sharpen_row(y: int, copy: FloatArray, reach: Size, amount: float, luma: FloatArray) -> None:
    apart, across = reach
    out = luma[y, : copy.shape[1] - 2 * across]
    real = out.dtype.type
    for x in range(len(out)):
        centre = lowest = highest = copy[np.uintp(y + apart), np.uintp(x + across)]
        rise = real(0)
        for down in range(3):
            for side in range(3):
                value = copy[np.uintp(y + down * apart), np.uintp(x + side * across)]
                value = centre if value > real(_ABSENT / 2) else value
                rise += real((1 + down % 2) * (1 + side % 2) / 16) * (centre - value)
                lowest, highest = min(lowest, value), max(highest, value)
        out[x] = out[x] if centre > real(_ABSENT / 2) else min(max(centre + amount * rise, lowest), highest)


@threaded
@kernel(inner=True)
def _copy_row(y: int, luma: FloatArray, mask: ByteArray, reach: Size, copy: FloatArray) -> None:
    down, across = reach
    target = copy[y + down, across:]
    for x in range(copy.shape[1] - 2 * across):
        target[x] = luma[y, x]
    for x in range(mask.shape[1]):
        target[x] = target[x] if mask[y, x] == TISSUE else _ABSENT


@kernel(allocates=False)
def _sharpen(luma: FloatArray, mask: ByteArray, reach: Size, amount: float, copy: FloatArray) -> None:
    height = len(copy) - 2 * reach[0]
    _copy_row(height, luma, mask, reach, copy)
    _sharpen_row(height, copy, reach, amount, luma)


class Sharpener:
    def __init__(self, height: int, width: int, real: np.dtype, plan: SharpeningPlan) -> None:
        self._reach = plan.reach
        self._amount = real.type(plan.amount)
        self._copy = np.full((height + 2 * plan.reach[0], width + 2 * plan.reach[1]), _ABSENT, real)

    def apply(self, luma: np.ndarray, mask: np.ndarray) -> None:
        """Sharpen `luma` in place. If nothing is masked, `mask` has no rows or columns."""
        _sharpen(luma, mask, self._reach, self._amount, self._copy)
