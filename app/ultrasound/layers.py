"""What is drawn over the image, and may take the mouse from it."""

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
        box = self.frame
        return box.topLeft() + QPointF(
            (x + 0.5) * box.width() / self.columns, (y + 0.5) * box.height() / self.rows
        )

    def transform(self) -> QTransform:
        """`to_screen`, for whole paths."""
        (down, across), origin = self.pixel_size, self.to_screen(0, 0)
        return QTransform(across, 0, 0, down, origin.x(), origin.y())

    def to_frame(self, point: QPointF) -> tuple[float, float]:
        box = self.frame
        return (
            (point.x() - box.left()) * self.columns / box.width() - 0.5,
            (point.y() - box.top()) * self.rows / box.height() - 0.5,
        )

    def nearest_in_frame(self, point: QPointF) -> tuple[float, float]:
        x, y = self.to_frame(point)
        return min(max(x, -0.5), self.columns - 0.5), min(max(y, -0.5), self.rows - 0.5)


class Layer(QObject):
    """A layer is painted again only when it emits `changed`, or when the frame moves in the view.

    Input goes first to the layer that claimed it last. A handler returns True to keep the event from the
    others and from the view. The layer that keeps a press gets the drag and the release, in the same pane.
    """

    changed = Signal()

    def is_blank(self) -> bool:
        """While every layer is blank, they cost the frames nothing."""
        return False

    def paint(self, painter: QPainter, placement: Placement) -> None:
        """Called for each pane, with the painter clipped to it."""

    def has_tool(self) -> bool:
        """Whether a click would draw. The keyboard can then click too."""
        return False

    def give_way(self) -> None:
        """Another layer has claimed the input. Put down any tool."""

    def press(self, event: QMouseEvent, placement: Placement) -> bool:
        return False

    def drag(self, event: QMouseEvent, placement: Placement) -> None:
        pass

    def release(self, event: QMouseEvent, placement: Placement) -> None:
        pass

    def hover(self, event: QMouseEvent, placement: Placement) -> Qt.CursorShape | None:
        """The pointer moves with no button down. Return its shape, if a press here would be kept."""
        return None

    def double_click(self, event: QMouseEvent, placement: Placement) -> bool:
        return False

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        """Whether a key that is a command's should come to `key` for now."""
        return False

    def key(self, event: QKeyEvent) -> bool:
        return False
