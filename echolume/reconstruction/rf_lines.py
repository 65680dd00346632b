"""RF lines, simulated or from a file."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.header_fields import positive
from echolume.formats.lines.geometry import SOUND_SPEED
from echolume.formats.lines.raw_lines import KINDS
from echolume.formats.lines.reading import read_lines
from echolume.formats.matrices.arrays import Arrays, array_kind, read_arrays
from echolume.formats.tables.axes import Axis, runs_one_way, steps_evenly
from echolume.reconstruction.pulses import Pulse, Reflectors
from echolume.reconstruction.settings import EchoSettings

LINE_NAMES = ("lines", "rf", "rf_data", "rfdata", "iq", "iq_data", "data")
SIMULATED_NAME = "Simulated RF line"
ASSUMED_RATE = 40.0
_SIMULATED_RATE = 100.0
_SIMULATED_FREQUENCY = 5.0
_SIMULATED_BANDWIDTH = 0.6
_RATE_NAMES = ("fs", "sampling_rate", "sample_rate", "sampling_frequency")
MIN_SAMPLES = 16
_STEP_TOLERANCE = 0.6  # A share of the time step. A missing sample makes a step twice as long.
_MAX_STEP_SECONDS = 2e-6  # Times without a unit that step by less can only be seconds.


@dataclass(frozen=True, kw_only=True, eq=False)
class Lines:
    name: str
    values: np.ndarray  # (samples, lines)
    rate: float | None  # MHz.
    truth: Reflectors | None = None  # Of a simulated line, with the close pair first.
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def is_iq(self) -> bool:
        return np.iscomplexobj(self.values)


def read_line_arrays(path: Path, frame: int = 0) -> Arrays:
    """Read a file of arrays, or one frame of a scanner's file of RF or IQ lines."""
    with errors_prefixed(str(path)):
        is_arrays = array_kind(path) is not None
    if is_arrays:
        if frame:
            raise InputError(f"{path}: it has no frame {frame + 1:,}, only 1")
        return read_arrays(path)
    with read_lines(path) as raw:
        if raw.kind not in ("rf", "iq"):
            raise InputError(f"{path}: it holds {KINDS[raw.kind]} lines, which have no phase; give RF or IQ")
        if not 0 <= frame < len(raw):
            raise InputError(f"{path}: it has no frame {frame + 1:,}, only {len(raw):,}")
        named = {"lines": raw[frame].T}
        geometry = raw.geometry
        notices = [f"Frame {frame + 1:,} of its {len(raw):,} is used."] if len(raw) > 1 else []
        if geometry.sampling_rate:
            named["fs"] = np.array(geometry.sampling_rate)
        elif geometry.sample_spacing and "sample_spacing" not in geometry.assumed:
            speed = geometry.sound_speed or SOUND_SPEED
            named["fs"] = np.array(speed / 2000 / geometry.sample_spacing)
            notices.append(f"At {speed:g} m/s, its spacing gives a sampling rate of {named['fs']:.4g} MHz.")
        samples = Axis("time", np.arange(raw.shape[1]))  # Says which way the lines run.
        return Arrays(path.absolute(), named, tuple(notices), (samples,))


def lines_from(arrays: Arrays, lines_in: str = "auto") -> Lines:
    arrays = _times_as_axes(arrays)
    values = arrays.only(LINE_NAMES, "lines")
    notices = list(arrays.notices)
    wide = len(values) < values.shape[1] and not _time_axes(arrays, len(values))
    if lines_in == "rows" or (lines_in == "auto" and wide):
        if lines_in == "auto" and len(values) > 1:
            notices.append("Each row is taken as a line.")
        values = values.T
    if len(values) < MIN_SAMPLES:
        raise InputError(f"{arrays.path}: a line needs at least {MIN_SAMPLES} samples, not {len(values)}")
    values, rate = _split_times(values, arrays, notices)
    if _only_rises(values).all():
        raise InputError(f"{arrays.path}: its numbers only rise, as times do; the lines are missing")
    path = arrays.path
    return Lines(name=path.name, values=values, rate=rate, files=(path,), notices=tuple(notices))


def pulse_from(arrays: Arrays) -> Pulse:
    arrays = _times_as_axes(arrays)
    samples = arrays.only(("pulse", "impulse_response", "h"), "pulse")
    samples, rate = _split_times(samples.T if len(samples) < samples.shape[1] else samples, arrays, [])
    try:
        if samples.shape[1] > 1:
            raise InputError(f"a pulse is one row or column, and this has the shape {samples.shape}")
        return replace(Pulse.recorded(samples.ravel()), rate=rate)
    except InputError as error:
        raise InputError(f"{arrays.path}: {error}") from None


