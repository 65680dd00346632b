"""Finds the sources that explain a spectrum's peaks, one after another, the best supported first."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.spectrum.artefacts import coincidence_sums
from echolume.spectrum.deviation import Deviation
from echolume.spectrum.matching import Scored, first_trials, pattern_noise, peak_noise, score_trials
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import SHIELDS, Patterns, efficiency_terms, emission, log_efficiency
from echolume.spectrum.rivals import Candidate, chances_among
from echolume.spectrum.sources import COMPANIONS, SOURCES

DECISIVE = 12.0  # A score that no other calibration would match by chance.
_MOST_SOURCES = 30
_CANDIDATES = 40  # The best sources of a round.
_RIVALS = 6
_STRAYS = 0.05  # Clear peaks in a spectrum that come from nothing in the table.
_IN_PEAK = 0.6  # FWHM. A line further from a peak is no part of it.
_HALVES = 0.75  # FWHM. Peaks this near may be the two halves of a blend.
_PARTLY = 0.05  # Peaks to a FWHM.
_SURE = 4.0  # What an X-ray peak adds to the score, if it fits well.
_FILLED = 0.45  # Of a peak's area.
_ENOUGH = 0.35  # Of a peak's area. Lines that may give this much explain it.
_INDEX = {source.name: index for index, source in enumerate(SOURCES)}


class SourceLines(NamedTuple):
    """For each of a source's lines: its area, the relative error of that, and the peak matched, or -1."""

    expected: np.ndarray
    doubt: np.ndarray
    matched: np.ndarray


class Accepted(NamedTuple):
    """A source, and the others that were tried for its peaks."""

    candidate: Candidate
    rivals: list[Candidate]
    fit: SourceLines


class Placed(NamedTuple):
    """For each of a source's lines, its peak or -1; and for each peak, what those lines do for it.

    They may give a fair part of an `explained` peak, and are expected to give most of a `filled` one.
    """

    peaks: np.ndarray
    explained: np.ndarray
    filled: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcome:
    """`taken` peaks are these sources'. `unexplained` is the chance that one is not even an artefact."""

    accepted: list[Accepted]
    deviation: Deviation
    taken: np.ndarray
    unexplained: np.ndarray

    @property
    def score(self) -> float:
        return sum(accepted.candidate.score for accepted in self.accepted)


def stray_density(observed: Observed, unexplained: np.ndarray | None = None) -> np.ndarray:
    """Return how many peaks of no known origin to expect in a keV near each peak.

    Faint and misshapen ones are often false. And there are more if `unexplained` peaks as prominent remain.
    """
    prominence = observed.prominence
    faint = np.exp(-np.maximum(observed.significance - 4, 0) / 2.5) + 4 * observed.misshapen
    energy = np.maximum(observed.energy, 0)
    humps = (not observed.germanium) * (0.01 + 0.07 / (1 + (energy / 350) ** 4))
    humps /= 1 + (prominence / 0.4) ** 4
    if unexplained is None:
        unexplained = np.full(len(prominence), 0.03)
    others = np.minimum(prominence / prominence[:, None], 1) ** 2 @ unexplained - unexplained
    density = humps + (_STRAYS + 0.6 * others + faint) / observed.elements
    # The lower end has more of everything: X-rays, scatter, and the threshold's noise.
    density *= 1 + 4 / (1 + (energy / 55) ** 4)
    # A peak close to a larger one may be only its tail, or half of it.
    for side in (slice(None, None, 1), slice(None, None, -1)):
        energy, area, fwhm = observed.energy[side], observed.area[side], observed.fwhm[side]
        closeness = np.exp(-((np.diff(energy) / (0.9 * fwhm[1:])) ** 4))
        density[side][1:] += 0.1 * closeness * np.minimum(area[:-1] / area[1:], 1) ** 2
    return density / observed.fwhm


