"""Energy and width calibrations, from peaks that the user has assigned to known lines."""

import contextlib
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.polynomial import Polynomial

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum, check_channel_count
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.result import Peak
from echolume.spectrum.single_peak import fit_peak
from echolume.spectrum.widths import WidthModel

# No detector follows a polynomial better than this fraction of a peak's width, however strong the peak.
_LEAST_SCATTER = 0.01
_LINES_FOR_A_PARABOLA = 4  # It passes exactly through three, which would hide a wrong assignment.


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


@dataclass(frozen=True, kw_only=True)
class Point:
    """A peak, in channels. With an `energy` it enters the energy fit, and with a `fwhm` the width fit."""

    channel: float
    channel_error: float = 0.0
    fwhm: float | None = None
    fwhm_error: float = 0.0
    energy: float | None = None
    label: str = ""

    def __post_init__(self) -> None:
        for name in ("channel", "channel_error", "fwhm", "fwhm_error", "energy"):
            value = getattr(self, name)
            optional = name in ("fwhm", "energy")
            if value is None and optional:
                continue
            if not _is_finite(value) or value < 0 or (optional and value == 0):
                raise InputError(f"a point's {name} must be a finite, positive number, not {value!r}")
            object.__setattr__(self, name, float(value))
        if not isinstance(self.label, str):
            raise InputError(f"a point's label must be text, not {self.label!r}")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A calibration for spectra with this many `channels`. What it lacks is read or estimated.

    Attributes
    ----------
    energy : keV = energy[0] + energy[1]·x + energy[2]·x², where channel i is centred on x = i; or None.
    widths : in channels, or None.
    points : the peaks that it was fitted to.
    """

    channels: int
    energy: tuple[float, ...] | None = None
    widths: WidthModel | None = None
    points: tuple[Point, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.channels, Integral):
            raise InputError(f"a calibration's channels must be a whole number, not {self.channels!r}")
        check_channel_count(self.channels)
        with np.errstate(all="ignore"):
            if self.widths and not np.isfinite(self.widths.at(np.arange(self.channels))).all():
                raise InputError("a calibration's widths must be finite at every channel")
        if self.energy is None:
            return
        is_list = isinstance(self.energy, tuple | list)
        if not (is_list and len(self.energy) > 1 and all(map(_is_finite, self.energy))):
            raise InputError("an energy calibration is a list of finite coefficients: offset, gain and so on")
        object.__setattr__(self, "energy", tuple(map(float, self.energy)))
        with np.errstate(all="ignore"):
            steps = np.diff(self._edges())
            rising = (steps > 0) & (steps < math.inf)
        if not rising.all():
            raise InputError(
                f"the energy does not rise at channel {rising.argmin()}; "
                "use a straight line, or assign a line nearer to that end"
            )

    @classmethod
    def fit(
        cls, points: Iterable[Point], channels: int, *, degree: int = 2, stored: np.ndarray | None = None
    ) -> Self:
        """Fit by weighted least squares, of `degree` 1 or 2 if there are enough lines.

        A single line sets the gain: that of the `stored` edges if there are any, or of a line through zero.
        """
        if degree not in (1, 2):
            raise InputError(f"degree must be 1 or 2, not {degree!r}")
        points = tuple(sorted(points, key=lambda point: point.channel))
        assigned = [point for point in points if point.energy is not None]
        energy = _fit_energy(assigned, degree, stored) if assigned else None
        return cls(channels=channels, energy=energy, widths=fit_widths(points), points=points)

    @property
    def axis(self) -> EnergyAxis | None:
        return None if self.energy is None else EnergyAxis(self._edges())

    def energy_residual(self, point: Point) -> float | None:
        """Return the fitted energy minus the known one, in keV."""
        if self.energy is None or point.energy is None:
            return None
        return float(Polynomial(self.energy)(point.channel) - point.energy)

    def _edges(self) -> np.ndarray:
        assert self.energy
        return Polynomial(self.energy)(np.arange(self.channels + 1) - 0.5)


def point_near(counts: np.ndarray, channel: float, peaks: Sequence[Peak], tolerance: float = 0) -> Point:
    """Return a calibration point for the peak at a channel, which may be off by `tolerance` channels.

    The position is the unfolding's if that found the peak, since neighbours bias a single-peak fit. For the
    same reason, only an isolated peak gives its width.
    """
    peaks = sorted(peaks, key=lambda peak: abs(peak.position - channel))
    if not peaks or abs(peaks[0].position - channel) > peaks[0].fwhm + tolerance:
        fit = fit_peak(counts, channel)
        point = Point(channel=fit.position, channel_error=fit.position_error)
        return replace(point, fwhm=fit.fwhm, fwhm_error=fit.fwhm_error)
    peak, *others = peaks
    point = Point(channel=max(peak.position, 0), channel_error=peak.position_error)
    neighbours = [other for other in others if abs(other.position - peak.position) < 1.5 * peak.fwhm]
    if any(other.area > peak.area / 20 for other in neighbours):
        return point
    with contextlib.suppress(InputError):
        fit = fit_peak(counts, peak.position)
        if abs(fit.position - peak.position) < peak.fwhm / 4:
            return replace(point, fwhm=fit.fwhm, fwhm_error=fit.fwhm_error)
    return point


def fit_widths(points: Iterable[Point]) -> WidthModel | None:
    measured = [(point.channel, point.fwhm, point.fwhm_error) for point in points if point.fwhm]
    if not measured:
        return None
    channels, fwhms, errors = np.transpose(measured)
    return WidthModel.through(channels, fwhms, np.hypot(errors, _LEAST_SCATTER * fwhms))


def width_residual(widths: WidthModel | None, point: Point) -> float | None:
    """Return the model's width minus the measured one, as a fraction of the measured one."""
    return None if widths is None or point.fwhm is None else float(widths.at(point.channel)) / point.fwhm - 1


