"""Measuring isolated peaks without a width model."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.spectrum.inputs import checked_counts
from echolume.spectrum.result import Peak
from echolume.spectrum.widths import FWHM_PER_SIGMA

_NARROWEST = 1.5  # Channels.
_SCALES_PER_DOUBLING = 3
_WINDOW = 1.6  # FWHM to each side.
_LEAST_SIGNIFICANCE = 3.5


class Bump(NamedTuple):
    """A Gaussian on a straight line. `quality` is from 0 to 1, and is low for edges and humps."""

    peak: Peak
    quality: float


class Blob(NamedTuple):
    position: float
    fwhm: float
    significance: float


def fit_peak(counts: ArrayLike, near: float) -> Peak:
    """Measure the one peak at or next to the channel `near`, such as one that was clicked."""
    values = checked_counts(counts, batch=False)
    if not -0.5 <= near <= len(values) - 0.5:
        raise InputError(f"near must be a channel from 0 to {len(values) - 1}, not {near!r}")
    reach = max(2.0, len(values) / 400)  # A click is a few pixels off.
    blobs = [blob for blob in find_blobs(values) if abs(blob.position - near) < 1.5 * blob.fwhm + reach]
    bumps = [bump for blob in blobs if (bump := fit_bump(values, blob))]

    def merit(bump: Bump) -> float:
        peak = bump.peak
        distance = (peak.position - near) / (0.6 * peak.fwhm + reach)
        strength = math.log(peak.area / peak.area_error / 2)
        return math.log(bump.quality * strength / peak.fwhm) - distance**2 / 2

    bumps = [bump for bump in bumps if abs(bump.peak.position - near) < 1.2 * bump.peak.fwhm + reach]
    if not bumps:
        raise InputError(f"no peak stands out near channel {near:.0f}")
    return max(bumps, key=merit).peak


def find_blobs(counts: np.ndarray) -> list[Blob]:
    """Return the maxima of a Mexican hat filter over position and width, the most significant first."""
    cumulative = np.concatenate([[0], np.cumsum(counts)])
    doublings = math.log2(max(len(counts) / 4 / _NARROWEST, 2))
    scales = _NARROWEST * 2 ** np.arange(-0.34, doublings, 1 / _SCALES_PER_DOUBLING)
    layers = [_hat_response(cumulative, fwhm) for fwhm in scales]
    blobs = []
    for at in range(1, len(scales) - 1):
        positions, response, significance = layers[at]
        best = (response[1:-1] >= response[:-2]) & (response[1:-1] > response[2:])
        tops = 1 + np.flatnonzero(best & (significance[1:-1] > 3))
        # Beside a stronger neighbour the response may grow with scale throughout, so allow a margin.
        for (places, other, _), share in ((layers[at - 1], 1.0), (layers[at + 1], 0.97)):
            tops = tops[response[tops] >= share * np.interp(positions[tops], places, other)]
        blobs += [Blob(positions[top], scales[at], significance[top]) for top in tops]
    return sorted(blobs, key=lambda blob: -blob.significance)


@functools.lru_cache(64)  # Every spectrum is searched at the same widths.
def _hat(sigma: float) -> np.ndarray:
    half = math.ceil(4 * sigma)
    squares = (np.arange(-half, half + 1) / sigma) ** 2
    bell = np.exp(-squares / 2)
    return bell * (np.average(squares, weights=bell) - squares)


def _hat_response(cumulative: np.ndarray, fwhm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return positions, and the filter's response and significance at each."""
    step = max(int(fwhm / 6), 1)
    binned = np.diff(cumulative[::step])
    hat = _hat(fwhm / FWHM_PER_SIGMA / step)
    half = len(hat) // 2
    padded = binned.take(np.arange(-half, len(binned) + half), mode="clip")
    response = np.convolve(padded, hat, "valid")
    variance = np.convolve(padded + 0.5, hat**2, "valid")
    # Divided by the root of the width, a Gaussian's response is greatest for a hat of its own width.
    return (np.arange(len(binned)) + 0.5) * step - 0.5, response / fwhm**1.5, response / np.sqrt(variance)


def fit_bump(counts: np.ndarray, guess: Blob) -> Bump | None:
    """Fit a peak of about the guess's position and width. Return None if there is none."""
    position, fwhm, _ = guess
    for _ in range(2):  # The window follows the first fit.
        bump = _fit_window(counts, position, fwhm)
        if bump is None:
            return None
        peak = bump.peak
        settled = abs(math.log(peak.fwhm / fwhm)) < 0.15 and abs(peak.position - position) < fwhm / 5
        position, fwhm = peak.position, peak.fwhm
        if settled:
            break
    stayed = abs(position - guess.position) < guess.fwhm and 0.4 < fwhm / guess.fwhm < 2.2 and fwhm > 1.2
    return bump if stayed and peak.area > _LEAST_SIGNIFICANCE * peak.area_error else None


def _fit_window(counts: np.ndarray, position: float, fwhm: float) -> Bump | None:
    from scipy.special import ndtr

    reach = max(_WINDOW * fwhm, 4)
    step = max(int(fwhm / 8), 1)
    cuts = np.arange(max(round(position - reach), 0), min(round(position + reach) + 1, len(counts)) + 1, step)
    if len(cuts) < 8:
        return None
    binned = np.add.reduceat(counts[: cuts[-1]], cuts[:-1])
    edges = cuts - 0.5
    along = np.linspace(0, 1, len(binned))
    design = np.column_stack([along, along, along, 1 - along, along])
    sigma = fwhm / FWHM_PER_SIGMA
    expected = binned
    least = 0.5 + 1e-3 * binned.max()
    for iteration in range(20):
        z = (edges - position) / sigma
        bell = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        integrals = np.array([ndtr(z), -bell, -z * bell]).T
        design[:, :3] = integrals[1:] - integrals[:-1]
        weights = 1 / np.maximum(expected, least if iteration < 2 else 0.5)
        weighted = design.T * weights
        try:
            inverse = np.linalg.inv(weighted @ design)
        except np.linalg.LinAlgError:
            return None
        solution = inverse @ (weighted @ binned)
        area, shift, widening, left, right = solution.tolist()
        if not (area > 0 and inverse.diagonal().min() > 0):
            return None
        expected = design @ solution
        position += sigma * min(max(shift / area, -0.5), 0.5)
        sigma *= math.exp(min(max(widening / area, -0.25), 0.25))
        if iteration and max(abs(shift), abs(widening)) < 1e-3 * area:
            break
    else:
        return None
    freedom = len(binned) - 5
    misfit = np.sum(weights * (binned - expected) ** 2)
    errors = np.sqrt(inverse.diagonal()[:3] * max(misfit / freedom, 1)) * [1, sigma / area, sigma / area]
    peak = Peak(
        position=float(position),
        position_error=float(errors[1]),
        area=float(area),
        area_error=float(errors[0]),
        fwhm=FWHM_PER_SIGMA * sigma,
        fwhm_error=float(FWHM_PER_SIGMA * errors[2]),
    )
    height = area * design[:, 0].max()
    excess = max(misfit - freedom - math.sqrt(2 * freedom), 0) / np.sum(weights * (area * design[:, 0]) ** 2)
    penalty = ((left - right) / height / 1.5) ** 2 + excess / 0.1**2
    return Bump(peak, 1 / (1 + penalty))