def search(
    observed: Observed,
    patterns: Patterns,
    deviation: Deviation,
    odds: np.ndarray,
    artefacts: np.ndarray,
    allowed: np.ndarray,
    least_odds: float = 0,
) -> Outcome:
    """Accept sources while one is likelier than not.

    `artefacts` is their density near each peak, and `allowed` says which source may take which peak.
    Sources under `least_odds` wait until others have shown what the calibration is.
    """
    odds = odds.copy()
    strays = stray_density(observed)
    is_open = np.ones(len(observed.energy), bool)
    trials = first_trials(observed, patterns, deviation, odds * (odds >= least_odds))
    left = np.ones(len(SOURCES), bool)
    accepted: list[Accepted] = []
    while len(trials.row) and len(accepted) < _MOST_SOURCES:
        chance = np.where(allowed & is_open, strays + artefacts, np.inf)
        scored = score_trials(observed, patterns, trials, deviation, odds, chance)
        if not len(scored.score) or scored.score.max() <= 0:
            break
        best, candidate, rivals = _choose(scored)
        rough, far = _doubtful_x_rays(observed, patterns, scored, best, deviation)
        found = scored.peaks[best].copy()
        scored.peaks[best, far] = -1
        fit, deviation = _fit(observed, patterns, scored, best, deviation)
        accepted.append(Accepted(candidate, rivals, fit))
        placed = place_lines(observed, accepted[-1], deviation)
        placed.explained[found[far]] = False
        placed.filled[found[rough | far]] = False
        is_open &= ~placed.filled
        is_open[scored.trials.peak[best]] = False
        # A peak that is explained only in part, or roughly, stays open to other sources but counts for less.
        artefacts = artefacts + _PARTLY * placed.explained / observed.fwhm
        artefacts[found[rough]] += strays[found[rough]] * np.exp(scored.gains[best, rough])
        for name, raised in COMPANIONS.get(SOURCES[candidate.source].name, {}).items():
            odds[_INDEX[name]] = max(odds[_INDEX[name]], raised)
        lines = emission(candidate.source).lines
        if not is_open.any():
            break
        sums = coincidence_sums(observed, deviation.true_energies(observed.energy), lines, fit.expected)
        artefacts = artefacts + sums.density.sum(axis=0)
        trials = scored.trials
        if least_odds and sum(each.candidate.score for each in accepted) > DECISIVE:
            least_odds = 0
            trials = first_trials(observed, patterns, deviation, odds)
        left &= _unrelated(candidate.source)
        trials = trials.chosen(is_open[trials.peak] & left[trials.source])
    return Outcome(accepted, deviation, ~is_open, is_open * strays / (strays + artefacts))


def _doubtful_x_rays(
    observed: Observed, patterns: Patterns, scored: Scored, trial: int, deviation: Deviation
) -> tuple[np.ndarray, np.ndarray]:
    """Return where a trial's X-rays fit their peak only roughly, and where they lie too far off to count."""
    row = scored.trials.row[trial]
    found = scored.peaks[trial]
    doubtful = patterns.loose[row] & (scored.gains[trial] < _SURE) & (found >= 0)
    misses = observed.energy[found] - patterns.energy[row] - deviation.at(patterns.energy[row])[0]
    near = np.abs(misses) < _IN_PEAK * observed.fwhm[found]
    return doubtful & near, doubtful & ~near


@functools.cache
def _unrelated(index: int) -> np.ndarray:
    members = SOURCES[index].members.keys()
    return np.array([members.isdisjoint(source.members) for source in SOURCES])


def _choose(scored: Scored) -> tuple[int, Candidate, list[Candidate]]:
    """Return the best trial, its source, and the other sources that want some of the same peaks."""
    order = np.argsort(-scored.score)
    sources = scored.trials.source
    bests = order[np.sort(np.unique(sources[order], return_index=True)[1])][:_CANDIDATES]
    candidates = [
        Candidate(source, score, {peak: gain for peak, gain in zip(peaks, gains, strict=True) if peak >= 0})
        for source, score, peaks, gains in zip(
            *(values[bests].tolist() for values in (sources, *scored[1:])), strict=True
        )
    ]
    # Two others together may explain its peaks better than the first does.
    contest = [each for each in candidates if each.score > 0 and each.peaks & candidates[0].peaks][:_RIVALS]
    chances = chances_among(contest) if len(contest) > 1 else [1.0]
    chosen = next(
        each for each, chance in zip(contest, chances, strict=True) if chance >= min(max(chances), 0.5)
    )
    rivals = [each for each in candidates if each is not chosen and not each.peaks.isdisjoint(chosen.peaks)]
    # Among good trials the scores differ by which lines were tried. The least shielding predicts most lines.
    good = (sources == chosen.source) & (scored.score >= chosen.score - 0.3 * max(chosen.score - 15, 0))
    best = np.argmin(np.where(good, 1e6 * scored.trials.row - scored.score, np.inf))
    return int(best), chosen, rivals[:_RIVALS]


