"""Layers: what is drawn over the image and may take its mouse and key events."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFont, QImage, QKeyEvent, QMouseEvent, QPainter, QPen, QTransform

from echolume.app.widgets.zoom import ARROWS
from echolume.array_types import ByteArray
from echolume.gl_interop.frame_renderer import Box

_STRIP = 32  # Device pixels.
_STRIDE = 10  # Logical pixels.
_ARM_START, _ARM_END = 4, 14


class Placement(NamedTuple):
    """Where the frame lies in one pane, in the view's logical pixels.

    Frame coordinates are (x, y), with the centres of pixels at whole numbers.
    """

    frame: QRectF
    pane: QRectF
    rows: int
    columns: int

    @property
    def pixel_size(self) -> tuple[float, float]:
        """The height and width of a frame's pixel."""
        return self.frame.height() / self.rows, self.frame.width() / self.columns

    def to_screen(self, x: float, y: float) -> QPointF:
        right = (x + 0.5) * self.frame.width() / self.columns
        down = (y + 0.5) * self.frame.height() / self.rows
        return self.frame.topLeft() + QPointF(right, down)

    def transform(self) -> QTransform:
        """Return `to_screen` as a transform, for whole paths."""
        down, across = self.pixel_size
        origin = self.to_screen(0, 0)
        return QTransform(across, 0, 0, down, origin.x(), origin.y())

    def to_frame(self, point: QPointF) -> tuple[float, float]:
        x = (point.x() - self.frame.left()) * self.columns / self.frame.width() - 0.5
        y = (point.y() - self.frame.top()) * self.rows / self.frame.height() - 0.5
        return x, y

    def nearest_in_frame(self, point: QPointF) -> tuple[float, float]:
        x, y = self.to_frame(point)
        return min(max(x, -0.5), self.columns - 0.5), min(max(y, -0.5), self.rows - 0.5)


class Layer(QObject):
    """Something drawn over the image. It is repainted only when it emits `changed` or the frame moves.

    Input goes first to the layer that claimed it last. A handler returns True to keep the event from the
    others and from the view. The layer that keeps a press gets the drag and the release, in the same pane.
    """

    changed = Signal()

    def is_blank(self) -> bool:
        """Return whether there is nothing to paint. If all layers are blank, no overlay is drawn."""
        return False

    def paint(self, painter: QPainter, placement: Placement) -> None:
        """Paint one pane, to which the painter is clipped."""

    def has_tool(self) -> bool:
        """Return whether a click would draw. The keyboard can then click too."""
        return False

    def cancel_tool(self) -> None:
        """Cancel any active tool, because another layer has claimed the input."""

    def press(self, event: QMouseEvent, placement: Placement) -> bool:
        return False

    def drag(self, event: QMouseEvent, placement: Placement) -> None:
        pass

    def release(self, event: QMouseEvent, placement: Placement) -> None:
        pass

    def hover(self, event: QMouseEvent, placement: Placement) -> Qt.CursorShape | None:
        """Handle a move with no button down. Return a cursor if this layer would take a press here."""
        return None

    def double_click(self, event: QMouseEvent, placement: Placement) -> bool:
        return False

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        """Return whether a command's shortcut should go to `key` instead."""
        return False

    def key(self, event: QKeyEvent) -> bool:
        return False


def _painted_parts(overlay: ByteArray) -> list[Box]:
    """Return the upright strips that are not blank. Without a GPU, blending the rest would slow playback."""
    height, width = overlay.shape[:2]
    columns = overlay.view(np.uint32)[..., 0].max(axis=0)
    painted = np.maximum.reduceat(columns, range(0, width, _STRIP)) > 0
    edges = _STRIP * np.flatnonzero(np.diff(painted, prepend=False, append=False))
    return [Box(left, 0, right - left, height) for left, right in edges.reshape(-1, 2).tolist()]


class LayerStack:
    """Paints the layers into one overlay, which OpenGL draws over every frame."""

    def __init__(self) -> None:
        self._layers: list[Layer] = []
        self._painted_for: object = None
        self._overlay: ByteArray | None = None
        self.painted_parts: list[Box] = []  # Of the last overlay.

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
            self.painted_parts = _painted_parts(self._overlay)
        return self._overlay


def _mouse_event(kind: QEvent.Type, position: QPointF) -> QMouseEvent:
    left = Qt.MouseButton.LeftButton
    return QMouseEvent(kind, position, position, left, left, Qt.KeyboardModifier.NoModifier)


class KeyboardCursor(Layer):
    """A cross that the arrows move and Enter clicks with. `target` returns the active tool and its pane."""

    def __init__(self, target: Callable[[], tuple[Layer, Placement] | None]) -> None:
        super().__init__()
        self.point: tuple[float, float] | None = None  # In the frame. It stays for the next tool.
        self._target = target
        self._shown = False
        self._moved = False

    def is_blank(self) -> bool:
        return not self._shown

    def paint(self, painter: QPainter, placement: Placement) -> None:
        assert self.point
        centre = placement.to_screen(*self.point)
        arms = [QPointF(*arm) for arm in ARROWS.values()]
        for pen in (QPen(Qt.GlobalColor.black, 4), QPen(Qt.GlobalColor.white, 2)):
            painter.setPen(pen)
            painter.drawLines([QLineF(centre + arm * _ARM_START, centre + arm * _ARM_END) for arm in arms])

    def cancel_tool(self) -> None:
        if self._shown:
            self._shown = False
            self._moved = False
            self.changed.emit()

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        return event.key() in ARROWS and self._target() is not None

    def key(self, event: QKeyEvent) -> bool:
        """Move or click. A second Enter on the same spot is left to the tool, which closes its outline."""
        if (target := self._target()) is None:
            return False
        layer, placement = target
        if event.key() in ARROWS:
            fine = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            position = self._move(ARROWS[Qt.Key(event.key())], placement, fine=fine)
            layer.hover(_mouse_event(QEvent.Type.MouseMove, position), placement)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self._moved and self.point:
            self._moved = False
            position = placement.to_screen(*self.point)
            if layer.press(_mouse_event(QEvent.Type.MouseButtonPress, position), placement):
                layer.release(_mouse_event(QEvent.Type.MouseButtonRelease, position), placement)
        else:
            return False
        return True

    def _move(self, direction: tuple[int, int], placement: Placement, *, fine: bool) -> QPointF:
        """Move to the centre of another of the frame's pixels, within the visible part."""
        visible = placement.frame.intersected(placement.pane).adjusted(0.01, 0.01, -0.01, -0.01)
        lowest, highest = placement.to_frame(visible.topLeft()), placement.to_frame(visible.bottomRight())
        start = self.point or placement.to_frame(visible.center())
        strides = [1 if fine else max(round(_STRIDE / size), 1) for size in placement.pixel_size[::-1]]
        x, y = (
            round(min(max(round(at) + sign * stride, low), high))
            for at, sign, stride, low, high in zip(start, direction, strides, lowest, highest, strict=True)
        )
        self.point = (x, y)
        self._shown = True
        self._moved = True
        self.changed.emit()
        return placement.to_screen(x, y)
