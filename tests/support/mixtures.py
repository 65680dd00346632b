"""Simulated spectra of known nuclides, with a detector's artefacts and an imperfect calibration."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr

from echolume import Spectrum
from echolume.spectrum.nuclides import cascades, nuclides
from echolume.spectrum.sources import CHAINS, COMMONNESS

ELECTRON = 511.0
RADIUM = {"Ra-226": 1, "Pb-214": 1, "Bi-214": 1}
THORIUM = {"Ac-228": 1, "Th-228": 1, "Ra-224": 1, "Pb-212": 1, "Bi-212": 1, "Tl-208": 0.36}


class Detector(NamedTuple):
    """Widths are in keV. `depth` is the crystal's, in g/cm²; `photo` scales its photoelectric absorption."""

    channels: int
    noise: float
    fwhm_662: float
    depth: float
    photo: float
    non_proportionality: float


DETECTORS = {
    "NaI": Detector(1024, 2, 46, 22, 1, 0.03),
    "CsI": Detector(1024, 9, 58, 4.5, 1.1, 0.03),
    "LaBr": Detector(2048, 2, 21, 19, 0.8, -0.008),
    "HPGe": Detector(8192, 0.9, 1.2, 28, 0.25, 0.0),
}


class Mixture(NamedTuple):
    """`strengths` has each nuclide's clearest gamma peak in σ, and `energies` each channel's true energy."""

    spectrum: Spectrum
    strengths: dict[str, float]
    energies: np.ndarray


def random_sources(random, count):
    """Return sources as {nuclide: decays}. A third are drawn from the whole table, however rare."""
    table = [({name: 1}, odds) for name, odds in COMMONNESS.items() if odds]
    table += [(chain.members, chain.odds) for chain in CHAINS]
    odds = np.array([odds for _, odds in table])
    chances = 2 / 3 * odds / odds.sum() + 1 / 3 / len(odds)
    return [table[index][0] for index in random.choice(len(table), count, replace=False, p=chances)]


def mixture(random, kind, sources, *, counts=1e5, lead_mm=0.0, room=0.0, gain=None, offset=None, close=0.0):
    """Each source gives about `counts` in its peaks, and the room `room`. `close` is the chance of summing.

    Unless given, the calibration's `gain` and `offset` are off by a little.
    """
    detector = DETECTORS[kind]
    scale = random.uniform(0.85, 1.2)

    def fwhm(energy):
        return np.hypot(detector.noise, scale * detector.fwhm_662 * (np.maximum(energy, 0) / 662) ** 0.55)

    # The spectrum is built on a grid whose step is a tenth of the FWHM, where one blur serves throughout.
    fine = np.linspace(0, 3400, 20_000)
    steps = np.concatenate([[0], np.cumsum(10 * np.diff(fine) / fwhm(fine[1:]))])
    edges = np.interp(np.arange(int(steps[-1])), steps, fine)
    peaks, continuum, own = np.zeros(len(edges)), np.zeros(len(edges)), {}
    given = [(source, counts * 10 ** random.uniform(-0.7, 0.3), lead_mm) for source in sources]
    given += [(source, room * random.uniform(0.3, 1), 0.2) for source in (RADIUM, THORIUM) if room]
    given += [({"K-40": 1}, room * random.uniform(0.05, 0.3), 0)] if room else []
    for source, total, lead in given:
        lines = [line for name in source for line in nuclides()[name]]
        energy = np.array([line.energy for line in lines])
        full, scattered = _efficiencies(detector, energy, lead)
        photons = np.array([line.intensity * source[line.nuclide] for line in lines])
        photons *= total / max(
            (photons * full)[energy > 45].sum(), 0.02 * (photons * full).sum(), 1e-3 * photons.sum()
        )
        areas = photons * full
        peaks += _at(edges, energy, areas) + _side_peaks(edges, kind, lines, areas, close * full)
        for index in np.argsort(-photons * scattered)[:12]:
            continuum += photons[index] * scattered[index] * _compton(edges, energy[index])
        for line, area in zip(lines, areas, strict=True):
            own.setdefault(line.nuclide, []).append(
                (line.energy, 0 if line.x_ray or line.energy == 511 else area)
            )
    if random.random() < 0.5:  # Lead stands nearby.
        x_rays = np.array([line[1:3] for line in nuclides()["Lead X-rays"]])
        peaks += _at(
            edges, x_rays[:, 0], x_rays[:, 1] / 75 * random.uniform(0, 0.03) * continuum[edges > 90].sum()
        )
    scatter = np.gradient(edges) * (edges * np.exp(-edges / 55) + 1.5 * np.exp(-edges / 450))
    continuum += (15 * room + 0.02 * counts) * scatter / scatter.sum()
    expected = gaussian_filter1d(peaks + continuum, 10 / 2.355) * ndtr((edges - random.uniform(12, 30)) / 2)

    gain = 1 + random.normal(0, 0.12 * fwhm(662) / 662) if gain is None else gain
    offset = random.normal(0, 0.15 * fwhm(100)) if offset is None else offset
    bend = detector.non_proportionality * random.uniform(0, 1)
    shown = offset + gain * edges * (1 - bend * np.log((edges + 30) / 692))
    axis = np.linspace(0, 3000 if kind != "HPGe" else 2800, detector.channels + 1)
    in_channels = np.diff(np.interp(axis, shown, np.cumsum(expected) - expected / 2))
    under = 10 * gaussian_filter1d(peaks + continuum, 10 / 2.355)
    strengths = {
        name: max(
            area / np.sqrt(3 * np.interp(energy, edges, under) + 9) * (40 < energy < 2700)
            for energy, area in lines
        )
        for name, lines in own.items()
    }
    spectrum = Spectrum(counts=random.poisson(in_channels.clip(0)).astype(float), edges=axis)
    return Mixture(spectrum, strengths, np.interp((axis[1:] + axis[:-1]) / 2, shown, edges))


