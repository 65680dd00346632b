"""A surface that grows from seeds to a structure's edge, one round at a time."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import BoolArray, FloatArray
from echolume.backends import Backend, on_host
from echolume.contract.level_set import HELD, NEAR, Motion
from echolume.formats.volume import Box, Volume
from echolume.segmentation import balance, verdicts
from echolume.segmentation.band import BAND, Surface
from echolume.segmentation.boxes import box_between, placed_in, starts_of, whole_box
from echolume.segmentation.levels import Levels, estimate_levels
from echolume.segmentation.regularity import Regularity, regularity_for
from echolume.segmentation.seeds import Voxel, checked_seeds
from echolume.segmentation.settings import LevelSetSettings
from echolume.segmentation.survey import Survey, survey_from

_ROUND = 4.0  # Voxels that the surface may move in a round. It must not cross a block.
_HEAD_START = 0.85  # The first ball, as a share of the way to the nearest edges.
_CEILING = 3.0  # In contrasts beyond the structure's level. Past that lies another kind of tissue.
_NOISY = 0.05  # As a share of the contrast.
_LEAST_CONTRAST = 2.5  # In standard deviations of the blurred noise.


@dataclass(frozen=True, eq=False)
class Patch:
    """`mask` marks the voxels of `volume.data[box]` that a surface holds."""

    box: Box
    mask: BoolArray


_NOTHING = Patch(whole_box((0, 0, 0)), np.zeros((0, 0, 0), bool))


class Growth:
    """Call `advance` until it returns false. To cancel, stop calling it.

    `seeds` are (I, J, K). The surface stays out of voxels where `forbidden`, on the host, is not zero.

    Attributes
    ----------
    outcome : "growing", and then "settled", "leaked", "unsettled", "no edge" or "collapsed".
        The last two leave nothing held.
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
        self._volume = volume
        self._seeds = checked_seeds(seeds, volume.data, forbidden)
        self._settings = settings
        self._backend = backend
        self._forbidden = forbidden
        self._spacing = np.array(volume.spacing) / min(volume.spacing)
        self._voxel_ml = volume.header.voxel_millilitres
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
        return _NOTHING if self._surface is None else _held(self._surface)

    @property
    def _voxels(self) -> float:
        return self.millilitres / self._voxel_ml

    @property
    def _radius(self) -> float:
        """Of a ball that holds as much as the surface, in the smallest spacing."""
        return float(np.cbrt(self._voxels * self._spacing.prod() * 3 / (4 * math.pi)))

    def _run(self) -> Iterator[None]:
        data = self._volume.data
        survey = next(filter(None, (survey_from(data, seed, self._spacing) for seed in self._seeds)), None)
        if survey is None:
            self._end("no edge", _NOTHING, verdicts.NO_EDGE)
            return
        self._survey = survey
        self._first = Levels(
            survey.inside, survey.inside - survey.contrast, np.array(self._seeds[0]), np.zeros(3)
        )
        self._levels = self._first
        regularity = self._regularity(final=False)
        balls = self._first_balls(survey, regularity)
        blur = regularity.blur / self._spacing
        surface = Surface(data, self._forbidden, survey, blur, self._backend, balls)
        self._surface = surface
        self.millilitres = 4 / 3 * math.pi * balls[-1][1].prod() * self._voxel_ml

        settled = yield from self._settle(surface, regularity, 200 + 3 * sum(data.shape))
        if settled and regularity.blur:
            regularity = self._regularity(final=True)
            surface.set_blur(regularity.blur / self._spacing)
            yield from self._settle(surface, regularity, most_rounds=1)

        noise_left = survey.noise.spread * survey.noise.share_left(regularity.blur / self._spacing)
        if self._voxels < 0.5:
            self._end("collapsed", _NOTHING, verdicts.COLLAPSED)
        elif self.millilitres > self._limit:
            patch = _deepest(surface, surface.extent(), self._limit / self._voxel_ml)
            self._end("leaked", patch, verdicts.leak_notice(self._limit, self._volume.header))
        elif self._levels.contrast < _LEAST_CONTRAST * noise_left:
            self._end("no edge", _NOTHING, verdicts.NO_EDGE)
        elif not settled:
            self._end("unsettled", _held(surface), verdicts.UNSETTLED)
        else:
            self._finish(surface, regularity, survey)

    def _first_balls(self, survey: Survey, regularity: Regularity) -> list[tuple[Voxel, FloatArray]]:
        """One for each seed. To save time, another fills most of the space where the survey met no edge."""
        radii = np.maximum(max(1.5, 2 * regularity.scale) / self._spacing, 0.8)
        balls = [(seed, radii) for seed in self._seeds]
        wide = _HEAD_START * survey.clearance / self._spacing
        if (wide > radii).all() and 8 * wide.prod() * self._voxel_ml < self._limit:
            corners = np.array([survey.middle - wide, survey.middle + wide + 1, *self._seeds])
            between = box_between(np.maximum(corners.min(axis=0), 0), corners.max(axis=0) + 1)
            if self._forbidden is None or not self._forbidden[between].any():
                balls.append((survey.middle, wide))
        return balls

    def _regularity(self, *, final: bool) -> Regularity:
        noise = self._survey.noise
        return regularity_for(
            noise, self._levels.contrast, self._spacing, self._settings.smoothness, final=final
        )

    def _settle(
        self, surface: Surface, regularity: Regularity, most_rounds: int
    ) -> Generator[None, None, bool]:
        """Move the surface, and tell whether it came to rest within its limits."""
        woken_at = self._levels
        slack = 0.08 if regularity.blur else 0.03  # A blurred surface is smoothed afterwards anyway.
        for _ in range(most_rounds):
            surface.make_room()
            motion = self._motion(surface, regularity)
            surface.move(motion, round(_ROUND / 2 / motion.longest_step), regularity.still)
            self.rounds += 1
            self.millilitres = float(surface.sums[..., HELD].sum()) * self._voxel_ml
            if self._voxels < 0.5 or self.millilitres > self._limit:
                return False
            levels = estimate_levels(surface.sums, surface.origin, self._first, self._survey.noise)
            if levels.contrast > 0:
                self._levels = levels
            if not surface.awake.any():
                # Blocks that came to rest under other levels must move again.
                if not self._levels.differ_from(woken_at, np.cbrt(self._voxels), slack):
                    return True
                woken_at = self._levels
                slack += 0.01
                surface.wake()
            yield
        return False

    def _motion(self, surface: Surface, regularity: Regularity) -> Motion:
        levels = self._levels
        inside = levels.inside + float(levels.gain_at(surface.origin))
        return Motion(
            edge=inside
            - (self._settings.tolerance + regularity.pressure_for(self._radius)) * levels.contrast,
            ceiling=inside + _CEILING * levels.contrast,
            half_contrast=levels.contrast / 2,
            slope=tuple(levels.slope),
            spacing=tuple(self._spacing),
            stiffness=regularity.stiffness_for(self._radius),
            pace=regularity.pace,
            band=BAND,
        )

    def _finish(self, surface: Surface, regularity: Regularity, survey: Survey) -> None:
        # With another tolerance, the user has asked for another edge than the one that balances.
        is_noisy = regularity.blur or survey.noise.spread > _NOISY * self._levels.contrast
        if is_noisy and survey.noise.stationary and self._settings.tolerance == LevelSetSettings.tolerance:
            surface.widen_band(self._motion(surface, regularity), balance.reach_needed(survey.noise))
            part = surface.extent(NEAR)
            depths = surface.depths(part)
            values = np.ascontiguousarray(on_host(surface.field.values[part]))
            origin = surface.origin + starts_of(part)
            voxels = np.count_nonzero(depths > 0) + balance.missing_voxels(
                depths, values, origin, self._levels, survey
            )
            surface.smooth(part, regularity.polish_for(self._radius) / self._spacing)
            patch = _deepest(surface, part, voxels)
        else:
            patch = _held(surface)
        if not patch.mask.any():
            self._end("collapsed", _NOTHING, verdicts.COLLAPSED)
            return
        mask = verdicts.main_pieces(patch.mask, patch.box, self._seeds)
        doubts = verdicts.doubts(mask, patch.box, self._volume.shape, self._seeds, survey)
        self._end("settled", Patch(patch.box, mask), *doubts)

    def _end(self, outcome: str, patch: Patch, *notices: str) -> None:
        self._result = patch
        self._surface = None
        self.millilitres = np.count_nonzero(patch.mask) * self._voxel_ml
        self.notices = notices
        self.outcome = outcome


def _held(surface: Surface) -> Patch:
    part = surface.extent()
    return Patch(placed_in(surface.box, part), surface.depths(part) > 0)


def _deepest(surface: Surface, part: Box, voxels: float) -> Patch:
    """Shift the surface within its band, so that it holds this many voxels or slightly fewer."""
    depths = surface.depths(part)
    near = depths[np.abs(depths) < BAND]
    surplus = int(np.count_nonzero(depths > -BAND)) - int(voxels)
    rank = min(max(surplus, 1), len(near)) - 1
    level = np.partition(near, rank)[rank] if len(near) else 0
    return Patch(placed_in(surface.box, part), depths > level)
