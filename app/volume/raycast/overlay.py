"""What is drawn over the volume: the orientation marker, the crop box, the cursor, the split and layers."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QPolygonF

from echolume.app.volume.raycast.layers import Polyline
from echolume.app.volume.raycast.renderer import Part
from echolume.gl_interop.overlays import Line, Sprite
from echolume.volume_view.camera import Camera
from echolume.volume_view.rays import Pane, RenderState
from echolume.volume_view.slices import Voxel
from echolume.volume_view.unit_space import WHOLE

MARKER_SIDE = 92  # Logical pixels.
_ARM = 32
_BALL = 10
_AXIS_COLOURS = ("#e8756c", "#7fc46b", "#5fa8e8")
_BOX = (0.31, 0.70, 0.85, 0.55)
_CURSOR = (0.90, 0.71, 0.35, 1.0)
_SHADOW = (0.0, 0.0, 0.0, 0.6)
_DIVIDER = (0.87, 0.89, 0.92, 1.0)


class Marks(NamedTuple):
    """What to draw over the volume. `guides` are the marker, the crop box and the cursor."""

    cursor: Voxel | None
    polylines: tuple[Polyline, ...]
    grip: bool  # Whether the line between two parts can be dragged.
    guides: bool = True


def annotations(
    state: RenderState, parts: list[Part], ratio: float, marks: Marks
) -> tuple[list[Line], list[Sprite]]:
    lines = []
    sprites = [marker(state, ratio)] if marks.guides else []
    for pane in dict.fromkeys(part.pane for part in parts):
        if marks.guides:
            lines += crop_lines(state, pane, ratio)
            lines += cursor_lines(state, pane, ratio, marks.cursor) if marks.cursor else []
        for polyline in marks.polylines:
            strokes, labels = polyline_marks(state, pane, ratio, polyline)
            lines += strokes
            for label in labels:
                sprites.append(_above(label, sprites))
    if len(parts) > 1:
        lines += divider_lines(parts[1].left, parts[1].pane.height, ratio, movable=marks.grip)
    return lines, sprites


def _above(label: Sprite, others: list[Sprite]) -> Sprite:
    """Move a label up until it covers none of the others."""
    height, width = label.pixels.shape[:2]
    for other in sorted(others, key=lambda each: each.bottom):
        rows, columns = other.pixels.shape[:2]
        if -width < label.left - other.left < columns and -height < label.bottom - other.bottom < rows:
            label = label._replace(bottom=other.bottom + rows)
    return label


class AxisEnd(NamedTuple):
    depth: float
    position: QPointF  # From the marker's centre.
    axis: int
    name: str


def axis_ends(camera: Camera, ends: tuple[tuple[str, str], ...]) -> list[AxisEnd]:
    """Return the six ends of the orientation marker's axes, the furthest first."""
    found = [
        AxisEnd(sign * depth, QPointF(right, -up) * sign * _ARM, axis, name)
        for axis, (right, up, depth) in enumerate(camera.axes.T.tolist())
        for sign, name in zip((-1, 1), ends[axis], strict=True)
    ]
    return sorted(found, key=lambda end: end.depth)


def _canvas(width: float, height: float, ratio: float) -> tuple[np.ndarray, QImage]:
    """Return a sprite's clear pixels, and an image that paints on them in logical pixels."""
    columns, rows = (max(round(side * ratio), 1) for side in (width, height))
    pixels = np.zeros((rows, columns, 4), np.uint8)
    image = QImage(pixels.data, columns, rows, QImage.Format.Format_RGBA8888_Premultiplied)
    image.setDevicePixelRatio(ratio)
    return pixels, image


@functools.lru_cache(maxsize=1)
def _marker_pixels(camera: Camera, ends: tuple[tuple[str, str], ...], ratio: float) -> np.ndarray:
    pixels, image = _canvas(MARKER_SIDE, MARKER_SIDE, ratio)
    font = QFont()
    font.setBold(True)
    font.setPixelSize(11)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(font)
        painter.translate(MARKER_SIDE / 2, MARKER_SIDE / 2)
        for depth, position, axis, name in axis_ends(camera, ends):
            colour = QColor(_AXIS_COLOURS[axis]).darker(100 if depth > -0.05 else 165)
            minus = name.startswith("−")  # A negative end is drawn as a dot.
            painter.setPen(QPen(colour, 1 if minus else 2))
            painter.drawLine(QPointF(), position)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            radius = 3 if minus else _BALL
            painter.drawEllipse(position, radius, radius)
            if not minus:
                painter.setPen(QColor("#0d1013"))
                box = QRectF(position.x() - _BALL, position.y() - _BALL, 2 * _BALL, 2 * _BALL)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)
    return pixels


