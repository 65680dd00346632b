"""Parsing peak widths such as "12", "7%", "45 keV @ 662", "9@100 30@900"."""

import re
from typing import NamedTuple

from echolume.errors import InputError
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.widths import WidthModel

HELP = (
    "The peaks' FWHM: 12 for that many channels throughout, 12@300 for that at channel 300, 45keV@662, "
    "or 7% (at 662 keV by default). List several to set how it grows."
)
USUAL_KEV = 661.657  # Where data sheets quote a resolution.
_AMOUNT = r"(\d+(?:[.,]\d+)?|\.\d+)\s*(kev|%|ch(?:annels?)?)?"
_WIDTH = re.compile(rf"{_AMOUNT}(?:\s*(?:@|at)\s*{_AMOUNT})?(?:[\s,;]+|$)")


class TypedWidth(NamedTuple):
    width: float
    unit: str  # "kev", "%", or "" for channels.
    place: float | None
    place_in_kev: bool


def parse_widths(text: str) -> list[TypedWidth]:
    rest = text.strip().lower()
    widths = []
    while rest:
        found = _WIDTH.match(rest)
        if not found or found[4] == "%" or not (width := float(found[1].replace(",", "."))):
            raise InputError(f"{text!r} is not a width; write it as 12, 12@300, 45keV@662 or 7%")
        unit = found[2] if found[2] in ("kev", "%") else ""
        default_place = USUAL_KEV if unit == "%" else None
        place = float(found[3].replace(",", ".")) if found[3] else default_place
        widths.append(TypedWidth(width, unit, place, (found[4] or unit) in ("kev", "%")))
        rest = rest[found.end() :]
    if len(widths) > 1 and any(width.place is None for width in widths):
        raise InputError(f"{text!r} lists several widths, so each needs its place, as in 9@100 30@900")
    return widths


def widths_from_text(text: str, axis: EnergyAxis | None, channels: int) -> WidthModel | None:
    places = []
    widths = []
    for width, unit, place, place_in_kev in parse_widths(text):
        if axis is None and (unit or place_in_kev):
            raise InputError(f"the width {text!r} needs an energy calibration; use channels, as in 12@300")
        if place is None:
            width = width / axis.gain(channels / 2) if axis and unit else width
            return WidthModel(width**2, floor=width)
        if axis and place_in_kev:
            place = float(axis.channel(place))
        if axis and unit:
            width *= (axis.energy(place) / 100 if unit == "%" else 1) / axis.gain(place)
        if not 0 <= place <= channels - 1:
            raise InputError(f"the width {text!r} is given at a place outside the spectrum")
        places.append(place)
        widths.append(width)
    if len(places) == 1 and axis and axis.energy(places[0]) > 0:
        # It grows as the root of the energy, which need not be zero at channel 0.
        slope = widths[0] ** 2 * axis.gain(places[0]) / axis.energy(places[0])
        return WidthModel(widths[0] ** 2 - slope * places[0], slope, floor=widths[0] / 5)
    return WidthModel.through(places, widths) if places else None
