"""The labels on the image: what each says, and where it covers least."""

import textwrap
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFontMetricsF

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import formatting
from echolume.app.ultrasound.measure.drawing import on_screen
from echolume.app.widgets.calipers import (
    ARM,
    LABEL_PADDING,
    LABEL_WEIGHT,
    WIDEST_NAME,
    Label,
    label_places,
    least_covering,
    pushed_into,
)
from echolume.measure import Annotation, Arrow, Measurement, Shape, Size, Text, Worksheet

_LINE_LENGTH = 32  # Characters.
Labels = dict[int, Label]  # By the measurement's index.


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
    taken += [(label.box, LABEL_WEIGHT) for label in kept.values()]
    placed = dict(kept)
    # Annotations go first, because their words have only one place.
    for index in sorted(indices, key=lambda index: not isinstance(measurements[index].shape, Annotation)):
        if index in kept or not padded[index].intersects(placement.pane):
            continue
        shape = measurements[index].shape
        if not (text := _label_text(measurements[index], worksheet.sizes[index], metrics)):
            continue
        room = metrics.size(0, text).grownBy(LABEL_PADDING)
        if isinstance(shape, Annotation):
            placed[index] = Label(text, pushed_into(_words_place(shape, placement, room), placement.pane))
        else:
            boxes = label_places(extents[index], room, placement.pane)
            if (worksheet.sizes[index].peak_velocity or 0) > 0:  # The spectrum lies below such an envelope.
                boxes.insert(1, boxes.pop(0))
            best = least_covering(boxes, taken)
            placed[index] = Label(text, best, _leader(best, shape, placement) if best is boxes[-1] else None)
        taken.append((placed[index].box, LABEL_WEIGHT))
    return placed


def _label_text(measurement: Measurement, size: Size, metrics: QFontMetricsF) -> str:
    if isinstance(measurement.shape, Annotation):
        stand_in = "Text" if isinstance(measurement.shape, Text) else ""
        return textwrap.fill(measurement.text, _LINE_LENGTH, max_lines=8, placeholder=" …") or stand_in
    name = metrics.elidedText(measurement.name, Qt.TextElideMode.ElideRight, WIDEST_NAME)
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
