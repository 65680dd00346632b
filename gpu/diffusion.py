"""The launches of the gradient method, and the working planes that they share. Pairs are (y, x)."""

import math
from collections.abc import Hashable

import cupy
import numpy as np

from echolume.contract.speckle import DiffusionPlan, NullsPlan, PixelLevels
from echolume.gpu.launch import PIXEL_BLOCK, TILE, TILE_THREADS, Definitions, Launch, grid_over, load_kernel
from echolume.gpu.lines import solver_layout
from echolume.gpu.memory import Pitched, Solved

# These repeat the kernels' own constants.
_DIFFUSIVITIES = ("rational", "coherence", "exponential", "squared", "weickert")
_TABLE_SIDE = 511
_NULLS_THREADS = 256
_MOST_TAPS = 32
_NARROW_TILE, _NARROW_THREADS, _NARROW_RADIUS, _NARROW_LEAST_SIDE = (24, 16), 128, 3, 32


def _reach(step: float, real: np.dtype) -> int:
    """The distance in pixels at which one pixel's influence on another falls below rounding."""
    decay_per_pixel = 2 * math.asinh(math.sqrt(1 / (8 * step)))
    return math.ceil(-math.log(np.finfo(real).eps) / decay_per_pixel)


class GradientDiffusion:
    """Plans with one `launch_key` share their graphs."""

    def __init__(self, height: int, width: int, real: np.dtype) -> None:
        self._height = height
        self._width = width
        self._real = real
        self._u, self._g, along_x, along_y = (Pitched(height, width, real) for _ in range(4))
        self._optional: dict[str, cupy.ndarray] = {}
        self._size = (np.int32(width), np.int32(height), self._u.pitch)
        self.solved = Solved(along_x.padded, along_y.padded, *self._size)
        self._table = Pitched(_TABLE_SIDE, _TABLE_SIDE, real)
        self._table_settings: tuple[str, float, float] | None = None
        # A row each: the taps down and across, the steps with their reaches, the gains, and the guide's.
        self._numbers = cupy.zeros((5, _MOST_TAPS), real)
        self._number_rows = tuple(self._numbers)
        self.launch_key: Hashable = None
        self._layout = solver_layout(height, width, real)
        self._build_table = load_kernel("table", "build_table", REAL=real)
        self._solve = load_kernel(
            "tridiagonal", "solve_lines", REAL=real, THREADS_PER_BLOCK=self._layout.threads
        )

    def configure(self, types: Definitions, plan: DiffusionPlan, nulls: NullsPlan | None) -> None:
        table_settings = plan.diffusivity, plan.threshold, plan.cross_weight
        if table_settings != self._table_settings:
            choice = np.int32(_DIFFUSIVITIES.index(plan.diffusivity))
            numbers = np.float64(plan.threshold), np.float64(plan.cross_weight)
            arguments = self._table.padded, self._table.pitch, choice, *numbers
            self._build_table(grid_over(_TABLE_SIDE, _TABLE_SIDE), PIXEL_BLOCK, arguments)
            self._table_settings = table_settings

        radii = tuple(len(taps) // 2 for taps in plan.weights)
        narrow = max(radii) <= _NARROW_RADIUS and min(self._height, self._width) >= _NARROW_LEAST_SIDE
        if narrow:
            radii = (max(2, *radii),) * 2
        self._upload_numbers(plan, radii)
        types = types | {"PER_AXIS": plan.cross_weight != 1}
        key = types["MASKED"], types["PER_AXIS"], narrow, radii, plan.guide_iterations, plan.iterations, nulls
        if key != self.launch_key:
            self.launch_key = None  # Loading a kernel may be cancelled.
            self._masked = bool(types["MASKED"])
            self._choose_window(types, radii, narrow)
            self._list_arguments(types, plan, radii)
            self._filler = _NullFiller(self.solved, self._u.padded, types, nulls) if nulls else None
            self.launch_key = key

    def _upload_numbers(self, plan: DiffusionPlan, radii: tuple[int, ...]) -> None:
        numbers = np.zeros(self._numbers.shape, self._real)
        for axis, taps in enumerate(plan.weights):
            first = radii[axis] - len(taps) // 2
            numbers[axis, first : first + len(taps)] = taps
        steps = plan.steps.tolist()
        numbers[2, :4] = *steps, *(_reach(step, self._real) for step in steps)
        numbers[3, :2] = plan.gains
        numbers[4, :2] = plan.guide_gains
        self._numbers.set(numbers)

    def _choose_window(self, types: Definitions, radii: tuple[int, ...], narrow: bool) -> None:
        """Load the kernels for the window's width, and work out their launches."""
        rows, columns = (side + 2 * radius + 2 for side, radius in zip(TILE[::-1], radii, strict=True))
        shared = rows * (columns + TILE[0] + 4) * self._real.itemsize
        self._tiles = Launch(grid_over(self._width, self._height, TILE), (TILE_THREADS,), shared)
        self._strips = self._tiles
        if self._masked:
            self._find_cover = load_kernel("conductance", "find_cover", **types)
        if narrow:
            self._strips = Launch(grid_over(self._width, self._height, _NARROW_TILE), (_NARROW_THREADS,))
            types = types | {"RADIUS": radii[0]}
        file = "conductance_narrow" if narrow else "conductance"
        self._of_frame = load_kernel(file, "conductance_of_frame", **types)
        self._of_solves = load_kernel(file, "conductance_of_solves", **types)

    def _list_arguments(self, types: Definitions, plan: DiffusionPlan, radii: tuple[int, ...]) -> None:
        down, across, steps, gains, guide_gains = self._number_rows
        self._window = (down, across, *map(np.int32, radii))
        self._cover = self._plane("cover", self._masked)
        working = (self._u.padded, self._plane("g_y", bool(types["PER_AXIS"])), self._g.padded)
        reading = (self._cover, *self._window, self._table.texture)
        guiding = (*reading, guide_gains, *working, *self._size)
        smoothing = (*reading, gains, *working, *self._size)
        self._guide_iterations = plan.guide_iterations
        self._conductance_arguments = [guiding] * plan.guide_iterations + [smoothing] * plan.iterations

        threads, rows, columns = self._layout
        row_blocks = -(-self._height // rows)
        self._lines = Launch((row_blocks + -(-self._width // columns),), (threads,))
        self._solving = (*working, *self.solved, steps, *map(np.int32, (row_blocks, rows, columns)))

    def _plane(self, name: str, needed: bool) -> cupy.ndarray:
        """A plane that only some settings use. For the others, the conductance stands in."""
        if needed and name not in self._optional:
            self._optional[name] = cupy.zeros_like(self._g.padded)
        return self._optional[name] if needed else self._g.padded

    def launch(self, frame: Pitched, mask: cupy.ndarray, levels: PixelLevels) -> None:
        """Fill `solved`. Nothing is allocated, so this can be captured."""
        if self._masked:
            self._tiles.chain(self._find_cover, mask, *self._window, self._cover, *self._size)
        for done, arguments in enumerate(self._conductance_arguments):
            if self._filler and done == self._guide_iterations:
                self._filler.launch(frame, mask, levels)
            if done:
                self._strips.chain(self._of_solves, self.solved.first, self.solved.second, *arguments)
            else:
                self._strips.chain(self._of_frame, frame.texture, levels.black, levels.scale, *arguments)
            self._lines.chain(self._solve, *self._solving)


class _NullFiller:
    """Replaces the guide in `solved` by the filled original. See `echolume.cpu.nulls`.

    The cells' sums go to `spare`, a plane that nothing reads between two iterations.
    """

    def __init__(self, solved: Solved, spare: cupy.ndarray, types: Definitions, plan: NullsPlan) -> None:
        self._gather = load_kernel("nulls", "gather_lifts", **types)
        self._fill = load_kernel("nulls", "fill_nulls", **types)
        width = int(solved.width)
        height = int(solved.height)
        real = solved.first.dtype
        self._pixel_grid = grid_over(width, height)
        self._cell_grid = grid_over(width, height, plan.cell[::-1])
        shape = self._cell_grid[::-1]
        self._planes = (*solved, *np.array(plan.cell, np.int32), spare)
        self._numbers = (*np.array(shape, np.int32), *np.array([plan.amount, plan.lowest], real))

    def launch(self, frame: Pitched, mask: cupy.ndarray, levels: PixelLevels) -> None:
        arguments = (frame.padded, frame.pitch, mask, levels.black, levels.scale, *self._planes)
        self._gather(self._cell_grid, (_NULLS_THREADS,), arguments)
        self._fill(self._pixel_grid, PIXEL_BLOCK, arguments + self._numbers)
