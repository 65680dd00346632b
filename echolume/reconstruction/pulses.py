"""The pulse that a reflector sends back. Times are in samples, and frequencies in cycles a sample."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from echolume.errors import InputError

_FINER = 16  # A pulse is kept this much more finely than it is sampled.
LONGEST_PULSE = 1024


@dataclass(frozen=True, eq=False)
class Pulse:
    """Its envelope peaks at time 0, with a height of 1. `width` is the envelope's at −6 dB.

    `rate` is a recording's sampling rate in MHz, if its file tells it.
    """

    times: np.ndarray
    values: np.ndarray
    frequency: float
    width: float
    rate: float | None = None

    @classmethod
    def gaussian(cls, frequency: float, bandwidth: float) -> Self:
        if frequency >= 0.5:
            raise InputError("the pulse's frequency must be below half the sampling rate")
        width = 4 * math.log(2) / (math.pi * frequency * bandwidth)
        _check_length(3 * width)
        times = np.arange(-(reach := math.ceil(1.6 * width * _FINER)), reach + 1) / _FINER
        return cls(
            times, 16 ** -((times / width) ** 2) * np.cos(2 * np.pi * frequency * times), frequency, width
        )

    @classmethod
    def recorded(cls, samples: np.ndarray) -> Self:
        """At the lines' sampling rate. Silence before and after it is cut off."""
        from scipy.signal import hilbert, resample

        loud = np.flatnonzero(np.abs(samples, dtype=float) > 0.01 * np.abs(samples, dtype=float).max())
        if len(loud) < 2:
            raise InputError("the pulse needs at least two samples that are not zero")
        _check_length(length := loud[-1] + 1 - loud[0])
        near = np.pad(samples[max(loud[0] - length // 4, 0) : loud[-1] + 1 + length // 4].astype(float), 4)
        fine = resample(near, _FINER * len(near))
        envelope, spectrum = np.abs(hilbert(fine)), np.abs(np.fft.rfft(near, 8 * len(near))) ** 2
        frequency = np.average(np.fft.rfftfreq(8 * len(near)), weights=spectrum)
        width = np.count_nonzero(envelope > envelope.max() / 2) / _FINER
        return cls(
            (np.arange(len(fine)) - envelope.argmax()) / _FINER,
            fine / envelope.max(),
            float(frequency),
            width,
        )

    @property
    def reach(self) -> int:
        return math.ceil(np.abs(self.times).max())

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.times, self.values, left=0, right=0)

    def echoes(self, places: np.ndarray, amplitudes: np.ndarray, length: int) -> np.ndarray:
        """The line that these reflectors give."""
        samples = np.round(places).astype(int)[:, None] + np.arange(-self.reach - 1, self.reach + 2)
        values, inside = (
            amplitudes[:, None] * self.at(samples - places[:, None]),
            (samples >= 0) & (samples < length),
        )
        return np.bincount(samples[inside], values[inside], length).astype(float)


def power_spectrum(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies, and the mean power of some of the lines. White noise gives its variance."""
    from scipy.signal import welch

    some = lines[:, :: -(-lines.shape[1] // 64)].astype(float)
    frequencies, density = welch(some, nperseg=min(max(len(some) // 4, 16), 1024, len(some)), axis=0)
    return frequencies, density.mean(axis=1) / 2


def noise_level(lines: np.ndarray, pulse: Pulse) -> float:
    """The σ of white noise, from the frequencies at which the pulse is weakest."""
    frequencies, power = power_spectrum(lines)
    times = np.arange(-pulse.reach, pulse.reach + 1)
    gains = np.abs(np.exp(2j * np.pi * np.outer(frequencies, times)) @ pulse.at(times))
    return math.sqrt(np.median(power[gains <= max(np.quantile(gains, 0.2), 3e-3 * gains.max())]))


def _check_length(samples: float) -> None:
    if samples > LONGEST_PULSE:
        raise InputError(
            f"a pulse of {samples:,.0f} samples is past the limit of {LONGEST_PULSE:,}; decimate the lines"
        )


_BANDWIDTHS = 0.05, 1.5
_MOST_LINES, _MOST_ECHOES = 16, 48
_CLEAR_SIGMAS = 10
_MISFIT = 0.03  # The share of a lone echo that the pulse may leave, beyond the noise.


def estimate_pulse(lines: np.ndarray) -> tuple[float, float]:
    """The frequency and bandwidth. Echoes that overlap bias the spectrum, so any that stand alone decide."""
    rough = _from_spectrum(lines)
    lone = _lone_echoes(lines[:, :: -(-lines.shape[1] // _MOST_LINES)].astype(float), *rough)
    frequency, bandwidth = np.median(lone, axis=0) if lone else rough
    return float(frequency), float(bandwidth)


def _from_spectrum(lines: np.ndarray) -> tuple[float, float]:
    """The pulse whose spectrum has the lines' mean and spread."""
    frequencies, power = power_spectrum(lines)
    above = np.where(power > max(3 * np.quantile(power, 0.25), 3e-3 * power.max()), power, 0)
    if power[1:].max() <= 10 * np.quantile(power, 0.25):
        raise InputError("no pulse stands out of the lines' spectrum; give its frequency and bandwidth")
    middle = np.average(frequencies, weights=above)
    spread = math.sqrt(np.average((frequencies - middle) ** 2, weights=above))
    return float(middle), float(np.clip(4 * math.sqrt(math.log(2)) * spread / middle, *_BANDWIDTHS))


def _lone_echoes(lines: np.ndarray, frequency: float, bandwidth: float) -> list[np.ndarray]:
    """The frequencies and bandwidths of those strong echoes that one pulse explains."""
    from scipy.signal import find_peaks, hilbert

    pulse = Pulse.gaussian(frequency, bandwidth)
    lines, noise, reach = lines - lines.mean(axis=0), noise_level(lines, pulse), pulse.reach
    envelopes = np.abs(hilbert(lines, axis=0))
    least = max(_CLEAR_SIGMAS * noise, 0.05 * envelopes.max())
    peaks = [
        (envelope[at], line[at - reach : at + reach + 1])
        for line, envelope in zip(lines.T, envelopes.T, strict=True)
        for at in find_peaks(envelope, least, distance=reach)[0]
        if reach <= at < len(line) - reach
    ]
    strongest = sorted(peaks, key=lambda peak: -peak[0])[:_MOST_ECHOES]
    fits = (_fit_alone(echo / height, noise / height, frequency, bandwidth) for height, echo in strongest)
    return [fit for fit in fits if fit is not None]


def _fit_alone(echo: np.ndarray, noise: float, frequency: float, bandwidth: float) -> np.ndarray | None:
    from scipy.optimize import least_squares

    times = np.arange(len(echo)) - len(echo) // 2

    def misfit(trial: np.ndarray) -> np.ndarray:
        turns = trial[0] * (times - trial[2])
        envelope = np.exp(-((np.pi * trial[1] * turns) ** 2) / (4 * math.log(2)))
        waves = np.column_stack([envelope * np.cos(2 * np.pi * turns), envelope * np.sin(2 * np.pi * turns)])
        return echo - waves @ np.linalg.lstsq(waves, echo)[0]

    fit = least_squares(misfit, [frequency, bandwidth, 0], method="lm", max_nfev=40)
    explained = 2 * fit.cost <= 1.5 * len(echo) * noise**2 + _MISFIT**2 * echo @ echo
    plausible = 0 < fit.x[0] < 0.5 and _BANDWIDTHS[0] <= fit.x[1] <= _BANDWIDTHS[1]
    return fit.x[:2] if explained and plausible else None
