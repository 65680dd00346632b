"""The tricubic B-spline through a volume, and the curvature of its level sets."""

import math
from collections.abc import Sequence

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.contract.volume import SplineBlock, SweepEnds, Update

GHOSTS = 2  # How far the stencil reaches.
_SLACK = 64  # The CPU reads whole vectors, past the last row's end.

Triple = tuple[int, int, int]


def pivots(length: int) -> np.ndarray:
    """The LU factors of rows (1, 4, 1) with mirrored ends, as the reciprocals p of U's diagonal.

    The forward sweep is y[i] = p[i]·(d[i] − y[i−1]), and the backward one x[i] = y[i] − p[i]·x[i+1].
    """
    settled = 2 - math.sqrt(3)
    factors = np.full(length, settled)
    previous = -1.0  # The mirror adds one to the first diagonal.
    for index in range(min(length - 1, 32)):
        previous = factors[index] = 1 / (4 - previous)
    factors[-1] = 1 / (5 - previous)
    return factors


class Spline:
    """The coefficients, over 216, of one block of a volume. By default the block is all of it.

    Sides that meet another block have ghost layers, which a subclass fills. The other sides mirror.
    """

    def __init__(
        self,
        shape: Triple,
        dtype: np.dtype,
        backend: Backend,
        *,
        start: Triple = (0, 0, 0),
        whole: Triple | None = None,
    ) -> None:
        self._kernels = backend.flow()
        spans = list(zip(start, shape, whole or shape, strict=True))
        factors = [pivots(total)[first : first + count].astype(dtype) for first, count, total in spans]
        self._factors = [self._kernels.prepare_pivots(along) for along in factors]
        corner = tuple(GHOSTS * (first > 0) for first, _, _ in spans)
        depth, rows, columns = self._extent = tuple(
            GHOSTS * (first > 0) + count + GHOSTS * (first + count < total) for first, count, total in spans
        )
        if rows % 8 == 0:  # Planes that lie a power of two apart compete for the same lines of a cache.
            rows += 1
        flat = backend.xp.zeros(depth * rows * columns + _SLACK, dtype)
        self._storage = flat[:-_SLACK].reshape(depth, rows, columns)
        self._block = SplineBlock(self._storage, self._extent, corner, shape)
        self.coefficients = self._storage[
            tuple(slice(first, first + count) for first, count in zip(corner, shape, strict=True))
        ]

    def fit(self, values: Array, scale: float = 1.0, offset: float = 0.0) -> None:
        """Interpolate `values` × `scale` + `offset`."""
        ends = self._ends(2, values, scale, offset)
        self._kernels.solve_rows(values, self._block, self._factors[2], scale, offset, ends)
        for axis in (1, 0):
            ends = self._ends(axis, self.coefficients, 1.0, 0.0)
            self._kernels.solve_across(self._block, axis, self._factors[axis], ends)
        self._fill_ghosts()

    def add_curvature(self, stencil: np.ndarray, updates: Sequence[Update]) -> None:
        """Apply one or two updates, with the curvature of the fitted spline."""
        self._kernels.add_curvature(self._block, stencil, updates)

    def _ends(self, axis: int, values: Array, scale: float, offset: float) -> SweepEnds:
        return None, None

    def _fill_ghosts(self) -> None:
        pass


def stencil_for(scheme: str, weights: Sequence[float], epsilon: float, dtype: np.dtype) -> np.ndarray:
    """What the kernels need: factors for first and second derivatives along (k, j, i), `wide`, and ε².

    The kernels smooth by (1, 4, 1), and differentiate by (−1, 0, 1) and (1, −2, 1) + wide·(1, 0, −2, 0, 1).
    The values' own second difference is the spline's, smoothed once more. So the mean of the two is
    (1, 8, −18, 8, 1) / 12 on the coefficients, and the values need not be read.
    """
    second, wide = (4, 1 / 8) if scheme == "fourth-order" else (6, 0)
    return np.array([*np.multiply(weights, 9), *np.multiply(weights, second), wide, epsilon**2], dtype)
