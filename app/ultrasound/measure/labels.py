"""The labels on the image: what each says, and where it covers least."""

import functools
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QLineF, QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import formatting
from echolume.app.ultrasound.measure.drawing import ARM, EDGE, GAP, on_screen
from echolume.measure import Annotation, Arrow, Measurement, Shape, Size, Text, Worksheet

_PADDING = QMarginsF(5, 1, 5, 1)
_WIDEST_NAME = 140
_LINE_LENGTH = 32  # Characters.
_LABEL_WEIGHT = 10  # Hiding a value is worse than hiding an outline.


class Label(NamedTuple):
    text: str
    box: QRectF
    leader: QLineF | None  # To its shape, if it lies so far off that it could be taken for another's.


Labels = dict[int, Label]  # By the measurement's index.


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


def place_labels(
    worksheet: Worksheet,
    placement: Placement,
    metrics: QFontMetricsF,
    kept: Labels,
    indices: Sequence[int] | None = None,
) -> Labels:
    """Return `kept` and a label for each other visible shape, or for each of `indices`."""
    measurements = worksheet.measurements
    indices = range(len(measurements)) if indices is None else indices
    extents = {index: on_screen(measurements[index].shape, placement).boundingRect() for index in indices}
    padded = {index: extent.adjusted(-ARM, -ARM, ARM, ARM) for index, extent in extents.items()}
    taken = [(box, 1) for box in padded.values()]
    taken += [(label.box, _LABEL_WEIGHT) for label in kept.values()]
    placed = dict(kept)
    # Annotations go first, because their words have only one place.
    for index in sorted(indices, key=lambda index: not isinstance(measurements[index].shape, Annotation)):
        if index in kept or not padded[index].intersects(placement.pane):
            continue
        shape = measurements[index].shape
        if not (text := _label_text(measurements[index], worksheet.sizes[index], metrics)):
            continue
        room = metrics.size(0, text).grownBy(_PADDING)
        if isinstance(shape, Annotation):
            placed[index] = Label(
                text, _pushed_into(_words_place(shape, placement, room), placement.pane), None
            )
        else:
            boxes = [_pushed_into(box, placement.pane) for box in _label_places(extents[index], room)]
            if (worksheet.sizes[index].peak_velocity or 0) > 0:  # The spectrum lies below such an envelope.
                boxes.insert(1, boxes.pop(0))
            around = functools.reduce(QRectF.united, boxes)
            near = [(other, weight) for other, weight in taken if around.intersects(other)]
            best = min(boxes, key=lambda box: sum(weight * _overlap(box, other) for other, weight in near))
            placed[index] = Label(text, best, _leader(best, shape, placement) if best is boxes[-1] else None)
        taken.append((placed[index].box, _LABEL_WEIGHT))
    return placed


def _label_text(measurement: Measurement, size: Size, metrics: QFontMetricsF) -> str:
    if isinstance(measurement.shape, Annotation):
        stand_in = "Text" if isinstance(measurement.shape, Text) else ""
        return textwrap.fill(measurement.text, _LINE_LENGTH, max_lines=8, placeholder=" …") or stand_in
    name = metrics.elidedText(measurement.name, Qt.TextElideMode.ElideRight, _WIDEST_NAME)
    if measurement.known_length:
        return f"{name}  {formatting.value(size)} (known length)".strip()
    role = " · background" if measurement.background else ""
    return f"{name}  {formatting.marked_value(size)}{role}".strip()


def _words_place(shape: Annotation, placement: Placement, room: QSizeF) -> QRectF:
    """Return the box of an annotation's words: centred on a text's point, or behind an arrow's tail."""
    centre = placement.to_screen(*shape.points[0])
    if isinstance(shape, Arrow):
        back = centre - placement.to_screen(*shape.points[1])
        if abs(back.x()) > abs(back.y()):
            centre += QPointF((room.width() / 2 + 3) * (1 if back.x() > 0 else -1), 0)
        else:
            centre += QPointF(0, (room.height() / 2 + 3) * (1 if back.y() > 0 else -1))
    return QRectF(QPointF(round(centre.x() - room.width() / 2), round(centre.y() - room.height() / 2)), room)


def _leader(box: QRectF, shape: Shape, placement: Placement) -> QLineF:
    start = QPointF(box.center().x(), box.top())
    return min((QLineF(start, placement.to_screen(*point)) for point in shape.handles), key=QLineF.length)


def _label_places(extent: QRectF, room: QSizeF) -> list[QRectF]:
    """Return the candidate places for a label: below, above, right, left, and a row further below."""
    left, top = extent.center().x() - room.width() / 2, extent.center().y() - room.height() / 2
    corners = (
        (left, extent.bottom() + GAP),
        (left, extent.top() - GAP - room.height()),
        (extent.right() + GAP, top),
        (extent.left() - GAP - room.width(), top),
        (left, extent.bottom() + GAP + room.height() + 2),
    )
    return [QRectF(QPointF(round(x), round(y)), room) for x, y in corners]


def _pushed_into(box: QRectF, pane: QRectF) -> QRectF:
    left = max(min(box.left(), pane.right() - box.width()), pane.left())
    top = max(min(box.top(), pane.bottom() - box.height()), pane.top())
    return QRectF(QPointF(left, top), box.size())


def _overlap(first: QRectF, second: QRectF) -> float:
    shared = first.intersected(second)
    return shared.width() * shared.height()
