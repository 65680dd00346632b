"""Recovering the reflectors along RF or IQ lines: for each echo, its position, amplitude and phase."""

import functools
import math
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import Backend, get_backend, is_device_array, on_host
from echolume.contract.echoes import EchoPlan
from echolume.errors import InputError
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.reconstruction.close_pairs import refit_close_pairs
from echolume.reconstruction.inputs import finite_array
from echolume.reconstruction.progress import no_progress
from echolume.reconstruction.pulses import Band, Pulse, Reflectors, centred, estimate_pulse, noise_level
from echolume.reconstruction.rf_lines import MIN_SAMPLES, Lines, same_rate
from echolume.reconstruction.settings import EchoSettings
from echolume.sparse.engine import Progress

_NOISE_SIGMAS = 5.0
_CANCELLING = 3.0  # An echo's magnitude, over the most that the line reaches around it.
_SAMPLES_PER_BATCH = {"cpu": 1 << 17, "cuda": 1 << 22}

Samples = TypeVar("Samples", float, np.ndarray)


@dataclass(frozen=True, kw_only=True, eq=False)
class Echoes:
    """The echoes of some lines. Each array has an entry for each echo, in order of line and of depth.

    Attributes
    ----------
    line : which line it is in, from 0.
    sample, time_us, depth_mm : where its envelope peaks, from the line's first sample.
    magnitude : the height of its envelope, in the lines' units.
    phase_deg : how far its phase leads the pulse's, from −180 to 180. An inverted echo has ±180.
    amplitude : its magnitude with its polarity: negative if its phase is nearer 180° than 0°.
    cancelling : whether its neighbours mostly cancel it, so that its magnitude is not to be trusted.
    rate, frequency : the sampling rate and the pulse's frequency, in MHz.
    bandwidth : the pulse's, as a share of its frequency; None if it was recorded, or is estimated from IQ.
    sound_speed : in m/s.
    """

    lines: Lines = field(repr=False)
    pulse: Pulse = field(repr=False)
    reflectors: list[Reflectors] = field(repr=False)  # Of each line.
    rate: float
    frequency: float
    bandwidth: float | None
    sound_speed: float
    backend: str

    def __len__(self) -> int:
        return len(self.line)

    @functools.cached_property
    def line(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.reflectors)), [len(line.positions) for line in self.reflectors])

    @functools.cached_property
    def sample(self) -> np.ndarray:
        return np.concatenate([line.positions for line in self.reflectors])

    @property
    def time_us(self) -> np.ndarray:
        return self.sample / self.rate

    @property
    def depth_mm(self) -> np.ndarray:
        return self.depth(self.sample)

    @functools.cached_property
    def magnitude(self) -> np.ndarray:
        return np.concatenate([np.abs(line.amplitudes) for line in self.reflectors])

    @functools.cached_property
    def phase_deg(self) -> np.ndarray:
        return np.concatenate([np.angle(line.amplitudes, deg=True) for line in self.reflectors])

    @property
    def amplitude(self) -> np.ndarray:
        return np.where(np.abs(self.phase_deg) > 90, -self.magnitude, self.magnitude)

    @functools.cached_property
    def cancelling(self) -> np.ndarray:
        from scipy.ndimage import maximum_filter1d

        heights = np.abs(centred(self.lines.values))
        nearby = maximum_filter1d(heights, 2 * math.ceil(self.pulse.width) + 1, axis=0)
        samples = np.clip(np.rint(self.sample).astype(int), 0, len(heights) - 1)
        return self.magnitude > _CANCELLING * nearby[samples, self.line]

    def measured(self, line: int = 0) -> np.ndarray:
        """Return a line without the converter's offset."""
        return centred(self.lines.values[:, line])

    def fitted(self, line: int = 0) -> np.ndarray:
        """Return the sum of a line's echoes."""
        values = self.pulse.echoes(self.reflectors[line], len(self.lines.values))
        return values if self.lines.is_iq else values.real

    def depth(self, samples: Samples) -> Samples:
        """Convert samples to mm."""
        return samples / self.rate * (self.sound_speed / 1000) / 2


