"""Seeded trials of the default unfolding, for the tests and for benchmarks/resolution.py."""

from typing import NamedTuple

import numpy as np

from echolume import InputError, unfold
from support.detector import detector, on_a_slope


def simulations(trials, seed, make, *arguments, **options):
    for trial in range(trials):
        random = np.random.default_rng([seed, trial])
        truth = make(random, *arguments, **options)
        yield truth, truth.counts(random)


def resolved(trials, areas, *, seed=0, width_error=0.0, estimated=False, backend="auto", **shape):
    """Return the fraction of trials that give only these lines, each within 0.1 FWHM and 15% in area."""
    passed = 0
    for truth, counts in simulations(trials, seed, on_a_slope, areas, **shape):
        fwhm, wanted = truth.fwhm[0], slice(len(areas))
        peaks = unfold(counts, fwhm=None if estimated else fwhm * (1 + width_error), backend=backend).peaks
        near = [peak for peak in peaks if abs(peak.position - truth.positions[wanted].mean()) < 3 * fwhm]
        passed += (
            len(peaks) == len(truth.areas)
            and len(near) == len(areas)
            and all(
                abs(peak.position - position) < 0.1 * fwhm and abs(peak.area / area - 1) < 0.15
                for peak, position, area in zip(near, truth.positions[wanted], areas, strict=True)
            )
        )
    return passed / trials


def coverage(trials, areas, *, seed=0, **shape):
    """Return the fractions of the positions and of the areas that are within 1σ of the truth."""
    pulls = []
    for truth, counts in simulations(trials, seed, on_a_slope, areas, **shape):
        peaks = unfold(counts, fwhm=truth.fwhm).peaks
        if len(peaks) == len(areas):
            pulls += [
                ((peak.position - position) / peak.position_error, (peak.area - area) / peak.area_error)
                for peak, position, area in zip(peaks, truth.positions, areas, strict=True)
            ]
    return np.mean(np.abs(pulls) < 1, axis=0)


class Detection(NamedTuple):
    """The fraction of the clearly visible lines that is `found`, and their median relative `area_error`.

    `false` counts the peaks of each spectrum that match no line. `width_error` is the relative median.
    """

    found: float
    area_error: float
    false: np.ndarray
    width_error: float


def detection(trials, *, seed=0, estimated=False, **kind):
    found, area_errors, false, width_errors = [], [], [], []
    for truth, counts in simulations(trials, seed, detector, **kind):
        try:
            result = unfold(counts, fwhm=None if estimated else truth.fwhm)
        except InputError:
            found += [False] * clearly_visible(truth).sum()
            continue
        positions, areas = np.array([(peak.position, peak.area) for peak in result.peaks]).reshape(-1, 2).T
        channels = truth.positions.astype(int)
        distances = np.abs(positions[:, None] - truth.positions) / truth.fwhm[channels]
        false.append(len(positions) - len({row.argmin() for row in distances if row.min(initial=9) < 0.5}))
        for line in np.flatnonzero(clearly_visible(truth)):
            found.append(distances[:, line].min(initial=9) < 1 / 3)
            width_errors.append(abs(result.fwhm[channels[line]] / truth.fwhm[channels[line]] - 1))
            if found[-1]:
                area_errors.append(abs(areas[distances[:, line].argmin()] / truth.areas[line] - 1))
    return Detection(
        np.mean(found or [1]), np.median(area_errors or [0]), np.array(false), np.median(width_errors or [0])
    )


def clearly_visible(truth):
    """Select the lines above 10σ and a tenth of the local counts, and over a FWHM from any other."""
    channels = truth.positions.astype(int)
    widths = truth.fwhm[channels]
    under = truth.expected[channels] * widths
    gaps = np.abs(truth.positions[:, None] - truth.positions) + np.diag(np.full(len(widths), np.inf))
    return (truth.areas > np.maximum(10 * np.sqrt(2 * under), 0.1 * under)) & (
        gaps.min(axis=1, initial=np.inf) > widths
    )


def whole_spectrum_pulls(trials, *, seed=0, **kind):
    """Return each clearly visible line's error in area: over `area_error`, and with the model's error too."""
    pulls = []
    for truth, counts in simulations(trials, seed, detector, **kind):
        try:
            peaks = unfold(counts).peaks
        except InputError:
            continue
        for line in np.flatnonzero(clearly_visible(truth)):
            for peak in peaks:
                if abs(peak.position - truth.positions[line]) < peak.fwhm / 3:
                    errors = peak.area_error, np.hypot(peak.area_error, peak.area_model_error)
                    pulls.append((peak.area - truth.areas[line]) / np.array(errors))
    return np.array(pulls)
