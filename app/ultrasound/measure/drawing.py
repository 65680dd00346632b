"""Painting calipers, outlines and labels. A dark edge keeps each readable on white and on black."""

import collections
import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QLineF, QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPainterPath, QPen, QPolygonF

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import formatting
from echolume.measure import Distance, Measurement, Shape, Size, Worksheet

PLAIN, SELECTED, BACKGROUND, KNOWN_LENGTH = map(QColor, ("#5fe3c0", "#ffe14d", "#c9a2ff", "#ff9d6b"))
_EDGE = QColor(0, 0, 0, 200)
_ARM = 6
_HANDLE = 3
_GAP = 10
_PADDING = QMarginsF(5, 1, 5, 1)
_WIDEST_NAME = 140
_LABEL_WEIGHT = 10  # Hiding a value is worse than hiding an outline.
Result = TypeVar("Result")
_Cache = collections.deque[tuple[object, Result]]
_PANES = 2


class Label(NamedTuple):
    text: str
    box: QRectF
    leader: QLineF | None  # To its shape, if it lies so far off that it could be taken for another's.


Labels = dict[int, Label]  # By the measurement's index.


def colour_of(measurement: Measurement) -> QColor:
    if measurement.known_length:
        return KNOWN_LENGTH
    return BACKGROUND if measurement.background else PLAIN


def paint_shape(
    painter: QPainter, placement: Placement, shape: Shape, colour: QColor, *, dashed: bool, handles: bool
) -> None:
    ratio = painter.device().devicePixelRatioF()
    outline = QPainterPath()
    marks = QPainterPath()
    points = [_on_device_pixel(placement.to_screen(*point), ratio) for point in shape.handles]
    if isinstance(shape, Distance):
        for point in points:
            for arm in (QPointF(_ARM, 0), QPointF(0, _ARM)):
                marks.addPolygon(QPolygonF([point - arm, point + arm]))
        line = QLineF(*points)
        if line.length() > 2 * _GAP:  # It stops short, to leave the edges that are measured visible.
            fraction = _GAP / line.length()
            outline.addPolygon(QPolygonF([line.pointAt(fraction), line.pointAt(1 - fraction)]))
    else:
        outline.addPolygon(_on_screen(shape, placement))
    thin = max(1, round(ratio)) / ratio
    for paint, extra in ((_EDGE, 2), (colour, 0)):
        pen = QPen(paint, 1.4 + extra, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.BevelJoin)
        if dashed:
            pen.setDashPattern([5 / pen.widthF()] * 2)
        painter.strokePath(outline, pen)
        painter.strokePath(marks, QPen(paint, thin + extra))
    if handles and not isinstance(shape, Distance):
        painter.setPen(QPen(_EDGE, thin))
        painter.setBrush(colour)
        for point in points:
            painter.drawRect(QRectF(point, point).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE))


def paint_ring(painter: QPainter, centre: QPointF) -> None:
    """Mark the handle that the keys move."""
    ring = QPainterPath()
    ring.addEllipse(centre, _GAP - 1, _GAP - 1)
    painter.strokePath(ring, QPen(_EDGE, 3))
    painter.strokePath(ring, QPen(SELECTED, 1))


def paint_label(painter: QPainter, label: Label, colour: QColor) -> None:
    text, box, leader = label
    if leader is not None:
        painter.setPen(QPen(colour, 1, Qt.PenStyle.DotLine))
        painter.drawLine(leader)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_EDGE)
    painter.drawRoundedRect(box, 3, 3)
    painter.setPen(colour)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def labels(worksheet: Worksheet, placement: Placement, metrics: QFontMetricsF, kept: Labels) -> Labels:
    """Return `kept` and a label for each other visible shape, placed where it covers least."""
    extents = [_on_screen(each.shape, placement).boundingRect() for each in worksheet.measurements]
    padded = [extent.adjusted(-_ARM, -_ARM, _ARM, _ARM) for extent in extents]
    taken = [(box, 1) for box in padded]
    taken += [(label.box, _LABEL_WEIGHT) for label in kept.values()]
    placed = dict(kept)
    for index, (measurement, size) in enumerate(zip(worksheet.measurements, worksheet.sizes, strict=True)):
        if index not in kept and padded[index].intersects(placement.pane):
            text = _label_text(measurement, size, metrics)
            room = metrics.size(0, text).grownBy(_PADDING)
            boxes = [_pushed_into(box, placement.pane) for box in _label_places(extents[index], room)]
            around = functools.reduce(QRectF.united, boxes)
            near = [(other, weight) for other, weight in taken if around.intersects(other)]
            best = min(boxes, key=lambda box: sum(weight * _overlap(box, other) for other, weight in near))
            leader = _leader(best, measurement.shape, placement) if best is boxes[-1] else None
            placed[index] = Label(text, best, leader)
            taken.append((best, _LABEL_WEIGHT))
    return placed


