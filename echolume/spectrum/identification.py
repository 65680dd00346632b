"""Identifies the nuclides of a spectrum as a whole, and checks its calibration against them."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from echolume.spectrum.artefacts import artefacts_of_peaks
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.deviation import SCATTER, Deviation
from echolume.spectrum.identity import CONFIDENT, Identification, IdentifiedNuclide, Label, LineMatch
from echolume.spectrum.labelling import label_peaks
from echolume.spectrum.nuclides import Line, line_near, main_lines
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import patterns_for
from echolume.spectrum.result import Peak
from echolume.spectrum.source_search import DECISIVE, Accepted, Outcome, confidences, search
from echolume.spectrum.sources import ANNIHILATION, CHAINS, FLUORESCENCE, SOURCES, Source

_COMMON = 0.01  # The least odds of a source that is first tried with a wrong calibration.
_EXPECTED = 20  # Times the usual odds.
_NAMED = 2 / 3  # The least confidence, since a false name costs more than a missing one.
_MOST_CONFIDENCE = 0.999
_ALTERNATIVE = 0.05  # The least probability of one that is mentioned.
_VISIBLE = 0.25  # The share of a peak that shows a nuclide to be present.


def identify_peaks(
    observed: Observed, deviation: Deviation, named: Mapping[int, Label], expected: Collection[str]
) -> tuple[Identification, Deviation]:
    """Return the identification, and what it shows of the calibration's deviation.

    `named` has the user's labels, and `expected` the nuclides that the user has reason to expect.
    """
    if not len(observed.energy):
        return Identification(), deviation
    priors, outcomes, weights = _search_calibrations(observed, deviation, named, expected)
    best = int(np.argmax(weights))
    outcome = outcomes[best]
    is_other = priors[best] is not deviation
    shares = [confidences(observed, each) for each in outcomes]
    certainty: dict[str, float] = {}
    for weight, each, its_shares in zip(weights, outcomes, shares, strict=True):
        for source, share in zip(each.accepted, its_shares, strict=True):
            for name in SOURCES[source.candidate.source].members:
                certainty[name] = certainty.get(name, 0) + weight * share.get(name, 0)
    certainty |= {label.lines[0].nuclide: 1.0 for label in named.values() if label.lines}
    present = {name for name, value in certainty.items() if value >= _NAMED}
    kept = [
        (source, share)
        for source, share in zip(outcome.accepted, shares[best], strict=True)
        if not present.isdisjoint(SOURCES[source.candidate.source].members)
    ]
    labels, matches = label_peaks(observed, [source for source, _ in kept], present, outcome.deviation, named)
    for source, share in zip(outcome.accepted, shares[best], strict=True):
        likely = [name for name in share if share[name] >= _ALTERNATIVE and _is_nuclide(name)]
        for peak in source.candidate.peaks:
            if labels[peak] == Label():
                labels[peak] = Label(candidates=tuple(sorted(likely, key=lambda name: -share[name])[:4]))
    nuclides = _nuclides(kept, matches, certainty, named)
    sure = {name for name, value in certainty.items() if value >= CONFIDENT}
    # A calibration that seems wrong is not taken to be good just because its nuclides are in doubt.
    measured = _measured(observed, labels, priors[best], set(certainty) if is_other else sure)
    notices = _calibration_notices(observed, labels, outcome, is_other and bool(nuclides))
    identification = Identification(
        nuclides=nuclides, labels=tuple(labels), calibration_suspect=bool(notices), notices=notices
    )
    return identification, measured if nuclides else deviation


def calibrated_on(calibration: Calibration | None, peaks: Sequence[Peak]) -> set[str]:
    """Return the nuclides whose lines a calibration was fitted to, if this spectrum has peaks just there."""
    names: set[str] = set()
    for point in calibration.points if calibration else ():
        if point.energy and any(abs(peak.position - point.channel) < peak.fwhm / 5 for peak in peaks):
            same = (line.nuclide for line in main_lines() if abs(line.energy - (point.energy or 0)) < 0.06)
            names.update([point.label] if point.label else same)
    return names


def suggestions(identification: Identification, label: Label, fwhm: float) -> tuple[Line, ...]:
    """Return a peak's main line, and then those of other nuclides that are in it or might be meant."""
    if not label.lines:
        return ()
    first = label.lines[0]
    lines = {first.nuclide: first}
    for line, share in zip(label.lines, label.shares, strict=True):
        if share >= _VISIBLE:
            lines.setdefault(line.nuclide, line)
    for nuclide in identification.nuclides:
        for name in nuclide.alternatives if nuclide.name == first.nuclide else ():
            if other := line_near(name, first.energy, fwhm):
                lines.setdefault(name, other)
    return tuple(lines.values())[:3]


