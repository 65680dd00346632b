"""The peaks that each source would give in a detector, for an unknown efficiency and shielding."""

import functools
from typing import NamedTuple

import numpy as np

from echolume.spectrum.nuclides import Line, nuclides
from echolume.spectrum.observed import Observed
from echolume.spectrum.sources import FLUORESCENCE, SOURCES

# From bare to about a centimetre of lead, with the odds of each against bare.
SHIELDS = np.array([0.0, 0.04, 0.3, 2.0])
_SHIELD_ODDS = np.array([1.0, 0.5, 0.3, 0.2])
PEAKS = 8  # In a pattern.
_LINES = 28  # Those that a pattern is made from.
_BLENDED = 0.5  # FWHM. Lines nearer than this give one peak.


def log_efficiency(energies: np.ndarray, shield: np.ndarray | float = 0.0) -> np.ndarray:
    """Return a typical detector's rough efficiency, which is highest near 100 keV."""
    return -1.2 * _fall(energies) - _window(energies) - shield * _absorption(energies)


def efficiency_terms(energies: np.ndarray, shield: np.ndarray | float) -> np.ndarray:
    """Return the ways in which a real one differs from it, each at 1σ, along a new last axis.

    The first is the source's strength, which is free.
    """
    terms = (
        np.full(energies.shape, 10.0),
        0.55 * _fall(energies),
        0.8 * _window(energies),
        0.35 * np.exp(-(np.log(energies / 300) ** 2)),
        np.minimum(0.5 * shield * _absorption(energies), 3),
    )
    return np.stack(terms, axis=-1)


def _fall(energies: np.ndarray) -> np.ndarray:
    return 0.5 * np.log1p((energies / 130) ** 2)


def _window(energies: np.ndarray) -> np.ndarray:
    return np.minimum((33 / energies) ** 2, 3)


def _absorption(energies: np.ndarray) -> np.ndarray:
    ratio = 300 / energies
    return np.minimum(ratio * ratio * ratio**0.3 + 0.5 * np.sqrt(ratio), 1000)


class Emission(NamedTuple):
    """A source's lines, with their photons in 100 decays. The strength of `loose` ones says little."""

    lines: tuple[Line, ...]
    energy: np.ndarray
    photons: np.ndarray
    loose: np.ndarray


@functools.cache
def emission(index: int) -> Emission:
    source = SOURCES[index]
    lines = tuple(line for member in source.members for line in nuclides()[member])
    own_x_rays = source.name not in FLUORESCENCE
    return Emission(
        lines,
        np.array([line.energy for line in lines]),
        np.array([line.intensity * source.members[line.nuclide] for line in lines]),
        np.array([(line.x_ray and own_x_rays) or line.nuclide in source.loose for line in lines]),
    )


@functools.cache
def _main_lines() -> tuple[np.ndarray, ...]:
    """Return every source's main lines, end to end, and the pairs among them that may blend."""
    parts = []
    pairs = []
    start = 0
    for index in range(len(SOURCES)):
        _, energy, photons, loose = emission(index)
        yields = photons * np.exp(log_efficiency(energy, SHIELDS[:, None]))
        merit = (
            yields * np.sqrt(energy) / (yields * np.sqrt(energy)).max(axis=1, keepdims=True).clip(1e-300)
        ).max(0)
        main = np.argsort(-merit)[:_LINES]
        main = main[merit[main] > 0.002]
        main = main[np.argsort(yields[0, main], kind="stable")]
        parts.append((np.full(len(main), index), energy[main], yields[:, main], loose[main]))
        near = np.abs(energy[main, None] - energy[main]) < 10 + 0.12 * energy[main]
        pairs.append(start + np.array(np.nonzero(np.triu(near, 1))))
        start += len(main)
    return (*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)), *np.hstack(pairs))


class Patterns(NamedTuple):
    """Each array is (sources × shields, `PEAKS`), with the peaks that would stand out most first.

    `spread` is the standard deviation of the lines within a peak. An unused place has a tiny `log_area`.
    """

    energy: np.ndarray
    spread: np.ndarray
    log_area: np.ndarray
    loose: np.ndarray
    merit: np.ndarray

    @property
    def log_odds(self) -> np.ndarray:
        """For each row, the odds of its shield against none. More shielding takes a stronger source."""
        strongest = self.log_area.max(axis=1).reshape(-1, len(SHIELDS))
        return (np.log(_SHIELD_ODDS) + 0.25 * (strongest - strongest[:, :1])).ravel()


def patterns_for(observed: Observed) -> Patterns:
    source, energy, yields, loose, weaker, stronger = _main_lines()
    # Each line joins the strongest one that it blends with.
    blends = np.abs(energy[weaker] - energy[stronger]) < _BLENDED * observed.fwhm_at(energy)[stronger]
    head = np.arange(len(energy))
    np.maximum.at(head, weaker[blends], stronger[blends])
    heads, peak = np.unique(head, return_inverse=True)
    keys = (peak + len(heads) * np.arange(len(SHIELDS))[:, None]).ravel()
    offset = energy - energy[head]
    weights = yields + 1e-200
    area, first, second, looseness = (
        np.bincount(keys, (weights * values).ravel()) for values in (1, offset, offset**2, loose)
    )
    centre = np.tile(energy[heads], len(SHIELDS)) + first / area
    spread = np.sqrt(np.maximum(second / area - (first / area) ** 2, 0))
    is_loose = looseness > 0.5 * area
    merit = np.log(area) - observed.log_noise(centre) - 1.5 * is_loose
    row = (source[heads] * len(SHIELDS) + np.arange(len(SHIELDS))[:, None]).ravel()
    order = np.argsort(1e4 * row - merit)
    rank = np.arange(len(order)) - np.searchsorted(row[order], row[order])
    kept = order[rank < PEAKS]

    def table(values: np.ndarray, unused: float) -> np.ndarray:
        result = np.full((len(SOURCES) * len(SHIELDS), PEAKS), unused, values.dtype)
        result[row[kept], rank[rank < PEAKS]] = values[kept]
        return result

    return Patterns(
        table(centre, 500),
        table(spread, 0),
        table(np.log(area), -500),
        table(is_loose, True),
        table(merit, -600),
    )
