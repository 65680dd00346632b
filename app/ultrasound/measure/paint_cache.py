"""Keeping what has been painted while one shape is drawn or dragged."""

import collections
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.drawing import paint_shape
from echolume.app.ultrasound.measure.labels import Labels, place_labels
from echolume.measure import Shape, Worksheet

Result = TypeVar("Result")
_Cache = collections.deque[tuple[object, Result]]
_PANES = 2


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
        return _cached(self._labels, key, lambda: place_labels(worksheet, placement, metrics, {}))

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
