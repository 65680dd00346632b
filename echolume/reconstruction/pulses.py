"""The pulse that a reflector sends back. Times are in samples, and frequencies in cycles per sample."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from echolume.contract.echoes import DELAYS
from echolume.errors import InputError
from echolume.reconstruction.inputs import as_doubles

_MAX_LENGTH = 1024
_MIN_WIDTH = 1.0
# A Gaussian's width at half its height, times its band at −6 dB.
_TIME_BANDWIDTH = 4 * math.sqrt(math.log(2) * math.log(10**0.3)) / math.pi
_BANDWIDTH_LIMITS = 0.05, 1.5
_MAX_LINES = 16  # A pulse is estimated from this many.
_MAX_ECHOES = 48
_CLEAR_SIGMAS = 10
_MAX_MISFIT = 0.03  # The share of an isolated echo that the pulse may leave, beyond the noise.


class Reflectors(NamedTuple):
    positions: np.ndarray
    amplitudes: np.ndarray  # Complex: the height of each echo's envelope, turned by its phase.


class Band(NamedTuple):
    frequency: float  # In IQ, what is left of it: 0, or of either sign.
    span: float  # Between the frequencies at −6 dB.


@dataclass(frozen=True, eq=False)
class Pulse:
    """A complex waveform whose envelope peaks at time 0, with a height of 1. RF lines hold its real part."""

    times: np.ndarray
    values: np.ndarray
    frequency: float
    width: float  # Of the envelope, at −6 dB.
    rate: float | None = None  # A recording's sampling rate in MHz, if its file states it.
    from_iq: bool = False  # Whether it was recorded as complex numbers.

    @classmethod
    def gaussian(cls, frequency: float, bandwidth: float) -> Self:
        return cls.of_band(Band(frequency, frequency * bandwidth))

    @classmethod
    def of_band(cls, band: Band) -> Self:
        if band.frequency >= 0.5:
            raise InputError("the pulse's frequency must be below half the sampling rate")
        width = _TIME_BANDWIDTH / band.span
        if width < _MIN_WIDTH:
            raise InputError("the pulse is shorter than a sample; check its frequency and the sampling rate")
        _check_length(3 * width)
        reach = math.ceil(1.6 * width * DELAYS)
        times = np.arange(-reach, reach + 1) / DELAYS
        values = 16 ** -((times / width) ** 2) * np.exp(2j * np.pi * band.frequency * times)
        return cls(times, values, band.frequency, width)

    @classmethod
    def recorded(cls, samples: np.ndarray) -> Self:
        """Make a pulse from samples at the lines' rate, without the silence before and after it."""
        from scipy.signal import resample

        samples = as_doubles(samples)
        loud = np.flatnonzero(np.abs(samples) > 0.01 * np.abs(samples).max())
        if len(loud) < 2:
            raise InputError("the pulse needs at least two samples that are not zero")
        length = loud[-1] + 1 - loud[0]
        _check_length(length)
        kept = np.pad(samples[max(loud[0] - length // 4, 0) : loud[-1] + 1 + length // 4], 4)
        fine = analytic(resample(kept, DELAYS * len(kept)))
        envelope = np.abs(fine)
        frequency = np.angle(np.vdot(fine[:-1], fine[1:])) * DELAYS / (2 * np.pi)
        width = max(np.count_nonzero(envelope > envelope.max() / 2) / DELAYS, _MIN_WIDTH)
        times = (np.arange(len(fine)) - envelope.argmax()) / DELAYS
        return cls(times, fine / envelope.max(), float(frequency), width, from_iq=np.iscomplexobj(samples))

    @property
    def reach(self) -> int:
        """How far it extends on either side of its peak."""
        return math.ceil(np.abs(self.times).max())

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.times, self.values, left=0, right=0)

    def echoes(self, reflectors: Reflectors, length: int) -> np.ndarray:
        """Return the complex line that these reflectors give."""
        positions = reflectors.positions[:, None]
        samples = np.round(positions).astype(int) + np.arange(-self.reach - 1, self.reach + 2)
        values = reflectors.amplitudes[:, None] * self.at(samples - positions)
        inside = (samples >= 0) & (samples < length)
        line = np.zeros(length, complex)
        np.add.at(line, samples[inside], values[inside])
        return line

    def table(self, *, iq: bool) -> np.ndarray:
        """Return the table that `EchoKernels.find_echoes` describes."""
        times = np.arange(-self.reach, self.reach + 2) - np.arange(DELAYS + 1)[:, None] / DELAYS
        # Moving an echo is taken to move its envelope alone, since its phase is fitted anyway.
        carrier = np.exp(2j * np.pi * self.frequency * self.times)
        slope = -np.gradient(self.values / carrier, self.times) * carrier
        values = self.at(times)
        slopes = np.interp(times, self.times, slope, left=0, right=0)
        rows = np.stack([values, 1j * values, slopes, 1j * slopes], axis=1)
        return rows.view(float) if iq else np.ascontiguousarray(rows.real)


def centred(lines: np.ndarray) -> np.ndarray:
    """Return lines without the converter's offset. IQ keeps its mean, which is in the pulse's band."""
    return as_doubles(lines) if np.iscomplexobj(lines) else lines - lines.mean(axis=0, dtype=float)


def analytic(lines: np.ndarray) -> np.ndarray:
    """Return complex lines, whose magnitude is the envelope."""
    from scipy.signal import hilbert

    return lines if np.iscomplexobj(lines) else hilbert(lines, axis=0)


def _check_length(samples: float) -> None:
    if samples > _MAX_LENGTH:
        raise InputError(
            f"a pulse of {samples:,.0f} samples is past the limit of {_MAX_LENGTH:,}; decimate the lines"
        )


def _power_spectrum(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies, and the mean power of up to 64 lines. White noise gives a part's variance."""
    from scipy.signal import welch

    some = as_doubles(lines[:, :: math.ceil(lines.shape[1] / 64)])
    length = min(max(len(some) // 4, 16), 1024, len(some))
    is_rf = not np.iscomplexobj(lines)
    frequencies, density = welch(
        some, nperseg=length, detrend="constant" if is_rf else False, return_onesided=is_rf, axis=0
    )
    return frequencies, density.mean(axis=1) / 2


def noise_level(lines: np.ndarray, pulse: Pulse) -> float:
    """Estimate the σ of white noise, from the frequencies at which the pulse is weakest."""
    frequencies, power = _power_spectrum(lines)
    times = np.arange(-pulse.reach, pulse.reach + 1)
    samples = pulse.at(times) if np.iscomplexobj(lines) else pulse.at(times).real
    gains = np.abs(np.exp(-2j * np.pi * np.outer(frequencies, times)) @ samples)
    return math.sqrt(np.median(power[gains <= max(np.quantile(gains, 0.2), 3e-3 * gains.max())]))


def estimate_pulse(lines: np.ndarray, span: float | None = None) -> Band:
    """Estimate a Gaussian pulse. Overlapping echoes bias the spectrum, so isolated ones are preferred.

    With a `span`, IQ lines in which nothing stands out are taken to have no frequency left.
    """
    rough = _band_of_spectrum(lines) or (Band(0.0, span) if span else None)
    if rough is None:
        raise InputError("no pulse stands out of the lines' spectrum; give its frequency and bandwidth")
    fits = _fit_isolated_echoes(centred(lines[:, :: math.ceil(lines.shape[1] / _MAX_LINES)]), rough)
    return Band(*np.median(fits, axis=0).tolist()) if fits else rough


def _span_limits(frequency: float, lines: np.ndarray) -> tuple[float, float]:
    if np.iscomplexobj(lines):
        return 3 * _TIME_BANDWIDTH / (_MAX_LENGTH - 1), _TIME_BANDWIDTH / _MIN_WIDTH
    return _BANDWIDTH_LIMITS[0] * frequency, _BANDWIDTH_LIMITS[1] * frequency


def _band_of_spectrum(lines: np.ndarray) -> Band | None:
    """Return the band of the Gaussian pulse whose spectrum has the same mean and spread as the lines'."""
    frequencies, power = _power_spectrum(lines)
    floor = np.quantile(power, 0.25)
    if power[1:].max() <= 10 * floor:
        return None
    weights = np.where(power > max(3 * floor, 3e-3 * power.max()), power, 0)
    mean = float(np.average(frequencies, weights=weights))
    spread = math.sqrt(np.average((frequencies - mean) ** 2, weights=weights))
    return Band(mean, float(np.clip(4 * math.sqrt(math.log(2)) * spread, *_span_limits(mean, lines))))


def _fit_isolated_echoes(lines: np.ndarray, start: Band) -> list[Band]:
    """Return the bands of those strong echoes that a single pulse explains."""
    from scipy.signal import find_peaks

    pulse = Pulse.of_band(start)
    reach = pulse.reach
    noise = noise_level(lines, pulse)
    envelopes = np.abs(analytic(lines))
    min_height = max(_CLEAR_SIGMAS * noise, 0.05 * envelopes.max())
    peaks = [
        (envelope[at], line[at - reach : at + reach + 1])
        for line, envelope in zip(lines.T, envelopes.T, strict=True)
        for at in find_peaks(envelope, min_height, distance=reach)[0]
        if reach <= at < len(line) - reach
    ]
    strongest = sorted(peaks, key=lambda peak: -peak[0])[:_MAX_ECHOES]
    fits = (_fit_echo(echo / height, noise / height, start) for height, echo in strongest)
    return [fit for fit in fits if fit is not None]


def _fit_echo(echo: np.ndarray, noise: float, start: Band) -> Band | None:
    from scipy.optimize import least_squares

    times = np.arange(len(echo)) - len(echo) // 2
    is_iq = np.iscomplexobj(echo)
    parts = echo.view(float)

    def misfit(trial: np.ndarray) -> np.ndarray:
        frequency, span, delay = trial
        envelope = 16 ** -(((times - delay) * span / _TIME_BANDWIDTH) ** 2)
        waves = np.outer([1, 1j], envelope * np.exp(2j * np.pi * frequency * times))
        columns = (waves.view(float) if is_iq else waves.real).T
        return parts - columns @ np.linalg.lstsq(columns, parts)[0]

    fit = least_squares(misfit, [*start, 0], method="lm", max_nfev=40)
    band = Band(*fit.x[:2])
    explained = 2 * fit.cost <= 1.5 * len(parts) * noise**2 + _MAX_MISFIT**2 * parts @ parts
    narrowest, widest = _span_limits(band.frequency, echo)
    plausible = abs(band.frequency) < 0.5 and narrowest <= band.span <= widest
    return band if explained and plausible else None