def _efficiencies(detector, energy, lead_mm):
    """Return the fractions of photons that leave all their energy, and only some."""
    photo = detector.photo * 1.4 * (100 / energy) ** 2.7
    compton = 0.14 / (1 + energy / 250) ** 0.55
    stopped = 1 - np.exp(-detector.depth * (photo + compton))
    again = 0.8 * (1 - np.exp(-detector.depth / 45)) / (1 + energy / 900)
    full = (photo + compton * again) / (photo + compton)
    lead = 1.13 * (5.2 * (100 / energy) ** 2.5 * np.where(energy < 88, 0.25, 1) + 0.9 * compton)
    passed = np.exp(-lead_mm * lead - (24 / energy) ** 3)
    return passed * stopped * full, passed * stopped * (1 - full)


def _at(edges, energy, areas):
    place = np.interp(energy, edges, np.arange(len(edges)), right=len(edges))
    low = place.astype(int)
    size = len(edges) + 2
    return (
        np.bincount(low, areas * (low + 1 - place), size) + np.bincount(low + 1, areas * (place - low), size)
    )[:-2]


def _side_peaks(edges, kind, lines, areas, summing):
    energy = np.array([line.energy for line in lines])
    pairs = areas * np.clip((energy - 1300) / 1300, 0, 3) * (0.5 if kind == "CsI" else 0.12)
    shell, x_ray, share = (11.1, 9.9, 0.15) if kind == "HPGe" else (33.2, 28.6, 0.25)
    escaped = areas * share * (shell / energy) ** 2.2 * (energy > shell)
    result = (
        _at(edges, energy - 511, pairs)
        + _at(edges, energy - 1022, 0.8 * pairs)
        + _at(edges, energy - x_ray, escaped)
    )
    index = {(line.nuclide, line.energy): number for number, line in enumerate(lines)}
    for name in {line.nuclide for line in lines}:
        for low, high, together in cascades(name):
            first, second = index[name, low], index[name, high]
            area = areas[second] * together / lines[second].intensity * summing[first]
            result += _at(edges, np.array([low + high]), area)
    return result


def _compton(edges, energy):
    """Return what scattering leaves in the crystal, and the backscatter from its surroundings."""
    lowest = energy / (1 + 2 * energy / ELECTRON)
    left = np.clip(energy - edges, lowest, energy)
    single = left / energy + energy / left - 1 + (1 - ELECTRON * (1 / left - 1 / energy)) ** 2
    parts = (
        (0.76, single * (edges <= energy - lowest)),
        (0.17, (edges < energy) * np.minimum((energy - edges) / lowest + 0.2, 1) * edges),
        (0.07, (edges < energy) * np.exp(-np.abs(edges - lowest) / np.where(edges > lowest, 35, 8))),
    )
    widths = np.gradient(edges)
    return sum(share * shape * widths / max((shape * widths).sum(), 1e-30) for share, shape in parts)
