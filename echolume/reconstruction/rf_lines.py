"""RF lines, simulated or from a file."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.matrices.arrays import Arrays
from echolume.formats.tables.axes import Axis, runs_one_way, steps_evenly
from echolume.reconstruction.pulses import Pulse
from echolume.reconstruction.settings import EchoSettings

LINE_NAMES = ("lines", "rf", "rf_data", "rfdata", "data")
USUAL_RATE, _SIMULATED_RATE, _USUAL_FREQUENCY, _USUAL_BANDWIDTH = 40.0, 100.0, 5.0, 0.6
_RATE_NAMES = ("fs", "sampling_rate", "sample_rate", "sampling_frequency")
_FEWEST_SAMPLES = 16
_ROUNDING = 0.6  # Of a step between times. A missing sample makes one twice as long.
_LONGEST_STEP = 2e-6  # Times without a unit that step by less can only be seconds.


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
    arrays = _without_times(arrays)
    values, notices = arrays.only(LINE_NAMES, "lines"), list(arrays.notices)
    wide = len(values) < values.shape[1] and not _times(arrays, len(values))
    if lines_in == "rows" or (lines_in == "auto" and wide):
        if lines_in == "auto" and len(values) > 1:
            notices.append("Each row is taken as a line.")
        values = values.T
    if len(values) < _FEWEST_SAMPLES:
        raise InputError(f"{arrays.path}: a line needs at least {_FEWEST_SAMPLES} samples, not {len(values)}")
    values, rate = _sampled(values, arrays, notices)
    if (values[1:] > values[:-1]).all():
        raise InputError(f"{arrays.path}: its numbers only rise, as times do; the lines are missing")
    return Lines(
        name=arrays.path.name, values=values, rate=rate, files=(arrays.path,), notices=tuple(notices)
    )


def pulse_from(arrays: Arrays) -> Pulse:
    arrays = _without_times(arrays)
    samples = arrays.only(("pulse", "impulse_response", "h"), "pulse")
    samples = samples.T if len(samples) < samples.shape[1] else samples
    samples, rate = _sampled(samples, arrays, [])
    try:
        if samples.shape[1] > 1:
            raise InputError(f"a pulse is one row or column, and this has the shape {samples.shape}")
        return dataclasses.replace(Pulse.recorded(samples.ravel()), rate=rate)
    except InputError as error:
        raise InputError(f"{arrays.path}: {error}") from None


def rate_notices(lines: Lines, given: float | None) -> tuple[str, ...]:
    if given and lines.rate and not same_rate(given, lines.rate):
        return (f"The file's sampling rate is {lines.rate:g} MHz, but {given:g} MHz is used, as set.",)
    return ()


def same_rate(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=0.005)


def _without_times(arrays: Arrays) -> Arrays:
    """An array of times, beside others in a .mat or .npz file, becomes an axis."""
    times = {
        name: axis
        for name, array in arrays.named.items()
        if array.size >= _FEWEST_SAMPLES and array.dtype.kind != "c"
        if (axis := Axis(name, array.ravel("K"))).is_time and runs_one_way(axis.values)
    }
    rest = {name: array for name, array in arrays.named.items() if name not in times}
    return arrays._replace(named=rest, axes=(*arrays.axes, *times.values())) if rest else arrays


def _times(arrays: Arrays, samples: int) -> list[Axis]:
    return [axis for axis in arrays.axes if axis.is_time and len(axis.values) == samples]


def _sampled(values: np.ndarray, arrays: Arrays, notices: list[str]) -> tuple[np.ndarray, float | None]:
    """The lines without any column of times, and their rate in MHz if the file tells it."""
    axes = _times(arrays, len(values))
    rising = (values[1:] > values[:-1]).all(axis=0)
    if rising.any() and not rising.all():
        axes += [Axis("", column) for column in values.T[rising]]
        values = values[:, ~rising]
        notices += [
            f"Column {n + 1} rises throughout, as times do, and is left out." for n in np.flatnonzero(rising)
        ]
    if axes and (axes[0].values[1:] < axes[0].values[:-1]).any():
        values = values[axes[0].values.argsort(kind="stable")]
        notices.append("Its rows were sorted by their times.")
    stated = arrays.called(_RATE_NAMES)
    rate = positive(stated.item()) if stated is not None and stated.size == 1 else None
    if rate:
        return values, rate / 1e6 if rate >= 1e4 else rate  # No scanner samples at 10 GHz.
    return values, next(filter(None, (_rate_of(axis, notices) for axis in axes)), None)


def _rate_of(axis: Axis, notices: list[str]) -> float | None:
    times, unit = np.sort(axis.values.astype(float)), axis.seconds_in_unit
    if not steps_evenly(times, _ROUNDING):
        notices.append("Its times do not step evenly, so they give no sampling rate. Are samples missing?")
        return None
    step = np.polyfit(np.arange(len(times)), times - times[0], 1)[0]  # The times may be rounded.
    if unit is None and step > _LONGEST_STEP:
        if axis.is_time:
            notices.append("Its times have no unit. Head them with one, as in time_us.")
        return None
    rate = float(f"{1e-6 / (step * (unit or 1)):.6g}")
    notices.append(f"Its times give a sampling rate of {rate:g} MHz.")
    if abs(times[0]) > step:
        notices.append(f"They start at {1e6 * times[0] * (unit or 1):g} µs; results count from that sample.")
    return positive(rate)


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
