"""Painting a worksheet's measurements with their labels, apart from the mouse and the keys."""

from collections.abc import Iterable

from PySide6.QtGui import QFontMetricsF, QPainter

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import drawing
from echolume.app.ultrasound.measure.labels import place_labels
from echolume.app.widgets.calipers import paint_label
from echolume.measure import Worksheet


def paint_measurements(
    painter: QPainter,
    placement: Placement,
    worksheet: Worksheet,
    indices: Iterable[int],
    selected: int | None = None,
) -> None:
    """Paint the measurements of these indices as the view does, in the painter's font.

    Any thread may call it for a `QImage`. For thicker lines and larger labels, scale the painter.
    """
    measurements = worksheet.measurements
    colours = {
        index: drawing.SELECTED if index == selected else drawing.colour_of(measurements[index])
        for index in indices
    }
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for index, colour in colours.items():
        shape = measurements[index].shape
        drawing.paint_shape(painter, placement, shape, colour, dashed=False, handles=index == selected)
    metrics = QFontMetricsF(painter.font(), painter.device())
    for index, label in place_labels(worksheet, placement, metrics, {}, list(colours)).items():
        paint_label(painter, label, colours[index])
    painter.restore()
