"""RF lines, simulated or from a file."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.arrays import Arrays
from echolume.formats.clip import positive
from echolume.recovery.pulses import Pulse
from echolume.recovery.settings import EchoSettings

LINE_NAMES = ("lines", "rf", "rf_data", "rfdata", "data")
USUAL_RATE, _SIMULATED_RATE, _USUAL_FREQUENCY, _USUAL_BANDWIDTH = 40.0, 100.0, 5.0, 0.6
_RATE_NAMES = ("fs", "sampling_rate", "sample_rate", "sampling_frequency")
_FEWEST_SAMPLES = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Lines:
    """`values` is (samples, lines), and `rate` is in MHz if it is known.

    A simulated line has a `truth`, its reflectors' samples and amplitudes, with the close pair first.
    """

    name: str
    values: np.ndarray
    rate: float | None
    truth: tuple[np.ndarray, np.ndarray] | None = None
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()


def lines_from(arrays: Arrays, lines_in: str = "auto") -> Lines:
    values, notices = arrays.only(LINE_NAMES, "lines"), list(arrays.notices)
    if lines_in == "rows" or (lines_in == "auto" and len(values) < values.shape[1]):
        notices += ["Each row is taken as a line."] * (lines_in == "auto" and len(values) > 1)
        values = values.T
    if len(values) < _FEWEST_SAMPLES:
        raise InputError(f"{arrays.path}: a line needs at least {_FEWEST_SAMPLES} samples, not {len(values)}")
    rising = (values[1:] > values[:-1]).all(axis=0)
    if rising.any() and not rising.all():
        values = values[:, ~rising]
        notices += [
            f"Column {n + 1} rises throughout, as times do, and is left out." for n in np.flatnonzero(rising)
        ]
    stated = arrays.called(_RATE_NAMES)
    rate = positive(stated.item()) if stated is not None and stated.size == 1 else None
    rate = rate / 1e6 if rate and rate >= 1e4 else rate  # No scanner samples at 10 GHz.
    return Lines(
        name=arrays.path.name, values=values, rate=rate, files=(arrays.path,), notices=tuple(notices)
    )


def pulse_from(arrays: Arrays) -> Pulse:
    samples = arrays.only(("pulse", "impulse_response", "h"), "pulse")
    try:
        if min(samples.shape) > 1:
            raise InputError(f"a pulse is one row or column, and this has the shape {samples.shape}")
        return Pulse.recorded(samples.ravel())
    except InputError as error:
        raise InputError(f"{arrays.path}: {error}") from None


def simulate(settings: EchoSettings, pulse: Pulse | None = None) -> tuple[Lines, EchoSettings]:
    """Two echoes that overlap, among four that stand alone; and the settings, with the pulse filled in."""
    rate, frequency = settings.sampling_rate or _SIMULATED_RATE, settings.frequency or _USUAL_FREQUENCY
    settings = dataclasses.replace(
        settings, frequency=frequency, bandwidth=settings.bandwidth or _USUAL_BANDWIDTH
    )
    pulse = pulse or Pulse.gaussian(frequency / rate, settings.bandwidth or _USUAL_BANDWIDTH)
    random = np.random.default_rng(settings.seed)
    gap = 2 * pulse.reach + pulse.width
    alone = gap * (np.array([0.7, 1.8, 4.4, 5.5]) + random.uniform(-0.1, 0.1, 4))
    alone[2:] += settings.separation * pulse.width
    places = np.concatenate([3.1 * gap + pulse.width * np.array([0, settings.separation]), alone])
    amplitudes = np.concatenate([[1, 0.8], random.uniform(0.25, 0.7, 4) * random.choice([-1, 1], 4)])
    clean = pulse.echoes(places, amplitudes, round(places.max() + 0.7 * gap))
    values = (clean + settings.noise * random.standard_normal(len(clean)))[:, None]
    return Lines(name="Simulated RF line", values=values, rate=rate, truth=(places, amplitudes)), settings
