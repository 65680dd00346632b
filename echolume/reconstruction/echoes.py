"""Recovering the reflectors along RF lines, with a dictionary of shifted pulses.

Lines are cut into overlapping windows that share one small dictionary, so the time grows with their length.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.reconstruction.progress import silent
from echolume.reconstruction.pulses import Pulse, estimate_pulse, noise_level
from echolume.reconstruction.rf_lines import Lines, same_rate
from echolume.reconstruction.settings import EchoSettings
from echolume.reconstruction.signals import cut_at
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.planning import Shape, choose_backend

_NEIGHBOUR = 2.0  # Pulse widths.
_LEAST_PIVOT = 0.05
_SPECKLE = 0.75  # A signal with echoes along more than this share of it has no pairs to tell.


def resolve_pairs(
    atoms: np.ndarray,
    gram: np.ndarray,
    signal: np.ndarray,
    plain: tuple[np.ndarray, np.ndarray],
    width: float,
    least: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The better of OMP's `plain` support and coefficients, and the second pursuit's.

    `atoms` are unit rows in order of place, `width` of them to a pulse width. An atom must take `least` from
    the residual's square to be worth its place.
    """
    samples = max(round(width * len(signal) / len(atoms)), 1)
    if np.mean(np.convolve(signal**2, np.ones(samples), "same") > 2 * least) > _SPECKLE:
        return plain
    # A reflector between two atoms leaves this share of its echo, which a second atom could take.
    middle = len(atoms) // 2
    off_grid, start = 0.4 * (1 - gram[middle, middle + 1] ** 2), atoms @ signal
    support, values, open_to = np.zeros(0, int), np.zeros(0), np.ones(len(atoms))
    for _ in range(len(plain[0])):
        products = start - values @ gram[support]
        best = int(np.argmax(np.abs(products) * open_to))
        if (products[best] * open_to[best]) ** 2 < least:
            break
        chosen = np.array([best])
        if (
            len(support)
            and abs(support[other := np.abs(support - best).argmin()] - best) < _NEIGHBOUR * width
        ):
            low, high = sorted((support[other], best))
            near = slice(max(round(low - width), 0), round(high + width) + 1)
            freed = (products + values[other] * gram[support[other]])[near]
            chosen = near.start + _best_pair(freed, gram[near, near], least + off_grid * np.max(freed**2))
            support = np.delete(support, other)
            if len(chosen) == 1:
                open_to[near] = 0
        support = np.union1d(support, chosen)
        values = np.linalg.lstsq(atoms[support].T, signal)[0]
    price = least + off_grid * np.max(start**2)
    return min(
        (support, values),
        plain,
        key=lambda it: np.sum((signal - it[1] @ atoms[it[0]]) ** 2) + price * len(it[0]),
    )


def _best_pair(products: np.ndarray, overlaps: np.ndarray, price: float) -> np.ndarray:
    """Or the best atom alone, unless a second gains its `price`."""
    first = products[:, None]
    gains = first**2 + (products - overlaps * first) ** 2 / np.maximum(1 - overlaps**2, _LEAST_PIVOT)
    if gains.max() - price < np.max(products**2):
        return np.argmax(products**2, keepdims=True)
    return np.array(np.unravel_index(gains.argmax(), gains.shape))


SPEED_OF_SOUND = 1.54  # mm/µs, in soft tissue.
_SHIFTS_A_PERIOD, _MOST_SHIFTS_A_WIDTH = 48, 100
_SIGMAS = 5.0
_WINDOWS_AT_A_TIME = 256

Reflectors = tuple[np.ndarray, np.ndarray]  # Their places in samples, and their amplitudes.


@dataclass(frozen=True, kw_only=True, eq=False)
class Echoes:
    """`rate` and `frequency` are in MHz. `bandwidth` is None for a recorded pulse."""

    lines: Lines
    pulse: Pulse
    rate: float
    frequency: float
    bandwidth: float | None
    reflectors: list[Reflectors]
    backend: str

    def measured(self, line: int) -> np.ndarray:
        """Without the converter's offset."""
        return _centred(self.lines.values[:, line])

    def fitted(self, line: int) -> np.ndarray:
        return self.pulse.echoes(*self.reflectors[line], len(self.lines.values))

    def depth(self, samples: Any) -> Any:
        """In mm from the first sample."""
        return samples / self.rate * SPEED_OF_SOUND / 2


