"""An unfolding's peaks, placed on the spectrum's channels and energies."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.spectrum.calibration import Point
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.nuclides import Line, Seen, suggest
from echolume.spectrum.result import Peak, Unfolding
from echolume.spectrum.single_peak import fit_peak

_LEAST_PHOTOPEAK = 0.2  # Of a response column's greatest value.


@dataclass(frozen=True, eq=False)
class Columns:
    """The channel at which each column of a response has its full-energy peak. None if they are the same."""

    places: np.ndarray | None
    channels: int

    @classmethod
    def of(cls, response: np.ndarray | None, channels: int) -> Self:
        if response is None or response.shape[1] == channels or len(response) != channels:
            return cls(None, channels)
        seen = np.flatnonzero(response.any(axis=0))
        places = [_last_peak(response[:, column]) for column in seen]
        return cls(np.interp(np.arange(response.shape[1]), seen, places), channels)

    def channel(self, column: Any) -> Any:
        return column if self.places is None else np.interp(column, np.arange(len(self.places)), self.places)

    def spread(self, lines: np.ndarray) -> np.ndarray:
        """Each column's amount, in its nearest channel."""
        if self.places is None:
            return lines
        return np.bincount(np.round(self.places).astype(int), lines, self.channels)


def _last_peak(column: np.ndarray) -> float:
    end = top = int(np.flatnonzero(column >= _LEAST_PHOTOPEAK * column.max())[-1])
    while top > 0 and column[top - 1] > column[top]:
        top -= 1
    around = np.arange(max(2 * top - end - 1, 0), min(end + 2, len(column)))
    return float(np.average(around, weights=column[around]))


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`peak` is in channels. The rest is in keV, or None. Errors leave out the calibration's own."""

    peak: Peak
    energy: float | None = None
    energy_error: float | None = None
    fwhm: float | None = None
    suggestions: tuple[Line, ...] = ()


def findings_of(
    unfolding: Unfolding, columns: Columns, axis: EnergyAxis | None, significance: float
) -> tuple[Finding, ...]:
    peaks = [_in_channels(peak, columns) for peak in unfolding.peaks]
    if axis is None:
        return tuple(Finding(peak=peak) for peak in peaks)
    first, last = unfolding.channels

    def least_area(energy: float) -> float:
        channel = round(float(axis.channel(energy)))
        if not first < channel < last or unfolding.refolded[channel] < 0.01:
            return math.inf  # Outside the range, or below the detector's threshold.
        fwhm = (
            float(np.median([peak.fwhm for peak in peaks]))
            if columns.places is not None
            else unfolding.fwhm[channel]
        )
        return significance * math.sqrt(3 * fwhm * unfolding.refolded[channel]) + significance**2

    gains = [float(axis.gain(peak.position)) for peak in peaks]
    seen = [
        Seen(float(axis.energy(p.position)), p.fwhm * gain, p.area)
        for p, gain in zip(peaks, gains, strict=True)
    ]
    return tuple(
        Finding(
            peak=peak,
            energy=it.energy,
            energy_error=peak.position_error * gain,
            fwhm=it.fwhm,
            suggestions=lines,
        )
        for peak, gain, it, lines in zip(peaks, gains, seen, suggest(seen, least_area), strict=True)
    )


def _in_channels(peak: Peak, columns: Columns) -> Peak:
    if columns.places is None:
        return peak
    steps = np.gradient(columns.places) if len(columns.places) > 1 else np.ones(1)
    stretch = abs(float(np.interp(peak.position, np.arange(len(steps)), steps)))
    return dataclasses.replace(
        peak,
        position=float(columns.channel(peak.position)),
        position_error=peak.position_error * stretch,
        fwhm=peak.fwhm * stretch,
    )


def point_near(counts: np.ndarray, channel: float, findings: tuple[Finding, ...], reach: float = 0) -> Point:
    """The peak that the user clicked at most `reach` channels from, ready to be assigned to a line.

    Its place is the unfolding's if that found it, since a lone fit is drawn toward neighbours. For the same
    reason only a peak that stands alone gives its width.
    """
    peaks = sorted((finding.peak for finding in findings), key=lambda peak: abs(peak.position - channel))
    if not peaks or abs(peaks[0].position - channel) > peaks[0].fwhm + reach:
        lone = fit_peak(counts, channel)
        return Point(
            channel=lone.position,
            channel_error=lone.position_error,
            fwhm=lone.fwhm,
            fwhm_error=lone.fwhm_error,
        )
    peak, *others = peaks
    point = Point(channel=max(peak.position, 0), channel_error=peak.position_error)
    if any(
        abs(other.position - peak.position) < 1.5 * peak.fwhm and other.area > peak.area / 20
        for other in others
    ):
        return point
    try:
        lone = fit_peak(counts, peak.position)
    except InputError:
        return point
    same = abs(lone.position - peak.position) < peak.fwhm / 4
    return dataclasses.replace(point, fwhm=lone.fwhm, fwhm_error=lone.fwhm_error) if same else point
