"""Shapes and their geometry. Points are (x, y) in pixels, with the centres of pixels at whole numbers."""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.measure.geometry import (
    cross,
    crosses_itself,
    edges,
    ellipse_circumference,
    enclosed_area,
    fill_polygon,
    nearest_segment,
)
from echolume.measure.statistics import as_frame, luma

Point = tuple[float, float]
Spacing = tuple[float, float]  # (row, column)
MAX_CORNERS = 10_000
MAX_COORDINATE = 100_000
_ELLIPSE_SEGMENTS = 360


@dataclass(frozen=True, init=False)
class Shape:
    """An immutable shape. Its points may be given one by one or as one sequence."""

    points: tuple[Point, ...]
    kind: ClassVar[str]
    name_prefix: ClassVar[str]  # What a new measurement's name starts with, before its number.
    _counts: ClassVar[range]

    def __init__(self, *points: ArrayLike) -> None:
        try:
            array = np.array(points[0] if len(points) == 1 else points, np.float64, ndmin=2)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.ndim != 2 or array.shape[1] != 2 or len(array) not in self._counts:
            count = " to ".join(f"{end:,}" for end in sorted({self._counts[0], self._counts[-1]}))
            needed = "one point," if count == "1" else f"{count} points, each"
            raise InputError(f"the {self.kind} needs {needed} (x, y)")
        if not (np.abs(array) <= MAX_COORDINATE).all():
            raise InputError(f"a point's x and y must be numbers within ±{MAX_COORDINATE:,}")
        object.__setattr__(self, "points", tuple((x, y) for x, y in array.tolist()))

    @property
    def handles(self) -> tuple[Point, ...]:
        """The points by which it is edited."""
        return self.points

    @property
    def outline(self) -> np.ndarray:
        """Points along it. A closed one ends where it began."""
        return np.array(self.points)

    def sizes(self, spacing: Spacing = (1, 1)) -> dict[str, float]:
        """Return its lengths, and its "area" if it has one, in the units of `spacing`."""
        return {}

    def dragged(
        self, handle: int | None, dx: float, dy: float, frame: tuple[int, ...], aspect: float = 1.0
    ) -> Self:
        """Move a handle, or with None the whole shape, stopping at the edge of a frame of shape `frame`."""
        moving = self.outline if handle is None else np.array([self.handles[handle]])
        least, most = -0.5 - moving.min(axis=0), np.array(frame[1::-1]) - 0.5 - moving.max(axis=0)
        shift = np.clip((dx, dy), np.minimum(least, 0), np.maximum(most, 0))
        if handle is None:
            return type(self)(self.points + shift)
        return self.with_handle(handle, moving[0] + shift, aspect)

    def with_handle(self, index: int, point: Point, aspect: float = 1.0) -> Self:
        """Move one of `handles`. `aspect` is a pixel's height over its width."""
        return type(self)(*self.points[:index], point, *self.points[index + 1 :])

    def nearest_edge(self, point: Point, spacing: Spacing = (1, 1)) -> tuple[int, float]:
        """Return the segment of `outline` that lies nearest to a point, and its distance."""
        path = self.outline if len(self.points) > 1 else np.repeat(self.outline, 2, axis=0)
        return nearest_segment(path * spacing[::-1], np.multiply(point, spacing[::-1]))


class Distance(Shape):
    """A line, made as `Distance(start, end)`."""

    kind = "distance"
    name_prefix = "D"
    _counts = range(2, 3)

    def sizes(self, spacing: Spacing = (1, 1)) -> dict[str, float]:
        return {"length": math.dist(*(self.outline * spacing[::-1]))}


