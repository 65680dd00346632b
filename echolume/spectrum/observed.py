"""What identification knows of a spectrum: its peaks, and how small a peak it would show at each energy."""

from collections.abc import Sequence

import numpy as np

from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.result import Peak

_STEPS = 4  # To a FWHM.
_MOST_STEPS = 40_000
_HIGHEST = 3000.0  # keV. Few lines lie above it.
_GERMANIUM = 0.008  # At 662 keV, the FWHM is less than this fraction of the energy.
_CLEAR = 8  # σ. A peak this significant is surely there, unless it is a low hump.
_UNSEEN = 1e30  # The least area, where no peak would be found.
# How much of a peak's area another line may have and stay unseen, from -2 to 2 FWHM away.
_HIDING = 1.3 * np.exp(-2.2 * np.linspace(-2, 2, 4 * _STEPS + 1) ** 2)


class Observed:
    """Energies are in keV as the calibration shows them, and the peaks are in order.

    `fwhm`, `fitted` and `under` have a value for each channel: the width in channels, the counts as fitted
    (zero outside the range), and the part of those that is not peaks.
    """

    def __init__(
        self,
        peaks: Sequence[Peak],
        axis: EnergyAxis,
        fwhm: np.ndarray,
        fitted: np.ndarray,
        under: np.ndarray,
        significance: float,
        live_time: float | None = None,
    ) -> None:
        self.live_time = live_time
        fwhm = np.fmax(fwhm, 0.5)
        # Everything is looked up in tables with even steps in units of the FWHM.
        elements = np.concatenate([[0], np.cumsum(1 / fwhm)])
        bounds = np.arange(len(elements)) - 0.5
        steps = np.linspace(0, elements[-1], int(min(_STEPS * elements[-1], _MOST_STEPS)) + 2)
        channels = np.interp(steps, elements, bounds)
        self._energies = axis.energy(channels)
        self._fwhm = np.interp(channels, bounds[1:] - 0.5, fwhm * np.diff(axis.edges))
        self.germanium = bool(self.fwhm_at(np.array(662.0)) < _GERMANIUM * 662)

        def within_fwhm(counts: np.ndarray) -> np.ndarray:
            below = np.concatenate([[0], np.cumsum(counts)])
            return np.interp(steps + 0.5, elements, below) - np.interp(steps - 0.5, elements, below)

        fields = ("position", "position_error", "fwhm", "area", "area_error", "drop", "width_ratio")
        values = np.array([[getattr(peak, name) for name in fields] for peak in peaks]).reshape(-1, 7)
        position, position_error, width, area, area_error, drop, ratio = values.T
        gain = axis.gain(position)
        self.energy = axis.energy(position)
        self.fwhm = width * gain
        self.error = np.fmin(position_error * gain, self.fwhm)
        self.area = np.maximum(area, 1e-3)
        self.significance = self.area / np.fmax(area_error, 1e-6 * self.area)
        continuum = within_fwhm(under)
        counts = within_fwhm(fitted)
        place = np.interp(self.energy, self._energies, steps)
        top = np.interp(place, steps, counts) + 1
        foot = np.minimum(np.interp(place - 1.3, steps, counts), np.interp(place + 1.3, steps, counts)) + 1
        # Its height over what lies under it. A hump that was fitted as a row of peaks has little.
        over_continuum = self.area / (np.interp(place, steps, continuum) + 1)
        self.prominence = np.minimum(over_continuum, np.maximum(1.5 * (top / foot - 1), 0.1))
        self.clear = (self.significance > _CLEAR) & (self.germanium | (self.prominence > 0.4))
        # From 0 to 1: how much it looks like a hump or an edge, and not like a line.
        excess = ratio - 2 * np.array([peak.width_ratio_error for peak in peaks])
        self.misshapen = np.clip(np.fmax((excess - 1.15) / 0.3, (drop - 0.25) / 0.3), 0, 1)

        self.counts_above = np.interp(1.15 * self.energy, axis.edges[:-1], np.cumsum(fitted[::-1])[::-1])
        recorded = np.interp(channels, bounds[1:] - 0.5, fitted)
        first = np.argmax(recorded > 0.01)  # Below it lies the detector's threshold.
        seen = (np.arange(len(steps)) > first + _STEPS / 2) & (recorded > 0) & (steps < steps[-1] - 0.5)
        self._noise = np.where(seen, significance * np.sqrt(3 * counts) + significance**2, _UNSEEN)
        nearest = np.round(place / steps[1]).astype(int)
        hidden = np.convolve(np.bincount(nearest, self.area, len(steps)), _HIDING)[2 * _STEPS : -2 * _STEPS]
        # A broad peak that is low beside the continuum is easily taken for part of it.
        least = self._noise + hidden + (0.0 if self.germanium else 0.05) * continuum
        # At each energy: the least area that would be listed, and the most that the counts have room for.
        self.limits = np.array([self._energies, np.log(least), np.log(self._noise + hidden + 1.3 * counts)])
        self.elements = max(np.count_nonzero(seen & (self._energies < _HIGHEST)) / _STEPS, 10)

    def fwhm_at(self, energies: np.ndarray) -> np.ndarray:
        return np.interp(energies, self._energies, self._fwhm)

    def log_noise(self, energies: np.ndarray) -> np.ndarray:
        """Return the logarithm of the least area that would stand out from the noise."""
        return np.log(np.interp(energies, self._energies, self._noise))

    def log_least(self, energies: np.ndarray) -> np.ndarray:
        """Return the logarithm of the least area that would be listed as a peak of its own."""
        return np.interp(energies, self._energies, self.limits[1])

    def nearest(self, energies: np.ndarray) -> np.ndarray:
        """Return the index of the peak nearest to each energy."""
        return np.searchsorted((self.energy[1:] + self.energy[:-1]) / 2, energies)
