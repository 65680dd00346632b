"""Finds the sources that explain a spectrum's peaks, one after another, the best supported first."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.spectrum.artefacts import coincidence_sums
from echolume.spectrum.deviation import Deviation
from echolume.spectrum.matching import Scored, area_noise, first_trials, position_noise, score_trials
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import SHIELDS, Patterns, efficiency_terms, emission, log_efficiency
from echolume.spectrum.sources import COMPANIONS, SOURCES

_MOST_SOURCES = 30
_RIVALS = 10
_IN_PEAK = 0.6  # FWHM. A line further from a peak is no part of it.
_ENOUGH = 0.35  # Of a peak's area. Lines that may give this much explain it.
_INDEX = {source.name: index for index, source in enumerate(SOURCES)}


class Candidate(NamedTuple):
    source: int
    score: float
    peaks: frozenset[int]


class Accepted(NamedTuple):
    """A source, the others that were tried for its peaks, and its lines' areas with their relative errors."""

    candidate: Candidate
    rivals: list[Candidate]
    expected: np.ndarray
    doubt: np.ndarray


class Placed(NamedTuple):
    """For each of a source's lines, its peak or -1; and for each peak, whether those lines explain it."""

    peaks: np.ndarray
    explained: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcome:
    """`unexplained` says how likely each peak is to be neither these sources' line nor an artefact."""

    accepted: list[Accepted]
    deviation: Deviation
    unexplained: np.ndarray

    @property
    def score(self) -> float:
        return sum(accepted.candidate.score for accepted in self.accepted)


def stray_density(observed: Observed, strays: float) -> np.ndarray:
    """Return how many peaks of no known origin to expect in a keV near each peak, beside `strays` others."""
    weak = np.exp(-np.maximum(observed.significance - 4, 0) / 2.5)
    low = (
        0
        if observed.germanium
        else np.where(observed.energy < 300, 3, 0.5) / (1 + (observed.prominence / 0.3) ** 2)
    )
    count = 0.15 + 0.6 * strays + weak + low + 4 * observed.misshapen
    # The lower end has more of everything: X-rays, scatter, and the threshold's noise.
    density = count * (1 + 4 / (1 + (np.maximum(observed.energy, 0) / 70) ** 4)) / observed.elements
    # A peak close to a larger one may be only its tail, or half of it.
    for side in (slice(None, None, 1), slice(None, None, -1)):
        energy, area, fwhm = observed.energy[side], observed.area[side], observed.fwhm[side]
        closeness = np.exp(-((np.diff(energy) / (0.9 * fwhm[1:])) ** 4))
        density[side][1:] += 0.1 * closeness * np.minimum(area[:-1] / area[1:], 1) ** 2
    return density / observed.fwhm


def usual_strays(observed: Observed) -> float:
    return 0.04 * len(observed.energy)


def search(
    observed: Observed,
    patterns: Patterns,
    deviation: Deviation,
    odds: np.ndarray,
    artefacts: np.ndarray,
    allowed: np.ndarray,
) -> Outcome:
    """Accept sources while one is likelier than not.

    `artefacts` is their density near each peak, and `allowed` says which source may take which peak.
    """
    odds = odds.copy()
    strays = stray_density(observed, usual_strays(observed))
    is_open = np.ones(len(observed.energy), bool)
    trials = first_trials(observed, patterns, deviation, odds)
    accepted: list[Accepted] = []
    while len(trials.row) and len(accepted) < _MOST_SOURCES:
        chance = np.where(allowed & is_open, strays + artefacts, np.inf)
        scored = score_trials(observed, patterns, trials, deviation, odds, chance)
        if not len(scored.score) or scored.score.max() <= 0:
            break
        best, candidate, rivals = _choose(scored)
        expected, doubt, deviation = _fit(observed, patterns, scored, best, deviation)
        accepted.append(Accepted(candidate, rivals, expected, doubt))
        is_open &= ~place_lines(observed, accepted[-1], deviation).explained
        for name, raised in COMPANIONS.get(SOURCES[candidate.source].name, {}).items():
            odds[_INDEX[name]] = max(odds[_INDEX[name]], raised)
        lines = emission(candidate.source).lines
        if is_open.any():
            sums = coincidence_sums(observed, deviation.true_energies(observed.energy), lines, expected)
            artefacts = artefacts + sums.density.sum(axis=0)
        trials = scored.trials
        trials = trials.chosen(is_open[trials.peak] & _unrelated(candidate.source)[trials.source])
    return Outcome(accepted, deviation, is_open * strays / (strays + artefacts))


def _unrelated(index: int) -> np.ndarray:
    members = SOURCES[index].members.keys()
    return np.array([members.isdisjoint(source.members) for source in SOURCES])