def _fit_energy(points: list[Point], degree: int, stored: np.ndarray | None) -> tuple[float, ...]:
    x, energies = np.array([(point.channel, point.energy) for point in points], float).T
    for low, high, step, rise in zip(points, points[1:], np.diff(x), np.diff(energies), strict=False):
        if step <= 0 or rise <= 0:
            raise InputError(
                f"channel {low.channel:.1f} is given {low.energy:g} keV and channel {high.channel:.1f} "
                f"{high.energy:g} keV, but energy must rise with the channel"
            )
    if len(points) == 1:
        shape = Polynomial([0, 1])
        if stored is not None and EnergyAxis(stored).energy(x[0]) > 0:
            shape = Polynomial.fit(np.arange(len(stored)) - 0.5, stored, 2).convert()
            shape = shape.trim(1e-6 / len(stored) ** 2 * np.ptp(stored))
        return tuple(shape.coef * energies[0] / max(shape(x[0]), 1e-9))
    widths = fit_widths(points)
    scatter = _LEAST_SCATTER * (widths.at(x) if widths else np.ones(len(x)))
    weights = 1 / np.hypot([point.channel_error for point in points], scatter)
    return tuple(Polynomial.fit(x, energies, min(degree, len(points) - 1), w=weights).convert().coef)


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A calibration being edited: the peaks that the user has picked, and how to fit them.

    Without a `degree`, the number of lines decides. A `loaded` fit is kept until its points change.
    """

    points: tuple[Point, ...] = ()
    degree: int | None = None
    widths: bool = False
    loaded: Calibration | None = None

    def changed(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def with_point(self, point: Point | None, instead_of: Point | None = None) -> Self:
        points = [other for other in self.points if other != instead_of]
        if point:
            points.append(point)
        return self.changed(points=tuple(sorted(points, key=lambda other: other.channel)))

    def same_peak(self, point: Point) -> Point | None:
        """Return the existing point for the same peak, if there is one."""
        near = (p for p in self.points if abs(p.channel - point.channel) < max((p.fwhm or 0) / 4, 1))
        return next(near, None)

    def fitted(self, spectrum: Spectrum) -> Calibration | None:
        """Return the fit, or None if there is nothing to fit. Raise `InputError` for contradictory lines."""
        loaded = self.loaded
        widths = fit_widths(self.points) if self.widths else None
        assigned = _assigned(self.points)
        if loaded and _assigned(loaded.points) == assigned and not (self.degree and assigned):
            energy = loaded.energy
        else:
            energy = self._fit(spectrum).energy
        if loaded and self.widths and fit_widths(loaded.points) == widths:
            widths = loaded.widths or widths
        if energy is None and widths is None:
            return None
        return Calibration(channels=len(spectrum.counts), energy=energy, widths=widths, points=self.points)

    def _fit(self, spectrum: Spectrum) -> Calibration:
        fit = functools.partial(Calibration.fit, self.points, len(spectrum.counts), stored=spectrum.edges)
        if self.degree is None and len(_assigned(self.points)) >= _LINES_FOR_A_PARABOLA:
            with contextlib.suppress(InputError):  # A parabola may start to fall before the last channel.
                return fit(degree=2)
        return fit(degree=self.degree or 1)


def _assigned(points: tuple[Point, ...]) -> set[Point]:
    return {point for point in points if point.energy is not None}