def separate_echoes(
    lines: ArrayLike,
    *,
    sampling_rate: float,
    frequency: float | None = None,
    bandwidth: float | None = None,
    pulse: ArrayLike | None = None,
    sound_speed: float = EchoSettings.sound_speed,
    dynamic_range: float = EchoSettings.dynamic_range,
    pairs: bool = EchoSettings.pairs,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Echoes:
    """Find each echo along some lines, also where echoes overlap, with its position, amplitude and phase.

    Parameters
    ----------
    lines : NumPy or CuPy array, (samples,) or (samples, lines). Real numbers are RF, and complex ones IQ.
    sampling_rate : in MHz.
    frequency, bandwidth : a Gaussian pulse's centre in MHz, and its band at −6 dB as a share of that. They
        are estimated from the lines unless given.
    pulse : in their place, the samples of a recorded pulse, at the lines' rate.
    sound_speed : in m/s. Only the depths depend on it.
    dynamic_range : echoes this many dB below the strongest of their line are ignored, as are those in noise.
    pairs : whether to also try each echo as two, outside speckle.
    backend : "auto", "cpu" or "cuda".

    Returns
    -------
    `Echoes`, whose arrays are NumPy's.

    Examples
    --------
    >>> def echo(time_us, phase_deg):
    ...     t = np.arange(400) / 40 - time_us
    ...     return np.exp(-32.15 * t**2) * np.cos(2 * np.pi * 5 * t + np.radians(phase_deg))
    >>> line = echo(4.0, 90) + 0.5 * echo(4.2, -30)
    >>> found = separate_echoes(line, sampling_rate=40, frequency=5, bandwidth=0.6)
    >>> found.time_us.round(2).tolist(), found.magnitude.round(2).tolist(), found.phase_deg.round().tolist()
    ([4.0, 4.2], [1.0, 0.5], [90.0, -30.0])
    """
    if sampling_rate is None:
        raise InputError("sampling_rate must be given, in MHz")
    settings = EchoSettings(
        sampling_rate=sampling_rate,
        frequency=frequency,
        bandwidth=bandwidth,
        sound_speed=sound_speed,
        dynamic_range=dynamic_range,
        pairs=pairs,
    )
    values = finite_array(lines, "lines")
    if values.ndim not in (1, 2) or len(values) < MIN_SAMPLES or not values.size:
        raise InputError(
            f"the lines must have the shape (samples,) or (samples, lines), with at least {MIN_SAMPLES} "
            f"samples, not {values.shape}"
        )
    recorded = None
    if pulse is not None:
        samples = finite_array(pulse, "pulse").squeeze()
        if frequency or bandwidth:
            raise InputError("give either a recorded pulse, or a frequency and a bandwidth")
        if samples.ndim != 1 or not samples.size:
            raise InputError(f"a pulse is one row or column, and this has the shape {samples.shape}")
        recorded = Pulse.recorded(samples)
    if backend == "auto" and is_device_array(lines):
        backend = "cuda"
    given = Lines(name="lines", values=values.reshape(len(values), -1), rate=None)
    return find_echoes(given, settings, recorded, backend=backend, progress=progress)


@explains_full_gpu
def find_echoes(
    lines: Lines,
    settings: EchoSettings,
    pulse: Pulse | None = None,
    *,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Echoes:
    """Find the reflectors. Without a recorded `pulse`, a Gaussian one is set or estimated."""
    rate = settings.sampling_rate or lines.rate
    if rate is None:
        raise InputError(f"{lines.name}: it does not state its sampling rate, as a number named fs; give it")
    if pulse and pulse.rate and not same_rate(pulse.rate, rate):
        raise InputError(f"the pulse is sampled at {pulse.rate:g} MHz, and the lines at {rate:g} MHz")
    if pulse and lines.is_iq and not pulse.from_iq:
        raise InputError("the lines are complex (IQ), so the recorded pulse must be complex too")
    if pulse and not lines.is_iq and pulse.from_iq:
        raise InputError("the lines are real (RF), so the recorded pulse must be real too")
    bandwidth = None
    if pulse is None:
        band = _band(lines, settings, rate)
        pulse = Pulse.of_band(band)
        centre = settings.frequency or (None if lines.is_iq else band.frequency * rate)
        bandwidth = band.span * rate / centre if centre else None
    device = get_backend(backend, prefer_gpu=False)
    return Echoes(
        lines=lines,
        pulse=pulse,
        reflectors=_search(lines, pulse, settings, device, progress),
        rate=rate,
        frequency=settings.frequency if bandwidth and settings.frequency else pulse.frequency * rate,
        bandwidth=bandwidth,
        sound_speed=settings.sound_speed,
        backend=device.name,
    )


def _band(lines: Lines, settings: EchoSettings, rate: float) -> Band:
    """Return the band that is set, with what is not set estimated."""
    frequency = settings.frequency / rate if settings.frequency else None
    span = frequency * settings.bandwidth if frequency and settings.bandwidth else None
    if lines.is_iq:  # How much of the frequency is left in IQ is always estimated.
        if settings.bandwidth and not frequency:
            raise InputError("for IQ lines, give the pulse's frequency along with its bandwidth")
        estimate = estimate_pulse(lines.values, span)
        return Band(estimate.frequency, span or estimate.span)
    if frequency and span:
        return Band(frequency, span)
    estimate = estimate_pulse(lines.values)
    frequency = frequency or estimate.frequency
    return Band(frequency, frequency * (settings.bandwidth or estimate.span / estimate.frequency))


def _search(
    lines: Lines, pulse: Pulse, settings: EchoSettings, device: Backend, progress: Progress
) -> list[Reflectors]:
    length, total = lines.values.shape
    table = pulse.table(iq=lines.is_iq)
    plan = EchoPlan(
        parts=2 if lines.is_iq else 1,
        reach=pulse.reach,
        width=float(pulse.width),
        energy=float(np.sum(table[0, :2] ** 2) / 2),
        spacing=max(int(pulse.width / 4), 1),
        pairs=settings.pairs,
    )
    noise = noise_level(lines.values, pulse)
    faintest = plan.energy * 10 ** (-settings.dynamic_range / 10)
    batch = math.ceil(_SAMPLES_PER_BATCH[device.name] / length)
    reflectors = []
    for first in range(0, total, batch):
        progress(first, total)
        values = centred(lines.values[:, first : first + batch])
        peaks = np.abs(values).max(axis=0)
        peaks[peaks == 0] = 1
        min_gains = np.maximum(faintest, (_NOISE_SIGMAS * noise / peaks) ** 2)
        rows = np.ascontiguousarray((values / peaks).T).view(float)
        found, counts = device.echoes().find_echoes(
            device.asarray(rows), device.asarray(table), device.asarray(min_gains), plan
        )
        counts = on_host(counts)
        found = on_host(found[:, : counts.max()])
        for line, echoes, count, peak in zip(values.T, found, counts, peaks, strict=True):
            positions, real, imaginary = echoes[:count].T
            inside = (positions >= -0.5) & (positions < length - 0.5)
            of_line = Reflectors(positions[inside], peak * (real + 1j * imaginary)[inside])
            if settings.pairs and not lines.is_iq:
                of_line = refit_close_pairs(line, of_line, pulse, noise)
            reflectors.append(of_line)
    return reflectors
