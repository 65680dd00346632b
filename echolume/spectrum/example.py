"""A generated NaI spectrum, with three doublets of rising difficulty."""

import numpy as np

from echolume.formats.spectrum import Spectrum
from echolume.spectrum.widths import FWHM_PER_SIGMA, WidthModel

CHANNELS = 1024
KEV_PER_CHANNEL = 2.0
WIDTHS = WidthModel(64, (39**2 - 64) / (CHANNELS - 1))  # From 8 to 39 channels, and 7% at 662 keV.
# keV and counts, of Hg-203, Cr-51, Bi-207, Y-88, Fe-59 and Am-241.
DOUBLETS = (
    {279.20: 260e3, 320.08: 200e3},  # 1.2 FWHM apart
    {1770.23: 24e3, 1836.07: 40e3},  # 0.9
    {1063.66: 200e3, 1099.24: 160e3},  # 0.6
)
SINGLES = {59.54: 250e3, 192.35: 30e3, 569.70: 420e3, 898.04: 80e3, 1291.59: 100e3}


def example_spectrum(seed: int = 0) -> Spectrum:
    """Return the example: lines on a smooth continuum, with Poisson noise."""
    x = np.arange(CHANNELS)
    mean = 9000 * np.exp(-x / 210) + 40
    for lines in (*DOUBLETS, SINGLES):
        for energy, area in lines.items():
            position = energy / KEV_PER_CHANNEL - 0.5
            sigma = WIDTHS.at(position) / FWHM_PER_SIGMA
            mean += area * np.exp(-0.5 * ((x - position) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    return Spectrum(
        counts=np.random.default_rng(seed).poisson(mean).astype(float),
        edges=KEV_PER_CHANNEL * np.arange(CHANNELS + 1),
        live_time=600.0,
        real_time=612.0,
        name="Generated NaI spectrum",
    )
