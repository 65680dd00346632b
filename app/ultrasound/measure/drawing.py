"""Painting calipers and outlines. A dark edge keeps each readable on white and on black."""

import functools
import math

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from echolume.app.ultrasound.layers import Placement
from echolume.measure import Angle, Annotation, Area, Arrow, Distance, Envelope, Marker, Measurement, Shape

PLAIN, SELECTED, BACKGROUND, KNOWN_LENGTH = map(QColor, ("#5fe3c0", "#ffe14d", "#c9a2ff", "#ff9d6b"))
ANNOTATION = QColor("#8fd0ff")
EDGE = QColor(0, 0, 0, 200)
ARM = 6
GAP = 10
_HANDLE = 3
_ARC_RADIUS = 22
_BARB_LENGTH = 13
_BARB_DEGREES = 25


def colour_of(measurement: Measurement) -> QColor:
    if measurement.known_length:
        return KNOWN_LENGTH
    if isinstance(measurement.shape, Annotation):
        return ANNOTATION
    return BACKGROUND if measurement.background else PLAIN


def paint_shape(
    painter: QPainter, placement: Placement, shape: Shape, colour: QColor, *, dashed: bool, handles: bool
) -> None:
    ratio = painter.device().devicePixelRatioF()
    points = [_on_device_pixel(placement.to_screen(*point), ratio) for point in shape.handles]
    outline = _outline(shape, placement, points)
    marks = QPainterPath()
    if isinstance(shape, Distance | Marker | Envelope):
        for point in (points[0], points[-1]):
            for arm in (QPointF(ARM, 0), QPointF(0, ARM)):
                marks.addPolygon(QPolygonF([point - arm, point + arm]))
    thin = max(1, round(ratio)) / ratio
    for paint, extra in ((EDGE, 2), (colour, 0)):
        pen = QPen(paint, 1.4 + extra, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.BevelJoin)
        if dashed:
            pen.setDashPattern([5 / pen.widthF()] * 2)
        painter.strokePath(outline, pen)
        painter.strokePath(marks, QPen(paint, thin + extra))
    if handles and isinstance(shape, Area | Angle | Envelope):
        painter.setPen(QPen(EDGE, thin))
        painter.setBrush(colour)
        for point in points:
            painter.drawRect(QRectF(point, point).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE))


def _outline(shape: Shape, placement: Placement, points: list[QPointF]) -> QPainterPath:
    path = QPainterPath()
    if isinstance(shape, Distance):
        line = QLineF(*points)
        if line.length() > 2 * GAP:  # It stops short, to leave the edges that are measured visible.
            fraction = GAP / line.length()
            path.addPolygon(QPolygonF([line.pointAt(fraction), line.pointAt(1 - fraction)]))
        return path
    path.addPolygon(on_screen(shape, placement))
    if isinstance(shape, Arrow):
        tail, head = (placement.to_screen(*point) for point in shape.points)
        back = QLineF(head, tail).angle()
        barbs = [QLineF.fromPolar(_BARB_LENGTH, back + side * _BARB_DEGREES).p2() for side in (-1, 1)]
        path.addPolygon(QPolygonF([head + barbs[0], head, head + barbs[1]]))
    elif isinstance(shape, Angle):
        vertex = placement.to_screen(*shape.points[1])
        first, second = (QLineF(vertex, placement.to_screen(*end)) for end in shape.points[::2])
        radius = min(_ARC_RADIUS, first.length() / 2, second.length() / 2)
        circle = QRectF(vertex, vertex).adjusted(-radius, -radius, radius, radius)
        path.arcMoveTo(circle, first.angle())
        path.arcTo(circle, first.angle(), (first.angleTo(second) + 180) % 360 - 180)
    return path


def paint_ring(painter: QPainter, centre: QPointF) -> None:
    """Mark the handle that the keys move."""
    ring = QPainterPath()
    ring.addEllipse(centre, GAP - 1, GAP - 1)
    painter.strokePath(ring, QPen(EDGE, 3))
    painter.strokePath(ring, QPen(SELECTED, 1))


def on_screen(shape: Shape, placement: Placement) -> QPolygonF:
    return placement.transform().map(_polygon(shape))


@functools.lru_cache(maxsize=1024)
def _polygon(shape: Shape) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in shape.outline.tolist()])


def _on_device_pixel(point: QPointF, ratio: float) -> QPointF:
    """Return the nearest point at which a thin vertical or horizontal line fills whole device pixels."""
    half = max(1, round(ratio)) % 2 / 2
    x, y = ((math.floor(length * ratio - half + 0.5) + half) / ratio for length in (point.x(), point.y()))
    return QPointF(x, y)
