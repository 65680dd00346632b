"""The Gaussian pulse that suits some lines. Times are in samples, and frequencies in cycles a sample."""

import math

import numpy as np

from echolume.errors import InputError
from echolume.reconstruction.pulses import Pulse, noise_level, power_spectrum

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
