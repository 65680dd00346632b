"""Layers: what is drawn over the image and may take its mouse and key events."""

from typing import NamedTuple

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QTransform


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
        (down, across), origin = self.pixel_size, self.to_screen(0, 0)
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

    def give_way(self) -> None:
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