def _choose(scored: Scored) -> tuple[int, Candidate, list[Candidate]]:
    """Return the best trial, its source, and the other sources that want some of the same peaks."""
    order = np.argsort(-scored.score)
    sources = scored.trials.source
    bests = order[np.sort(np.unique(sources[order], return_index=True)[1])]
    candidates = [
        Candidate(
            int(sources[best]), float(scored.score[best]), frozenset(scored.peaks[best].tolist()) - {-1}
        )
        for best in bests
    ]
    chosen = candidates[0]
    # Two sources may explain its peaks better than it does.
    parts = [other for other in candidates[1:] if other.score > 0 and other.peaks < chosen.peaks]
    for part in parts:
        if any(part.score + other.score > chosen.score and not part.peaks & other.peaks for other in parts):
            chosen = part
            break
    rivals = [other for other in candidates if other is not chosen and other.peaks & chosen.peaks]
    return int(bests[candidates.index(chosen)]), chosen, rivals[:_RIVALS]


def _fit(
    observed: Observed, patterns: Patterns, scored: Scored, trial: int, deviation: Deviation
) -> tuple[np.ndarray, np.ndarray, Deviation]:
    """Return the area of each of a source's lines, its relative error, and the calibration's deviation."""
    row = scored.trials.row[trial]
    found = scored.peaks[trial] >= 0
    peaks = scored.peaks[trial, found]
    energy, spread, log_area, loose, _ = (values[row, found] for values in patterns)
    shield = SHIELDS[row % len(SHIELDS)]
    terms = efficiency_terms(energy, shield)
    misses = np.log(observed.area[peaks]) - log_area
    weighted = terms.T / area_noise(observed, peaks, spread, loose)
    covariance = np.linalg.inv(weighted @ terms + np.eye(terms.shape[1]))
    coefficients = covariance @ weighted @ (misses - misses[0])
    lines = emission(row // len(SHIELDS))
    terms = efficiency_terms(lines.energy, shield)
    expected = lines.photons * np.exp(log_efficiency(lines.energy, shield) + misses[0] + terms @ coefficients)
    doubt = np.sqrt(np.sum(terms @ covariance * terms, axis=1) + np.where(lines.loose, 0.5, 0.04))
    noise = np.sqrt(position_noise(observed, peaks, spread) * (1 + 2 * loose))
    return expected, np.minimum(doubt, 1.5), deviation.given(energy, observed.energy[peaks] - energy, noise)


def place_lines(observed: Observed, accepted: Accepted, deviation: Deviation) -> Placed:
    """Put each of a source's lines in the nearest peak, if one is near enough."""
    energy = emission(accepted.candidate.source).energy
    shift, variance = deviation.at(energy)
    peaks = observed.nearest(energy + shift)
    misses = energy + shift - observed.energy[peaks]
    fwhm = observed.fwhm[peaks]
    inside = np.abs(misses) < _IN_PEAK * fwhm + np.minimum(2 * np.sqrt(variance), 0.5 * fwhm)
    weights = inside * accepted.expected
    area, most, centre, doubt = (
        np.bincount(peaks, weights * values, len(observed.energy))
        for values in (1, np.exp(accepted.doubt), misses, variance)
    )
    area = np.maximum(area, 1e-300)
    tolerance = (
        3 * np.sqrt(np.minimum(doubt / area, observed.fwhm**2) + observed.error**2) + 0.25 * observed.fwhm
    )
    least = observed.area * np.maximum(1 - 2 / observed.significance, 0.3)
    explained = (most > _ENOUGH * least) & (np.abs(centre / area) < tolerance)
    explained[list(accepted.candidate.peaks)] = True
    return Placed(np.where(inside, peaks, -1), explained)


def confidences(observed: Observed, outcome: Outcome) -> list[dict[str, float]]:
    """Return, for each accepted source, the probability of each nuclide that might give its peaks."""
    # The more peaks stay unexplained, the less it means that one of them lies on a line.
    strays = float(outcome.unexplained.sum())
    discounts = np.log(stray_density(observed, strays) / stray_density(observed, usual_strays(observed)))
    result = []
    for index, accepted in enumerate(outcome.accepted):
        own = accepted.candidate
        later = [other.candidate for other in outcome.accepted[index + 1 :]]
        # A rival would have to do without the later sources whose peaks it wants.
        candidates = [own] + [
            rival._replace(
                score=rival.score - sum(other.score for other in later if other.peaks & rival.peaks)
            )
            for rival in accepted.rivals
        ]
        candidates = [
            each._replace(score=each.score - discounts[list(each.peaks)].sum()) for each in candidates
        ]
        total = _log_total(candidates)
        shares: dict[str, float] = {}
        for each in candidates:
            if each.score > total - 25:
                compatible = [other for other in candidates if not other.peaks & each.peaks]
                share = math.exp(each.score + _log_total(compatible) - total)
                for member in SOURCES[each.source].members:
                    shares[member] = min(shares.get(member, 0) + share, 1)
        result.append(shares)
    return result


def _log_total(candidates: list[Candidate]) -> float:
    """Return the logarithm of the summed odds of every set of candidates that share no peak."""
    if not candidates:
        return 0.0
    first, *rest = candidates
    compatible = [other for other in rest if not other.peaks & first.peaks]
    without, with_first = _log_total(rest), first.score + _log_total(compatible)
    return max(without, with_first) + math.log1p(math.exp(-abs(without - with_first)))
