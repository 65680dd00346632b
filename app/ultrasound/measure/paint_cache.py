"""What stays put while one shape is drawn or dragged, kept so that each step paints only that shape."""

import collections
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import drawing
from echolume.measure import Shape, Worksheet

Result = TypeVar("Result")
_Memory = collections.deque[tuple[object, Any]]
_PANES = 2


class Figure(NamedTuple):
    shape: Shape
    colour: QColor
    dashed: bool


def _recalled(memory: _Memory, key: object, make: Callable[[], Result]) -> Result:
    """Keys are compared, because Qt's rectangles and colours cannot be hashed."""
    result = next((result for known, result in memory if known == key), None)
    if result is None:
        result = make()
        memory.append((key, result))
    return result


class PaintCache:
    def __init__(self) -> None:
        self._pictures: _Memory = collections.deque(maxlen=_PANES)
        self._labels: _Memory = collections.deque(maxlen=_PANES)

    def labels(self, sheet: Worksheet, placement: Placement, metrics: QFontMetricsF) -> drawing.Labels:
        return _recalled(
            self._labels, (sheet, placement), lambda: drawing.labels(sheet, placement, metrics, {})
        )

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
                    drawing.paint_shape(own, placement, shape, colour, dashed=dashed, handles=False)
            return image

        if figures:
            painter.drawImage(0, 0, _recalled(self._pictures, (placement, ratio, figures), picture))
