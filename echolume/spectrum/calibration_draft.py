"""A calibration in the making: the peaks that the user has picked, and how they are to be fitted."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.calibration import Calibration, Point, fit_widths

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
