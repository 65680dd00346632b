"""A surface that grows from seeds to a structure's edge, one round at a time."""

import dataclasses
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import BoolArray, FloatArray
from echolume.backends import Backend, on_host
from echolume.contract.level_set import HELD, NEAR, Motion
from echolume.errors import InputError
from echolume.formats.volume import Box, Volume
from echolume.segmentation import balance
from echolume.segmentation.levels import Levels, estimate_levels
from echolume.segmentation.noise import Noise
from echolume.segmentation.seeds import Voxel, checked_seeds
from echolume.segmentation.settings import LevelSetSettings
from echolume.segmentation.band import BAND, Surface
from echolume.segmentation.survey import Survey, survey_from

T = dict(z=5.0, a=1.0, g=0.25, cap=0.2, b=0.9, p=1.0, pm=0.2, n=5, m=0.2, shr=0.2)
_PAIRS = 4  # Pairs of steps in a round. The surface cannot cross a block in so few.
_PACE = 0.5
_LEAST_STIFFNESS = 0.08
_WIDEST_BLUR = 6.0
_CEILING = 3.0  # In contrasts beyond the structure's level. Past that lies another kind of tissue.
_SMOOTHING_ROUNDS = 6
_AT_REST = 0.004  # The voxels that change sides in a round, over the voxels of the band.

_NO_EDGE = (
    "No edge was found around the seed, so a surface would only leak to its limit. Nothing was segmented. "
    "Put the seed well inside a structure that is darker or brighter than its surroundings."
)
_COLLAPSED = (
    "The surface collapsed, so nothing was segmented. Put the seed further inside the structure, "
    "or lower the smoothness."
)
_UNSETTLED = "The surface did not settle, and was stopped. Check its edge."


@dataclass(frozen=True, eq=False)
class Patch:
    """`mask` marks the voxels of `volume.data[box]` that a surface holds."""

    box: Box
    mask: BoolArray


_NOTHING = Patch((slice(0, 0), slice(0, 0), slice(0, 0)), np.zeros((0, 0, 0), bool))


