"""Simulated gamma spectra whose lines are known."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from support.unfolding import gaussians

ELECTRON = 511.0  # keV


class Truth(NamedTuple):
    expected: np.ndarray
    fwhm: np.ndarray
    positions: np.ndarray
    areas: np.ndarray

    def counts(self, random):
        return random.poisson(self.expected).astype(float)


def on_a_slope(random, areas, separation=2 / 3, *, fwhm=None, level=None, tail=0.0, extra_lines=False):
    """Lines `separation` FWHM apart on a slope, `level` counts to a FWHM under them."""
    fwhm = fwhm or np.exp(random.uniform(np.log(4), np.log(50)))
    level = np.exp(random.uniform(np.log(200), np.log(50_000))) if level is None else level
    size = 1024 if fwhm > 8 else 256
    middle = size * random.uniform(0.35, 0.65)
    along = (np.arange(size) - middle) / size
    slope = (
        1 - random.uniform(-0.5, 1.5) * along
        if random.random() < 0.5
        else np.exp(-random.uniform(0, 5) * along)
    )
    positions = middle + fwhm * separation * (np.arange(len(areas)) - (len(areas) - 1) / 2)
    if extra_lines:
        positions, areas = (
            np.append(positions, size * random.uniform([0.1, 0.86], [0.14, 0.9])),
            [*areas, 5e4, 3e4],
        )
    lines = peak_shapes(size, positions, np.full(len(areas), fwhm), tail) @ areas
    return Truth(lines + slope * level / fwhm, np.full(size, fwhm), positions, np.array(areas, float))


def peak_shapes(size, positions, fwhms, tail):
    """Gaussians, each with the share `tail` of its counts spread exponentially below it."""
    shapes = (1 - tail) * gaussians(size, positions, fwhms)
    for loss in -0.6 * np.log((np.arange(24) + 0.5) / 24) if tail else ():
        shapes += tail / 24 * gaussians(size, positions - loss * fwhms, fwhms)
    return shapes


def detector(random, *, germanium=False, lines=None, photopeaks=True, room=0.0, strength=1.0, overflow=False):
    """A few lines with their Compton continua and backscatter, over a room's background and a threshold."""
    size = 8192 if germanium else random.choice([512, 1024, 2048, 4096])
    top, bend = random.uniform(1700, 3000), random.uniform(-0.03, 0.03)
    share = np.arange(size) / size
    energies = top * (share + bend * share**2) + 1e-3
    noise, at_662, power = (
        (1.0, 1.4, 0.5) if germanium else (2.0, random.uniform(20, 60), random.uniform(0.5, 0.65))
    )
    fwhm = np.maximum(np.hypot(noise, at_662 * (energies / 662) ** power) / np.gradient(energies), 2)
    lines = lines or random.integers(1, 30 if germanium else 7)
    emitted = np.sort(np.exp(random.uniform(np.log(80), np.log(0.85 * top), lines)))
    areas = (
        strength * 10 ** random.uniform(3.5, 6) * 10 ** random.uniform(-1, 0, lines) * (emitted / 300) ** -0.5
    )
    deposits = (
        areas.sum()
        * 10 ** (room + random.uniform(-1.5, 0))
        * _unit(energies * np.exp(-energies / 60) + 3 * np.exp(-energies / 500))
    )
    for energy, area in zip(emitted, areas, strict=True):
        deposits += area * (energy / 450) ** 1.2 * (2 if germanium else 1) * _scattered(energies, energy)
    expected = np.zeros(size)
    for start in range(0, size, 128):
        part = np.arange(start, min(start + 128, size))
        reach = int(3 * fwhm[part].max())
        low, high = max(start - reach, 0), min(start + 128 + reach, size)
        expected[low:high] += gaussians(high - low, part - low, fwhm[part]) @ deposits[part]
    positions = np.interp(emitted, energies, np.arange(size))
    if photopeaks:
        widths = np.interp(positions, np.arange(size), fwhm)
        expected += peak_shapes(size, positions, widths, random.uniform(0, 0.06)) @ areas
    expected *= ndtr((energies - random.uniform(10, 40)) / random.uniform(0.3, 3))
    expected[-1] += overflow * 0.01 * expected.sum()
    return Truth(expected, fwhm, positions[: lines * photopeaks], areas[: lines * photopeaks])


def _scattered(energies, energy):
    """Return the energy deposited by Compton scattering, and by backscatter from the surroundings."""
    lowest = energy / (1 + 2 * energy / ELECTRON)

    def klein_nishina(left):
        left = np.clip(left, lowest, energy)
        return left / energy + energy / left - 1 + (1 - ELECTRON * (1 / left - 1 / energy)) ** 2

    single = klein_nishina(energy - energies) * (energies < energy - lowest)
    valley = (energies < energy) * np.minimum((energy - energies) / lowest + 0.3, 1) * energies
    back = np.exp(-np.abs(energies - lowest) / np.where(energies > lowest, 45, 15)) * (energies < energy)
    return 0.72 * _unit(single) + 0.2 * _unit(valley) + 0.08 * _unit(back)


def _unit(shape):
    return shape / shape.sum()
