"""Common gamma lines, and which of them a spectrum's peaks may be.

The table, resources/nuclides.json, names its source. A suggestion is a hint, not an identification.
"""

import functools
import json
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.resources import resource_text

_USUAL = {"Annihilation", "Lead X-rays", "Cs-137", "K-40", "Am-241", "Co-60", "Tl-208", "Pb-212"}
_MINOR = 0.1  # Of the strongest peak. Some line lies near any such peak, so nearness is weak evidence.
_SHORTFALL = 5  # Shielding and geometry may weaken a companion by this much.
_LEAST_SCORE = -1.0
_MOST_MISFIT = 4.5  # Three standard deviations.
_MAX_SCORE_GAP = 2.0
_MOST_SUGGESTIONS = 3
_AMBIGUOUS = 0.25  # Of the strongest line. With one above this, a nuclide's name alone is ambiguous.


class Line(NamedTuple):
    nuclide: str
    energy: float  # keV
    intensity: float  # Photons in 100 decays.
    x_ray: bool = False

    def __str__(self) -> str:
        label = f"{self.nuclide} {self.energy:g}"
        return f"{label} X" if self.x_ray else label


class ObservedPeak(NamedTuple):
    """A peak, in keV and counts."""

    energy: float
    fwhm: float
    area: float


@functools.cache
def nuclides() -> dict[str, tuple[Line, ...]]:
    table = json.loads(resource_text("nuclides.json"))["lines"]
    return {
        name: tuple(Line(name, row[0], row[1], len(row) > 2) for row in rows) for name, rows in table.items()
    }


def all_lines() -> list[Line]:
    return [line for lines in nuclides().values() for line in lines]


def line_from_text(text: str) -> tuple[float, str]:
    """Return the energy and label for text such as "661.7", "1,46 MeV", "Cs-137", "137Cs" or "co60 1332"."""
    text = text.strip()
    rest = text.lower().replace(",", ".")
    lines: tuple[Line, ...] = ()
    for name, its_lines in nuclides().items():
        element, _, mass = name.lower().partition("-")
        if named := re.search(rf"\b({element}[- ]?{mass}|{mass}-?{element})\b", rest):
            rest = rest.replace(named[0], "")
            lines = its_lines
            break
    if lines and not rest.strip():
        gammas = [line for line in lines if not line.x_ray]
        threshold = _AMBIGUOUS * max(line.intensity for line in gammas)
        first, *others = [line for line in gammas if line.intensity > threshold]
        if others:
            energies = ", ".join(f"{line.energy:g}" for line in (first, *others))
            raise InputError(f"{first.nuclide} has several strong lines; add the one you mean: {energies}")
        return first.energy, first.nuclide
    number = re.fullmatch(r"\s*(\d+\.?\d*)\s*(kev|mev)?\s*x?\s*", rest)
    if not number or not float(number[1]):
        raise InputError(f"{text!r} is neither an energy in keV nor a line in the table, such as Cs-137")
    if re.search(r"(?<![\d.])\d,\d{3}(?!\d)", text) and number[2] != "mev":
        raise InputError(f"the comma of {text!r} may mark decimals or thousands; write it without")
    energy = float(number[1]) * (1000 if number[2] == "mev" else 1)
    if not lines:
        return energy, ""
    line = min(lines, key=lambda line: abs(line.energy - energy))
    return line.energy if abs(line.energy - energy) <= 1 else energy, line.nuclide


def suggest(peaks: Sequence[ObservedPeak], least_area: Callable[[float], float]) -> list[tuple[Line, ...]]:
    """Return the likeliest lines for each peak, best first.

    A line's score rises for each companion found at about the right strength, and falls for each that
    is missing but detectable. `least_area` is the smallest peak that would be found at an energy.
    """
    if not peaks:
        return []
    energies, fwhms, areas = np.array(peaks).T
    scatter = np.hypot(0.2 * fwhms, 0.4 + 3e-4 * energies)  # Stored calibrations are seldom better.
    strengths = areas / _efficiency(np.maximum(energies, 60))
    minor_penalties = np.where(strengths < _MINOR * strengths.max(), -1.2, 0)
    scores: list[list[tuple[float, Line]]] = [[] for _ in peaks]
    for name, lines in nuclides().items():
        places = np.array([line.energy for line in lines])
        yields = _efficiency(places) * [line.intensity for line in lines]
        misfit = 0.5 * ((places[:, None] - energies) / scatter) ** 2
        nearest = misfit.argmin(axis=1)
        main = max(range(len(lines)), key=lambda index: (not lines[index].x_ray, yields[index]))
        limits = np.array([least_area(place) for place in places])
        if misfit[main].min() > _MOST_MISFIT and limits[main] < math.inf:
            continue
        # A line may be part of a peak that is centred elsewhere.
        covered = (abs(places[:, None] - energies) < np.maximum(0.75 * fwhms, 2.5 * scatter)) @ areas
        for index, peak in zip(*np.nonzero(misfit < _MOST_MISFIT), strict=True):
            blended = abs(places - places[index]) < 0.5 * fwhms[peak]
            if yields[index] < yields[blended].max():
                continue
            expected = areas[peak] * yields / yields[blended].sum()
            prior = 1.5 if name in _USUAL else minor_penalties[peak]
            score = prior - misfit[index, peak] - (2 if lines[index].x_ray else 0)
            for other in np.flatnonzero(~blended):
                share = min(1, 4 * yields[other] / yields[index])
                least = expected[other] / _SHORTFALL
                weight = 0.3 if places[other] < 100 else 1  # Low lines are easily absorbed.
                if covered[other] < least and least > limits[other]:
                    score -= 3 * weight * share
                elif nearest[other] != peak and covered[other] >= least:
                    excess = math.log(covered[other] / expected[other])
                    score += 2 * weight * math.exp(-misfit[other, nearest[other]] / 2 - excess**2 / 3)
            scores[peak].append((score, lines[index]))
    return [_best(scored) for scored in scores]


def _efficiency(energy: np.ndarray) -> np.ndarray:
    """Return a typical detector's rough efficiency, which is highest near 100 keV."""
    return energy**2 / (energy**2 + 40**2) / (1 + (energy / 200) ** 1.1)


def _best(scored: list[tuple[float, Line]]) -> tuple[Line, ...]:
    ranked = sorted(scored, reverse=True)
    best: dict[str, Line] = {}
    for score, line in ranked:
        if score >= max(_LEAST_SCORE, ranked[0][0] - _MAX_SCORE_GAP):
            best.setdefault(line.nuclide, line)
    return tuple(best.values())[:_MOST_SUGGESTIONS]
