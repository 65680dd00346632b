"""Estimating the width model from a spectrum's own peaks."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.spectrum.inputs import checked_counts
from echolume.spectrum.model_free import after_pedestal
from echolume.spectrum.single_peak import Bump, find_blobs, fit_bump
from echolume.spectrum.widths import FWHM_PER_SIGMA, WidthModel

_MOST_BLOBS = 80
_MOST_ANCHORS = 14
_MOST_BENT = 5  # So many of the anchors are also tried in threes.
_REFINEMENTS = 6
_FURTHEST = 4.5  # σ. A bump this far from the model is no single line.
_LIKELY_A = 0.5  # Of the first peak's squared width.
_LIKELY_C = 0.4  # Of the last peak's.
_BELOW_THE_FIRST = 0.8  # Of the narrowest peak's width. Widths go on falling below it.
_LEAST_WITNESSES = 3
_STRONG = 40  # σ. Above this, a bump's shape reveals a doublet.
# The gain in deviance that shows a doublet. Missing one costs little where other peaks give the widths.
_DOUBLET = 16
_DOUBLET_AMONG_OTHERS = 49
_SCATTER = 0.06  # Real widths lie about this far from any smooth model.


def estimate_widths(counts: ArrayLike) -> WidthModel:
    """Find how the FWHM varies along a spectrum. Raise `InputError` if no peak stands out.

    Doublets, Compton edges and humps are all wider than a line. So the model is the curve that the most
    peaks agree on, with few of them narrower.
    """
    values = checked_counts(counts, batch=False)
    start = after_pedestal(values)
    bumps = _bumps(values)
    bumps = [
        bump for bump in bumps if not _is_saturation(values, bump) and bump.peak.position >= start
    ] or bumps
    if not bumps:
        raise InputError("no peak stands out, so the width cannot be estimated: give the FWHM in channels")
    needed = _DOUBLET_AMONG_OTHERS if len(bumps) > _LEAST_WITNESSES else _DOUBLET
    parts = [_unblended(values, bump, needed) for bump in bumps]
    singles = [bump for bump, part in zip(bumps, parts, strict=True) if part is bump]
    if _LEAST_WITNESSES <= len(singles) < len(bumps):
        # A drifting gain also flattens a peak's top. The other peaks say which of the two widths is right.
        model = _consensus(singles)
        parts = [min(pair, key=lambda one: _distance(one, model)) for pair in zip(parts, bumps, strict=True)]
    return _consensus(parts)


def _distance(bump: Bump, model: WidthModel) -> float:
    return abs(np.log(bump.peak.fwhm / model.at(bump.peak.position)))


def _bumps(counts: np.ndarray) -> list[Bump]:
    found: list[Bump] = []

    def known(position: float, fwhm: float) -> bool:
        near = [peak for peak, _ in found if abs(peak.position - position) < 0.3 * fwhm]
        return any(0.75 < peak.fwhm / fwhm < 1.33 for peak in near)

    for blob in find_blobs(counts)[:_MOST_BLOBS]:
        bump = None if known(blob.position, blob.fwhm) else fit_bump(counts, blob)
        if bump and not known(bump.peak.position, bump.peak.fwhm):
            found.append(bump)
    return found


def _is_saturation(counts: np.ndarray, bump: Bump) -> bool:
    """Return whether it is the narrow peak of a clipping amplifier, which has no counts beyond it."""
    peak = bump.peak
    return peak.position > 0.85 * len(counts) and not counts[round(peak.position + 1.5 * peak.fwhm) :].any()


def _unblended(counts: np.ndarray, bump: Bump, needed: float) -> Bump:
    """If a strong bump's shape shows it to be a doublet, give it the width of its two lines."""
    from echolume.cpu.unfold_shape import AREA, LOG_WIDTH, POSITION, SIGMA
    from echolume.spectrum.line_fit import LineFit

    peak = bump.peak
    if peak.area < _STRONG * peak.area_error:
        return bump
    start = max(round(peak.position - 3 * peak.fwhm), 0)
    near = counts[start : round(peak.position + 3 * peak.fwhm) + 1]
    level = np.full(len(near), np.percentile(near, 25))
    fwhms = np.full(len(near), 0.9 * peak.fwhm)
    fit = LineFit(near, np.zeros(len(near)), fwhms, level, spread=np.full(len(near), 0.5))
    middle = peak.position - start
    one = fit.trial(middle, added=fit.new_lines(peak.area, middle, 0.1))
    fit.accept(one)
    doublet = fit.new_lines(peak.area / 2, middle + peak.fwhm * np.array([-0.27, 0.27]), -0.15)
    two = fit.trial(middle, [0], doublet)
    fwhm = FWHM_PER_SIGMA * np.mean(two.lines[:, SIGMA] * np.exp(two.lines[:, LOG_WIDTH]))
    apart = np.ptp(two.lines[:, POSITION]) / fwhm
    areas = two.lines[:, AREA]
    if one.cost - two.cost < needed or not 0.6 < apart < 1.5 or areas.min() < 0.25 * areas.max():
        return bump
    return Bump(dataclasses.replace(peak, fwhm=fwhm, fwhm_error=4 * peak.fwhm_error), bump.quality)