def _label_text(measurement: Measurement, size: Size, metrics: QFontMetricsF) -> str:
    name = metrics.elidedText(measurement.name, Qt.TextElideMode.ElideRight, _WIDEST_NAME)
    if measurement.known_length:
        return f"{name}  {formatting.value(size)} (known length)".strip()
    role = " · background" if measurement.background else ""
    return f"{name}  {formatting.marked_value(size)}{role}".strip()


def _leader(box: QRectF, shape: Shape, placement: Placement) -> QLineF:
    start = QPointF(box.center().x(), box.top())
    return min((QLineF(start, placement.to_screen(*point)) for point in shape.handles), key=QLineF.length)


def _label_places(extent: QRectF, room: QSizeF) -> list[QRectF]:
    """Return the candidate places for a label: below, above, right, left, and a row further below."""
    left, top = extent.center().x() - room.width() / 2, extent.center().y() - room.height() / 2
    corners = (
        (left, extent.bottom() + _GAP),
        (left, extent.top() - _GAP - room.height()),
        (extent.right() + _GAP, top),
        (extent.left() - _GAP - room.width(), top),
        (left, extent.bottom() + _GAP + room.height() + 2),
    )
    return [QRectF(QPointF(round(x), round(y)), room) for x, y in corners]


def _pushed_into(box: QRectF, pane: QRectF) -> QRectF:
    left = max(min(box.left(), pane.right() - box.width()), pane.left())
    top = max(min(box.top(), pane.bottom() - box.height()), pane.top())
    return QRectF(QPointF(left, top), box.size())


def _overlap(first: QRectF, second: QRectF) -> float:
    shared = first.intersected(second)
    return shared.width() * shared.height()


def _on_screen(shape: Shape, placement: Placement) -> QPolygonF:
    return placement.transform().map(_polygon(shape))


@functools.lru_cache(maxsize=1024)
def _polygon(shape: Shape) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in shape.outline.tolist()])


def _on_device_pixel(point: QPointF, ratio: float) -> QPointF:
    """Return the nearest point at which a thin vertical or horizontal line fills whole device pixels."""
    half = max(1, round(ratio)) % 2 / 2
    x, y = ((math.floor(length * ratio - half + 0.5) + half) / ratio for length in (point.x(), point.y()))
    return QPointF(x, y)


class Figure(NamedTuple):
    shape: Shape
    colour: QColor
    dashed: bool


def _cached(cache: _Cache[Result], key: object, make: Callable[[], Result]) -> Result:
    """Return a key's value, making it if need be. Not a dict, as Qt's rectangles cannot be hashed."""
    result = next((result for known, result in cache if known == key), None)
    if result is None:
        result = make()
        cache.append((key, result))
    return result


class PaintCache:
    """Keeps the other shapes and labels while one is drawn or dragged, so that only it is repainted."""

    def __init__(self) -> None:
        self._pictures: _Cache[QImage] = collections.deque(maxlen=_PANES)
        self._labels: _Cache[Labels] = collections.deque(maxlen=_PANES)

    def labels(self, worksheet: Worksheet, placement: Placement, metrics: QFontMetricsF) -> Labels:
        key = (worksheet, placement)
        return _cached(self._labels, key, lambda: labels(worksheet, placement, metrics, {}))

    def paint(self, painter: QPainter, placement: Placement, figures: list[Figure]) -> None:
        ratio = painter.device().devicePixelRatioF()

        def picture() -> QImage:
            corner = (placement.pane.bottomRight() * ratio).toPoint()
            image = QImage(corner.x(), corner.y(), QImage.Format.Format_RGBA8888_Premultiplied)
            image.fill(Qt.GlobalColor.transparent)
            image.setDevicePixelRatio(ratio)
            with QPainter(image) as own:
                own.setRenderHints(painter.renderHints())
                for shape, colour, dashed in figures:
                    paint_shape(own, placement, shape, colour, dashed=dashed, handles=False)
            return image

        if figures:
            painter.drawImage(0, 0, _cached(self._pictures, (placement, ratio, figures), picture))
