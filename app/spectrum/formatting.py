"""Numbers and states as the Spectrum tab words them."""

import math
from collections.abc import Sequence

from echolume.error_messages import explain
from echolume.errors import EcholumeError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Analysis, NoScale, NoWidths
from echolume.spectrum.calibrated_peaks import Finding
from echolume.spectrum.calibration import Point
from echolume.spectrum.width_text import USUAL_KEV

_REMEDIES: dict[type, str] = {
    NoWidths: " Type their FWHM, as 12 for channels or 7% at 662 keV; or load a calibration that has widths.",
    NoScale: " Type its scale: the spectrum’s live time over the background’s.",
}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def problem(error: Exception) -> str:
    if not isinstance(error, EcholumeError):
        return explain(error, window=True)
    return f"Not unfolded: {explain(error, window=True).rstrip('.')}.{_REMEDIES.get(type(error), '')}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def with_errors(
    pairs: Sequence[tuple[float | None, float | None]], *, grouped: bool
) -> list[tuple[str, str]]:
    """Values and their errors for one column. All get the decimals that the least error needs."""
    least = min((error for _, error in pairs if error and error < math.inf), default=1)
    style = f"{',' * grouped}.{min(max(-math.floor(math.log10(least / 2)), 0), 8)}f"
    return [
        ("", "") if value is None or error is None else (format(value, style), f"± {error:{style}}")
        for value, error in pairs
    ]


def peak_label(finding: Finding, in_energy: bool, *, named: bool) -> str:
    place = finding.energy if in_energy and finding.energy is not None else finding.peak.position
    name = finding.suggestions[0].nuclide if named and finding.suggestions else ""
    return f"{name}\n{place:.1f}".strip()


def line_of(point: Point) -> str:
    return "" if point.energy is None else f"{point.label} {point.energy:.8g}".strip()


def title(spectrum: Spectrum) -> str:
    if not spectrum.records:
        return spectrum.name
    part = "sum" if isinstance(spectrum.record, str) else spectrum.records[spectrum.record]
    return f"{spectrum.name} ({part})"


def summary(spectrum: Spectrum) -> str:
    parts = [counted(len(spectrum.counts), "channel"), f"{spectrum.counts.sum():,.0f} counts"]
    live, real = spectrum.live_time, spectrum.real_time
    parts.append(f"live {live:,.6g} s" if live else "no live time")
    if live and real and real >= live:
        parts.append(f"dead {1 - live / real:.1%}")
    return " · ".join(parts)


def widths(analysis: Analysis) -> str:
    """Where the widths come from, and what they are at one place that people know."""
    request = analysis.request
    if analysis.widths is None:
        return ""
    source = "Estimated" if analysis.estimated else "As typed" if request.fwhm else "Calibrated"
    axis, (first, last) = request.axis, analysis.unfolding.channels
    channel = round((first + last) / 2)
    if axis and axis.energy(first) < USUAL_KEV < axis.energy(last):
        channel = round(float(axis.channel(USUAL_KEV)))
    fwhm = analysis.widths.at(channel)
    if axis is None or axis.energy(channel) <= 0:
        return f"{source}: {fwhm:.3g} channels at {channel}"
    energy, width = axis.energy(channel), fwhm * axis.gain(channel)
    place = USUAL_KEV if abs(energy - USUAL_KEV) <= axis.gain(channel) else energy
    return f"{source}: {width:.3g} keV ({100 * width / energy:.2g}%) at {place:.0f} keV"


def polynomial(coefficients: tuple[float, ...]) -> str:
    powers = ("", " x", " x²", " x³", *(f" x^{n}" for n in range(4, len(coefficients))))
    terms = " + ".join(f"{value:.5g}{power}" for value, power in zip(coefficients, powers, strict=False))
    return terms.replace("+ -", "− ")
