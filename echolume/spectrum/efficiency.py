"""A detector's full-energy efficiency against energy, with its covariance."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander
from numpy.typing import ArrayLike

from echolume.errors import InputError

MAX_DEGREE = 5
MAX_POINTS = 20_000
MAX_FITTED_POINTS = 500
_UNIT = 1000.0  # keV.
_MARGIN = 1.02  # A curve holds this far past its outer points.
_APART = 1.1  # Points closer in energy than this say nothing of the curve's shape.
_LEAST_ERROR = 1e-3
# How large each coefficient may be for a real detector, as 1σ. Judged from the usual shapes: nearly straight
# around 1 MeV, and turning over near 100 keV. It gives the error of the terms that the points cannot fix.
_USUAL_SIZES = np.array([30, 3, 0.1, 0.05, 0.02, 0.01, 0.003])
_SCATTERS = np.r_[0, np.geomspace(0.002, 2, 60)]
_NOTABLE_SCATTER = 0.03


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


@dataclass(frozen=True, kw_only=True)
class EfficiencyPoint:
    """The part of the photons of an `energy` in keV that are counted in their peak.

    `error` is this point's own 1σ. `shared_error` is common to all the points of the same `source`.
    """

    energy: float
    efficiency: float
    error: float = 0.0
    shared_error: float = 0.0
    source: str = ""

    def __post_init__(self) -> None:
        for name in ("energy", "efficiency", "error", "shared_error"):
            value = getattr(self, name)
            if not _is_number(value) or value < 0 or (value == 0 and "error" not in name):
                raise InputError(f"a point's {name} must be a finite, positive number, not {value!r}")
            vars(self)[name] = float(value)
        if self.efficiency > 1:
            raise InputError(
                f"the efficiency at {self.energy:g} keV is {self.efficiency:.3g}, which is above 1"
            )
        if not isinstance(self.source, str):
            raise InputError(f"a point's source must be text, not {self.source!r}")

    @property
    def total_error(self) -> float:
        return math.hypot(self.error, self.shared_error)


@dataclass(frozen=True, kw_only=True)
class Efficiency:
    """An efficiency curve, which holds between its outer `points`. Errors are 1σ.

    Attributes
    ----------
    coefficients : ln(efficiency) as a polynomial in ln(E / 1000 keV), from the constant up. Without them,
        the points are interpolated, and their errors are taken as fully correlated.
    covariance : of the coefficients, and of the higher ones that the fit leaves at zero.
    scatter : how far single lines lie off the curve beyond their errors, as a fraction.
    name : the file that it was loaded from, or "".

    Examples
    --------
    >>> points = [EfficiencyPoint(energy=e, efficiency=10 / e, error=0.1 / e) for e in (200, 500, 1400)]
    >>> Efficiency.fit(points).at([400, 2000]).round(4).tolist()
    [0.025, nan]
    """

    points: tuple[EfficiencyPoint, ...]
    coefficients: tuple[float, ...] = ()
    covariance: tuple[tuple[float, ...], ...] = ()
    scatter: float = 0.0
    name: str = ""
    notices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        points = _sorted(self.points, MAX_POINTS)
        try:
            coefficients = np.array(self.coefficients, float)
            covariance = np.array(self.covariance, float).reshape(len(self.covariance), len(self.covariance))
        except (TypeError, ValueError):
            raise InputError(
                "coefficients must be numbers, and their covariance a square of numbers"
            ) from None
        if coefficients.ndim != 1 or not len(coefficients) <= len(covariance) <= 20:
            raise InputError("the covariance needs a row for each coefficient, and has at most 20")
        if not (np.isfinite(coefficients).all() and np.isfinite(covariance).all()):
            raise InputError("the coefficients and their covariance must be finite")
        if len(covariance) and np.linalg.eigvalsh(covariance).min() < -1e-9 * abs(covariance).max():
            raise InputError("the covariance gives a negative variance")
        if not _is_number(self.scatter) or self.scatter < 0:
            raise InputError(f"the scatter must be a number, 0 or more, not {self.scatter!r}")
        energies = np.array([point.energy for point in points])
        if not len(coefficients) and len(repeated := energies[1:][np.diff(np.log(energies)) == 0]):
            raise InputError(f"{repeated[0]:g} keV has two efficiencies; keep one")
        if len(coefficients) and not (abs(polyval(np.log(energies / _UNIT), coefficients)) < 100).all():
            raise InputError("the coefficients give no possible efficiency at the points' energies")
        vars(self).update(
            points=points,
            coefficients=tuple(coefficients.tolist()),
            covariance=tuple(map(tuple, covariance.tolist())),
        )

    @classmethod
    def fit(cls, points: Iterable[EfficiencyPoint], degree: int | None = None) -> Self:
        """Fit by generalised least squares. Unless given, the degree is chosen by Akaike's criterion."""
        points = _sorted(points, MAX_FITTED_POINTS)
        energies = np.array([point.energy for point in points])
        places = _places(energies)
        highest = min(places - 1, MAX_DEGREE)
        if degree is not None and not (isinstance(degree, Integral) and 0 <= degree <= highest):
            raise InputError(f"these points allow a degree from 0 to {highest}, not {degree!r}")
        design = polyvander(np.log(energies / _UNIT), len(_USUAL_SIZES) - 1)
        logs = np.log([point.efficiency for point in points])
        noise = _point_covariance(points)
        scatter = _likeliest_scatter(design, logs, noise)
        whiten = np.linalg.inv(np.linalg.cholesky(noise + scatter**2 * np.eye(len(points))))
        design = whiten @ design
        logs = whiten @ logs

        def solve(degree: int) -> np.ndarray:
            return np.linalg.lstsq(design[:, : degree + 1], logs)[0]

        def akaike(terms: np.ndarray) -> float:
            misfit = design[:, : len(terms)] @ terms - logs
            unusual = terms / _USUAL_SIZES[: len(terms)]  # Large coefficients swing between the points.
            return float(misfit @ misfit + unusual @ unusual) + 2 * len(terms)

        spare = 1 if places > 4 else 0  # Where it can be afforded, a point is left to check the fit.
        degrees = range(min(highest, 1), min(places - 1 - spare, MAX_DEGREE) + 1)
        terms = min(map(solve, degrees if degree is None else [degree]), key=akaike)
        # The true curve has more terms than these. Its posterior gives the error, the degree's included.
        posterior = np.linalg.inv(design.T @ design + np.diag(_USUAL_SIZES**-2.0))
        miss = posterior @ design.T @ logs - np.pad(terms, (0, len(_USUAL_SIZES) - len(terms)))
        covariance = (posterior + posterior.T) / 2 + np.outer(miss, miss)
        notices = []
        if scatter > _NOTABLE_SCATTER:
            notices.append(
                f"The points lie {scatter:.0%} off the curve beyond their errors, so its error is wider. "
                "Summing, overlapping peaks or a wrong activity can cause that."
            )
        if places == 1:
            notices.append("One line gives the efficiency only at its own energy. Add another source.")
        return cls(
            points=points,
            coefficients=tuple(terms),
            covariance=tuple(covariance),
            scatter=scatter,
            notices=tuple(notices),
        )

    @property
    def degree(self) -> int | None:
        return len(self.coefficients) - 1 if self.coefficients else None

    @property
    def low(self) -> float:
        return self.points[0].energy / _MARGIN

    @property
    def high(self) -> float:
        return self.points[-1].energy * _MARGIN

    def __str__(self) -> str:
        kind = "interpolated" if self.degree is None else f"degree {self.degree}"
        points = f"{len(self.points)} points" if len(self.points) > 1 else "1 point"
        text = f"{kind}, {points}, {self.low:.0f} to {self.high:.0f} keV"
        return f"{self.name}: {text}" if self.name else text

    def covers(self, energy: ArrayLike) -> np.ndarray:
        energy = np.asarray(energy, float)
        return (energy >= self.low) & (energy <= self.high)

    def at(self, energy: ArrayLike) -> np.ndarray:
        """Return the efficiency at energies in keV. It is NaN outside the curve's range."""
        x = self._logs(energy)
        if self.coefficients:
            return np.exp(polyval(x, self.coefficients))
        logs = np.log([point.efficiency for point in self.points])
        if len(logs) == 1:
            return np.exp(logs[0] + 0 * x)
        from scipy.interpolate import PchipInterpolator

        return np.exp(PchipInterpolator(self._logs([point.energy for point in self.points]), logs)(x))

    def error_at(self, energy: ArrayLike) -> np.ndarray:
        """Return the efficiency's error for a line at each energy. It is NaN outside the curve's range."""
        variance = np.sum(self._deviations(energy) ** 2, axis=-1) + self.scatter**2
        return self.at(energy) * np.sqrt(variance)

    def relative_covariance(self, energies: ArrayLike) -> np.ndarray:
        """Return the covariance of the efficiencies of different lines, over their products."""
        deviations = self._deviations(energies)
        return deviations @ deviations.T + self.scatter**2 * np.eye(len(deviations))

    def _deviations(self, energy: ArrayLike) -> np.ndarray:
        """Return, along a last axis, how far each independent cause of error moves ln(efficiency)."""
        x = self._logs(energy)
        if not self.coefficients:
            errors = [point.total_error / point.efficiency for point in self.points]
            return np.interp(x, self._logs([point.energy for point in self.points]), errors)[..., None]
        variances, directions = np.linalg.eigh(self.covariance)
        return x[..., None] ** np.arange(len(variances)) @ directions * np.sqrt(variances.clip(0))

    def _logs(self, energy: ArrayLike) -> np.ndarray:
        return np.asarray(np.log(np.where(self.covers(energy), energy, np.nan) / _UNIT))


