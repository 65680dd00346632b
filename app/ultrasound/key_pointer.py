"""Drawing with the keyboard: a cross that the arrows move, and that Enter clicks with."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QLineF, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen

from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.widgets.zoom import ARROWS

_STRIDE = 10  # Logical pixels.
_ARM_START, _ARM_END = 4, 14


def _mouse_event(kind: QEvent.Type, position: QPointF) -> QMouseEvent:
    left = Qt.MouseButton.LeftButton
    return QMouseEvent(kind, position, position, left, left, Qt.KeyboardModifier.NoModifier)


class KeyPointer(Layer):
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

    def give_way(self) -> None:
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
            self._moved, position = False, placement.to_screen(*self.point)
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
        self.point, self._shown, self._moved = (x, y), True, True
        self.changed.emit()
        return placement.to_screen(x, y)