def _fit(
    observed: Observed, patterns: Patterns, scored: Scored, trial: int, deviation: Deviation
) -> tuple[SourceLines, Deviation]:
    """Return all of a trial's lines, and the calibration's deviation once they are known."""
    row = scored.trials.row[trial]
    found = scored.peaks[trial] >= 0
    peaks = scored.peaks[trial, found]
    energy, spread, log_area, loose, _ = (values[row, found] for values in patterns)
    shield = SHIELDS[row % len(SHIELDS)]
    terms = efficiency_terms(energy, shield)
    misses = np.log(observed.area[peaks]) - log_area
    noise = peak_noise(observed)[:, peaks] + pattern_noise(observed, energy, spread, loose)
    weighted = terms.T / noise[1]
    covariance = np.linalg.inv(weighted @ terms + np.eye(terms.shape[1]))
    coefficients = covariance @ weighted @ (misses - misses[0])
    # A peak that is much larger than it should be holds something else, which moves it.
    mixed = misses - misses[0] - terms @ coefficients > -math.log(_FILLED)
    deviation = deviation.given(energy, observed.energy[peaks] - energy, np.sqrt(noise[0] * (1 + 30 * mixed)))
    lines = emission(row // len(SHIELDS))
    terms = efficiency_terms(lines.energy, shield)
    expected = lines.photons * np.exp(log_efficiency(lines.energy, shield) + misses[0] + terms @ coefficients)
    doubt = np.sqrt(np.sum(terms @ covariance * terms, axis=1) + np.where(lines.loose, 0.5, 0.04))
    distances = np.abs(lines.energy[:, None] - energy) / observed.fwhm[peaks]
    matched = np.where(distances.min(axis=1) < 0.25, peaks[distances.argmin(axis=1)], -1)
    return SourceLines(expected, np.minimum(doubt, 1.5), matched), deviation


def place_lines(observed: Observed, accepted: Accepted, deviation: Deviation) -> Placed:
    """Put each of a source's lines in the nearest peak, if one is near enough."""
    energy = emission(accepted.candidate.source).energy
    shift, variance = deviation.at(energy)
    expected, doubt, matched = accepted.fit
    nearest = observed.nearest(energy + shift)
    # Lines that were sought as one blend may have been fitted as two peaks.
    beside = np.abs(observed.energy[nearest] - observed.energy[matched]) < _HALVES * observed.fwhm[nearest]
    divided = (matched >= 0) & beside & ~np.isin(nearest, list(accepted.candidate.peaks))
    peaks = np.where((matched < 0) | divided, nearest, matched)
    misses = energy + shift - observed.energy[peaks]
    fwhm = observed.fwhm[peaks]
    inside = np.abs(misses) < _IN_PEAK * fwhm + np.minimum(2 * np.sqrt(variance), 0.5 * fwhm)
    inside |= matched >= 0
    weights = inside * expected
    area, most, centre, variance = (
        np.bincount(peaks, weights * values, len(observed.energy))
        for values in (1, np.exp(doubt), misses, variance)
    )
    area = np.maximum(area, 1e-300)
    tolerance = (
        3 * np.sqrt(np.minimum(variance / area, observed.fwhm**2) + observed.error**2) + 0.25 * observed.fwhm
    )
    least = observed.area * np.maximum(1 - 2 / observed.significance, 0.3)
    explained = (most > _ENOUGH * least) & (np.abs(centre / area) < tolerance)
    explained[list(accepted.candidate.peaks)] = True
    filled = explained & (area > _FILLED * least) & (np.abs(centre / area) < tolerance)
    return Placed(np.where(inside, peaks, -1), explained, filled)


def confidences(observed: Observed, outcome: Outcome) -> list[dict[str, float]]:
    """Return, for each accepted source, the probability of each nuclide that might give its peaks."""
    usual = stray_density(observed)
    # The more peaks stay unexplained, the less it means that some lie on lines: those might be of a kind.
    suspicion = 0.5 * min(outcome.unexplained.sum() / 3, 1)
    scores = {each.candidate.source: each.candidate.score for each in outcome.accepted}
    result = []
    for accepted in outcome.accepted:
        own = accepted.candidate
        unexplained = outcome.unexplained.copy()
        unexplained[list(own.peaks)] += suspicion
        discounts = np.log(stray_density(observed, unexplained) / usual)
        candidates = []
        for each in (own, *accepted.rivals):
            # A rival gains nothing by the other peaks that it wants, if they are explained without it.
            others = [
                gain for peak, gain in each.gains.items() if peak not in own.peaks and outcome.taken[peak]
            ]
            had = scores[each.source] if each is not own and each.source in scores else sum(others)
            shared = {
                peak: gain
                for peak, gain in each.gains.items()
                if peak in own.peaks or not outcome.taken[peak]
            }
            candidates.append(
                Candidate(each.source, each.score - had - discounts[list(shared)].sum(), shared)
            )
        shares: dict[str, float] = {}
        for each, chance in zip(candidates, chances_among(candidates), strict=True):
            for member in SOURCES[each.source].members:
                shares[member] = min(shares.get(member, 0) + chance, 1)
        result.append(shares)
    return result