class Growth:
    """Call `advance` until it returns false. To cancel, stop calling it.

    `seeds` are (I, J, K). The surface stays out of voxels where `forbidden`, on the host, is not zero.

    Attributes
    ----------
    outcome : "growing", and then "settled", "leaked", "unsettled", or with nothing held "no edge" or "collapsed".
    notices : sentences for the user.
    rounds, millilitres : how far it has come.
    """

    def __init__(
        self,
        volume: Volume,
        seeds: ArrayLike,
        settings: LevelSetSettings,
        backend: Backend,
        forbidden: np.ndarray | None = None,
    ) -> None:
        self._data = volume.data
        self._seeds = checked_seeds(seeds, volume.data, forbidden)
        self._settings = settings
        self._backend = backend
        self._forbidden = forbidden
        self._spacing = np.array(volume.spacing) / min(volume.spacing)
        self._voxel_ml = abs(float(np.linalg.det(volume.affine[:3, :3]))) / 1000
        self._limit = settings.max_volume or self._voxel_ml * volume.data.size / 2
        self._surface: Surface | None = None
        self._result: Patch | None = None
        self._work = self._run()
        self.outcome = "growing"
        self.notices: tuple[str, ...] = ()
        self.rounds = 0
        self.millilitres = 0.0

    def advance(self) -> bool:
        """Do one round, and tell whether more are needed."""
        next(self._work, None)
        return self.outcome == "growing"

    def patch(self) -> Patch:
        """What the surface holds now."""
        if self._result is not None:
            return Patch(self._result.box, self._result.mask.copy())
        return _NOTHING if self._surface is None else _patch_of(self._surface, 0.0)

    def _run(self) -> Iterator[None]:
        surveys = (survey_from(self._data, seed, self._spacing) for seed in self._seeds)
        survey = next(filter(None, surveys), None)
        if survey is None:
            self._end("no edge", _NOTHING, _NO_EDGE)
            return
        noise = survey.noise
        blur = _blur_needed(noise, survey.contrast, self._spacing)
        # Blurred noise bends the surface over about this length.
        scale = math.hypot(blur, min(blur, float(np.mean(noise.grain * self._spacing))))
        least = _LEAST_STIFFNESS + T["m"] * min(1, 25 * noise.spread / survey.contrast)
        stiffness = self._settings.smoothness * max(least, T["g"] * scale)
        radii = np.maximum(max(1.5, 1.5 * scale + 2 * stiffness) / self._spacing, 0.8)
        surface = Surface(
            self._data, self._forbidden, survey, blur / self._spacing, self._backend, self._seeds, radii
        )
        self._surface = surface
        self._scale = scale
        self._voxels = 0.0
        seed = np.array(self._seeds[0], float)
        self._first = Levels(survey.inside, survey.inside - survey.contrast, seed, np.zeros(3))
        self._levels = self._first
        self._survey = survey
        T["dbg"] = f"{noise.law} sp {noise.spread:.3g} gr {np.round(noise.grain,1)} c {survey.contrast:.3g} blur {blur:.2f}"

        most_rounds = 100 + 2 * sum(self._data.shape)
        settled = yield from self._settle(surface, stiffness, most_rounds)
        if settled and scale:
            blur = _blur_needed(noise, self._levels.contrast, self._spacing) * T["b"]
            scale = math.hypot(blur, min(blur, float(np.mean(noise.grain * self._spacing))))
            self._scale = scale
            surface.set_blur(blur / self._spacing)
            # A stiff surface is slow, and a small one would collapse, so the full stiffness comes last.
            radius = np.cbrt(self._voxels * self._spacing.prod() * 3 / (4 * math.pi))
            stiffness = self._settings.smoothness * max(least, min(T["a"] * scale, T["cap"] * radius))
            yield from self._settle(surface, stiffness, T["n"])

        if self._voxels < 0.5:
            self._end("collapsed", _NOTHING, _COLLAPSED)
        elif self.millilitres > self._limit:
            leak = (
                f"The surface leaked, and was stopped at the limit of {self._limit:.3g} mL. Lower the "
                "tolerance or raise the smoothness; or raise the limit, if the structure is that large."
            )
            self._end("leaked", _patch_of(surface, 0.0), leak)
        elif self._levels.contrast < 3 * noise.spread * noise.share_left(blur / self._spacing):
            self._end("no edge", _NOTHING, _NO_EDGE)
        elif not settled:
            self._end("unsettled", _patch_of(surface, 0.0), _UNSETTLED)
        else:
            level = self._balanced_level(surface, blur, stiffness) if blur else 0.0
            self._end("settled", _main_pieces(_patch_of(surface, level), self._seeds))

    def _settle(self, surface: Surface, stiffness: float, most_rounds: int) -> Generator[None, None, bool]:
        """Move the surface, and tell whether it came to rest within its limits."""
        woken_at = self._levels
        wakings = 0
        for _ in range(most_rounds):
            surface.make_room()
            surface.move(self._motion(surface, stiffness), _PAIRS * max(1, int(stiffness / 0.3)))
            self.rounds += 1
            self._voxels = float(surface.sums[..., HELD].sum())
            self.millilitres = self._voxels * self._voxel_ml
            if self._voxels < 0.5 or self.millilitres > self._limit:
                return False
            levels = estimate_levels(surface.sums, surface.origin, self._first, self._survey.noise)
            if levels.contrast > 0:
                self._levels = levels
            if not surface.awake.any():
                # Blocks that came to rest under other levels must move again.
                if not self._levels.differ_from(woken_at, np.cbrt(self._voxels), 0.03 + 0.01 * wakings):
                    return True
                woken_at = self._levels
                wakings += 1
                surface.wake()
            yield
        return False

    def _pressure(self, stiffness):
        if not self._scale:
            return 0.0
        radius = np.cbrt(self._voxels * self._spacing.prod() * 3 / (4 * math.pi)) + 1
        return min(T["p"] * (0.4 * self._scale + stiffness) / radius, T["pm"])

    def _motion(self, surface: Surface, stiffness: float) -> Motion:
        levels = self._levels
        inside = levels.inside + float(levels.gain_at(surface.origin))
        return Motion(
            edge=inside - (self._settings.tolerance + self._pressure(stiffness)) * levels.contrast,
            ceiling=inside + _CEILING * levels.contrast,
            half_contrast=levels.contrast / 2,
            slope=tuple(levels.slope),
            spacing=tuple(self._spacing),
            stiffness=min(stiffness, 0.05 + 0.1 * float(np.cbrt(self._voxels * self._spacing.prod()))),
            pace=_PACE,
            band=BAND,
        )

    def _balanced_level(self, surface: Surface, blur: float, stiffness: float) -> float:
        survey = self._survey
        reach = balance.reach_needed(survey.noise)
        surface.widen_band(self._motion(surface, stiffness), reach)
        part = surface.extent(NEAR)
        radius = np.cbrt(self._voxels * self._spacing.prod() * 3 / (4 * math.pi))
        edge = math.hypot(blur, 0.5)
        shrinkage = T["shr"] * (blur**2 + 2.5 * stiffness * edge) / radius / np.cbrt(self._spacing.prod())
        return balance.balanced_level(
            np.ascontiguousarray(on_host(surface.field.distance[part])),
            np.ascontiguousarray(on_host(surface.field.values[part])),
            surface.origin + [side.start for side in part],
            self._levels,
            survey.noise,
            survey.sign,
            shrinkage,
        )

    def _end(self, outcome: str, patch: Patch, *notices: str) -> None:
        if outcome == "settled" and not patch.mask.any():
            self._end("collapsed", _NOTHING, _COLLAPSED)
            return
        self._result = patch
        self._surface = None
        self.millilitres = np.count_nonzero(patch.mask) * self._voxel_ml
        self.notices = notices
        self.outcome = outcome


def _blur_needed(noise: Noise, contrast: float, spacing: FloatArray) -> float:
    """The least blur, in the smallest spacing, that puts the contrast well above the noise."""
    blur = 0.0
    while noise.spread * noise.share_left(blur / spacing) * T["z"] > contrast and blur < _WIDEST_BLUR:
        blur = max(0.4, blur * 1.1)
    return blur


def _patch_of(surface: Surface, level: float) -> Patch:
    part = surface.extent(NEAR if level else HELD)
    k, j, i = (
        slice(side.start + int(start), side.stop + int(start))
        for side, start in zip(part, surface.origin, strict=True)
    )
    return Patch((k, j, i), surface.inside(part, level))


def _main_pieces(patch: Patch, seeds: list[Voxel]) -> Patch:
    return patch
