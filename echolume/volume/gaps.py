"""Voxels that are NaN or infinite. One would spread to all in a step, so they are filled, and put back."""

import math

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend

REACH = 8  # Even, so that the last pass ends in the volume's own array.

# NumPy hands these functions to CuPy when it is given CuPy's arrays.


def finite_extremes(values: Array) -> tuple[float, float, bool]:
    """The lowest and highest finite value, and whether there are gaps. With no value they are ∞ and −∞."""
    low, high = float(values.min()), float(values.max())
    if math.isfinite(low) and math.isfinite(high):
        return low, high, False
    low, high = math.inf, -math.inf
    planes = max(1, len(values) // 16)
    for first in range(0, len(values), planes):
        slab = values[first : first + planes]
        finite = np.isfinite(slab)
        low = min(low, float(np.where(finite, slab, math.inf).min()))
        high = max(high, float(np.where(finite, slab, -math.inf).max()))
    return low, high, True


class Gaps:
    """Where a volume is NaN or infinite, and which of these it is."""

    def __init__(self, values: Array) -> None:
        self._where = ~np.isfinite(values)
        self._values = values[self._where].astype(np.float16)

    def put_back(self, values: Array) -> None:
        values[self._where] = self._values


def fill_gaps(values: Array, level: float, backend: Backend) -> None:
    """Grow the known voxels into the gaps, in place. What lies more than REACH inside a gap gets `level`.

    Only voxels within REACH matter, so a block with that margin is filled as the whole volume would be.
    """
    grow = backend.flow().grow
    other = np.empty_like(values)
    for _ in range(REACH // 2):
        grow(values, other)
        grow(other, values)
    np.copyto(values, level, where=~np.isfinite(values))