def _consensus(bumps: list[Bump]) -> WidthModel:
    rows = [(peak.position, peak.fwhm, peak.fwhm_error, peak.area / peak.area_error) for peak, _ in bumps]
    positions, widths, errors, strengths = np.array(rows).T
    quality = np.array([bump.quality for bump in bumps])
    spreads = np.hypot(errors / widths, _SCATTER)
    votes = quality * np.minimum(np.log(strengths / 3), 2.5)
    trusted = (strengths > 1.5 * _STRONG) & (quality > 0.8)

    def deviations(model: WidthModel) -> np.ndarray:
        return np.log(widths / model.at(positions)) / spreads

    guesses = list(_guesses(positions, widths, np.argsort(-votes)[:_MOST_ANCHORS]))
    deviation = np.log(widths / np.array([guess.at(positions) for guess in guesses])) / spreads
    agreement = np.exp(-0.25 * deviation**2)
    best = guesses[np.argmax((agreement - (deviation < 0) * (1 - agreement)) @ votes)]
    agrees = np.ones(len(bumps), bool)
    for _ in range(_REFINEMENTS):
        deviation = deviations(best)
        if (near := np.abs(deviation) < _FURTHEST).any():
            agrees = near
        sigmas = spreads / quality * np.sqrt(1 + ~trusted * (deviation / 2.5) ** 4)
        # A doubtful bump must not set the least width.
        narrowest = widths[agrees][np.argmin((np.log(widths) + spreads / quality)[agrees])]
        best = _refined(best, positions[agrees], widths[agrees], sigmas[agrees], narrowest)
    return best.with_evidence(positions[agrees], widths[agrees], sigmas[agrees])


def _refined(
    model: WidthModel, positions: np.ndarray, widths: np.ndarray, sigmas: np.ndarray, narrowest: float
) -> WidthModel:
    """Take a Gauss–Newton step towards widths with these relative errors.

    The terms a and c are expected to be small. Choosing among them would make the model jump with noise.
    """
    precise = positions[sigmas <= 2.5 * sigmas.min()]
    reach = max(precise.max(), 1.0)
    now = np.maximum(model.at(positions), 0.5 * widths)
    top = -model.b / (2 * model.c) if model.c < 0 < model.b else np.inf
    # A nearly level model can have its top anywhere. Moving most peaks there would leave the slope unknown.
    x = np.minimum(positions, top) if top > np.median(positions) else positions
    design = np.vander(x / reach, 3, increasing=True) / (2 * sigmas * now**2)[:, None]
    target = (0.5 + np.log(widths / now)) / sigmas
    first, last = model.at([precise.min(), reach]) ** 2
    # The expectations have heavy tails, so that several precise peaks overrule them.
    likely_a, likely_c = np.hypot([_LIKELY_A * first, _LIKELY_C * last], [model.a, model.c * reach**2])
    design = np.vstack([design, [1 / likely_a, 0, 0], [0, 0, 1 / likely_c]])
    target = np.append(target, [0, 0])
    for terms in ([0, 1, 2], [0, 2], [0]):
        solution = np.zeros(3)
        solution[terms] = np.linalg.lstsq(design[:, terms], target)[0]
        a, b, c = solution
        if b > 0 or (b == 0 and c >= 0):
            break
    # Where a is negative, the curve would plunge below the first peak, which real widths do not.
    floor = np.clip(np.sqrt(max(-a, 0)), 0.5 * narrowest, _BELOW_THE_FIRST * narrowest)
    return WidthModel(a, b / reach, c / reach**2, floor=floor)


def _guesses(positions: np.ndarray, widths: np.ndarray, anchors: np.ndarray) -> Iterator[WidthModel]:
    """Yield physically plausible curves through one, two or three peaks."""
    for one in anchors:
        yield WidthModel(0, widths[one] ** 2 / max(positions[one], 1), floor=widths[one] / 4)
        yield WidthModel(widths[one] ** 2)
    for low, high in itertools.combinations(anchors[np.argsort(positions[anchors])], 2):
        x = positions[[low, high]]
        squares = widths[[low, high]] ** 2
        if x[1] - x[0] > widths[low] and x[0] > 0 and 1 <= squares[1] / squares[0] <= (x[1] / x[0]) ** 2:
            slope = np.diff(squares)[0] / (x[1] - x[0])
            yield WidthModel(squares[0] - slope * x[0], slope, floor=widths[low] / 2)
            curve = np.diff(squares / x)[0] / (x[1] - x[0])
            if curve > 0:
                yield WidthModel(0, squares[0] / x[0] - curve * x[0], curve)
    for three in itertools.combinations(sorted(anchors[:_MOST_BENT], key=lambda one: positions[one]), 3):
        x = positions[list(three)]
        squares = widths[list(three)] ** 2
        if np.all(x[1:] > 1.5 * x[:-1]) and x[0] > 0 and squares[1] / squares[0] <= (x[1] / x[0]) ** 2:
            a, b, c = np.linalg.solve(np.vander(x, increasing=True), squares)
            if c < 0 < b + 2 * c * x[2]:
                yield WidthModel(a, b, c, floor=widths[three[0]] / 2)
