"""Estimating the width model from a spectrum's own peaks."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.spectrum.inputs import checked_counts
from echolume.spectrum.single_peak import Bump, find_blobs, fit_bump
from echolume.spectrum.widths import WidthModel

_MOST_BLOBS, _MOST_ANCHORS = 80, 14
_SCATTER = 0.05  # Real widths lie about this far from any smooth model.


def estimate_widths(counts: Any) -> WidthModel:
    """Find how the FWHM varies along a spectrum. Raises `InputError` if no peak stands out.

    Doublets, Compton edges and humps are all wider than a line. So the model is the curve that the most
    peaks agree on, with few of them narrower.
    """
    values = checked_counts(counts, batch=False)
    bumps = _bumps(values)
    if not bumps:
        raise InputError("no peak stands out, so the width cannot be estimated: give the FWHM in channels")
    return _consensus(bumps)


def _bumps(counts: np.ndarray) -> list[Bump]:
    found: list[Bump] = []

    def known(position: float, fwhm: float) -> bool:
        return any(
            abs(peak.position - position) < 0.3 * fwhm and 0.75 < peak.fwhm / fwhm < 1.33 for peak, _ in found
        )

    for position, fwhm, _ in find_blobs(counts)[:_MOST_BLOBS]:
        bump = None if known(position, fwhm) else fit_bump(counts, position, fwhm)
        if bump and not known(bump.peak.position, bump.peak.fwhm):
            found.append(bump)
    return found


def _consensus(bumps: list[Bump]) -> WidthModel:
    rows = [
        (peak.position, peak.fwhm, peak.fwhm_error, peak.area / peak.area_error, like) for peak, like in bumps
    ]
    positions, widths, errors, strengths, likeness = np.array(rows).T
    spreads = np.hypot(errors / widths, _SCATTER)
    votes = likeness * np.minimum(np.log(strengths / 3), 2.5)

    def misses(model: WidthModel) -> np.ndarray:
        return np.log(widths / model.at(positions)) / spreads

    def score(model: WidthModel) -> float:
        miss = misses(model)
        agreement = np.exp(-0.25 * miss**2)
        return np.sum(votes * (agreement - (miss < 0) * (1 - agreement)))

    best = max(_guesses(positions, widths, np.argsort(-votes)[:_MOST_ANCHORS]), key=score)
    for _ in range(3):
        agrees = np.abs(misses(best)) < 2
        doubts = spreads * widths / np.sqrt(likeness)
        best = WidthModel.through(positions[agrees], widths[agrees], doubts[agrees]) if agrees.any() else best
    return best


def _guesses(positions: np.ndarray, widths: np.ndarray, anchors: np.ndarray) -> Iterator[WidthModel]:
    """Curves through one or two peaks that a detector could have."""
    for one in anchors:
        yield WidthModel(0, widths[one] ** 2 / max(positions[one], 1), floor=widths[one] / 4)
        yield WidthModel(widths[one] ** 2)
    for low, high in itertools.combinations(anchors[np.argsort(positions[anchors])], 2):
        x, squares = positions[[low, high]], widths[[low, high]] ** 2
        if x[1] - x[0] > widths[low] and x[0] > 0 and 1 <= squares[1] / squares[0] <= (x[1] / x[0]) ** 2:
            slope = np.diff(squares)[0] / (x[1] - x[0])
            yield WidthModel(squares[0] - slope * x[0], slope, floor=widths[low] / 2)
            curve = np.diff(squares / x)[0] / (x[1] - x[0])
            if curve > 0:
                yield WidthModel(0, squares[0] / x[0] - curve * x[0], curve)
