"""Follows patterns of gamma lines through a list of peaks. `echolume.spectrum.matching` gives the method."""

import math

import numpy as np

from echolume.cpu.compile import kernel

_HOPELESS = -7.0
_UNUSED = -400.0  # The logarithm of the area, in a pattern's empty places.
_OUTLYING = 0.25  # FWHM. Now and then a peak is this far off, because something else lies under it.
_ABSORBED = 50.0  # keV. A line below it may be stopped by any wrapping.
_CUT_OFF = 28.0  # Below it, most detectors' housing or threshold does stop it.


@kernel(inner=True)
def _first_above(values: np.ndarray, value: float) -> int:
    low = 0
    high = len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel(inner=True)
def _unseen(limits: np.ndarray, energy: float, log_area: float, variance: float, loose: bool) -> float:
    """Return the chance that such a line is not listed: it is too weak, or was taken for continuum."""
    at = min(_first_above(limits[0], energy), limits.shape[1] - 1)
    scale = 1.7 / math.sqrt(variance + (0.8 if loose else 0.16))
    too_weak = 1 / (1 + math.exp(min(scale * (log_area - limits[1, at]), 50.0)))
    has_room = 1 / (1 + math.exp(min(1.5 * scale * (log_area - limits[2, at]), 50.0)))
    absent = 0.3 if loose or energy < _ABSORBED else 0.0002
    if energy < _CUT_OFF:
        absent = 0.7
    return absent + (1 - absent) * (0.9 * too_weak + 0.1 * has_room)


@kernel(inner=True)
def _learn(mean: np.ndarray, covariance: np.ndarray, place: int, value: float, noise: float) -> None:
    """Update a normal distribution with one of its values, as measured. An outlier counts for less."""
    miss = value - mean[place]
    variance = covariance[place, place]
    total = variance + noise * max(miss * miss / (variance + noise) / 3, 1.0)
    for row in range(len(mean)):
        if row != place:
            weight = covariance[row, place] / total
            mean[row] += weight * miss
            for column in range(len(mean)):
                covariance[row, column] -= weight * covariance[place, column] * (column != place)


@kernel()
def follow_patterns(
    trials: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    noises: np.ndarray,
    loose: np.ndarray,
    peaks: np.ndarray,
    chance: np.ndarray,
    limits: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
    gains: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Add to each trial's score, and fill in the peaks that it finds and what each adds.

    trials : for each, its pattern, the place to start from, that place's peak, and its row of `chance`.
    means, covariances, noises : for each pattern, of its energies and then of its areas' logarithms.
    peaks : rows of energies, logarithms of areas, the variances of both, widths, and the areas' range.
    limits : rows of energies, and the logarithms of the least area listed and the greatest possible there.
    mean, covariance : room for one pattern's.
    """
    places = means.shape[2]
    for trial in range(len(trials)):
        pattern, start, first, source = trials[trial, 0], trials[trial, 1], trials[trial, 2], trials[trial, 3]
        for row in range(places):
            mean[0, row] = means[pattern, 0, row]
            mean[1, row] = means[pattern, 1, row] - means[pattern, 1, start] + peaks[1, first]
            for column in range(places):
                covariance[0, row, column] = covariances[pattern, 0, row, column]
                covariance[1, row, column] = covariances[pattern, 1, row, column]
        for step in range(places):
            place = start if step == 0 else step - (step <= start)
            if means[pattern, 1, place] < _UNUSED:
                break
            energy = mean[0, place]
            unseen = 1e-30
            low = first
            high = first + 1
            if step:
                unseen = _unseen(
                    limits, energy, mean[1, place], covariance[1, place, place], loose[pattern, place]
                )
                reach = 4 * math.sqrt(max(covariance[0, place, place], 0.0))
                low = max(_first_above(peaks[0], energy - reach) - 2, 0)
                high = min(_first_above(peaks[0], energy + reach) + 2, peaks.shape[1])
            best = -1
            most = 0.0
            for peak in range(low, high):
                # The peak's variance, and what its lines and the curves' doubt add.
                close = peaks[2, peak] + noises[pattern, 0, place] + covariance[0, place, place]
                wide = close + (_OUTLYING * peaks[4, peak]) ** 2
                square = (peaks[0, peak] - energy) ** 2
                if square > 16 * wide:
                    continue
                gain = 0.37 * math.exp(-0.5 * square / close) / math.sqrt(close)
                gain += 0.03 * math.exp(-0.5 * square / wide) / math.sqrt(wide)
                gain /= chance[source, peak]
                if step:
                    variance = peaks[3, peak] + noises[pattern, 1, place] + covariance[1, place, place]
                    square = (peaks[1, peak] - mean[1, place]) ** 2 / variance
                    # Student's t, with 8 degrees of freedom.
                    gain *= (
                        0.39 * (1 + square / 8) ** -4.5 / math.sqrt(variance) * peaks[5, peak] * (square < 12)
                    )
                    for other in range(places):
                        gain *= found[trial, other] != peak
                if gain > most:
                    most = gain
                    best = peak
            gains[trial, place] = math.log(unseen + most)
            scores[trial] += gains[trial, place]
            if scores[trial] < _HOPELESS:
                scores[trial] = -np.inf
                break
            if most > unseen:
                found[trial, place] = best
                for kind in range(2):
                    noise = peaks[2 + kind, best] + noises[pattern, kind, place]
                    _learn(mean[kind], covariance[kind], place, peaks[kind, best], noise)
