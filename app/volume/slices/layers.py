"""What features draw over the slices, and the tools that take the left mouse button there."""

from typing import Protocol

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QTransform

from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.slices import Plane, Position, Voxel


class Slice(Protocol):
    """A `SliceView`, as layers and tools see it."""

    @property
    def plane(self) -> Plane: ...

    def slice_to_widget(self, pane: Box) -> QTransform: ...

    def painted_part(self, pane: Box) -> QRectF: ...

    def position_at(self, point: QPointF, pane: Box) -> Position: ...

    def voxel_at(self, point: QPointF, pane: Box) -> Voxel: ...

    def point_of(self, voxel: Position, pane: Box) -> QPointF: ...

    def update(self, /) -> None: ...


class SliceLayer(Protocol):
    """Add one to `SliceModel.layers`, and emit the model's `changed` to have it drawn again."""

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        """Draw in the widget's coordinates. `view.slice_to_widget(pane)` maps a slice's pixels to those."""


class SliceTool:
    """Set one with `SliceModel.set_tool`. Points are in the widget's coordinates."""

    cursor = Qt.CursorShape.CrossCursor

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        """Return whether the tool takes this press, and so the drag. If not, the crosshair moves."""
        return False

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        pass

    def release(self, view: Slice, point: QPointF, pane: Box) -> None:
        pass

    def hover(self, view: Slice, point: QPointF | None, pane: Box) -> None:
        """The pointer has moved with no button held. None is that it has left the view."""

    def cancel(self) -> bool:
        """Esc was pressed. Return whether it ended something unfinished. If not, the tool is put away."""
        return False


class SliceHandles(SliceTool):
    """Something drawn that can be dragged while no tool is set. Add it to `SliceModel.handles`."""

    def cursor_at(self, view: Slice, point: QPointF, pane: Box) -> Qt.CursorShape | None:
        """Return the pointer's shape if a press here would be taken."""
        raise NotImplementedError