class Area(Shape):
    """A region of interest. A pixel belongs to it if its centre does."""

    def contains(self, point: Point) -> bool:
        return bool(self._fill(point, 1, 1)[0, 0])

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return a mask that is true at its pixels, for a frame of this shape."""
        return self._fill((0, 0), shape[0], shape[1])

    def values(self, image: ArrayLike) -> np.ndarray:
        """Return the greys of its pixels in a frame, as float64. Colour counts by its luma."""
        image = as_frame(image)
        left, top = np.maximum(np.floor(self.outline.min(axis=0)), 0).astype(int)
        right, bottom = np.maximum(np.ceil(self.outline.max(axis=0)) + 2, 0).astype(int)
        part = image[top:bottom, left:right]
        return luma(part[self._fill((left, top), *part.shape[:2])])

    def _fill(self, origin: Point, rows: int, columns: int) -> np.ndarray:
        raise NotImplementedError


class Ellipse(Area):
    """`Ellipse(start, end, side)`: the ends of one axis, and one end of the other.

    Any conjugate diameters will do, because perpendicular axes appear skewed where pixels are not square.
    """

    kind = "ellipse"
    name_prefix = "E"
    _counts = range(3, 4)

    @classmethod
    def around(cls, centre: Point, radii: tuple[float, float], angle: float = 0.0) -> Self:
        """Make an ellipse with `radii` in pixels along x and y, rotated clockwise by `angle` degrees."""
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        along, across = np.multiply(radii[0], (cos, sin)), np.multiply(radii[1], (-sin, cos))
        return cls(centre - along, centre + along, centre + across)

    @classmethod
    def on_axis(cls, start: Point, end: Point, aspect: float = 1.0, width: float | None = None) -> Self:
        """Make an ellipse from one axis and the other's `width` in pixel widths, or else a true circle."""
        dx, dy = (end[0] - start[0]) / 2, (end[1] - start[1]) / 2 * aspect
        ratio = 1.0 if width is None else width / 2 / (math.hypot(dx, dy) or math.inf)
        return cls(start, end, np.add(start, end) / 2 + (-dy * ratio, dx * ratio / aspect))

    @functools.cached_property
    def _centre(self) -> np.ndarray:
        return np.mean(self.points[:2], axis=0)

    @functools.cached_property
    def _radii(self) -> np.ndarray:
        """The two conjugate radii, as rows."""
        return np.array(self.points[1:]) - self._centre

    @property
    def handles(self) -> tuple[Point, ...]:
        x, y = (self._centre - self._radii[1]).tolist()
        return (*self.points, (x, y))

    @functools.cached_property
    def outline(self) -> np.ndarray:  # type: ignore[override]
        turn = np.linspace(0, 2 * np.pi, _ELLIPSE_SEGMENTS + 1)
        return self._centre + np.column_stack([np.cos(turn), np.sin(turn)]) @ self._radii

    def sizes(self, spacing: Spacing = (1, 1)) -> dict[str, float]:
        major, minor = np.linalg.svd(self._radii * spacing[::-1], compute_uv=False).tolist()
        return {
            "area": math.pi * major * minor,
            "perimeter": ellipse_circumference(major, minor),
            "major_axis": 2 * major,
            "minor_axis": 2 * minor,
        }

    def with_handle(self, index: int, point: Point, aspect: float = 1.0) -> Self:
        """Move a handle. The first two stretch and rotate the ellipse, and the others set its width."""
        ends = list(self.points[:2])
        along, across = self._radii * (1, aspect)
        if index < 2:
            ends[index] = point
        else:
            across = (point - self._centre) * (1, aspect)
        # Signed, so that each handle stays on its side.
        width = 2 * float(cross(along, across)) / (math.hypot(*along) or math.inf)
        return self.on_axis(ends[0], ends[1], aspect, -width if index == 3 else width)

    def _fill(self, origin: Point, rows: int, columns: int) -> np.ndarray:
        (ux, uy), (vx, vy) = self._radii
        left, top = origin - self._centre
        x, y = np.arange(columns) + left, np.arange(rows)[:, None] + top
        determinant = ux * vy - uy * vx
        # Without the margin, rounding would decide about the centres that lie on the outline.
        return (x * vy - y * vx) ** 2 + (y * ux - x * uy) ** 2 < determinant**2 * (1 + 1e-12)


class Polygon(Area):
    """`Polygon(corners)`. A polygon that crosses itself has no area; its pixels follow the even-odd rule."""

    kind = "polygon"
    name_prefix = "P"
    _counts = range(3, MAX_CORNERS + 1)

    @classmethod
    def whole_frame(cls, shape: tuple[int, ...]) -> Self:
        right, bottom = shape[1] - 0.5, shape[0] - 0.5
        return cls((-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom))

    @functools.cached_property
    def outline(self) -> np.ndarray:  # type: ignore[override]
        return np.array([*self.points, self.points[0]])

    @functools.cached_property
    def crosses_itself(self) -> bool:
        return crosses_itself(self.outline[:-1])

    def sizes(self, spacing: Spacing = (1, 1)) -> dict[str, float]:
        corners = self.outline[:-1] * spacing[::-1]
        area = {} if self.crosses_itself else {"area": enclosed_area(corners)}
        return area | {"perimeter": float(np.hypot(*edges(corners).T).sum())}

    def _fill(self, origin: Point, rows: int, columns: int) -> np.ndarray:
        return fill_polygon(self.outline[:-1] - origin, rows, columns)


class Marker(Shape):
    """A point, made as `Marker((x, y))`. It gives a velocity or a depth."""

    kind = "point"
    name_prefix = "X"
    _counts = range(1, 2)


class Angle(Shape):
    """`Angle(end, vertex, other_end)`."""

    kind = "angle"
    name_prefix = "A"
    _counts = range(3, 4)


class Envelope(Shape):
    """`Envelope(points)`: the edge of a Doppler spectrum over one beat, drawn in either direction."""

    kind = "envelope"
    name_prefix = "V"
    _counts = range(2, MAX_CORNERS + 1)


class Annotation(Shape):
    """A shape that measures nothing. Its words are in `Measurement.text`."""


class Arrow(Annotation):
    """`Arrow(tail, head)`."""

    kind = "arrow"
    name_prefix = "R"
    _counts = range(2, 3)


class Text(Annotation):
    """`Text((x, y))`: the place on which some words are centred."""

    kind = "text"
    name_prefix = "T"
    _counts = range(1, 2)


SHAPES: dict[str, type[Shape]] = {
    shape.kind: shape for shape in (Distance, Ellipse, Polygon, Marker, Angle, Envelope, Arrow, Text)
}


def line_profile(image: ArrayLike, line: Distance) -> np.ndarray:
    """Return the greys along a line, at most a pixel apart. They are bilinear, and NaN off the frame."""
    image = as_frame(image)
    start, end = line.points
    points = np.linspace(start, end, math.ceil(line.sizes()["length"] - 1e-9) + 1)
    last = np.array(image.shape[1::-1]) - 1
    fractions, before = np.modf(points.clip(0, last))
    left, top = before.astype(int).T
    right, bottom = np.minimum(before + 1, last).astype(int).T
    across, down = fractions.T
    upper, lower = (
        (1 - across) * luma(image[row, left]) + across * luma(image[row, right]) for row in (top, bottom)
    )
    on_frame = ((points >= -0.5) & (points <= last + 0.5)).all(axis=1)
    return np.where(on_frame, (1 - down) * upper + down * lower, np.nan)
