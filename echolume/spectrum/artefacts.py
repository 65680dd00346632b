"""Peaks that are no gamma lines: Compton edges, backscatter, escape peaks and sums."""

from typing import NamedTuple

import numpy as np

from echolume.spectrum.identity import Kind
from echolume.spectrum.nuclides import Line, cascades
from echolume.spectrum.observed import Observed
from echolume.spectrum.patterns import log_efficiency

ELECTRON = 511.0  # keV
_PARENTS = 12  # The largest peaks.
_PAIR_PARENTS = 4  # Further peaks, which make the most pairs.
_PAIR_THRESHOLD = 1150.0  # keV. Below it, too few pairs are made to give escape peaks.
_PILING = 5  # The largest peaks, again.
_RESOLVING_TIME = 2e-5  # Seconds. Even a slow amplifier separates pulses this far apart.
_SMALL_CRYSTAL_ESCAPE = 0.15  # Of a low line. A small crystal loses X-rays through all of its faces.
# In keV: the K edge, and the X-rays' mean and spread. Scintillators hold iodine, caesium or lanthanum.
_GERMANIUM_K_SHELL = (11.1, 9.9, 0.0)
_SCINTILLATOR_K_SHELL = (33.2, 30.5, 2.0)


class Artefacts(NamedTuple):
    """Possible causes, and how many peaks to a keV each gives near each peak: `density` is (causes, peaks).

    A cause's `parents` are indices of peaks, or lines.
    """

    kinds: list[Kind]
    parents: list[tuple[int | Line, ...]]
    density: np.ndarray


def _density(
    observed: Observed, energies: np.ndarray, centre: np.ndarray, spread: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """Return the density of a peak that lies near `centre`, and has an area of at most about `most`."""
    variance = spread**2 + observed.error**2
    nearness = np.exp(-0.5 * (energies - centre[:, None]) ** 2 / variance) / np.sqrt(2 * np.pi * variance)
    return nearness * most**3 / (most**3 + observed.area**3)


def artefacts_of_peaks(observed: Observed, energies: np.ndarray) -> Artefacts:
    """Return what the largest peaks may cause. `energies` are the peaks', corrected as far as is known."""
    largest = np.argsort(-observed.area * np.maximum(energies, 0))[:_PARENTS]
    pair_making = observed.area * np.maximum(energies - _PAIR_THRESHOLD, 0) ** 2
    highest = np.argsort(-pair_making)[: min(_PAIR_PARENTS, np.count_nonzero(pair_making))]
    parents = np.union1d(largest, highest)
    energy = np.maximum(energies[parents], 1)
    area = observed.area[parents, None]
    fwhm = observed.fwhm
    scattered = energy / (1 + 2 * energy / ELECTRON)
    # The higher the energy, the more photons scatter for each that is absorbed.
    scattering = area * (energy[:, None] / 600) * (energy[:, None] > 120)
    # Both are parts of the continuum, so they are low beside it. In germanium they are plainly no lines.
    hump = 1 / (1 + (observed.prominence / 0.7) ** 4)
    hump = hump * (0.03 if observed.germanium else 0.3) * (1 + 10 * observed.misshapen)
    edge = energy - scattered
    edge_most = 4 * scattering * fwhm / np.maximum(edge, 50)[:, None]
    back = 1.04 * scattered[:, None]
    back_spread = np.hypot(0.25 * fwhm, np.where(energies > back, 0.15, 0.05) * back)
    back_most = 0.5 * scattering * np.minimum(fwhm / 15, 1)
    pairs = area * np.clip((energy[:, None] - _PAIR_THRESHOLD) / 1500, 0, 2)
    k_edge, x_ray, x_ray_spread = _GERMANIUM_K_SHELL if observed.germanium else _SCINTILLATOR_K_SHELL
    escaping = 0.4 * np.minimum((1.8 * k_edge / energy) ** 2.5, 1)
    if not observed.germanium:
        escaping = np.maximum(escaping, _SMALL_CRYSTAL_ESCAPE / (1 + (energy / 200) ** 4))
    k_most = area * (escaping * (energy > k_edge))[:, None]
    near = np.hypot(0.2 * fwhm, observed.error[parents, None])
    densities: dict[Kind, np.ndarray] = {
        "compton edge": hump * _density(observed, energies + 0.6 * fwhm, edge, 0.55 * fwhm, edge_most),
        "backscatter": hump * _density(observed, energies, back[:, 0], back_spread, back_most),
        "single escape": 0.5 * _density(observed, energies, energy - ELECTRON, near, 0.6 * pairs),
        "double escape": 0.5 * _density(observed, energies, energy - 2 * ELECTRON, near, pairs),
        "x-ray escape": 0.8
        * _density(observed, energies, energy - x_ray, np.hypot(near, x_ray_spread), k_most),
    }
    piled = _pile_up(observed, energies)
    return Artefacts(
        [*(kind for kind in densities for _ in parents), *piled.kinds],
        [*((int(parent),) for _ in densities for parent in parents), *piled.parents],
        np.vstack([*densities.values(), piled.density]),
    )


def _pile_up(observed: Observed, energies: np.ndarray) -> Artefacts:
    largest = np.argsort(-observed.area * (energies > 0))[:_PILING]
    first, second = largest[np.array(np.triu_indices(len(largest)))]
    area = observed.area
    # Chance sums all go with the product of the areas, so each peak's sum with itself limits the others.
    doubled = np.exp(observed.log_least(observed.energy[largest] + energies[largest])) / area[largest] ** 2
    rate = min(doubled.min(), 0.03 / area[largest[0]], _RESOLVING_TIME / (observed.live_time or 1e-9))
    most = 2 * rate * area[first] * area[second] * np.where(first == second, 1, 2)
    density = _density(
        observed, energies, energies[first] + energies[second], 0.3 * observed.fwhm, most[:, None]
    )
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    return Artefacts(["sum"] * len(first), list(pairs), 0.2 * density)


def coincidence_sums(
    observed: Observed, energies: np.ndarray, lines: tuple[Line, ...], expected: np.ndarray
) -> Artefacts:
    """Return the sums of photons from one decay, for a source whose `lines` have these areas."""
    areas = dict(zip(lines, expected.tolist(), strict=True))
    by_energy = {(line.nuclide, line.energy): line for line in lines}
    pairs = [
        (by_energy[name, first], by_energy[name, second], share)
        for name in dict.fromkeys(line.nuclide for line in lines)
        for first, second, share in cascades(name)
    ]
    # X-rays and annihilation follow the decay itself, so they come with any gamma ray.
    largest = [lines[index] for index in np.argsort(-expected)[:16]]
    companions = [line for line in largest if line.x_ray or line.energy == ELECTRON][:3]
    gammas = [line for line in largest if not line.x_ray][:8]
    pairs += [
        (other, gamma, other.intensity * gamma.intensity / 100)
        for other in companions
        for gamma in gammas
        if other.nuclide == gamma.nuclide
        and other != gamma
        and (cascades(gamma.nuclide) or other.intensity > 20)
    ]
    values = [(a.energy, b.energy, areas[b] * share / b.intensity) for a, b, share in pairs]
    low, high, together = np.array(values).reshape(-1, 3).T
    most = 0.4 * together * np.exp(log_efficiency(low))  # As if the source lay on the detector.
    density = _density(observed, energies, low + high, 0.3 * observed.fwhm, most[:, None])
    return Artefacts(["sum"] * len(pairs), [(a, b) for a, b, _ in pairs], 0.4 * density)
