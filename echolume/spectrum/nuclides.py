"""The table of nuclides and their lines, resources/nuclides.json, which names its sources."""

import functools
import json
import re
from typing import Any, NamedTuple

from echolume.errors import InputError
from echolume.resources import resource_text
from echolume.spectrum.sources import COMMONNESS

_AMBIGUOUS = 0.25  # Of the strongest line. With one above this, a nuclide's name alone is ambiguous.
_MAIN = 0.03  # Of the strongest gamma line.


class Line(NamedTuple):
    nuclide: str
    energy: float  # keV
    intensity: float  # Photons in 100 decays.
    x_ray: bool = False
    intensity_error: float = 0.0  # 1σ, or 0 if the evaluation gives none.

    def __str__(self) -> str:
        label = f"{self.nuclide} {self.energy:g}"
        return f"{label} X" if self.x_ray else label


@functools.cache
def _table() -> dict[str, dict[str, Any]]:
    return json.loads(resource_text("nuclides.json"))["nuclides"]


@functools.cache
def nuclides() -> dict[str, tuple[Line, ...]]:
    """Return each nuclide's lines, in order of energy. Fluorescence and annihilation are listed too."""
    return {
        name: tuple(Line(name, float(row[0]), float(row[1]), len(row) > 3, row[2]) for row in entry["lines"])
        for name, entry in _table().items()
    }


def half_life(name: str) -> float:
    """Return a nuclide's half-life in seconds."""
    if (seconds := _table().get(name, {}).get("half_life")) is None:
        raise InputError(f"{name!r} is no nuclide in the table")
    return float(seconds)


def cascades(name: str) -> list[list[float]]:
    """Return the energies of gamma rays that a nuclide emits together, and such pairs in 100 decays."""
    return _table()[name].get("cascades", [])


@functools.cache
def _main_lines() -> tuple[Line, ...]:
    chosen = []
    for name, lines in nuclides().items():
        if COMMONNESS.get(name, 1) > 0.001:
            least = _MAIN * max(line.intensity for line in _gammas(lines))
            chosen += [line for line in lines if line.intensity >= least]
    return tuple(chosen)


def main_lines() -> list[Line]:
    """Return the lines that one would calibrate on: the stronger ones of all but the rare nuclides."""
    return list(_main_lines())


def _gammas(lines: tuple[Line, ...]) -> list[Line]:
    return [line for line in lines if not line.x_ray] or list(lines)


@functools.cache
def _spellings() -> dict[str, re.Pattern[str]]:
    parts = {name: name.lower().partition("-") for name in nuclides()}
    return {
        name: re.compile(rf"\b({element}[- ]?{mass}|{mass}-?{element})\b")
        for name, (element, _, mass) in parts.items()
    }


def split_nuclide(text: str) -> tuple[str, str]:
    """Return the nuclide that some text names, or "", and the rest of the text in lower case."""
    rest = text.strip().lower()
    for name, spelling in _spellings().items():
        if named := spelling.search(rest):
            return name, rest.replace(named[0], "").strip()
    return "", rest


def nuclide_from_text(text: str) -> str:
    """Return the table's name for text such as "137Cs" or "tc 99m"."""
    name, rest = split_nuclide(text)
    if not name or rest:
        raise InputError(f"{text.strip()!r} is no nuclide in the table; write it as Cs-137")
    return name


def line_from_text(text: str) -> tuple[float, str]:
    """Return the energy and label for text such as "661.7", "1,46 MeV", "Cs-137", "137Cs" or "co60 1332"."""
    text = text.strip()
    name, rest = split_nuclide(text.replace(",", "."))
    if name and not rest:
        gammas = _gammas(nuclides()[name])
        threshold = _AMBIGUOUS * max(line.intensity for line in gammas)
        first, *others = [line for line in gammas if line.intensity > threshold]
        if others:
            energies = ", ".join(f"{line.energy:g}" for line in (first, *others))
            raise InputError(f"{name} has several strong lines; add the one you mean: {energies}")
        return first.energy, name
    number = re.fullmatch(r"(\d+\.?\d*)\s*(kev|mev)?\s*x?", rest)
    if not number or not float(number[1]):
        raise InputError(f"{text!r} is neither an energy in keV nor a line in the table, such as Cs-137")
    if re.search(r"(?<![\d.])\d,\d{3}(?!\d)", text) and number[2] != "mev":
        raise InputError(f"the comma of {text!r} may mark decimals or thousands; write it without")
    energy = float(number[1]) * (1000 if number[2] == "mev" else 1)
    line = line_near(name, energy, 1) if name else None
    return line.energy if line else energy, name


def line_near(name: str, energy: float, reach: float) -> Line | None:
    """Return the nuclide's line with just this energy, or else its strongest within `reach` keV."""
    near = [line for line in nuclides()[name] if abs(line.energy - energy) <= reach]
    return max(near, key=lambda line: (abs(line.energy - energy) < 0.005, line.intensity), default=None)
