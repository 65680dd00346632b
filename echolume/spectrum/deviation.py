"""How far an energy calibration may be from the truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echolume.spectrum.calibration import Calibration

Widths = Callable[[np.ndarray], np.ndarray]  # The FWHM at each energy, both in keV.

# A detector's non-linearity is a sum of broad bumps over the logarithm of the energy.
_KNOTS = np.arange(4.1, 8.4, 0.6)
_BUMP = 0.6
# 1σ, in FWHM. Better detectors are calibrated better, in about that proportion.
_NON_LINEARITY = 0.22
_OFFSET = 0.25  # At 100 keV.
_GAIN = 0.2  # At 662 keV.
_CURVATURE = 0.15  # At 1500 keV.
_DRIFT = 0.04  # At 662 keV, since a calibration was fitted.
SCATTER = 0.03  # Of single peaks around the smooth curve.


@dataclass(frozen=True, eq=False)
class Deviation:
    """The energy shown minus the true one: a smooth curve, whose coefficients have a normal distribution.

    They are an offset, a gain, a curvature, and the non-linearity's bumps.
    """

    fwhm: Widths
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def usual(cls, fwhm: Widths) -> Self:
        """Return what is usual for a calibration of which nothing is known."""
        low, middle, high = fwhm(np.array([100.0, 662.0, 1500.0]))
        bumps = np.full(len(_KNOTS), _NON_LINEARITY / math.pi**0.25)
        spreads = np.array([_OFFSET * low, _GAIN * middle / 0.662, _CURVATURE * high / 1.5**2, *bumps])
        return cls(fwhm, np.zeros(len(spreads)), np.diag(spreads**2))

    @classmethod
    def of(cls, calibration: Calibration | None, fwhm: Widths) -> Self:
        """Return what a calibration's points leave open. Without any, return what is usual."""
        usual = cls.usual(fwhm)
        axis = calibration.axis if calibration else None
        points = [point for point in calibration.points if point.energy] if calibration else []
        if not (calibration and calibration.energy and axis and points):
            return usual
        channels, errors, energies = np.array([(p.channel, p.channel_error, p.energy) for p in points]).T
        low, middle = fwhm(np.array([100.0, 662.0]))
        # What was fitted is known from the points alone. One point leaves the offset as it was assumed.
        parabola = len(calibration.energy) > 2 and len(points) > 2
        free = usual.widened(100 if len(points) > 1 else low, 0.2, 100 * parabola)
        noise = np.hypot(errors * axis.gain(channels), SCATTER * fwhm(energies))
        fitted = free.given(energies, axis.energy(channels) - energies, noise)
        return fitted.widened(0, _DRIFT * middle / 662)

    def widened(self, offset: float, gain: float, curvature: float = 0) -> Self:
        """Return it with more doubt: in keV, as a fraction, and in keV at 1 MeV."""
        extra = np.zeros(len(self.mean))
        extra[:3] = offset, 1000 * gain, curvature
        return replace(self, covariance=self.covariance + np.diag(extra**2))

    def basis(self, energies: np.ndarray) -> np.ndarray:
        """Return each coefficient's effect at each energy, along a new last axis."""
        distances = (np.log(np.maximum(energies, 0) + 60)[..., None] - _KNOTS) / _BUMP
        bumps = self.fwhm(energies)[..., None] * np.exp(-0.5 * distances**2)
        mev = energies[..., None] / 1000
        return np.concatenate([np.ones_like(mev), mev, mev * mev, bumps], axis=-1)

    def at(self, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest deviation at each true energy, and its variance."""
        basis = self.basis(energies)
        return basis @ self.mean, np.maximum(np.sum(basis @ self.covariance * basis, axis=-1), 0)

    def true_energies(self, shown: np.ndarray) -> np.ndarray:
        first = shown - self.basis(shown) @ self.mean
        return shown - self.basis(first) @ self.mean

    def errors(self, shown: np.ndarray) -> np.ndarray:
        """Return the root mean square error of energies as they are shown, that is, uncorrected."""
        mean, variance = self.at(self.true_energies(shown))
        return np.sqrt(mean**2 + variance + (SCATTER * self.fwhm(shown)) ** 2)

    def given(self, energies: np.ndarray, deviations: np.ndarray, noise: np.ndarray) -> Self:
        """Return it after some lines were seen to be off by `deviations`, give or take `noise`.

        If they follow no smooth curve, their noise is taken to be larger.
        """
        basis = self.basis(energies)
        shared = basis @ self.covariance
        misses = deviations - basis @ self.mean
        total = shared @ basis.T + np.diag(noise**2)
        left = noise * np.linalg.solve(total, misses)  # What the curve does not follow, over the noise.
        if len(left) and (excess := float(np.mean(left**2))) > 1:
            total += np.diag(noise**2 * np.maximum(left**2, excess))
        weights = np.linalg.solve(total, shared).T
        return replace(self, mean=self.mean + weights @ misses, covariance=self.covariance - weights @ shared)