def _sorted(points: Iterable[EfficiencyPoint], limit: int) -> tuple[EfficiencyPoint, ...]:
    points = tuple(points)
    if not all(isinstance(point, EfficiencyPoint) for point in points):
        raise InputError("an efficiency curve's points must each be an EfficiencyPoint")
    if not 0 < len(points) <= limit:
        raise InputError(f"an efficiency curve needs from 1 to {limit:,} points, not {len(points):,}")
    return tuple(sorted(dict.fromkeys(points), key=lambda point: point.energy))


def _places(energies: np.ndarray) -> int:
    """Return how many of the sorted energies lie apart from each other."""
    count = 0
    last = 0.0
    for energy in energies:
        if energy > last * _APART:
            count += 1
            last = energy
    return count


def _point_covariance(points: tuple[EfficiencyPoint, ...]) -> np.ndarray:
    own = np.array([max(point.error / point.efficiency, _LEAST_ERROR) for point in points])
    shared = np.array([point.shared_error / point.efficiency for point in points])
    sources = np.array([point.source for point in points])
    return np.diag(own**2) + np.outer(shared, shared) * (sources[:, None] == sources)


def _likeliest_scatter(design: np.ndarray, logs: np.ndarray, noise: np.ndarray) -> float:
    """Return the further error of each point that makes them likeliest, over all usual curves."""
    variances, directions = np.linalg.eigh(noise + (design * _USUAL_SIZES**2) @ design.T)
    totals = variances.clip(_LEAST_ERROR**2) + _SCATTERS[:, None] ** 2
    costs = np.sum((logs @ directions) ** 2 / totals + np.log(totals), axis=1)
    return float(_SCATTERS[np.argmax(costs < costs.min() + 0.01)])
