"""The launches that diffuse one frame, and the working planes that they share. Pairs are (y, x)."""

import math
from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, TILE, TILE_THREADS, Launch, grid_over, load_kernel
from echolume.gpu.lines import solver_layout
from echolume.gpu.memory import Pitched
from echolume.gpu.nulls import NullFiller

# These repeat the kernels' own constants.
_DIFFUSIVITIES = ("rational", "coherence", "exponential", "squared", "weickert")
_TABLE_SIDE = 511
_NARROW_TILE, _NARROW_THREADS, _NARROW_RADIUS, _NARROW_LEAST_SIDE = (24, 16), 128, 3, 32


def _reach(step: float, real: np.dtype) -> int:
    """The distance in pixels at which one pixel's influence on another falls below rounding."""
    decay_per_pixel = 2 * math.asinh(math.sqrt(1 / (8 * step)))
    return math.ceil(-math.log(np.finfo(real).eps) / decay_per_pixel)


class Diffusion:
    def __init__(self, height: int, width: int, real: np.dtype) -> None:
        self._height, self._width, self._real = height, width, real
        self._u, self._g, self._along_x, self._along_y = (Pitched(height, width, real) for _ in range(4))
        self._optional: dict[str, Any] = {}
        self._size = (np.int32(width), np.int32(height), self._u.pitch)
        self.solved = (self._along_x.padded, self._along_y.padded, *self._size)
        self._table = Pitched(_TABLE_SIDE, _TABLE_SIDE, real)
        self._table_settings: tuple[str, float, float] | None = None
        self._layout = solver_layout(height, width, real)
        self._build_table = load_kernel("table", "build_table", REAL=real)
        self._solve = load_kernel(
            "tridiagonal", "solve_lines", REAL=real, THREADS_PER_BLOCK=self._layout.threads
        )

    def configure(
        self,
        types: dict[str, Any],
        *,
        iterations: int,
        steps: tuple[float, float],
        weights: tuple[np.ndarray, np.ndarray],
        gains: tuple[float, float],
        diffusivity: str,
        threshold: float,
        cross_weight: float,
        guide_iterations: int,
        guide_gains: tuple[float, float],
    ) -> None:
        real, per_axis = self._real, cross_weight != 1
        self._masked = types["MASKED"]
        if self._table_settings != (diffusivity, threshold, cross_weight):
            choice = np.int32(_DIFFUSIVITIES.index(diffusivity))
            arguments = (
                self._table.padded,
                self._table.pitch,
                choice,
                *np.array([threshold, cross_weight], "d"),
            )
            self._build_table(grid_over(_TABLE_SIDE, _TABLE_SIDE), PIXEL_BLOCK, arguments)
            self._table_settings = (diffusivity, threshold, cross_weight)

        self._choose_window(types | {"PER_AXIS": per_axis}, weights)
        self._cover = self._plane("cover", self._masked)
        working = (self._u.padded, self._plane("g_y", per_axis), self._g.padded)
        reading = (self._cover, *self._window, self._table.texture)
        self._guiding, self._smoothing = (
            [(*reading, *np.array(pair, real), *working, *self._size)] * count
            for pair, count in ((guide_gains, guide_iterations), (gains, iterations))
        )

        threads, rows, columns = self._layout
        row_blocks = -(-self._height // rows)
        self._lines = Launch((row_blocks + -(-self._width // columns),), (threads,))
        sharing = np.array([*(_reach(step, real) for step in steps), row_blocks, rows, columns], np.int32)
        self._solving = (*working, *self.solved, *np.array(steps, real), *sharing)

    def _choose_window(self, types: dict[str, Any], weights: tuple[np.ndarray, ...]) -> None:
        """Load the kernels that suit the window's width, and work out their launches."""
        radius = max(2, *(len(taps) // 2 for taps in weights))
        narrow = radius <= _NARROW_RADIUS and min(self._height, self._width) >= _NARROW_LEAST_SIDE
        if narrow:
            weights = tuple(np.pad(taps, radius - len(taps) // 2) for taps in weights)
        radii = np.array([len(taps) // 2 for taps in weights], np.int32)
        self._window = (*(cupy.asarray(taps.astype(self._real)) for taps in weights), *radii)
        rows, columns = (int(side + 2 * radius + 2) for side, radius in zip(TILE[::-1], radii, strict=True))
        shared = rows * (columns + TILE[0] + 4) * self._real.itemsize
        self._tiles = self._strips = Launch(
            grid_over(self._width, self._height, TILE), (TILE_THREADS,), shared
        )
        if self._masked:
            self._find_cover = load_kernel("conductance", "find_cover", **types)
        if narrow:
            self._strips = Launch(grid_over(self._width, self._height, _NARROW_TILE), (_NARROW_THREADS,))
            types = types | {"RADIUS": radius}
        self._of_frame, self._of_solves = (
            load_kernel("conductance_narrow" if narrow else "conductance", name, **types)
            for name in ("conductance_of_frame", "conductance_of_solves")
        )

    def _plane(self, name: str, needed: bool) -> Any:
        """A plane that only some settings use. For the others, the conductance stands in."""
        if needed and name not in self._optional:
            self._optional[name] = cupy.zeros_like(self._g.padded)
        return self._optional[name] if needed else self._g.padded

    def launch(self, frame: Pitched, mask: Any, levels: tuple[Any, ...], filler: NullFiller | None) -> None:
        """Leave two solves, whose mean is the result. Nothing is allocated, so this can be captured."""
        if self._masked:
            self._tiles.chain(self._find_cover, mask, *self._window, self._cover, *self._size)
        conduct, source = self._of_frame, (frame.texture, *levels[:2])
        for done, conducting in enumerate(self._guiding + self._smoothing):
            if filler and done == len(self._guiding):
                filler.launch(frame, mask, levels, self.solved)
            self._strips.chain(conduct, *source, *conducting)
            self._lines.chain(self._solve, *self._solving)
            conduct, source = self._of_solves, self.solved[:2]
