"""Scores the sources' patterns against a spectrum's peaks.

A trial takes one peak to be one of a source's main lines, which sets the source's strength. The pattern's
other peaks are then sought in turn. Each that is found tells more about the calibration and the efficiency,
and so about where and how large the next should be. The score is the logarithm of the odds for the source,
against those peaks being something else.
"""

from typing import NamedTuple

import numpy as np

from echolume.spectrum.deviation import Deviation
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import PEAKS, SHIELD_ODDS, SHIELDS, Patterns, efficiency_terms

_FIRST_LINES = 4  # Of a pattern, that a trial may start from.
_FIRST_PEAKS = 120  # The most significant ones.
_NEIGHBOURS = 4  # The peaks that are tried for a line.
_SCATTER = 0.06  # FWHM. Blends and continua move a peak by about this much.
_AREA_SCATTER = (0.2, 0.7)  # Of its logarithm: for a gamma line, and for a loose one.
_HOPELESS = -7.0


class Trials(NamedTuple):
    """For each trial, its row in the patterns, the place in that row to start from, and that line's peak."""

    row: np.ndarray
    place: np.ndarray
    peak: np.ndarray

    @property
    def source(self) -> np.ndarray:
        return self.row // len(SHIELDS)

    def chosen(self, which: np.ndarray) -> "Trials":
        return Trials(self.row[which], self.place[which], self.peak[which])


class Scored(NamedTuple):
    """`peaks` has the peak that was found for each place of the pattern, or -1."""

    trials: Trials
    score: np.ndarray
    peaks: np.ndarray


