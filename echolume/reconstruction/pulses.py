"""The pulse that a reflector sends back. Times are in samples, and frequencies in cycles per sample."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from echolume.errors import InputError

_OVERSAMPLING = 16
_MAX_LENGTH = 1024
_BANDWIDTH_LIMITS = 0.05, 1.5
_MAX_LINES = 16  # A pulse is estimated from this many.
_MAX_ECHOES = 48
_CLEAR_SIGMAS = 10
_MAX_MISFIT = 0.03  # The share of an isolated echo that the pulse may leave, beyond the noise.


class Reflectors(NamedTuple):
    positions: np.ndarray
    amplitudes: np.ndarray


class Band(NamedTuple):
    frequency: float
    bandwidth: float  # At −6 dB, as a share of the frequency.


@dataclass(frozen=True, eq=False)
class Pulse:
    """A waveform whose envelope peaks at time 0, with a height of 1."""

    times: np.ndarray
    values: np.ndarray
    frequency: float
    width: float  # Of the envelope, at −6 dB.
    rate: float | None = None  # A recording's sampling rate in MHz, if its file states it.

    @classmethod
    def gaussian(cls, frequency: float, bandwidth: float) -> Self:
        if frequency >= 0.5:
            raise InputError("the pulse's frequency must be below half the sampling rate")
        width = 4 * math.log(2) / (math.pi * frequency * bandwidth)
        _check_length(3 * width)
        reach = math.ceil(1.6 * width * _OVERSAMPLING)
        times = np.arange(-reach, reach + 1) / _OVERSAMPLING
        values = 16 ** -((times / width) ** 2) * np.cos(2 * np.pi * frequency * times)
        return cls(times, values, frequency, width)

    @classmethod
    def recorded(cls, samples: np.ndarray) -> Self:
        """Make a pulse from samples at the lines' rate, without the silence before and after it."""
        from scipy.signal import hilbert, resample

        loud = np.flatnonzero(np.abs(samples, dtype=float) > 0.01 * np.abs(samples, dtype=float).max())
        if len(loud) < 2:
            raise InputError("the pulse needs at least two samples that are not zero")
        length = loud[-1] + 1 - loud[0]
        _check_length(length)
        kept = np.pad(samples[max(loud[0] - length // 4, 0) : loud[-1] + 1 + length // 4].astype(float), 4)
        fine = resample(kept, _OVERSAMPLING * len(kept))
        envelope = np.abs(hilbert(fine))
        power = np.abs(np.fft.rfft(kept, 8 * len(kept))) ** 2
        frequency = np.average(np.fft.rfftfreq(8 * len(kept)), weights=power)
        width = np.count_nonzero(envelope > envelope.max() / 2) / _OVERSAMPLING
        times = (np.arange(len(fine)) - envelope.argmax()) / _OVERSAMPLING
        return cls(times, fine / envelope.max(), float(frequency), width)

    @property
    def reach(self) -> int:
        """How far it extends on either side of its peak."""
        return math.ceil(np.abs(self.times).max())

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.times, self.values, left=0, right=0)

    def echoes(self, reflectors: Reflectors, length: int) -> np.ndarray:
        """Return the RF line that these reflectors give."""
        positions = reflectors.positions[:, None]
        samples = np.round(positions).astype(int) + np.arange(-self.reach - 1, self.reach + 2)
        values = reflectors.amplitudes[:, None] * self.at(samples - positions)
        inside = (samples >= 0) & (samples < length)
        return np.bincount(samples[inside], values[inside], length).astype(float)


def _check_length(samples: float) -> None:
    if samples > _MAX_LENGTH:
        raise InputError(
            f"a pulse of {samples:,.0f} samples is past the limit of {_MAX_LENGTH:,}; decimate the lines"
        )


def _power_spectrum(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies, and the mean power of up to 64 lines. White noise gives its variance."""
    from scipy.signal import welch

    some = lines[:, :: math.ceil(lines.shape[1] / 64)].astype(float)
    frequencies, density = welch(some, nperseg=min(max(len(some) // 4, 16), 1024, len(some)), axis=0)
    return frequencies, density.mean(axis=1) / 2


def noise_level(lines: np.ndarray, pulse: Pulse) -> float:
    """Estimate the σ of white noise, from the frequencies at which the pulse is weakest."""
    frequencies, power = _power_spectrum(lines)
    times = np.arange(-pulse.reach, pulse.reach + 1)
    gains = np.abs(np.exp(2j * np.pi * np.outer(frequencies, times)) @ pulse.at(times))
    return math.sqrt(np.median(power[gains <= max(np.quantile(gains, 0.2), 3e-3 * gains.max())]))


def estimate_pulse(lines: np.ndarray) -> Band:
    """Estimate a Gaussian pulse. Overlapping echoes bias the spectrum, so isolated ones are preferred."""
    rough = _band_of_spectrum(lines)
    fits = _fit_isolated_echoes(lines[:, :: math.ceil(lines.shape[1] / _MAX_LINES)].astype(float), rough)
    return Band(*np.median(fits, axis=0).tolist()) if fits else rough


def _band_of_spectrum(lines: np.ndarray) -> Band:
    """Return the band of the Gaussian pulse whose spectrum has the same mean and spread as the lines'."""
    frequencies, power = _power_spectrum(lines)
    floor = np.quantile(power, 0.25)
    if power[1:].max() <= 10 * floor:
        raise InputError("no pulse stands out of the lines' spectrum; give its frequency and bandwidth")
    weights = np.where(power > max(3 * floor, 3e-3 * power.max()), power, 0)
    mean = np.average(frequencies, weights=weights)
    spread = math.sqrt(np.average((frequencies - mean) ** 2, weights=weights))
    return Band(float(mean), float(np.clip(4 * math.sqrt(math.log(2)) * spread / mean, *_BANDWIDTH_LIMITS)))


def _fit_isolated_echoes(lines: np.ndarray, start: Band) -> list[Band]:
    """Return the bands of those strong echoes that a single pulse explains."""
    from scipy.signal import find_peaks, hilbert

    pulse = Pulse.gaussian(*start)
    reach = pulse.reach
    noise = noise_level(lines, pulse)
    lines = lines - lines.mean(axis=0)
    envelopes = np.abs(hilbert(lines, axis=0))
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

    def misfit(trial: np.ndarray) -> np.ndarray:
        frequency, bandwidth, delay = trial
        turns = frequency * (times - delay)
        envelope = np.exp(-((np.pi * bandwidth * turns) ** 2) / (4 * math.log(2)))
        waves = np.column_stack([envelope * np.cos(2 * np.pi * turns), envelope * np.sin(2 * np.pi * turns)])
        return echo - waves @ np.linalg.lstsq(waves, echo)[0]

    fit = least_squares(misfit, [*start, 0], method="lm", max_nfev=40)
    band = Band(*fit.x[:2])
    explained = 2 * fit.cost <= 1.5 * len(echo) * noise**2 + _MAX_MISFIT**2 * echo @ echo
    plausible = 0 < band.frequency < 0.5 and _BANDWIDTH_LIMITS[0] <= band.bandwidth <= _BANDWIDTH_LIMITS[1]
    return band if explained and plausible else None
