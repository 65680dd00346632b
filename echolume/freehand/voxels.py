"""The running means of a sweep's voxels on their device, on a grid that is fixed or grows."""

import contextlib
import math

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend, on_host
from echolume.contract.freehand import LINES
from echolume.formats.memory import check_fits
from echolume.freehand.grid import Grid, GridTooLarge, voxel_slices

_STATE_BYTES = 8
_FINISHING_BYTES = 5  # The filled volume as floats, and which voxels are known.
_LEAST_GROWTH = 16  # Voxels. A grid grows by more than it must, so that it is seldom copied.
_GROWTH = 0.2


class Voxels:
    """`states` holds `count` volumes on one grid. See `echolume.contract.freehand`."""

    def __init__(self, grid: Grid, count: int, dtype: np.dtype, backend: Backend) -> None:
        self._backend = backend
        self._dtype = dtype
        self.grid = grid
        self.states = self._allocate(grid, count)

    def enclose(self, points: np.ndarray) -> None:
        """Grow to hold these points. Past the limit, raise `GridTooLarge` and change nothing."""
        size = np.array(self.grid.size)
        start, stop = self.grid.box_around(points)
        below = np.maximum(-start, 0)
        above = np.maximum(stop - size, 0)
        if not (below.any() or above.any()):
            return
        grid = self.grid.part(-below, size + above)
        spare = np.maximum(_LEAST_GROWTH, _GROWTH * size).astype(int)
        with contextlib.suppress(GridTooLarge):
            grid = self.grid.part(-below - spare * (below > 0), size + above + spare * (above > 0))
            below += spare * (below > 0)
        states = self._allocate(grid, len(self.states))
        for new, old in zip(states, self.states, strict=True):
            new[voxel_slices(below, below + size)] = old
        self.grid = grid
        self.states = states

    def read(
        self, number: int, box: tuple[slice, ...], largest_gap: float, background: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a box of one volume on the host, with its holes filled; and which voxels are known."""
        xp = self._backend.xp
        state = self.states[number]
        lengths = np.linalg.norm(LINES * self.grid.spacing[::-1], axis=1)
        most_steps = (largest_gap / lengths + 1 + 1e-9).astype(np.int32)  # Placed voxels cover one step.
        values = self._backend.freehand().fill_holes(state, lengths, most_steps)[box]
        missing = xp.isnan(values)
        xp.copyto(values, np.float32(background), where=missing)
        if self._dtype.kind != "f":
            xp.rint(values, out=values)
        known = xp.logical_not(missing, out=missing)
        return on_host(xp.ascontiguousarray(values.astype(self._dtype, copy=False))), on_host(known)

    def _allocate(self, grid: Grid, count: int) -> list[Array]:
        voxels = math.prod(grid.size)
        what = f"a volume of {' × '.join(map(str, grid.size))} voxels"
        result = count * self._dtype.itemsize
        self._backend.check_fits(voxels * (count * _STATE_BYTES + _FINISHING_BYTES + result), what)
        check_fits(voxels * (result + 1), what)
        return [self._backend.xp.zeros((*grid.shape, 2), np.float32) for _ in range(count)]
