"""Painting the measurements' shapes."""

import functools

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from echolume.app.ultrasound.layers import Placement
from echolume.app.widgets import calipers
from echolume.app.widgets.calipers import EDGE, GAP, PLAIN, SELECTED
from echolume.measure import Angle, Annotation, Area, Arrow, Distance, Envelope, Marker, Measurement, Shape

BACKGROUND, KNOWN_LENGTH, ANNOTATION = map(QColor, ("#c9a2ff", "#ff9d6b", "#8fd0ff"))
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
    points = [calipers.on_device_pixel(placement.to_screen(*point), painter) for point in shape.handles]
    calipers.paint_outline(
        painter,
        _outline(shape, placement, points),
        colour,
        crosses=(points[0], points[-1]) if isinstance(shape, Distance | Marker | Envelope) else (),
        handles=points if handles and isinstance(shape, Area | Angle | Envelope) else (),
        dashed=dashed,
    )


def _outline(shape: Shape, placement: Placement, points: list[QPointF]) -> QPainterPath:
    if isinstance(shape, Distance):
        return calipers.distance_path(*points)
    if isinstance(shape, Angle):
        return calipers.angle_path(*(placement.to_screen(*point) for point in shape.points))
    path = QPainterPath()
    path.addPolygon(on_screen(shape, placement))
    if isinstance(shape, Arrow):
        tail, head = (placement.to_screen(*point) for point in shape.points)
        back = QLineF(head, tail).angle()
        barbs = [QLineF.fromPolar(_BARB_LENGTH, back + side * _BARB_DEGREES).p2() for side in (-1, 1)]
        path.addPolygon(QPolygonF([head + barbs[0], head, head + barbs[1]]))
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
