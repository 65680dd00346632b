"""One block's part of the whole volume's spline, by the truncated-LU exchange.

A plane's influence on a sweep falls by a factor of 0.268 with each further plane. So the value that leaves a
block depends, to rounding, on its last few planes alone, and no rank needs to wait for the one before it.
"""

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend, on_host
from echolume.cluster.communication import HaloExchange
from echolume.cluster.split import DOWN, UP, shape_of
from echolume.formats.volume import Box
from echolume.volume.spline import GHOSTS, Spline, Triple, pivots


def _swept_forward(factors: np.ndarray) -> np.ndarray:
    """Return a matrix whose row n gives the forward sweep's value n from the entering plane and the data."""
    rows = np.eye(len(factors) + 1)
    for n, pivot in enumerate(factors, 1):
        rows[n] = pivot * (rows[n] - rows[n - 1])
    return rows[1:]


def forward_weights(factors: np.ndarray, stop: int, width: int) -> np.ndarray:
    """Return the weights of the last `width` planes of data in the forward sweep's value before `stop`.

    Both sweeps take the data beyond those planes to equal the farthest. That is exact where the volume is
    flat, which is where the flow is most sensitive.
    """
    weights = _swept_forward(factors[stop - width : stop])[-1, 1:]
    weights[0] += (1 + factors[stop - 1]) / 6 - weights.sum()
    return weights


def backward_weights(factors: np.ndarray, start: int, width: int) -> tuple[float, np.ndarray]:
    """Return the weights of the entering plane and the first `width` planes in the solution at `start`."""
    near = factors[start : start + width]
    entering, *rest = np.cumprod([1, *-near[:-1]]) @ _swept_forward(near)
    weights = np.array(rest)
    weights[-1] += (1 - entering * (1 + factors[start - 1])) / 6 - weights.sum()
    return float(entering), weights


class SharedSpline(Spline):
    def __init__(
        self, box: Box, whole: Triple, dtype: np.dtype, backend: Backend, halo: HaloExchange, width: int
    ) -> None:
        start = (box[0].start, box[1].start, box[2].start)
        super().__init__(shape_of(box), dtype, backend, start=start, whole=whole)
        self._halo = halo
        self._xp = backend.xp
        self._weights: dict[tuple[int, int], Array] = {}
        self._entering_weights: dict[int, float] = {}
        for axis, sides in enumerate(halo.neighbours):
            factors = pivots(whole[axis])
            if UP in sides:
                weights = forward_weights(factors, box[axis].stop, width)
                self._weights[axis, UP] = self._xp.asarray(weights, dtype)
            if DOWN in sides:
                self._entering_weights[axis], weights = backward_weights(factors, box[axis].start, width)
                self._weights[axis, DOWN] = self._xp.asarray(weights, dtype)

    def _ends(
        self, axis: int, values: Array, scale: float, offset: float
    ) -> tuple[Array | None, Array | None]:
        sides = self._halo.neighbours[axis]
        own = {side: self._weighted_sum(axis, side, values, scale, offset) for side in sides}
        ends = {side: np.empty_like(plane) for side, plane in own.items()}
        self._halo.exchange(axis, _only(own, UP), _only(ends, DOWN))
        if DOWN in sides:
            own[DOWN] += self._entering_weights[axis] * ends[DOWN]
        self._halo.exchange(axis, _only(own, DOWN), _only(ends, UP))
        on_device = {side: self._xp.asarray(plane) for side, plane in ends.items()}
        return on_device.get(DOWN), on_device.get(UP)

    def _weighted_sum(self, axis: int, side: int, values: Array, scale: float, offset: float) -> np.ndarray:
        weights = self._weights[axis, side]
        planes = values[_along(axis, slice(-len(weights), None) if side == UP else slice(len(weights)))]
        total = self._xp.moveaxis(planes, axis, -1) @ weights
        return np.ascontiguousarray(on_host(total * scale + offset * weights.sum()))

    def _fill_ghosts(self) -> None:
        """Exchange ghost layers. Each axis includes those of earlier axes, which fills edges and corners."""
        padded = self._storage[:, : self._extent[1]]
        inner = {DOWN: slice(GHOSTS, 2 * GHOSTS), UP: slice(-2 * GHOSTS, -GHOSTS)}
        outer = {DOWN: slice(GHOSTS), UP: slice(-GHOSTS, None)}
        for axis, sides in enumerate(self._halo.neighbours):
            own = {side: np.ascontiguousarray(on_host(padded[_along(axis, inner[side])])) for side in sides}
            ghosts = {side: np.empty_like(layers) for side, layers in own.items()}
            self._halo.exchange(axis, own, ghosts)
            for side, layers in ghosts.items():
                padded[_along(axis, outer[side])] = self._xp.asarray(layers)


def _along(axis: int, span: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, span)


def _only(planes: dict[int, np.ndarray], side: int) -> dict[int, np.ndarray]:
    return {side: planes[side]} if side in planes else {}
