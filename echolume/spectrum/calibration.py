"""Energy and width calibrations, from peaks that the user has assigned to known lines."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.polynomial import Polynomial

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum, check_channel_count
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.widths import WidthModel

# No detector follows a polynomial better than this share of a peak's width, however strong the peak.
_LEAST_SCATTER = 0.01


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


@dataclass(frozen=True, kw_only=True)
class Point:
    """A peak, in channels. With an `energy` it serves the energy's fit, and with a `fwhm` the width's."""

    channel: float
    channel_error: float = 0.0
    fwhm: float | None = None
    fwhm_error: float = 0.0
    energy: float | None = None
    label: str = ""

    def __post_init__(self) -> None:
        for name in ("channel", "channel_error", "fwhm", "fwhm_error", "energy"):
            value, optional = getattr(self, name), name in ("fwhm", "energy")
            if value is None and optional:
                continue
            if not _is_finite(value) or value < 0 or (optional and value == 0):
                raise InputError(f"a point's {name} must be a finite, positive number, not {value!r}")
            object.__setattr__(self, name, float(value))
        if not isinstance(self.label, str):
            raise InputError(f"a point's label must be text, not {self.label!r}")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """For spectra of so many `channels`. What it lacks comes from the file, or is estimated.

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
        if not (
            isinstance(self.energy, tuple | list)
            and len(self.energy) > 1
            and all(map(_is_finite, self.energy))
        ):
            raise InputError(
                "an energy calibration is a list of finite coefficients: offset, gain, and so on"
            )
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
        cls,
        points: Iterable[Point],
        channels: int,
        *,
        degree: int = 2,
        widths: bool = True,
        stored: np.ndarray | None = None,
    ) -> Self:
        """Weighted least squares, of `degree` 1 or 2 as far as there are lines enough.

        A single line sets the gain: that of the `stored` edges if there are any, or of a line through zero.
        Without `widths`, they are left to be estimated.
        """
        if degree not in (1, 2):
            raise InputError(f"degree must be 1 or 2, not {degree!r}")
        points = tuple(sorted(points, key=lambda point: point.channel))
        assigned = [point for point in points if point.energy is not None]
        energy = _fit_energy(assigned, degree, stored) if assigned else None
        return cls(
            channels=channels, energy=energy, widths=fit_widths(points) if widths else None, points=points
        )

    @property
    def axis(self) -> EnergyAxis | None:
        return None if self.energy is None else EnergyAxis(self._edges())

    def energy_residual(self, point: Point) -> float | None:
        """The fitted energy less the known one, in keV."""
        if self.energy is None or point.energy is None:
            return None
        return float(Polynomial(self.energy)(point.channel) - point.energy)

    def _edges(self) -> np.ndarray:
        assert self.energy
        return Polynomial(self.energy)(np.arange(self.channels + 1) - 0.5)


def fit_widths(points: Iterable[Point]) -> WidthModel | None:
    measured = [(point.channel, point.fwhm, point.fwhm_error) for point in points if point.fwhm]
    if not measured:
        return None
    channels, fwhms, errors = np.transpose(measured)
    return WidthModel.through(channels, fwhms, np.hypot(errors, _LEAST_SCATTER * fwhms))


def width_residual(widths: WidthModel | None, point: Point) -> float | None:
    """The model's width less the measured one, as a share of that."""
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


_LINES_FOR_A_PARABOLA = 4  # Through three it passes exactly, and would hide a wrong assignment.


@dataclass(frozen=True, kw_only=True)
class Draft:
    """Without a `degree`, the number of lines decides. A `loaded` fit holds until its points are changed."""

    points: tuple[Point, ...] = ()
    degree: int | None = None
    widths: bool = False
    loaded: Calibration | None = None

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        return cls(points=calibration.points, widths=calibration.widths is not None, loaded=calibration)

    def changed(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_point(self, point: Point | None, instead_of: Point | None = None) -> Self:
        points = [other for other in self.points if other != instead_of] + ([point] if point else [])
        return self.changed(points=tuple(sorted(points, key=lambda other: other.channel)))

    def same_peak(self, point: Point) -> Point | None:
        """The point that stands for this peak already."""
        near = (p for p in self.points if abs(p.channel - point.channel) < max((p.fwhm or 0) / 4, 1))
        return next(near, None)

    def fitted(self, spectrum: Spectrum) -> Calibration | None:
        """None while there is nothing to fit. Lines that contradict each other are an `InputError`."""
        loaded, widths = self.loaded, fit_widths(self.points) if self.widths else None
        if loaded and _assigned(loaded.points) == _assigned(self.points) and not self._refits_energy:
            energy = loaded.energy
        else:
            energy = self._energy(spectrum)
        if loaded and self.widths and fit_widths(loaded.points) == widths:
            widths = loaded.widths or widths
        if energy is None and widths is None:
            return None
        return Calibration(channels=len(spectrum.counts), energy=energy, widths=widths, points=self.points)

    @property
    def _refits_energy(self) -> bool:
        return bool(self.degree and _assigned(self.points))

    def _energy(self, spectrum: Spectrum) -> tuple[float, ...] | None:
        def fit(degree: int) -> tuple[float, ...] | None:
            size = len(spectrum.counts)
            return Calibration.fit(self.points, size, degree=degree, stored=spectrum.edges).energy

        if self.degree is None and len(_assigned(self.points)) >= _LINES_FOR_A_PARABOLA:
            with contextlib.suppress(InputError):  # It may turn over before the last channel.
                return fit(2)
        return fit(self.degree or 1)


def _assigned(points: tuple[Point, ...]) -> set[Point]:
    return {point for point in points if point.energy is not None}