def rate_notices(lines: Lines, given: float | None) -> tuple[str, ...]:
    if given and lines.rate and not same_rate(given, lines.rate):
        return (f"The file's sampling rate is {lines.rate:g} MHz, but {given:g} MHz is used, as set.",)
    return ()


def same_rate(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=0.005)


def _times_as_axes(arrays: Arrays) -> Arrays:
    """Turn an array of times, beside others in a .mat or .npz file, into an axis."""
    times = {
        name: axis
        for name, array in arrays.named.items()
        if array.size >= MIN_SAMPLES and array.dtype.kind != "c"
        if (axis := Axis(name, array.ravel("K"))).is_time and runs_one_way(axis.values)
    }
    rest = {name: array for name, array in arrays.named.items() if name not in times}
    return arrays._replace(named=rest, axes=(*arrays.axes, *times.values())) if rest else arrays


def _only_rises(values: np.ndarray) -> np.ndarray:
    return (values.real[1:] > values.real[:-1]).all(axis=0) & np.isreal(values).all(axis=0)


def _time_axes(arrays: Arrays, samples: int) -> list[Axis]:
    return [axis for axis in arrays.axes if axis.is_time and len(axis.values) == samples]


def _split_times(values: np.ndarray, arrays: Arrays, notices: list[str]) -> tuple[np.ndarray, float | None]:
    """Return the lines without any column of times, and their rate in MHz if the file gives it."""
    axes = _time_axes(arrays, len(values))
    rising = _only_rises(values)
    if rising.any() and not rising.all():
        axes += [Axis("", column.real) for column in values.T[rising]]
        values = values[:, ~rising]
        for column in np.flatnonzero(rising):
            notices.append(f"Column {column + 1} only rises, like times, and is left out.")
    if axes and (axes[0].values[1:] < axes[0].values[:-1]).any():
        values = values[axes[0].values.argsort(kind="stable")]
        notices.append("Its rows were sorted by their times.")
    stated = arrays.called(_RATE_NAMES)
    rate = positive(stated.item()) if stated is not None and stated.size == 1 else None
    if rate:
        return values, rate / 1e6 if rate >= 1e4 else rate  # No scanner samples at 10 GHz.
    return values, next(filter(None, (_rate_of(axis, notices) for axis in axes)), None)


def _rate_of(axis: Axis, notices: list[str]) -> float | None:
    times = np.sort(axis.values.astype(float))
    unit = axis.seconds_in_unit
    if not steps_evenly(times, _STEP_TOLERANCE):
        notices.append("Its times do not step evenly, so they give no sampling rate. Are samples missing?")
        return None
    step = np.polyfit(np.arange(len(times)), times - times[0], 1)[0]  # The times may be rounded.
    if unit is None and step > _MAX_STEP_SECONDS:
        if axis.is_time and not axis.only_numbers_rows:
            notices.append("Its times have no unit. Put one in their heading, as in time_us.")
        return None
    rate = float(f"{1e-6 / (step * (unit or 1)):.6g}")
    notices.append(f"Its times give a sampling rate of {rate:g} MHz.")
    if abs(times[0]) > step:
        notices.append(f"They start at {1e6 * times[0] * (unit or 1):g} µs; results count from that sample.")
    return positive(rate)


def simulate(settings: EchoSettings, pulse: Pulse | None = None) -> tuple[Lines, EchoSettings]:
    """Return a line of two overlapping and four isolated echoes, and the settings with its pulse."""
    rate = settings.sampling_rate or _SIMULATED_RATE
    frequency = settings.frequency or _SIMULATED_FREQUENCY
    bandwidth = settings.bandwidth or _SIMULATED_BANDWIDTH
    pulse = pulse or Pulse.gaussian(frequency / rate, bandwidth)
    random = np.random.default_rng(settings.seed)
    gap = 2 * pulse.reach + pulse.width
    isolated = gap * (np.array([0.7, 1.8, 4.4, 5.5]) + random.uniform(-0.1, 0.1, 4))
    isolated[2:] += settings.separation * pulse.width
    positions = np.concatenate([3.1 * gap + pulse.width * np.array([0, settings.separation]), isolated])
    amplitudes = np.concatenate([[1, 0.8], random.uniform(0.25, 0.7, 4)])
    phases = np.concatenate([[0, 0], random.uniform(-np.pi, np.pi, 4)])
    truth = Reflectors(positions, amplitudes * np.exp(1j * phases))
    clean = pulse.echoes(truth, round(positions.max() + 0.7 * gap))
    if not pulse.from_iq:
        clean = clean.real
    values = (clean + settings.noise * random.standard_normal(len(clean)))[:, None]
    lines = Lines(name=SIMULATED_NAME, values=values, rate=rate, truth=truth)
    return lines, replace(settings, frequency=frequency, bandwidth=bandwidth)