def marker(state: RenderState, ratio: float) -> Sprite:
    """Return the orientation marker, for the bottom left corner."""
    orientation = Camera(back=state.camera.back, up=state.camera.up)  # Panning and zooming keep the cache.
    return Sprite(0, 0, _marker_pixels(orientation, state.space.ends, ratio))


def crop_lines(state: RenderState, pane: Pane, ratio: float) -> list[Line]:
    if state.appearance.crop == WHOLE:
        return []
    corners = pane.pixels_of(state.camera, state.space.corners(state.appearance.crop))
    edges = (pair for pair in itertools.combinations(range(8), 2) if (pair[0] ^ pair[1]).bit_count() == 1)
    return [Line((*corners[first], *corners[last]), _BOX, ratio, pane[:2]) for first, last in edges]


def cursor_lines(state: RenderState, pane: Pane, ratio: float, voxel: Voxel) -> list[Line]:
    centre = pane.pixels_of(state.camera, state.space.from_voxels(np.array([voxel[::-1]])))[0]
    arms = ratio * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    return [
        Line((*(centre + 3 * arm), *(centre + 9 * arm)), colour, thickness * ratio, pane[:2])
        for colour, thickness in ((_SHADOW, 3), (_CURSOR, 1.5))
        for arm in arms
    ]


def polyline_marks(
    state: RenderState, pane: Pane, ratio: float, polyline: Polyline
) -> tuple[list[Line], list[Sprite]]:
    points = pane.pixels_of(state.camera, state.space.from_voxels(np.array(polyline.points)[:, ::-1]))
    ink = QColor(polyline.colour)
    strokes = ((_SHADOW, polyline.width + 1.5), ((ink.redF(), ink.greenF(), ink.blueF(), 1), polyline.width))
    lines = [
        Line((*first, *last), colour, thickness * ratio, pane[:2])
        for colour, thickness in strokes
        for first, last in itertools.pairwise(points)
    ]
    x, y = (points[(len(points) - 1) // 2] + points[len(points) // 2]) / 2 + 4 * ratio
    if not (polyline.label and pane.left <= x < pane.left + pane.width and 0 <= y < pane.height):
        return lines, []
    return lines, [Sprite(round(x), round(y), label_pixels(polyline.label, polyline.colour, ratio))]


@functools.lru_cache(maxsize=64)
def label_pixels(text: str, colour: str, ratio: float) -> np.ndarray:
    """Return text on a dark patch, so that it can be read over anything."""
    size = QFontMetricsF(QFont()).size(Qt.TextFlag.TextSingleLine, text)
    box = QRectF(0, 0, size.width() + 6, size.height())
    pixels, image = _canvas(box.width(), box.height(), ratio)
    image.fill(QColor(0, 0, 0, 170))
    with QPainter(image) as painter:
        painter.setPen(QColor(colour))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
    return pixels


def outline(points: Sequence[QPointF], view: QRectF, ratio: float) -> Sprite:
    """Return a tool's closed outline, lightly filled. Points are in the view's coordinates."""
    polygon = QPolygonF(list(points))
    box = (polygon.boundingRect().adjusted(-3, -3, 3, 3) & view).toAlignedRect()
    pixels, image = _canvas(box.width(), box.height(), ratio)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(-box.topLeft())
        for colour, width, opacity in ((_SHADOW, 3, 0), (_CURSOR, 1.5, 0.2)):
            pen = QPen(QColor.fromRgbF(*colour), width)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.setPen(pen)
            painter.setBrush(QColor.fromRgbF(*colour[:3], opacity))
            painter.drawPolygon(polygon)
    bottom = math.ceil((view.height() - box.top()) * ratio) - len(pixels)
    return Sprite(round(box.left() * ratio), bottom, pixels)


def divider_lines(column: float, height: float, ratio: float, *, movable: bool) -> list[Line]:
    columns = (0, 2 * column + 10 * ratio)
    line = Line((column, 0, column, height), _DIVIDER if movable else (0.15, 0.17, 0.2, 1), ratio, columns)
    grip = line._replace(ends=(column, height / 2 - 18 * ratio, column, height / 2 + 18 * ratio))
    return [line, grip._replace(thickness=7 * ratio)] if movable else [line]