def _search_calibrations(
    observed: Observed, deviation: Deviation, named: Mapping[int, Label], expected: Collection[str]
) -> tuple[list[Deviation], list[Outcome], np.ndarray]:
    """Search with the calibration as it is, and if that leaves doubt, as if it had drifted or were wrong."""
    odds = np.array(
        [
            source.odds if source.members.keys().isdisjoint(expected) else _EXPECTED * source.odds
            for source in SOURCES
        ]
    )
    allowed = np.ones((len(SOURCES), len(observed.energy)), bool)
    # Fluorescence takes photons of higher energy to excite it.
    allowed[[source.name in FLUORESCENCE for source in SOURCES]] = observed.area < 0.6 * observed.counts_above
    for peak, label in named.items():
        allowed[:, peak] = [bool(label.lines) and label.lines[0].nuclide in each.members for each in SOURCES]
        odds[allowed[:, peak]] *= 1000
    odds = np.minimum(odds, 30)
    patterns = patterns_for(observed)
    artefacts = artefacts_of_peaks(observed, observed.energy).density.sum(axis=0)
    priors = [deviation]
    outcomes = [search(observed, patterns, deviation, odds, artefacts, allowed)]
    scores = [outcomes[0].score]
    low, middle = observed.fwhm_at(np.array([100.0, 662.0]))
    others = [(deviation.widened(low, 0.003 + 0.5 * middle / 662), 0.05, 0.0)] if middle < 20 else []
    others.append((deviation.widened(25, 0.07), 0.03, _COMMON))
    clear = observed.clear & allowed.any(axis=0)
    for wider, chance, least_odds in others:
        leader = outcomes[int(np.argmax(scores))]
        if not clear.any() or (max(scores) > DECISIVE and leader.unexplained[clear].mean() < 0.2):
            break
        outcome = search(observed, patterns, wider, odds, artefacts, allowed, least_odds)
        if _is_evidence(outcome, clear):
            priors.append(wider)
            outcomes.append(outcome)
            scores.append(outcome.score + np.log(chance))
    weights = np.exp(np.array(scores) - max(scores))
    likely = np.flatnonzero(weights > 1e-3)
    return (
        [priors[index] for index in likely],
        [outcomes[index] for index in likely],
        weights[likely] / weights.sum(),
    )


def _is_evidence(outcome: Outcome, clear: np.ndarray) -> bool:
    """Return whether these sources support another calibration.

    Some gain and offset put any two peaks on unrelated lines. That counts only if no `clear` peak is left.
    """
    sizes = [len(each.candidate.peaks) for each in outcome.accepted]
    return bool(sizes) and (max(sizes) > 1 or len(sizes) > 2 or outcome.unexplained[clear].max() < 0.5)


