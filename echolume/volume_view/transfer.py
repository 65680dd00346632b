"""The transfer function: a colour and an opacity for every value."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

LAYER = 1 / 128  # The thickness that a point's opacity refers to, in unit space: 1/256 of the diagonal.
TABLE_SIDE = 512
_FINER = 8  # Samples of the function between two of the table's rows.
_MAX_OPACITY = 0.999

Colour = tuple[float, float, float]


class Point(NamedTuple):
    value: float
    opacity: float
    colour: Colour


@dataclass(frozen=True)
class TransferFunction:
    """Linear between two or more ordered points. It is transparent below them, and constant above."""

    points: tuple[Point, ...]

    @property
    def span(self) -> tuple[float, float]:
        return self.points[0].value, self.points[-1].value

    def at(self, values: np.ndarray) -> np.ndarray:
        """Return red, green, blue and opacity, along a new last axis."""
        positions = [point.value for point in self.points]
        channels = np.array([(*point.colour, point.opacity) for point in self.points]).T
        found = np.stack([np.interp(values, positions, channel) for channel in channels], axis=-1)
        found[..., 3] *= values >= positions[0]
        return found

    def changed(self, index: int, point: Point) -> Self:
        """Replace a point, keeping it between its neighbours."""
        before, after = self.points[:index], self.points[index + 1 :]
        value = max(point.value, before[-1].value) if before else point.value
        value = min(value, after[0].value) if after else value
        return type(self)((*before, Point(value, min(max(point.opacity, 0.0), 1.0), point.colour), *after))

    def with_point(self, value: float, opacity: float) -> tuple[Self, int]:
        """Add a point in the colour at that value. Return the new function and the point's index."""
        index = sum(point.value <= value for point in self.points)
        point = Point(value, opacity, tuple(self.at(np.array([value]))[0, :3].tolist()))
        return type(self)((*self.points[:index], point, *self.points[index:])).changed(index, point), index

    def without(self, index: int) -> Self:
        """Remove a point, unless only two are left."""
        return type(self)(self.points[:index] + self.points[index + 1 :]) if len(self.points) > 2 else self

    def moved(self, shift: float, stretch: float = 1.0) -> Self:
        """Stretch the function about its middle, and shift it."""
        middle = sum(self.span) / 2
        points = (p._replace(value=middle + (p.value - middle) * stretch + shift) for p in self.points)
        return type(self)(tuple(points))


def segment_table(transfer: TransferFunction, low: float, high: float) -> np.ndarray:
    """Return the pre-integration table: the function's mean between a row's value and a column's.

    Rows and columns run evenly from `low` to `high`. The last channel is the extinction in a `LAYER`, and
    the others are the colour times that. With it, a ray does not miss a thin peak between its samples.
    """

    def density(values: np.ndarray) -> np.ndarray:
        found = transfer.at(values)
        extinction = -np.log1p(-np.minimum(found[:, 3:], _MAX_OPACITY))
        found[:, 3] = 1
        return found * extinction

    count = (TABLE_SIDE - 1) * _FINER
    fine = density(low + (high - low) * (np.arange(count) + 0.5) / count)
    sums = np.concatenate([np.zeros((1, 4)), np.cumsum(fine, axis=0)[_FINER - 1 :: _FINER] / _FINER])
    rows = np.arange(TABLE_SIDE, dtype=np.float32)
    table = np.empty((TABLE_SIDE, TABLE_SIDE, 4), np.float32)
    distance = rows[:, None] - rows + np.eye(TABLE_SIDE, dtype=np.float32)
    for channel, column in enumerate(sums.T.copy()):
        table[..., channel] = (column[:, None] - column) / distance
    table[np.diag_indices(TABLE_SIDE)] = density(np.linspace(low, high, TABLE_SIDE))
    return table
