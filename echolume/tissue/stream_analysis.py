"""Keeping a tissue analysis up to date for a stream, whose later frames are not known beforehand."""

import dataclasses
import enum
from collections.abc import Callable

import numpy as np

from echolume.array_types import Array
from echolume.backends import on_host
from echolume.tissue.analysis import TissueAnalysis, analyse_tissue
from echolume.tissue.levels import Levels, distance, levels_of
from echolume.tissue.scan_region import OUTSIDE, ScanRegion
from echolume.tissue.user_masks import Mask

_COLUMNS = 16
_KEPT_FRAMES = 4
_CHANGE = 16  # Grey levels.
# Shares of the checked pixels that call for a new analysis, and for one that forgets the frames before.
_DRIFT, _NEW_PICTURE = 0.004, 0.05
_ROUGHER, _BLANK_ROUGHNESS = 1.3, 1 / 16
_LEAST_TINT = 4


class _Change(enum.Enum):
    NONE, DRIFT, NEW_PICTURE = range(3)


class _Expectation:
    """What the checked columns look like for as long as an analysis holds."""

    def __init__(
        self,
        frame: Levels,
        region: ScanRegion,
        value_range: tuple[float, float],
        earlier: "_Expectation | None",
    ) -> None:
        stride = max(1, frame.grey.shape[1] // _COLUMNS)
        self._columns = slice(stride // 2, None, stride)
        self._value_range = value_range
        seen = Levels(*(plane if plane is None else plane[:, self._columns] for plane in frame))  # type: ignore[arg-type]
        outside = region.margin[:, self._columns] == OUTSIDE
        grey = seen.grey.astype(np.int16)
        echoing = ~outside & (grey > region.background + 2 * _CHANGE)
        # Walls and flow come and go by themselves, so echoes that vanish count less than those that appear.
        steady = echoing & (region.margin[:, self._columns] == 0) & (np.arange(len(grey)) % 4 == 0)[:, None]
        # What has changed before and is still no tissue, such as a trace, is not checked again.
        self._ignored: np.ndarray = (
            np.zeros_like(outside) if earlier is None else earlier._outliers(seen) | earlier._ignored
        )
        lowest = np.where(outside, grey - _CHANGE, steady * (region.background + 1))
        highest = np.where(outside & ~self._ignored, grey + _CHANGE, 255)
        self._lowest: np.ndarray = (lowest * ~self._ignored).clip(0, 255).astype(np.uint8)
        self._highest: np.ndarray = highest.clip(0, 255).astype(np.uint8)
        self._inside = ~(outside[1:] | outside[:-1])
        self._counter: Callable[[Array], list[int]] | None = None
        _, steps, self._tinted = self._counts(seen)
        self._area = max(int(echoing.sum()), 64)
        usual = (steps, *(earlier._usual_steps if earlier else ()))
        self._usual_steps: tuple[int, int] = (min(usual), max(usual))

    def change_in(self, pixels: Array) -> _Change:
        if isinstance(pixels, np.ndarray):
            outliers, steps, tinted = self._counts(
                levels_of(pixels[:, self._columns].copy(), self._value_range)
            )
        else:
            from echolume.gpu.change_counter import ChangeCounter

            self._counter = self._counter or ChangeCounter(
                pixels, self._value_range, self._columns, (self._lowest, self._highest, self._inside)
            )
            outliers, steps, tinted = self._counter(pixels)
        size = self._lowest.size
        roughness, smoothest, roughest = (
            total / size + _BLANK_ROUGHNESS for total in (steps, *self._usual_steps)
        )
        ratio = max(smoothest / roughness, roughness / roughest)
        if (
            outliers > _NEW_PICTURE * size
            or ratio > _ROUGHER**2
            or abs(tinted - self._tinted) > self._area / 2
        ):
            return _Change.NEW_PICTURE
        return _Change.DRIFT if outliers > _DRIFT * size or ratio > _ROUGHER else _Change.NONE

    def _outliers(self, seen: Levels) -> np.ndarray:
        """Echoes outside the region, and background where there were echoes."""
        return (seen.grey < self._lowest) | (seen.grey > self._highest)

    def _counts(self, seen: Levels) -> tuple[int, int, int]:
        """The outliers, the sum of the steps down the columns, and the tinted pixels."""
        grey, colour = seen
        steps = (distance(grey[1:], grey[:-1]) * self._inside).sum(dtype=np.uint32)
        tinted = (
            0 if colour is None else np.count_nonzero(distance(colour[..., 0], colour[..., 2]) > _LEAST_TINT)
        )
        return int(np.count_nonzero(self._outliers(seen))), int(steps), int(tinted)


class StreamAnalyser:
    """Checks a few columns of each frame, and analyses again when they no longer fit.

    While the picture stays alike, the region only grows and the grain is kept unless it is clearly wrong,
    so that a beating heart makes nothing flicker.
    """

    def __init__(self, value_range: tuple[float, float], mask: Mask) -> None:
        self._value_range = value_range
        self._mask = mask
        self._known: tuple[TissueAnalysis, _Expectation] | None = None
        self._kept: list[Levels] = []

    def analysis_for(self, pixels: Array) -> TissueAnalysis:
        """Return the analysis for the next (rows, columns, channels) frame, on the host or the GPU."""
        if known := self._known:
            change = known[1].change_in(pixels)
            if change is _Change.NONE:
                return known[0]
            known = known if change is _Change.DRIFT else None
        frame = levels_of(np.array(on_host(pixels)), self._value_range)
        self._kept = [*self._kept[1 - _KEPT_FRAMES :], frame] if known else [frame]
        found = analyse_tissue(self._kept, self._mask)
        found = _merged(known[0], found) if known else found
        self._known = found, _Expectation(frame, found.region, self._value_range, known[1] if known else None)
        return found


def _merged(earlier: TissueAnalysis, later: TissueAnalysis) -> TissueAnalysis:
    """Combine two analyses. What was once inside the region stays inside."""
    old, new = earlier.region.margin, later.region.margin
    left = (new == OUTSIDE) & (old != OUTSIDE)
    region = later.region._replace(margin=np.where(left, np.maximum(old, _CHANGE // 4), new))
    steady = later.grain.is_like(earlier.grain)
    return dataclasses.replace(earlier if steady else later, region=region, tint=later.tint)
