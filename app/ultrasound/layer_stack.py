"""Painting the layers into one sheet, which OpenGL lays over every frame."""

import itertools

import numpy as np
from PySide6.QtGui import QFont, QImage, QPainter

from echolume.app.ultrasound.layers import Layer, Placement
from echolume.array_types import ByteArray


class LayerStack:
    """Paints the layers into one overlay, which OpenGL draws over every frame."""

    def __init__(self) -> None:
        self._layers: list[Layer] = []
        self._painted_for: object = None
        self._overlay: ByteArray | None = None

    def add(self, layer: Layer) -> None:
        """Put a layer on top, moving it there if it was added before."""
        self._layers = [*(other for other in self._layers if other is not layer), layer]
        self.invalidate()

    def invalidate(self) -> None:
        self._painted_for = None

    def is_blank(self) -> bool:
        return all(layer.is_blank() for layer in self._layers)

    def overlay(self, size: tuple[int, int], ratio: float, font: QFont, places: list[Placement]) -> ByteArray:
        """Return premultiplied RGBA in device pixels. It is the same array until something changes."""
        if self._overlay is None or self._painted_for != (size, ratio, places):
            self._painted_for = (size, ratio, places)
            self._overlay = np.zeros((size[1], size[0], 4), np.uint8)
            image = QImage(self._overlay.data, *size, QImage.Format.Format_RGBA8888_Premultiplied)
            image.setDevicePixelRatio(ratio)
            with QPainter(image) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setFont(font)
                for layer, placement in itertools.product(self._layers, places):
                    if not layer.is_blank():
                        painter.save()
                        painter.setClipRect(placement.pane)
                        layer.paint(painter, placement)
                        painter.restore()
        return self._overlay
