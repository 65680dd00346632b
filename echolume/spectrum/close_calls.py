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
        near = np.flatnonzero(furthest < _SAME * peaks.fwhms)
        if not len(near):
            continue
        if as_listed:
            places = peaks.positions[near]
            starts = np.arange(len(near))
            reach = np.zeros(len(near))
        else:
            sizes = (peaks.ends - peaks.starts)[near]
            starts = np.cumsum(sizes) - sizes
            places = lines[np.repeat(peaks.starts[near] - starts, sizes) + np.arange(sizes.sum()), POSITION]
            reach = np.repeat(_PART * peaks.fwhms[near], sizes)
        one, other = (_outcomes(choice, places, reach, starts) for choice in (more, fewer))
        jumps = np.abs(one - other)
        areas = peaks.areas[near]
        errors = peaks.area_errors[near]
        # A call no longer matters if later ones have led away from both of its outcomes.
        nearest = np.minimum(np.abs(one[:, AREA] - areas), np.abs(other[:, AREA] - areas))
        matters = nearest <= _ASTRAY * jumps[:, AREA] + errors
        matters &= (chance > _RARE) | (jumps[:, AREA] < _OUTLIER * errors)
        variances[near] = np.maximum(variances[near], matters[:, None] * chance * (1 - chance) * jumps**2)
    return variances


def _outcomes(lines: np.ndarray, places: np.ndarray, reach: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each peak's area and position, from the lines nearest to its places or within their reach.

    `starts` has the first of each peak's places.
    """
    distances = np.abs(places[:, None] - lines[:, POSITION])
    chosen = distances <= np.maximum(distances.min(axis=1), reach)[:, None]
    parts = np.logical_or.reduceat(chosen, starts) * lines[:, AREA]
    areas = parts.sum(axis=1)
    return np.column_stack([areas, parts @ lines[:, POSITION] / areas])