def _nuclides(
    sources: Sequence[tuple[Accepted, dict[str, float]]],
    matches: Sequence[LineMatch],
    certainty: Mapping[str, float],
    named: Mapping[int, Label],
) -> tuple[IdentifiedNuclide, ...]:
    by_name: dict[str, list[LineMatch]] = {}
    for match in sorted(matches, key=lambda match: match.line.energy):
        by_name.setdefault(match.line.nuclide, []).append(match)
    origins = {name: pair for pair in sources for name in SOURCES[pair[0].candidate.source].members}
    identified = []
    for name, lines in by_name.items():
        found = tuple(match for match in lines if match.peak is not None)
        parts: dict[int | None, float] = {}
        for match in found:
            if not match.line.x_ray or match.peak in named:
                parts[match.peak] = parts.get(match.peak, 0) + match.share
        if not _is_nuclide(name) or max(parts.values(), default=0) < _VISIBLE:
            continue
        confidence = (
            1.0 if any(match.peak in named for match in found) else min(certainty[name], _MOST_CONFIDENCE)
        )
        missing = tuple(match for match in lines if match.peak is None)
        nuclide = IdentifiedNuclide(name=name, confidence=float(confidence), found=found, missing=missing)
        if name in origins:
            accepted, shares = origins[name]
            source = SOURCES[accepted.candidate.source]
            others = [
                other
                for other in shares
                if other not in origins and _is_nuclide(other) and shares[other] >= _ALTERNATIVE
            ]
            nuclide = replace(
                nuclide,
                chain=_chain_name(source, origins.keys()),
                alternatives=tuple(sorted(others, key=lambda other: -shares[other])),
            )
        identified.append(nuclide)
    return tuple(sorted(identified, key=lambda nuclide: -round(nuclide.confidence, 3)))


def _is_nuclide(name: str) -> bool:
    return name != ANNIHILATION and name not in FLUORESCENCE


def _chain_name(source: Source, present: Container[str]) -> str:
    if source.name in ("Ra-228", "Th-228") and "Ac-228" in present and "Pb-212" in present:
        return "Th-232"  # Its two halves were found apart.
    return source.name if source in CHAINS else ""


def _measured(observed: Observed, labels: Sequence[Label], prior: Deviation, sure: set[str]) -> Deviation:
    """Return the calibration's deviation, as the peaks of these nuclides show it."""
    peaks = [peak for peak, label in enumerate(labels) if label.lines and label.lines[0].nuclide in sure]
    peaks = sorted(peaks, key=lambda peak: observed.error[peak] / observed.fwhm[peak])[:100]
    moments = []
    for peak in peaks:
        label = labels[peak]
        energies = [line.energy for line in label.lines]
        centre = sum(share * energy for share, energy in zip(label.shares, energies, strict=True))
        centre /= sum(label.shares)
        spread = sum(
            share * (energy - centre) ** 2 for share, energy in zip(label.shares, energies, strict=True)
        )
        moments.append((centre, spread, SCATTER if label.kind == "gamma" else 4 * SCATTER))
    centres, spreads, scatter = np.array(moments).reshape(-1, 3).T
    noise = np.sqrt(observed.error[peaks] ** 2 + (scatter * observed.fwhm[peaks]) ** 2 + 0.5 * spreads)
    return prior.given(centres, observed.energy[peaks] - centres, noise)


def _calibration_notices(
    observed: Observed, labels: Sequence[Label], outcome: Outcome, is_other: bool
) -> tuple[str, ...]:
    gammas = [peak for peak, label in enumerate(labels) if label.kind == "gamma"]
    if is_other and gammas:
        clearest = [peak for peak in gammas if observed.clear[peak]] or gammas
        peak = max(clearest, key=lambda peak: observed.area[peak] * labels[peak].lines[0].energy)
        return (
            f"The energy calibration seems wrong: the peak at {observed.energy[peak]:.1f} keV looks like "
            f"{labels[peak].lines[0]}. The names allow for that; calibrate the spectrum to be sure of them.",
        )
    clear = np.flatnonzero(observed.clear & (observed.energy > 50)).tolist()
    unknown = [peak for peak in clear if not str(labels[peak]) and not outcome.taken[peak]]
    if len(unknown) > len(clear) / 2:
        return (
            "Most of the clear peaks match no nuclide in the table. The energy calibration may be wrong.",
        )
    return ()