def position_noise(observed: Observed, peaks: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the variance of peaks' energies around the calibration's smooth curve."""
    return observed.error[peaks] ** 2 + (_SCATTER * observed.fwhm[peaks]) ** 2 + 0.5 * spread**2


def area_noise(observed: Observed, peaks: np.ndarray, spread: np.ndarray, loose: np.ndarray) -> np.ndarray:
    """Return the variance of the logarithm of peaks' areas around the efficiency's smooth curve."""
    scatter = np.where(loose, _AREA_SCATTER[1], _AREA_SCATTER[0])
    counting = np.minimum(1 / observed.significance[peaks], 1)
    return scatter**2 + 2 * counting**2 + (2 * spread / observed.fwhm[peaks]) ** 2


def first_trials(observed: Observed, patterns: Patterns, deviation: Deviation, odds: np.ndarray) -> Trials:
    """Return the trials that are worth scoring, for the sources whose `odds` are above zero."""
    merit = patterns.merit[:, :_FIRST_LINES]
    usable = ~patterns.loose[:, :_FIRST_LINES] & (merit > -60) & (merit > merit[:, :1] - 5)
    # A line that the shield all but stops is not what gives a source away.
    bare = np.repeat(patterns.log_area[:: len(SHIELDS)].max(axis=1), len(SHIELDS))
    usable &= patterns.log_area[:, :_FIRST_LINES] > bare[:, None] - 14
    row, place = np.nonzero(usable & np.repeat(odds > 0, len(SHIELDS))[:, None])
    knots = np.geomspace(10, 4000, 40)
    shift, variance = deviation.at(knots)
    reach = 3 * np.sqrt(variance) + 0.35 * observed.fwhm_at(knots)
    energy = patterns.energy[row, place]
    tried = np.argsort(-observed.significance)[:_FIRST_PEAKS]
    misses = observed.energy[tried] - (energy + np.interp(energy, knots, shift))[:, None]
    line, peak = np.nonzero(np.abs(misses) < np.interp(energy, knots, reach)[:, None])
    trials = Trials(row[line], place[line], tried[peak])
    # Most fail at once, since there is no room near some other line for even a tenth of it.
    others = patterns.energy[trials.row, :_FIRST_LINES]
    others = others + np.interp(others, knots, shift)
    strength = np.log(observed.area[trials.peak]) - patterns.log_area[trials.row, trials.place]
    least = patterns.log_area[trials.row, :_FIRST_LINES] + strength[:, None] - 2.3
    alone = np.abs(observed.energy[observed.nearest(others)] - others) > np.interp(others, knots, reach)
    absent = alone & (least > observed.log_least(others)) & ~patterns.loose[trials.row, :_FIRST_LINES]
    return trials.chosen(~(absent & (others > 100)).any(axis=1))


def score_trials(
    observed: Observed,
    patterns: Patterns,
    trials: Trials,
    deviation: Deviation,
    odds: np.ndarray,
    chance: np.ndarray,
) -> Scored:
    """Return the trials that are not hopeless, with their scores.

    `chance` is, for each source and peak, how many peaks of other origin there are to a keV near it. It is
    infinite if that source may not take the peak.
    """
    from scipy.special import expit

    count = len(trials.row)
    # The trial's own line comes first.
    order = np.tile(np.arange(PEAKS) - 1, (count, 1))
    order += order >= trials.place[:, None]
    order[:, 0] = trials.place
    energy, spread, log_area, loose, _ = (values[trials.row[:, None], order] for values in patterns)
    shield = trials.row % len(SHIELDS)
    basis = deviation.basis(energy)
    terms = efficiency_terms(energy, SHIELDS[shield, None])
    # Along the first axis: the peaks' energies, and the logarithms of their areas.
    mean = np.stack([energy + basis @ deviation.mean, log_area])
    covariance = np.stack([basis @ deviation.covariance @ basis.swapaxes(1, 2), terms @ terms.swapaxes(1, 2)])
    values = np.stack([observed.energy, np.log(observed.area)])
    mean[1] += (values[1, trials.peak] - log_area[:, 0])[:, None]
    # How widely the logarithm of another peak's area might have been spread.
    area_range = np.clip(1.5 + np.log(np.maximum(observed.significance, 4) / 4), 1.5, 5)
    source = trials.source
    score = np.log(odds[source] * SHIELD_ODDS[shield])
    found = np.full((count, PEAKS), -1)
    alive = np.arange(count)
    wide = deviation.covariance[1, 1] > (20 * observed.fwhm_at(np.array(1000.0))) ** 2
    neighbours = np.arange(min(_NEIGHBOURS * (8 if wide else 1), len(observed.energy)))
    for step in range(PEAKS):
        if step:
            start = np.searchsorted(observed.energy, mean[0, :, 0]) - len(neighbours) // 2
            near = np.clip(start, 0, len(observed.energy) - len(neighbours))[:, None] + neighbours
        else:
            near = trials.peak[:, None]
        own_spread = spread[alive, step, None]
        own_loose = loose[alive, step, None]
        noise = np.stack(
            [position_noise(observed, near, own_spread), area_noise(observed, near, own_spread, own_loose)]
        )
        noise[0] *= 1 + 2 * own_loose
        variance = covariance[:, :, 0, 0]
        misses = values[:, near] - mean[:, :, :1]
        total = variance[..., None] + noise
        squares = misses**2 / total
        # Student's t, since a peak is now and then much further off.
        gain = 0.375 * (1 + squares[0] / 4) ** -2.5 / np.sqrt(total[0]) / chance[source[alive, None], near]
        if step:
            gain *= 0.39 * (1 + squares[1] / 8) ** -4.5 / np.sqrt(total[1]) * area_range[near]
            taken = (near[..., None] == found[alive, None, :step]).any(axis=-1)
            gain[taken | (squares[0] > 25) | (squares[1] > 12)] = 0
            scale = 1.7 / np.sqrt(variance[1] + np.where(own_loose[:, 0], 0.8, 0.16))
            listed = expit(scale * (observed.log_least(mean[0, :, 0]) - mean[1, :, 0]))
            room = expit(1.5 * scale * (observed.log_most(mean[0, :, 0]) - mean[1, :, 0]))
            absorbed = np.where(own_loose[:, 0] | (energy[alive, step] < 50), 0.3, 0.002)
            unseen = absorbed + (1 - absorbed) * (0.93 * listed + 0.07 * room)
        else:
            unseen = np.full(count, 1e-30)
        rows = np.arange(len(alive))
        best = gain.argmax(axis=1)
        gain = gain[rows, best]
        score[alive] += np.log(unseen + gain)
        is_found = gain > unseen
        found[alive, step] = np.where(is_found, near[rows, best], -1)
        # An outlier moves the curves less.
        total = variance + noise[:, rows, best] * np.maximum(squares[:, rows, best] / 3, 1)
        weights = covariance[:, :, 1:, 0] * (is_found / total)[..., None]
        mean = mean[:, :, 1:] + weights * misses[:, rows, best, None]
        covariance = covariance[:, :, 1:, 1:] - weights[..., None] * covariance[:, :, None, 0, 1:]
        hopeful = score[alive] > _HOPELESS
        alive = alive[hopeful]
        mean = mean[:, hopeful]
        covariance = covariance[:, hopeful]
        if not (log_area[alive, step + 1 : step + 2] > -400).any():
            break
    peaks = np.empty_like(found)
    np.put_along_axis(peaks, order, found, axis=1)
    return Scored(trials.chosen(alive), score[alive], peaks[alive])
