"""Simulated spectra of sources whose activities and detector are known exactly."""

from datetime import datetime

import numpy as np
from scipy.special import ndtr

from echolume import Efficiency, EfficiencyPoint, Spectrum
from echolume.spectrum.nuclides import nuclides

START = datetime(2024, 3, 5, 14, 30, 15)


def true_efficiency(energy):
    x = np.log(np.asarray(energy) / 1000)
    return np.exp(-5 - 0.85 * x + 0.04 * x**2 + 0.05 * x**3)


def true_curve(error=0.0, low=50, high=2000):
    energies = np.geomspace(low, high, 60)
    pairs = zip(energies, true_efficiency(energies), strict=True)
    return Efficiency(
        points=[EfficiencyPoint(energy=e, efficiency=v, shared_error=error * v) for e, v in pairs]
    )


def measured(activities, *, fwhm=3.0, live_time=1000.0, channels=2048, seed=0, factors=None):
    """Return the gamma lines of {nuclide: Bq} from 50 keV to 2 MeV. `factors` scale lines, by their keV."""
    edges = np.linspace(0, 2000, channels + 1)
    mean = np.full(channels, 200.0)
    for name, activity in activities.items():
        for line in nuclides()[name]:
            if line.energy > 50 and not line.x_ray:
                area = activity * live_time * line.intensity / 100 * true_efficiency(line.energy)
                area *= (factors or {}).get(round(line.energy), 1)
                mean += area * np.diff(ndtr((edges - line.energy) / (fwhm / 2.35482)))
    counts = np.random.default_rng(seed).poisson(mean).astype(float)
    return Spectrum(counts=counts, edges=edges, live_time=live_time, real_time=1.1 * live_time, start=START)
