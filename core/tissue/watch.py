"""Keeping a survey true for a stream, whose later frames cannot be looked at beforehand."""

import dataclasses
import enum
from typing import Any

import numpy as np

from echolume.backends import on_host
from echolume.tissue.levels import Levels, distance, levels_of
from echolume.tissue.marks import Mask
from echolume.tissue.scan_region import OUTSIDE, ScanRegion
from echolume.tissue.survey import Survey, survey

_COLUMNS = 16
_KEPT_FRAMES = 4
_CHANGE = 16  # Grey levels.
# Shares of the watched pixels that call for a new survey, and for one that forgets the frames before.
_DRIFT, _NEW_SCENE = 0.004, 0.08
_ROUGHER = 1.3


class _Change(enum.Enum):
    NONE, DRIFT, NEW_SCENE = range(3)


def _columns_of(pixels: Any) -> Any:
    stride = max(1, pixels.shape[1] // _COLUMNS)
    return pixels[:, stride // 2 :: stride]


class _Expectation:
    """What the watched columns look like for as long as a survey holds."""

    def __init__(self, seen: Levels, region: ScanRegion, earlier: "_Expectation | None") -> None:
        outside, grey = _columns_of(region.margin) == OUTSIDE, seen.grey.astype(np.int16)
        echoing = ~outside & (grey > region.background + 2 * _CHANGE)
        # What has changed before and is still no tissue, such as a trace, is not watched again.
        self._restless: np.ndarray = (
            np.zeros_like(outside) if earlier is None else earlier._strays(seen) | earlier._restless
        )
        lowest = np.where(outside, grey - _CHANGE, echoing * (region.background + 1))
        highest = np.where(outside & ~self._restless, grey + _CHANGE, 255)
        self._lowest: np.ndarray = (lowest * ~self._restless).clip(0, 255).astype(np.uint8)
        self._highest: np.ndarray = highest.clip(0, 255).astype(np.uint8)
        self._inside = ~(outside[1:] | outside[:-1])
        self._area, self._tinted = max(int(echoing.sum()), 64), _tinted(seen)
        usual = (self._roughness(seen), *(earlier._usual_roughness if earlier else ()))
        self._usual_roughness: tuple[float, float] = (min(usual), max(usual))

    def change_in(self, seen: Levels) -> _Change:
        strays = np.count_nonzero(self._strays(seen)) / seen.grey.size
        roughness, (smoothest, roughest) = self._roughness(seen), self._usual_roughness
        ratio = max(smoothest / roughness, roughness / roughest)
        if strays > _NEW_SCENE or ratio > _ROUGHER**2 or abs(_tinted(seen) - self._tinted) > self._area / 2:
            return _Change.NEW_SCENE
        return _Change.DRIFT if strays > _DRIFT or ratio > _ROUGHER else _Change.NONE

    def _strays(self, seen: Levels) -> np.ndarray:
        """Echoes outside the region, and background where there were echoes."""
        return (seen.grey < self._lowest) | (seen.grey > self._highest)

    def _roughness(self, seen: Levels) -> float:
        steps = distance(seen.grey[1:], seen.grey[:-1]) * self._inside
        return int(steps.sum(dtype=np.uint32)) + seen.grey.size / 16


class Watch:
    """Looks at a few columns of each frame, and surveys again when they no longer fit.

    Within one scene the region only grows and the grain stays unless it is plainly wrong, so that a beating
    heart makes nothing flicker.
    """

    def __init__(self, value_range: tuple[float, float], mask: Mask) -> None:
        self._value_range, self._mask = value_range, mask
        self._known: tuple[Survey, _Expectation] | None = None
        self._kept: list[Levels] = []

    def survey_for(self, pixels: Any) -> Survey:
        """`pixels` is (rows, columns, channels), on the host or the GPU."""
        seen, known = levels_of(on_host(_columns_of(pixels).copy()), self._value_range), self._known
        if known:
            change = known[1].change_in(seen)
            if change is _Change.NONE:
                return known[0]
            known = known if change is _Change.DRIFT else None
        frame = levels_of(np.array(on_host(pixels)), self._value_range)
        self._kept = [*self._kept[1 - _KEPT_FRAMES :], frame] if known else [frame]
        found = survey(self._kept, self._mask)
        found = _merged(known[0], found) if known else found
        self._known = found, _Expectation(seen, found.region, known[1] if known else None)
        return found


def _tinted(seen: Levels) -> int:
    if seen.colour is None:
        return 0
    return int(np.count_nonzero(distance(seen.colour[..., 0], seen.colour[..., 2]) > 4))


def _merged(earlier: Survey, later: Survey) -> Survey:
    """What was once tissue stays open to it."""
    old, new = earlier.region.margin, later.region.margin
    left = (new == OUTSIDE) & (old != OUTSIDE)
    region = later.region._replace(margin=np.where(left, np.maximum(old, _CHANGE // 4), new))
    steady = later.grain.is_like(earlier.grain)
    return dataclasses.replace(earlier if steady else later, region=region, tint=later.tint)
