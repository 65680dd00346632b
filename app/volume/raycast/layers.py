"""What features draw over the 3D view, and the tools that take the left mouse button there."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from PySide6.QtCore import QPointF, Qt

from echolume.volume_view.slices import Position


class Polyline(NamedTuple):
    """Joined lines through positions (k, j, i). Nothing hides them. `label` is put at their middle."""

    points: Sequence[Position]
    colour: str
    label: str = ""
    width: float = 1.5  # Logical pixels.


class ViewLayer(Protocol):
    """Add one to `RaycastView.layers`, and call the view's `update` to have it drawn again."""

    def polylines(self) -> Iterable[Polyline]: ...


class ViewTool:
    """Set one with `RaycastView.set_tool`. Points are in the widget's coordinates."""

    cursor = Qt.CursorShape.CrossCursor

    def press(self, point: QPointF) -> bool:
        """Return whether the tool takes this press, and so the drag. If not, the volume turns."""
        return False

    def drag(self, point: QPointF) -> None:
        pass

    def release(self, point: QPointF) -> None:
        pass
