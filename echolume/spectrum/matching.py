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
from echolume.spectrum.patterns import PEAKS, SHIELDS, Patterns, efficiency_terms

_FIRST_LINES = 4  # Of a pattern, that a trial may start from.
_FIRST_PEAKS = 120  # The most significant ones.
_SCATTER = 0.06  # FWHM. Blends and continua move a peak by about this much.
_AREA_SCATTER = (0.2, 0.7)  # Of its logarithm: for a gamma line, and for a loose one.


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
    """`peaks` has the peak that was found for each place of the pattern, or -1; `gains` what it added."""

    trials: Trials
    score: np.ndarray
    peaks: np.ndarray
    gains: np.ndarray


def peak_noise(observed: Observed) -> np.ndarray:
    """Return the variance of the peaks' energies, and of their areas' logarithms, around smooth curves."""
    counting = np.minimum(1 / observed.significance, 1)
    return np.array([observed.error**2 + (_SCATTER * observed.fwhm) ** 2, 2 * counting**2])


def pattern_noise(
    observed: Observed, energy: np.ndarray, spread: np.ndarray, loose: np.ndarray
) -> np.ndarray:
    """Return what a pattern's peaks add to that, by being blends or X-rays."""
    fwhm = observed.fwhm_at(energy)
    # The lowest peaks are cut by the threshold, and mixed with other X-rays.
    position = 0.15 * spread**2 + loose * (np.where(energy < 45, 0.25, 0.1) * fwhm) ** 2
    return np.array([position, np.where(loose, *_AREA_SCATTER[::-1]) ** 2 + (2 * spread / fwhm) ** 2])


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
    return Trials(row[line], place[line], tried[peak])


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
    from echolume.cpu.line_matching import follow_patterns  # It loads Numba.

    rows, pattern = np.unique(trials.row, return_inverse=True)
    energy, spread, log_area, loose, _ = (values[rows] for values in patterns)
    basis = deviation.basis(energy)
    terms = efficiency_terms(energy, SHIELDS[rows % len(SHIELDS), None])
    covariances = [basis @ deviation.covariance @ basis.swapaxes(1, 2), terms @ terms.swapaxes(1, 2)]
    # How widely the logarithm of another peak's area might have been spread.
    area_range = np.minimum(1.5 + np.log(np.maximum(observed.significance, 4) / 4), 5)
    score = np.log(odds[trials.source]) + patterns.log_odds[trials.row]
    found = np.full((len(score), PEAKS), -1)
    gains = np.zeros(found.shape)
    follow_patterns(
        np.column_stack([pattern, trials.place, trials.peak, trials.source]),
        np.stack([energy + basis @ deviation.mean, log_area], axis=1),
        np.stack(covariances, axis=1),
        pattern_noise(observed, energy, spread, loose).swapaxes(0, 1).copy(),
        loose,
        np.array([observed.energy, np.log(observed.area), *peak_noise(observed), observed.fwhm, area_range]),
        chance,
        observed.limits,
        score,
        found,
        gains,
        np.empty((2, PEAKS)),
        np.empty((2, PEAKS, PEAKS)),
    )
    alive = np.isfinite(score)
    return Scored(trials.chosen(alive), score[alive], found[alive], gains[alive])
