"""What an identification gives: the nuclides in a spectrum, and what each peak is."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from echolume.spectrum.nuclides import Line

Kind = Literal[
    "gamma",
    "x-ray",
    "annihilation",
    "sum",
    "single escape",
    "double escape",
    "x-ray escape",
    "compton edge",
    "backscatter",
    "unknown",
]

CONFIDENT = 0.9
_WORDS = {"x-ray": "X-ray", "x-ray escape": "X-ray escape", "compton edge": "Compton edge"}


class PeakName(NamedTuple):
    """The user's name for the peak at a channel, such as "Cs-137", "Co-60 1173" or any other text."""

    channel: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Label:
    """What a peak is.

    Attributes
    ----------
    kind : "gamma" for a nuclide's full-energy peak, or one of the other `Kind`s.
    lines : for a gamma, X-ray or annihilation peak, the lines in it, the largest part first.
    shares : the part of the peak's area that each of those lines is expected to give.
    parent : what causes a peak that is no gamma line, such as "Cs-137 661.66" or "Pb".
    text : the user's own name for it, or "".
    candidates : for an unknown peak, nuclides that would each explain it, if none is likely enough to name.
    """

    kind: Kind = "unknown"
    lines: tuple[Line, ...] = ()
    shares: tuple[float, ...] = ()
    parent: str = ""
    text: str = ""
    candidates: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.text:
            return self.text
        if self.kind in ("gamma", "unknown"):
            return str(self.lines[0]) if self.lines else ""
        if self.kind == "annihilation" and self.parent:
            return f"Annihilation from {self.parent}"
        words = _WORDS.get(self.kind, self.kind.capitalize())
        return f"{words} of {self.parent}" if self.parent else words


class LineMatch(NamedTuple):
    """A nuclide's line in a spectrum.

    `expected` is the area that the nuclide's other lines and a rough efficiency lead one to expect. `peak`
    is the index of the peak that holds it, or None, and `share` is its part of that peak's area.
    """

    line: Line
    expected: float
    peak: int | None = None
    share: float = 0.0


@dataclass(frozen=True, kw_only=True)
class IdentifiedNuclide:
    """A nuclide that a spectrum shows.

    Attributes
    ----------
    confidence : the probability that it is present, from 2/3 to 1.
    chain : the head of the decay chain that it was found with, such as "Ra-226", or "".
    found : its lines that lie in a peak, in order of energy.
    missing : its lines that should have given a peak, and did not.
    alternatives : other nuclides that would explain the same peaks nearly as well.
    """

    name: str
    confidence: float
    chain: str = ""
    found: tuple[LineMatch, ...] = ()
    missing: tuple[LineMatch, ...] = ()
    alternatives: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Identification:
    """The nuclides in a spectrum, the most certain first, and a label for each of its peaks.

    `calibration_suspect` is true if the peaks fit known nuclides only with another energy calibration, or
    if most fit none. `notices` then says so.
    """

    nuclides: tuple[IdentifiedNuclide, ...] = ()
    labels: tuple[Label, ...] = ()
    calibration_suspect: bool = False
    notices: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [nuclide.name for nuclide in self.nuclides]
