"""One block's part of the whole volume's spline, by the truncated-LU exchange.

A sweep forgets by 0.268 a plane. So what it carries out of a block depends, to rounding, on the last few
planes alone, and every rank can work that out at once in place of waiting for the rank before it.
"""

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend, on_host
from echolume.cluster.communication import DOWN, UP, Messenger
from echolume.cluster.split import shape_of
from echolume.formats.volume import Box
from echolume.volume.spline import GHOSTS, Spline, Triple, pivots


def _swept_forward(factors: np.ndarray) -> np.ndarray:
    """Row n gives the forward sweep's value n from the plane that enters, and then from the data."""
    rows = np.eye(len(factors) + 1)
    for n, pivot in enumerate(factors, 1):
        rows[n] = pivot * (rows[n] - rows[n - 1])
    return rows[1:]


def forward_weights(factors: np.ndarray, stop: int, width: int) -> np.ndarray:
    """The forward sweep's value just before `stop`, from the last `width` planes of data.

    Both sweeps take the data beyond those planes to equal the farthest. That is exact where the volume is
    flat, which is where the flow is most sensitive.
    """
    weights = _swept_forward(factors[stop - width : stop])[-1, 1:]
    weights[0] += (1 + factors[stop - 1]) / 6 - weights.sum()
    return weights


def backward_weights(factors: np.ndarray, start: int, width: int) -> tuple[float, np.ndarray]:
    """The solution at `start`, from the plane that enters there and the first `width` planes of data."""
    near = factors[start : start + width]
    entering, *rest = np.cumprod([1, *-near[:-1]]) @ _swept_forward(near)
    weights = np.array(rest)
    weights[-1] += (1 - entering * (1 + factors[start - 1])) / 6 - weights.sum()
    return float(entering), weights


class SharedSpline(Spline):
    def __init__(
        self, box: Box, whole: Triple, dtype: np.dtype, backend: Backend, messenger: Messenger, width: int
    ) -> None:
        start = (box[0].start, box[1].start, box[2].start)
        super().__init__(shape_of(box), dtype, backend, start=start, whole=whole)
        self._messenger = messenger
        self._arrays = backend.xp
        self._weights: dict[tuple[int, int], Array] = {}
        self._entering_weights: dict[int, float] = {}
        for axis, sides in enumerate(messenger.neighbours):
            factors = pivots(whole[axis])
            if UP in sides:
                weights = forward_weights(factors, box[axis].stop, width)
                self._weights[axis, UP] = self._arrays.asarray(weights, dtype)
            if DOWN in sides:
                self._entering_weights[axis], weights = backward_weights(factors, box[axis].start, width)
                self._weights[axis, DOWN] = self._arrays.asarray(weights, dtype)

    def _ends(
        self, axis: int, values: Array, scale: float, offset: float
    ) -> tuple[Array | None, Array | None]:
        sides = self._messenger.neighbours[axis]
        own = {side: self._weighed(axis, side, values, scale, offset) for side in sides}
        ends = {side: np.empty_like(plane) for side, plane in own.items()}
        self._messenger.trade(axis, _only(own, UP), _only(ends, DOWN))
        if DOWN in sides:
            own[DOWN] += self._entering_weights[axis] * ends[DOWN]
        self._messenger.trade(axis, _only(own, DOWN), _only(ends, UP))
        entering, leaving = (
            self._arrays.asarray(ends[side]) if side in ends else None for side in (DOWN, UP)
        )
        return entering, leaving

    def _weighed(self, axis: int, side: int, values: Array, scale: float, offset: float) -> np.ndarray:
        weights = self._weights[axis, side]
        planes = values[_along(axis, slice(-len(weights), None) if side == UP else slice(len(weights)))]
        total = self._arrays.moveaxis(planes, axis, -1) @ weights
        return np.ascontiguousarray(on_host(total * scale + offset * weights.sum()))

    def _fill_ghosts(self) -> None:
        """Each axis passes on the ghosts of those before it, which fills the edges and corners too."""
        padded = self._storage[:, : self._extent[1]]
        inner = {DOWN: slice(GHOSTS, 2 * GHOSTS), UP: slice(-2 * GHOSTS, -GHOSTS)}
        outer = {DOWN: slice(GHOSTS), UP: slice(-GHOSTS, None)}
        for axis, sides in enumerate(self._messenger.neighbours):
            own = {side: np.ascontiguousarray(on_host(padded[_along(axis, inner[side])])) for side in sides}
            ghosts = {side: np.empty_like(layers) for side, layers in own.items()}
            self._messenger.trade(axis, own, ghosts)
            for side, layers in ghosts.items():
                padded[_along(axis, outer[side])] = self._arrays.asarray(layers)


def _along(axis: int, span: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, span)


def _only(planes: dict[int, np.ndarray], side: int) -> dict[int, np.ndarray]:
    return {side: planes[side]} if side in planes else {}
