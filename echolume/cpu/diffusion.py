"""The gradient method's AOS iterations. Each thread keeps the same bands of rows throughout."""

from typing import NamedTuple

import numpy as np

from echolume.array_types import ByteArray, FloatArray, Size
from echolume.contract.speckle import DiffusionPlan
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.conductance import MARGIN, Planes, Setup, conductance_rows, cover_rows, diffusivity_table
from echolume.cpu.pixels import clear_beyond_tissue
from echolume.cpu.simd import CACHE_LINE, LANES, aligned_zeros
from echolume.cpu.tridiagonal import SUMMARY_ROWS, advance_band, condense_band, solve_anchors

_COVER, _CONDENSE, _ADVANCE = range(3)


class _Scratch(NamedTuple):
    summaries: FloatArray  # For each band.
    averages: FloatArray  # These two for each part of the work.
    sweeps: FloatArray


class GradientDiffusion:
    """Filters `luma` in place. That plane is padded to whole vectors."""

    def __init__(self, height: int, width: int, real: np.dtype, parts: int) -> None:
        self._size = height, width
        bands, padded_width = -(-height // LANES), -(-width // LANES) * LANES
        # An odd number of cache lines per row keeps a column from falling into a few cache sets.
        pitch = padded_width + CACHE_LINE // real.itemsize
        self._scratch = _Scratch(
            aligned_zeros((bands, SUMMARY_ROWS, pitch), real),
            aligned_zeros((parts, 4, padded_width + 2 * MARGIN), real),
            aligned_zeros((parts, 3, max(padded_width, 2 * LANES), LANES), real),
        )
        # A plane that goes unused is never touched, so it takes no memory.
        self._all_planes = Planes(*(aligned_zeros((bands * LANES, pitch), real) for _ in Planes._fields))
        self.luma = self._all_planes.u

    def configure(self, plan: DiffusionPlan, *, masked: bool) -> None:
        real, per_axis = self.luma.dtype, plan.cross_weight != 1
        table = diffusivity_table(plan.diffusivity, plan.threshold, plan.cross_weight, real)
        taps_y, taps_x = (taps.astype(real) for taps in plan.weights)
        gain_y, gain_x, guide_y, guide_x = np.array([*plan.gains, *plan.guide_gains], real)
        self._plan = plan
        self._steps = tuple(plan.steps.astype(real))
        self._setup = Setup(taps_y, taps_x, gain_y, gain_x, table, per_axis)
        self._guide_setup = self._setup._replace(gain_y=guide_y, gain_x=guide_x)
        u, g_y, g_x, cover = self._all_planes
        self._planes = Planes(u, g_y if per_axis else g_x, g_x, cover if masked else cover[:0])

    def apply_mask(self, mask: ByteArray) -> None:
        """Zero the luma outside the tissue. Call this before each pass under a mask."""
        clear_beyond_tissue(mask, self.luma, self._all_planes.g_x)

    def make_guide(self) -> None:
        self._run(self._plan.guide_iterations, self._guide_setup)

    def apply(self) -> None:
        self._run(self._plan.iterations, self._setup)

    def _run(self, iterations: int, setup: Setup) -> None:
        _diffuse(iterations, self._size, self._steps, setup, self._planes, self._scratch)


@kernel(allocates=False)
def _diffuse(
    iterations: int, size: Size, steps: tuple[float, ...], setup: Setup, planes: Planes, scratch: _Scratch
) -> None:
    """Advance `planes.u` in place. Under a mask, `planes.g_x` arrives as 1 in tissue and 0 elsewhere."""
    for index in range(-1 if len(planes.cover) else 0, 2 * iterations):
        stage = _COVER if index < 0 else _CONDENSE + index % 2
        if stage == _ADVANCE:
            solve_anchors(scratch.summaries, size[1])
        _run_part(len(scratch.sweeps), stage, size, steps, setup, planes, scratch)


@threaded
@kernel(inner=True)
def _run_part(
    part: int,
    stage: int,
    size: Size,
    steps: tuple[float, ...],
    setup: Setup,
    planes: Planes,
    scratch: _Scratch,
) -> None:
    height, width = size
    summaries, averages, sweeps = scratch
    first, stop = len(summaries) * part // len(sweeps), len(summaries) * (part + 1) // len(sweeps)
    for band in range(first, stop):
        top, bottom = band * LANES, min((band + 1) * LANES, height)
        if stage == _COVER:
            cover_rows(planes.g_x, planes.cover, top, bottom, size, setup, averages[part])
        elif stage == _ADVANCE:
            advance_band(planes.u, planes.g_y, planes.g_x, band, size, steps, summaries, sweeps[part])
        else:
            # The row above a thread's first band is its neighbour's. Both write the same values there.
            start = max(top - 1, 0) if band == first else top
            conductance_rows(planes, start, bottom, size, setup, averages[part])
            condense_band(planes.u, planes.g_y, top, bottom, width, steps[0], summaries[band])
