"""Distances and angles between places in a volume."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from echolume.formats.tables.spreadsheet import write_rows
from echolume.formats.volume import VolumeHeader
from echolume.volume_view.slices import Position, position_of

_COLUMNS = ("volume", "name", "kind", "value", "unit", *(f"{axis}{n}" for n in "123" for axis in "ijk"))


@dataclass(frozen=True)
class VolumeMeasurement:
    """Two points make a distance. Three make an angle, whose corner is the second."""

    name: str
    points: tuple[Position, ...]

    @property
    def is_angle(self) -> bool:
        return len(self.points) == 3

    def shifted(self, by: Sequence[float]) -> Self:
        points = tuple((k + by[0], j + by[1], i + by[2]) for k, j, i in self.points)
        return replace(self, points=points)

    def value(self, header: VolumeHeader) -> float:
        """Return millimetres (voxels if uncalibrated), or degrees: NaN if an arm has no length."""
        first, corner, *last = (position_of(header, point) for point in self.points)
        if not last:
            return math.dist(first, corner)
        one, other = first - corner, last[0] - corner
        if not (one.any() and other.any()):
            return math.nan
        return math.degrees(math.atan2(np.linalg.norm(np.cross(one, other)), one @ other))


def write_measurements(path: Path, header: VolumeHeader, measurements: Iterable[VolumeMeasurement]) -> None:
    """Write a CSV table with a row for each measurement."""
    rows = []
    for measurement in measurements:
        if measurement.is_angle:
            kind, unit = "angle", "degrees" if header.calibrated else "degrees, uncalibrated"
        else:
            kind, unit = "distance", "mm" if header.calibrated else "voxels"
        indices = (float(index) for point in measurement.points for index in point[::-1])
        cells = (header.name, measurement.name, kind, measurement.value(header), unit, *indices)
        rows.append(dict(zip(_COLUMNS, cells, strict=False)))
    write_rows(path, _COLUMNS, rows)
