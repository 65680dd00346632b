"""Decisions about lines that another measurement might reverse, and the scatter that this adds."""

import math
from typing import NamedTuple

import numpy as np

from echolume.cpu.unfold_shape import AREA, POSITION
from echolume.spectrum.measurement import Measurements

_SAFE = 1.8  # σ. Beyond this margin a decision is not reversed.
# A jump with less than this chance, of more than so many σ, is an outlier, which no 1σ error describes.
_RARE = 0.15
_OUTLIER = 8.0
_ASTRAY = 0.3  # Of the jump.
_PART = 0.4  # FWHM. A line this near to a peak would be listed as part of it.
_SAME = 0.5  # FWHM. Lines this near, before and after a decision, are the same line.


class CloseCall(NamedTuple):
    """A window's lines with `more` of them and with `fewer`, and the `chance` of the other choice.

    With `as_listed`, each row is a peak. Otherwise close lines may yet be listed as one.
    """

    chance: float
    more: np.ndarray
    fewer: np.ndarray
    as_listed: bool = False


def flip_chance(margin: float) -> float:
    """Return the chance that a test which passed or failed by so many σ goes the other way next time."""
    return 0.5 * math.erfc(abs(margin) / math.sqrt(2)) if abs(margin) < _SAFE else 0.0


def flip_variances(calls: list[CloseCall], lines: np.ndarray, peaks: Measurements) -> np.ndarray:
    """Return the variance that the closest call adds to each peak's area, and to its position."""
    variances = np.zeros((len(peaks.areas), 2))
    for chance, more, fewer, as_listed in calls:
        distances = (np.abs(peaks.positions[:, None] - choice[:, POSITION]) for choice in (more, fewer))
        furthest = np.maximum(*(distance.min(axis=1, initial=np.inf) for distance in distances))
        for peak in np.flatnonzero(furthest < _SAME * peaks.fwhms):
            members = lines[peaks.starts[peak] : peaks.ends[peak], POSITION]
            places = peaks.positions[[peak]] if as_listed else members
            reach = 0 if as_listed else _PART * peaks.fwhms[peak]
            outcomes = np.array([_outcome(choice, places, reach) for choice in (more, fewer)])
            jumps = np.abs(outcomes[0] - outcomes[1])
            error = peaks.area_errors[peak]
            # A call no longer matters if later ones have led away from both of its outcomes.
            astray = np.abs(outcomes[:, AREA] - peaks.areas[peak]).min() > _ASTRAY * jumps[AREA] + error
            if not astray and (chance > _RARE or jumps[AREA] < _OUTLIER * error):
                variances[peak] = np.maximum(variances[peak], chance * (1 - chance) * jumps**2)
    return variances


def _outcome(lines: np.ndarray, places: np.ndarray, reach: float) -> tuple[float, float]:
    """Return the area and position of the lines that are nearest to these places, or within reach of one."""
    distances = np.abs(places[:, None] - lines[:, POSITION])
    parts = lines[(distances <= np.maximum(distances.min(axis=1, keepdims=True), reach)).any(axis=0)]
    area = parts[:, AREA].sum()
    return area, parts[:, AREA] @ parts[:, POSITION] / area
