"""Gives each peak its label, and each nuclide its lines found and missing."""

import contextlib
from collections.abc import Container, Mapping, Sequence

import numpy as np

from echolume.errors import InputError
from echolume.spectrum.artefacts import ELECTRON, Artefacts, artefacts_of_peaks, coincidence_sums
from echolume.spectrum.deviation import Deviation
from echolume.spectrum.identity import Kind, Label, LineMatch
from echolume.spectrum.nuclides import Line, line_from_text, line_near, split_nuclide
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import emission
from echolume.spectrum.source_search import Accepted, place_lines, stray_density
from echolume.spectrum.sources import ANNIHILATION, FLUORESCENCE

_LEAST_SHARE = 0.01
_X_RAY_DOUBLET = 0.015  # Of the energy.
_OVERDUE = 2.0  # A line is missing if it should be this many times the least area.


def label_of_lines(areas: Mapping[Line, float]) -> Label:
    """Return the label of a peak that holds these lines."""
    total = max(sum(areas.values()), 1e-300)
    lines = sorted(areas, key=lambda line: -areas[line])
    first = lines[0]
    lines = [line for line in lines if areas[line] >= _LEAST_SHARE * total or line is first]
    kind: Kind = "gamma"
    parent = ""
    if first.x_ray:
        kind = "x-ray"
        parent = FLUORESCENCE[first.nuclide][0] if first.nuclide in FLUORESCENCE else first.nuclide
    elif first.energy == ELECTRON:
        kind = "annihilation"
        parent = "" if first.nuclide == ANNIHILATION else first.nuclide
    shares = tuple(areas[line] / total for line in lines)
    return Label(kind=kind, lines=tuple(lines), shares=shares, parent=parent)


def users_label(text: str, energy: float | None, fwhm: float) -> Label:
    """Return the label for the user's name. A nuclide alone means its strongest line near the peak."""
    name, rest = split_nuclide(text)
    line = None
    if name and not rest and energy is not None:
        # The second reach allows for a wrong calibration. Further off, the name is meant for an edge or so.
        line = line_near(name, energy, 0.7 * fwhm + 1) or line_near(name, energy, 1.5 * fwhm + 0.15 * energy)
    elif name:
        with contextlib.suppress(InputError):
            line = line_near(name, line_from_text(text)[0], 0.01)
    return label_of_lines({line: 1.0}) if line else Label(text=text)


def label_peaks(
    observed: Observed,
    sources: Sequence[Accepted],
    present: Container[str],
    deviation: Deviation,
    named: Mapping[int, Label],
) -> tuple[list[Label], list[LineMatch]]:
    """Return the peaks' labels, and the lines found and missing of the nuclides that are `present`."""
    energies = deviation.true_energies(observed.energy)
    contents: list[dict[Line, float]] = [{} for _ in energies]
    explained = np.zeros(len(energies), bool)
    missing: list[LineMatch] = []
    causes = [artefacts_of_peaks(observed, energies)]
    for number, source in enumerate(sources):
        lines, energy, _, loose = emission(source.candidate.source)
        placed = place_lines(observed, source, deviation)
        explained |= placed.explained
        wanted = np.array([line.nuclide in present for line in lines])
        # X-rays are often much weaker than expected, so they give way to a source that was found after them.
        later = [peak for other in sources[number + 1 :] for peak in other.candidate.peaks]
        wanted &= ~(loose & np.isin(placed.peaks, later))
        for index in np.flatnonzero(wanted & (placed.peaks >= 0)):
            contents[placed.peaks[index]][lines[index]] = float(source.fit.expected[index])
        least = np.exp(observed.log_least(energy + deviation.at(energy)[0]) + source.fit.doubt)
        overdue = wanted & (placed.peaks < 0) & ~loose & (source.fit.expected > _OVERDUE * least)
        missing += [
            LineMatch(lines[index], float(source.fit.expected[index])) for index in np.flatnonzero(overdue)
        ]
        causes.append(coincidence_sums(observed, energies, lines, source.fit.expected))
    artefacts = Artefacts(
        [kind for cause in causes for kind in cause.kinds],
        [parents for cause in causes for parents in cause.parents],
        np.vstack([cause.density for cause in causes]),
    )
    odds = artefacts.density.sum(axis=0) / stray_density(observed)
    matched = {peak for source in sources for peak in source.candidate.peaks}
    users_lines = {line: peak for peak, label in named.items() for line in label.lines}
    labels = []
    for peak, all_areas in enumerate(contents):
        areas = {line: area for line, area in all_areas.items() if users_lines.get(line, peak) == peak}
        part = sum(areas.values()) / observed.area[peak]
        if peak in named:
            labels.append(_with_blended_lines(named[peak], areas))
        elif explained[peak] and areas and (peak in matched or part > 0.4 or odds[peak] < 3):
            labels.append(label_of_lines(areas))
        else:
            labels.append(Label())
    _label_x_ray_doublets(labels, energies, named)
    _label_artefacts(labels, artefacts, odds, energies, named)
    found = [
        LineMatch(line, contents[peak].get(line, float(observed.area[peak])), peak, share)
        for peak, label in enumerate(labels)
        for line, share in zip(label.lines, label.shares, strict=True)
    ]
    in_peaks = {match.line for match in found}
    return labels, found + [match for match in missing if match.line not in in_peaks]


def _with_blended_lines(users: Label, areas: Mapping[Line, float]) -> Label:
    """Return the user's label, with the same nuclide's weaker lines in that peak."""
    if not users.lines or users.lines[0] not in areas:
        return users
    line = users.lines[0]
    own = {other: area for other, area in areas.items() if other.nuclide == line.nuclide}
    return label_of_lines({other: area for other, area in own.items() if other == line or area < own[line]})


def _label_x_ray_doublets(labels: list[Label], energies: np.ndarray, named: Container[int]) -> None:
    """Name the second peak of close X-rays, such as Kα1 and Kα2, that the table lists as one line."""
    for peak, label in enumerate(labels):
        if label.kind != "x-ray" or not label.lines:
            continue
        for other in {max(peak - 1, 0), min(peak + 1, len(labels) - 1)}:
            close = abs(energies[other] / label.lines[0].energy - 1) < _X_RAY_DOUBLET
            if close and labels[other] == Label() and other not in named:
                labels[other] = Label(kind="x-ray", parent=label.parent)


def _label_artefacts(
    labels: list[Label],
    artefacts: Artefacts,
    odds: np.ndarray,
    energies: np.ndarray,
    named: Mapping[int, Label],
) -> None:
    def name_of(parent: int | Line) -> str:
        if isinstance(parent, Line):
            return str(parent)
        lines = labels[parent].lines
        return str(lines[0]) if lines else f"{energies[parent]:.0f} keV"

    # From the top, so that an artefact is known before it could be taken for another's parent.
    for peak in reversed(range(len(labels))):
        if odds[peak] < 1 or labels[peak].lines or peak in named:
            continue
        density = artefacts.density[:, peak]
        for cause in np.argsort(-density)[:3]:
            parents = artefacts.parents[cause]
            kinds = {labels[parent].kind for parent in parents if not isinstance(parent, Line)}
            if density[cause] > 0.2 * density.max() and kinds.isdisjoint({"compton edge", "backscatter"}):
                labels[peak] = Label(kind=artefacts.kinds[cause], parent=" + ".join(map(name_of, parents)))
                break
