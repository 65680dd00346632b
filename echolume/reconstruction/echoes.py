"""Recovering the reflectors along RF lines, with a dictionary of shifted pulses.

Lines are cut into overlapping windows that share one small dictionary, so the time grows with their length.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from echolume.errors import InputError
from echolume.reconstruction.progress import no_progress
from echolume.reconstruction.pulses import Pulse, Reflectors, estimate_pulse, noise_level
from echolume.reconstruction.rf_lines import Lines, same_rate
from echolume.reconstruction.settings import EchoSettings
from echolume.reconstruction.signals import truncate_code
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.planning import Shape, choose_backend

_SPEED_OF_SOUND = 1.54  # mm/µs, in soft tissue.
_SHIFTS_PER_PERIOD = 48
_MAX_SHIFTS_PER_WIDTH = 100
_NOISE_SIGMAS = 5.0
_WINDOWS_PER_BATCH = 256
_PAIR_DISTANCE = 2.0  # In pulse widths.
_MIN_PIVOT = 0.05
_SPECKLE_SHARE = 0.75  # A window with echoes along more of its length has no pairs to resolve.

Samples = TypeVar("Samples", float, np.ndarray)


@dataclass(frozen=True, kw_only=True, eq=False)
class Echoes:
    """The reflectors of each line, and the pulse that they were found with."""

    lines: Lines
    pulse: Pulse
    rate: float  # MHz.
    bandwidth: float | None  # None for a recorded pulse.
    reflectors: list[Reflectors]
    backend: str

    @property
    def frequency(self) -> float:
        """The pulse's, in MHz."""
        return self.pulse.frequency * self.rate

    def measured(self, line: int) -> np.ndarray:
        """Return a line without the converter's offset."""
        return _centred(self.lines.values[:, line])

    def fitted(self, line: int) -> np.ndarray:
        return self.pulse.echoes(self.reflectors[line], len(self.lines.values))

    def depth(self, samples: Samples) -> Samples:
        """Convert samples to mm."""
        return samples / self.rate * _SPEED_OF_SOUND / 2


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
    bandwidth = None
    if pulse is None:
        if settings.frequency and settings.bandwidth:
            frequency, bandwidth = settings.frequency / rate, settings.bandwidth
        else:
            estimate = estimate_pulse(lines.values)
            frequency = settings.frequency / rate if settings.frequency else estimate.frequency
            bandwidth = settings.bandwidth or estimate.bandwidth
        pulse = Pulse.gaussian(frequency, bandwidth)
    pursuit = _WindowedPursuit(lines.values, pulse, settings, backend)
    total = lines.values.shape[1]
    batch = max(_WINDOWS_PER_BATCH // pursuit.windows_per_line, 1)
    reflectors = []
    for first in range(0, total, batch):
        progress(first, total)
        values = lines.values[:, first : first + batch]
        reflectors += pursuit.reflectors(values, lambda *_, done=first: progress(done, total))
    backend = pursuit.coder.backend
    return Echoes(
        lines=lines, pulse=pulse, rate=rate, bandwidth=bandwidth, reflectors=reflectors, backend=backend
    )


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=float)


class _Fit(NamedTuple):
    support: np.ndarray
    values: np.ndarray


