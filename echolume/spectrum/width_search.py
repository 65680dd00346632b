"""Estimating the width model from a spectrum's own peaks."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.spectrum.inputs import checked_counts
from echolume.spectrum.single_peak import Bump, find_blobs, fit_bump
from echolume.spectrum.widths import FWHM_PER_SIGMA, WidthModel

_MOST_BLOBS, _MOST_ANCHORS = 80, 14
_STRONG = 40  # σ. From here on, a doublet shows in a bump's shape.
_SCATTER = 0.06  # Real widths lie about this far from any smooth model.


def estimate_widths(counts: Any) -> WidthModel:
    """Find how the FWHM varies along a spectrum. Raises `InputError` if no peak stands out.

    Doublets, Compton edges and humps are all wider than a line. So the model is the curve that the most
    peaks agree on, with few of them narrower.
    """
    values = checked_counts(counts, batch=False)
    bumps = _bumps(values)
    bumps = [bump for bump in bumps if not _is_saturation(values, bump)] or bumps
    if not bumps:
        raise InputError("no peak stands out, so the width cannot be estimated: give the FWHM in channels")
    return _consensus([_unblended(values, bump) for bump in bumps])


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


def _is_saturation(counts: np.ndarray, bump: Bump) -> bool:
    """An amplifier that clips piles all larger pulses into a narrow peak, with nothing at all beyond it."""
    position, fwhm = bump.peak.position, bump.peak.fwhm
    return position > 0.85 * len(counts) and not counts[round(position + 1.5 * fwhm) :].any()


def _unblended(counts: np.ndarray, bump: Bump) -> Bump:
    """If a strong bump's shape shows it to be a doublet, give it the width of its two lines."""
    from echolume.spectrum.line_fit import AREA, POSITION, SIGMA, STRETCH, LineFit

    peak = bump.peak
    if peak.area < _STRONG * peak.area_error:
        return bump
    start = max(round(peak.position - 3 * peak.fwhm), 0)
    near = counts[start : round(peak.position + 3 * peak.fwhm) + 1]
    level = np.full(len(near), np.percentile(near, 25))
    fit = LineFit(near, np.zeros(len(near)), np.full(len(near), 0.9 * peak.fwhm), level, spread=0.5)
    middle = peak.position - start
    one = fit.attempt(middle, added=fit.new_lines(peak.area, [middle], 0.1))
    fit.accept(one)
    two = fit.attempt(
        middle, [0], fit.new_lines(peak.area / 2, middle + peak.fwhm * np.array([-0.27, 0.27]), -0.15)
    )
    fwhm = FWHM_PER_SIGMA * np.mean(two.lines[:, SIGMA] * np.exp(two.lines[:, STRETCH]))
    apart, areas = np.ptp(two.lines[:, POSITION]) / fwhm, two.lines[:, AREA]
    if one.cost - two.cost < 16 or not 0.6 < apart < 1.5 or areas.min() < 0.25 * areas.max():
        return bump
    return Bump(dataclasses.replace(peak, fwhm=fwhm, fwhm_error=4 * peak.fwhm_error), bump.likeness)


def _consensus(bumps: list[Bump]) -> WidthModel:
    rows = [
        (peak.position, peak.fwhm, peak.fwhm_error, peak.area / peak.area_error, like) for peak, like in bumps
    ]
    positions, widths, errors, strengths, likeness = np.array(rows).T
    spreads = np.hypot(errors / widths, _SCATTER)
    votes = likeness * np.minimum(np.log(strengths / 3), 2.5)

    trusted = (strengths > 1.5 * _STRONG) & (likeness > 0.8)

    def misses(model: WidthModel) -> np.ndarray:
        return np.log(widths / model.at(positions)) / spreads

    def score(model: WidthModel) -> float:
        miss = misses(model)
        agreement = np.exp(-0.25 * miss**2)
        return np.sum(votes * (agreement - (miss < 0) * (1 - agreement)))

    best = max(_guesses(positions, widths, np.argsort(-votes)[:_MOST_ANCHORS]), key=score)
    for _ in range(5):
        miss = misses(best)
        agrees = np.abs(miss) < 4.5
        doubts = spreads * widths / likeness * np.sqrt(1 + ~trusted * (miss / 2.5) ** 4)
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
