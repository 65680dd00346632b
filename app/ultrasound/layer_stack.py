"""Painting the layers into one sheet, which OpenGL lays over every frame."""

import numpy as np
from PySide6.QtGui import QFont, QImage, QPainter

from echolume.app.ultrasound.layers import Layer, Placement


class LayerStack:
    def __init__(self) -> None:
        self._layers: list[Layer] = []
        self._painted_for: object = None
        self._sheet: np.ndarray | None = None

    def add(self, layer: Layer) -> None:
        """Put it on top, also if it is here already."""
        self._layers = [*(other for other in self._layers if other is not layer), layer]
        self.invalidate()

    def invalidate(self) -> None:
        self._painted_for = None

    def is_blank(self) -> bool:
        return all(layer.is_blank() for layer in self._layers)

    def sheet(self, size: tuple[int, int], ratio: float, font: QFont, places: list[Placement]) -> np.ndarray:
        """Premultiplied RGBA in device pixels. It is the same array for as long as nothing changes."""
        if self._sheet is None or self._painted_for != (size, ratio, places):
            self._painted_for = (size, ratio, places)
            self._sheet = np.zeros((size[1], size[0], 4), np.uint8)
            image = QImage(self._sheet.data, *size, QImage.Format.Format_RGBA8888_Premultiplied)
            image.setDevicePixelRatio(ratio)
            with QPainter(image) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setFont(font)
                for layer in self._layers:
                    for placement in places if not layer.is_blank() else ():
                        painter.save()
                        painter.setClipRect(placement.pane)
                        layer.paint(painter, placement)
                        painter.restore()
        return self._sheet