class _WindowedPursuit:
    """Each window gives the reflectors in its core. Its margins hold the echoes that reach into that."""

    def __init__(self, lines: np.ndarray, pulse: Pulse, settings: EchoSettings, backend: str) -> None:
        self._settings = settings
        self._noise = noise_level(lines, pulse)
        self._margin = 2 * pulse.reach
        self._core = max(4 * pulse.reach, 32)
        self.windows_per_line = math.ceil(len(lines) / self._core)
        size = self._core + 2 * self._margin
        step = min(1 / (_SHIFTS_PER_PERIOD * pulse.frequency), pulse.width / 16)
        step = max(step, pulse.width / _MAX_SHIFTS_PER_WIDTH)
        self._atoms_per_width = pulse.width / step
        self._positions = np.arange(-pulse.width / 2, size + pulse.width / 2, step)
        shifted = pulse.at(np.arange(size) - self._positions[:, None])
        self._norms = np.maximum(np.linalg.norm(shifted, axis=1), 1e-12)
        self._atoms = shifted / self._norms[:, None]  # Unit rows, in order of position.
        self._max_steps = math.ceil(3 * size / pulse.width)
        batch = self.windows_per_line * lines.shape[1]
        work = Shape(size, len(shifted), batch, self._max_steps, masked=False)
        self.coder = SparseCoder(self._atoms.T, backend=choose_backend(backend, work, on_device=False).name)
        self._gram = self._atoms @ self._atoms.T

    def reflectors(self, lines: np.ndarray, progress: Progress) -> list[Reflectors]:
        lines = _centred(lines)
        size = self._atoms.shape[1]
        per_line = self.windows_per_line
        padded = np.pad(lines, ((self._margin, size), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=0)[:: self._core][:per_line]
        windows = windows.transpose(2, 1, 0).reshape(size, -1)
        faintest = np.abs(lines).max(axis=0) * self._norms.max() * 10 ** (-self._settings.dynamic_range / 20)
        # An atom is kept only if it takes this much from the squared residual.
        min_gains = np.maximum(faintest, _NOISE_SIGMAS * self._noise).repeat(per_line) ** 2
        energies = np.maximum(np.sum(windows**2, axis=0), 1e-300)
        tolerances = np.sqrt(np.minimum(min_gains / energies, 1))
        code = self.coder.encode(windows, sparsity=self._max_steps, tolerance=tolerances, progress=progress)
        significant = -np.diff(code.residuals**2, axis=0) * energies > min_gains
        steps = (significant * np.arange(1, len(significant) + 1)[:, None]).max(axis=0)
        code = truncate_code(self.coder, windows, code, steps, progress)
        found = []
        for index, count in enumerate(code.counts):
            progress(index, len(steps))
            fit = _Fit(code.support[:count, index], code.values[:count, index])
            if self._settings.pairs and count > 1:
                fit = self._resolve_pairs(windows[:, index], fit, min_gains[index])
            order = np.argsort(fit.support)
            atoms = fit.support[order]
            start = index % per_line * self._core - self._margin
            found.append(Reflectors(start + self._positions[atoms], fit.values[order] / self._norms[atoms]))
        return [self._join(found[at : at + per_line], len(lines)) for at in range(0, len(found), per_line)]

    def _resolve_pairs(self, window: np.ndarray, greedy: _Fit, min_gain: float) -> _Fit:
        """Return the better of OMP's `greedy` fit and that of a second pursuit, for echoes that overlap.

        OMP's first pick falls between two close reflectors, and further atoms only correct that error. So the
        second pursuit chooses each new atom together with its neighbour, from all the pairs around them.
        """
        atoms, gram, width = self._atoms, self._gram, self._atoms_per_width
        samples = max(round(width * len(window) / len(atoms)), 1)
        if np.mean(np.convolve(window**2, np.ones(samples), "same") > 2 * min_gain) > _SPECKLE_SHARE:
            return greedy
        middle = len(atoms) // 2
        # A reflector between two atoms leaves this share of its echo, which a second atom could take.
        off_grid = 0.4 * (1 - gram[middle, middle + 1] ** 2)
        first_products = atoms @ window
        support, values = np.zeros(0, int), np.zeros(0)
        allowed = np.ones(len(atoms))
        for _ in greedy.support:
            products = first_products - values @ gram[support]
            best = int(np.argmax(np.abs(products) * allowed))
            if (products[best] * allowed[best]) ** 2 < min_gain:
                break
            chosen = np.array([best])
            distances = np.abs(support - best)
            if (distances < _PAIR_DISTANCE * width).any():
                nearest = distances.argmin()
                low, high = sorted((support[nearest], best))
                near = slice(max(round(low - width), 0), round(high + width) + 1)
                freed = (products + values[nearest] * gram[support[nearest]])[near]
                penalty = min_gain + off_grid * np.max(freed**2)
                chosen = near.start + _best_pair(freed, gram[near, near], penalty)
                support = np.delete(support, nearest)
                if len(chosen) == 1:
                    allowed[near] = 0
            support = np.union1d(support, chosen)
            values = np.linalg.lstsq(atoms[support].T, window)[0]
        penalty = min_gain + off_grid * np.max(first_products**2)

        def cost(fit: _Fit) -> float:
            return np.sum((window - fit.values @ atoms[fit.support]) ** 2) + penalty * len(fit.support)

        return min(_Fit(support, values), greedy, key=cost)

    def _join(self, windows: list[Reflectors], length: int) -> Reflectors:
        """Join a line's windows. They are cut far from any reflector, so that none is lost or doubled."""
        cuts = [-0.5]
        for index in range(1, len(windows)):
            options = index * self._core + np.linspace(-0.5, 0.5, 15) * self._margin
            positions = np.concatenate([windows[index - 1].positions, windows[index].positions])
            cuts.append(options[np.abs(options[:, None] - positions).min(axis=1, initial=np.inf).argmax()])
        kept = [
            np.array(window)[:, (low <= window.positions) & (window.positions < min(high, length - 0.5))]
            for window, low, high in zip(windows, cuts, [*cuts[1:], math.inf], strict=True)
        ]
        return Reflectors(*np.concatenate(kept, axis=1))


def _best_pair(products: np.ndarray, gram: np.ndarray, penalty: float) -> np.ndarray:
    """Return the best two atoms, or only the best one if the second gains less than `penalty`."""
    first = products[:, None]
    gains = first**2 + (products - gram * first) ** 2 / np.maximum(1 - gram**2, _MIN_PIVOT)
    if gains.max() - penalty < np.max(products**2):
        return np.argmax(products**2, keepdims=True)
    return np.array(np.unravel_index(gains.argmax(), gains.shape))
