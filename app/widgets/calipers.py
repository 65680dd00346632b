"""Painting calipers and their labels. A dark edge keeps each readable on white and on black."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QLineF, QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

PLAIN, SELECTED = QColor("#5fe3c0"), QColor("#ffe14d")
EDGE = QColor(0, 0, 0, 200)
ARM = 6
GAP = 10
REACH = 6  # How near, in logical pixels, counts as on a point or a line.
LABEL_PADDING = QMarginsF(5, 1, 5, 1)
LABEL_WEIGHT = 10  # Hiding a value is worse than hiding an outline.
WIDEST_NAME = 140
_HANDLE = 3
_ARC_RADIUS = 22


class Label(NamedTuple):
    text: str
    box: QRectF
    leader: QLineF | None = None  # To its shape, if it lies so far off that it could be taken for another's.


def distance_path(start: QPointF, end: QPointF) -> QPainterPath:
    """Return a line that stops short of its ends, to leave the edges that are measured visible."""
    path = QPainterPath()
    line = QLineF(start, end)
    if line.length() > 2 * GAP:
        fraction = GAP / line.length()
        path.addPolygon(QPolygonF([line.pointAt(fraction), line.pointAt(1 - fraction)]))
    return path


def angle_path(start: QPointF, vertex: QPointF, end: QPointF) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([start, vertex, end]))
    first, second = QLineF(vertex, start), QLineF(vertex, end)
    radius = min(_ARC_RADIUS, first.length() / 2, second.length() / 2)
    circle = QRectF(vertex, vertex).adjusted(-radius, -radius, radius, radius)
    path.arcMoveTo(circle, first.angle())
    path.arcTo(circle, first.angle(), (first.angleTo(second) + 180) % 360 - 180)
    return path


def paint_outline(
    painter: QPainter,
    outline: QPainterPath,
    colour: QColor,
    *,
    crosses: Sequence[QPointF],
    handles: Sequence[QPointF],
    dashed: bool,
) -> None:
    ratio = painter.device().devicePixelRatioF()
    marks = QPainterPath()
    for point in crosses:
        for arm in (QPointF(ARM, 0), QPointF(0, ARM)):
            marks.addPolygon(QPolygonF([point - arm, point + arm]))
    thin = max(1, round(ratio)) / ratio
    for paint, extra in ((EDGE, 2), (colour, 0)):
        pen = QPen(paint, 1.4 + extra, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.BevelJoin)
        if dashed:
            pen.setDashPattern([5 / pen.widthF()] * 2)
        painter.strokePath(outline, pen)
        painter.strokePath(marks, QPen(paint, thin + extra))
    painter.setPen(QPen(EDGE, thin))
    painter.setBrush(colour)
    for point in handles:
        painter.drawRect(QRectF(point, point).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE))


def on_device_pixel(point: QPointF, painter: QPainter) -> QPointF:
    """Return the nearest point at which a thin vertical or horizontal line fills whole device pixels."""
    ratio = painter.device().devicePixelRatioF()
    half = max(1, round(ratio)) % 2 / 2
    x, y = ((math.floor(length * ratio - half + 0.5) + half) / ratio for length in (point.x(), point.y()))
    return QPointF(x, y)


def paint_label(painter: QPainter, label: Label, colour: QColor) -> None:
    text, box, leader = label
    if leader is not None:
        painter.setPen(QPen(colour, 1, Qt.PenStyle.DotLine))
        painter.drawLine(leader)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(EDGE)
    painter.drawRoundedRect(box, 3, 3)
    painter.setPen(colour)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def label_places(extent: QRectF, room: QSizeF, pane: QRectF) -> list[QRectF]:
    """Return the candidate places for a label: below, above, right, left, and a row further below."""
    left, top = extent.center().x() - room.width() / 2, extent.center().y() - room.height() / 2
    corners = (
        (left, extent.bottom() + GAP),
        (left, extent.top() - GAP - room.height()),
        (extent.right() + GAP, top),
        (extent.left() - GAP - room.width(), top),
        (left, extent.bottom() + GAP + room.height() + 2),
    )
    return [pushed_into(QRectF(QPointF(round(x), round(y)), room), pane) for x, y in corners]


def least_covering(places: Sequence[QRectF], taken: Sequence[tuple[QRectF, int]]) -> QRectF:
    """Return the first place that covers least of these boxes, each of which has a weight."""
    around = functools.reduce(QRectF.united, places)
    near = [(other, weight) for other, weight in taken if around.intersects(other)]
    return min(places, key=lambda box: sum(weight * _overlap(box, other) for other, weight in near))


def pushed_into(box: QRectF, pane: QRectF) -> QRectF:
    left = max(min(box.left(), pane.right() - box.width()), pane.left())
    top = max(min(box.top(), pane.bottom() - box.height()), pane.top())
    return QRectF(QPointF(left, top), box.size())


def _overlap(first: QRectF, second: QRectF) -> float:
    shared = first.intersected(second)
    return shared.width() * shared.height()