def find_echoes(
    lines: Lines,
    settings: EchoSettings,
    pulse: Pulse | None = None,
    *,
    backend: str = "auto",
    progress: Progress = silent,
) -> Echoes:
    rate, bandwidth = settings.sampling_rate or lines.rate, None
    if rate is None:
        raise InputError(f"{lines.name}: it does not state its sampling rate, as a number named fs; give it")
    if pulse and pulse.rate and not same_rate(pulse.rate, rate):
        raise InputError(f"the pulse is sampled at {pulse.rate:g} MHz, and the lines at {rate:g} MHz")
    if pulse is None:
        frequency, bandwidth = settings.frequency and settings.frequency / rate, settings.bandwidth
        if not (frequency and bandwidth):
            estimate = estimate_pulse(lines.values)
            frequency, bandwidth = frequency or estimate[0], bandwidth or estimate[1]
        pulse = Pulse.gaussian(frequency, bandwidth)
    windows = _Windows(pulse, lines.values.shape, noise_level(lines.values, pulse), settings, backend)
    reflectors, at_a_time = [], max(_WINDOWS_AT_A_TIME // windows.count, 1)
    for first in range(0, lines.values.shape[1], at_a_time):
        progress(first, lines.values.shape[1])
        reflectors += windows.reflectors(
            lines.values[:, first : first + at_a_time],
            lambda *_, done=first: progress(done, lines.values.shape[1]),
        )
    return Echoes(
        lines=lines,
        pulse=pulse,
        rate=rate,
        frequency=pulse.frequency * rate,
        bandwidth=bandwidth,
        reflectors=reflectors,
        backend=windows.coder.backend,
    )


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=float)


class _Windows:
    """A window answers for its core. Its margins hold the echoes that reach into that."""

    def __init__(
        self, pulse: Pulse, shape: tuple[int, ...], noise: float, settings: EchoSettings, backend: str
    ) -> None:
        self._pulse, self._noise, self._settings = pulse, noise, settings
        self._margin, self._core = 2 * pulse.reach, max(4 * pulse.reach, 32)
        self.count, size = -(-shape[0] // self._core), self._core + 2 * self._margin
        self._step = max(
            min(1 / (_SHIFTS_A_PERIOD * pulse.frequency), pulse.width / 16),
            pulse.width / _MOST_SHIFTS_A_WIDTH,
        )
        self._places = np.arange(-pulse.width / 2, size + pulse.width / 2, self._step)
        shifted = pulse.at(np.arange(size) - self._places[:, None])
        self._lengths = np.maximum(np.linalg.norm(shifted, axis=1), 1e-12)
        self._atoms = shifted / self._lengths[:, None]
        self._most = math.ceil(3 * size / pulse.width)
        work = Shape(size, len(self._places), self.count * shape[1], self._most, masked=False)
        self.coder = SparseCoder(self._atoms.T, backend=choose_backend(backend, work, on_device=False).name)
        self._gram = self._atoms @ self._atoms.T

    def reflectors(self, values: np.ndarray, progress: Progress) -> list[Reflectors]:
        values, size = _centred(values), self._atoms.shape[1]
        padded = np.pad(values, ((self._margin, size), (0, 0)))
        signals = np.lib.stride_tricks.sliding_window_view(padded, size, axis=0)[:: self._core][: self.count]
        signals = signals.transpose(2, 1, 0).reshape(size, -1)
        faintest = (
            np.abs(values).max(axis=0) * self._lengths.max() * 10 ** (-self._settings.dynamic_range / 20)
        )
        least = np.maximum(faintest, _SIGMAS * self._noise).repeat(self.count) ** 2
        energies = np.maximum(np.sum(signals**2, axis=0), 1e-300)
        code = self.coder.encode(
            signals,
            sparsity=self._most,
            tolerance=np.sqrt(np.minimum(least / energies, 1)),
            progress=progress,
        )
        telling = -np.diff(code.residuals**2, axis=0) * energies > least
        steps = (telling * np.arange(1, len(telling) + 1)[:, None]).max(axis=0)
        code, found = cut_at(self.coder, signals, code, steps, progress), []
        for index, count in enumerate(code.counts):
            progress(index, len(steps))
            support, amounts = code.support[:count, index], code.values[:count, index]
            if self._settings.pairs and count > 1:
                width = self._pulse.width / self._step
                plain = support, amounts
                support, amounts = resolve_pairs(
                    self._atoms, self._gram, signals[:, index], plain, width, least[index]
                )
            order = np.argsort(support)
            start = index % self.count * self._core - self._margin
            found.append((start + self._places[support[order]], (amounts / self._lengths[support])[order]))
        return [
            self._joined(found[first : first + self.count], len(values))
            for first in range(0, len(found), self.count)
        ]

    def _joined(self, parts: list[Reflectors], length: int) -> Reflectors:
        """Neighbours hand over far from any reflector, so that none is lost or counted twice."""
        cuts = [-0.5]
        for index in range(1, len(parts)):
            options = index * self._core + np.linspace(-0.5, 0.5, 15) * self._margin
            places = np.concatenate([parts[index - 1][0], parts[index][0]])
            cuts.append(options[np.abs(options[:, None] - places).min(axis=1, initial=np.inf).argmax()])
        kept = [
            np.array(part)[:, (low <= part[0]) & (part[0] < min(high, length - 0.5))]
            for part, low, high in zip(parts, cuts, [*cuts[1:], math.inf], strict=True)
        ]
        places, amplitudes = np.concatenate(kept, axis=1)
        return places, amplitudes
