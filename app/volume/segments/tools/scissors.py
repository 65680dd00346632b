"""The scissors: an outline on a slice or in the 3D view, which cuts the segment."""

import functools

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from echolume.app.volume.raycast.layers import ViewTool
from echolume.app.volume.segments.editor import Editor
from echolume.app.volume.segments.tools.base import Tool, choice_control
from echolume.app.volume.slices.layers import Slice
from echolume.gl_interop.frame_renderer import Box
from echolume.segmentation.editing import scissors, scissors_in_view

_DRAG_PIXELS = 6  # A press that moves less is a click.
_CLOSING_PIXELS = 6
_REPEAT_PIXELS = 3


class _Outline:
    """Corners from clicks, or a freehand line from a drag."""

    def __init__(self) -> None:
        self.points: list[QPointF] = []
        self._pressed_at: QPointF | None = None
        self._freehand = False

    def clear(self) -> None:
        self.points = []
        self._pressed_at = None

    def press(self, point: QPointF) -> None:
        self._pressed_at = point
        self._freehand = False
        self.points.append(point)

    def drag(self, point: QPointF, scale: float = 1) -> None:
        """`scale` is the screen's pixels for each unit of the points."""
        if self._pressed_at is not None:
            self._freehand |= QLineF(self._pressed_at, point).length() * scale > _DRAG_PIXELS
            if self._freehand:
                self.points.append(point)

    def release(self, scale: float = 1) -> list[QPointF]:
        """Return the points if the outline is now closed: by a drag, or on its first or last corner."""
        if self._pressed_at is None:
            return []
        self._pressed_at = None
        *earlier, last = self.points
        repeated = bool(earlier) and QLineF(earlier[-1], last).length() * scale < _REPEAT_PIXELS
        if not self._freehand:
            at_start = len(earlier) >= 3 and QLineF(earlier[0], last).length() * scale < _CLOSING_PIXELS
            if repeated or at_start:
                self.points.pop()
            if not (at_start or (repeated and len(earlier) >= 3)):
                return []
        points = self.points
        self.clear()
        return points if len(points) >= 3 else []


class ScissorsTool(Tool):
    text = "S&cissors"
    icon = "scissors"
    key = "Shift+T"
    tip = "Cut away what lies inside or outside an outline"
    hint = (
        "Drag an outline on a slice or in 3D. Or click its corners, and the first one again. "
        "Alt+drag turns the 3D view."
    )

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self.side = choice_control("Erase", "The side to erase.", inside="Inside", outside="Outside")
        self.depth = choice_control(
            "Depth", "The 3D view always cuts through the whole depth.", all="All slices", one="This slice"
        )
        self.set_options(self.side, self.depth)
        self._outline = _Outline()  # In the slice's (column, row), so that it follows a zoom.
        self._view: Slice | None = None
        self._pointer: QPointF | None = None
        self._in_3d = _ViewScissors(self)

    @property
    def outside(self) -> bool:
        return bool(self.side.box.currentData() == "outside")

    def set_active(self, active: bool) -> None:
        self.clear()
        self.editor.workspace.view.set_tool(self._in_3d if active else None)

    def clear(self) -> bool:
        """Drop an unfinished outline, and return whether there was one."""
        drawn = bool(self._outline.points or self._in_3d.outline.points)
        self._outline.clear()
        self._in_3d.clear()
        self.slices.changed.emit()
        return drawn

    def cancel(self) -> bool:
        return self.clear() or super().cancel()

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        if view is not self._view or not self._outline.points:
            self.clear()
        self._view = view
        self._pointer = None
        self._outline.press(_in_slice(view, point, pane))
        view.update()
        return True

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        self._outline.drag(_in_slice(view, point, pane), _pixels_per_voxel(view, pane))
        view.update()

    def release(self, view: Slice, point: QPointF, pane: Box) -> None:
        if points := self._outline.release(_pixels_per_voxel(view, pane)):
            axis = view.plane.axis
            corners = [(each.y() - 0.5, each.x() - 0.5) for each in points]
            index = self.slices.cursor[axis] if self.depth.box.currentData() == "one" else None
            cut = functools.partial(scissors, outline=corners, axis=axis, outside=self.outside, index=index)
            self.editor.keep("Cut", lambda job, mask: cut(mask))
        view.update()

    def hover(self, view: Slice, point: QPointF | None, pane: Box) -> None:
        if view is self._view and self._outline.points:
            self._pointer = None if point is None else _in_slice(view, point, pane)
            view.update()

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        if view is not self._view or not self._outline.points:
            return
        points = self._outline.points + ([] if self._pointer is None else [self._pointer])
        polygon = view.slice_to_widget(pane).map(QPolygonF(points))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(QColor(255, 255, 255, 20))
        for pen in (QPen(QColor(0, 0, 0, 150), 3), QPen(QColor("white"), 1.2)):
            painter.setPen(pen)
            painter.drawPolygon(polygon)
            painter.drawEllipse(polygon.first(), 3, 3)


class _ViewScissors(ViewTool):
    def __init__(self, tool: ScissorsTool) -> None:
        self.outline = _Outline()
        self._tool = tool
        self._view = tool.editor.workspace.view

    def clear(self) -> None:
        self.outline.clear()
        self._view.set_outline(())

    def press(self, point: QPointF) -> bool:
        if not self.outline.points:
            self._tool.clear()
        self.outline.press(point)
        self._view.set_outline(self.outline.points)
        return True

    def drag(self, point: QPointF) -> None:
        self.outline.drag(point)
        self._view.set_outline(self.outline.points)

    def release(self, point: QPointF) -> None:
        if points := self.outline.release():
            cut = functools.partial(
                scissors_in_view,
                outline=[(each.x(), each.y()) for each in points],
                projection=self._view.projection(points[0]),
                outside=self._tool.outside,
            )
            self._tool.editor.keep("Cut", lambda job, mask: cut(mask))
        self._view.set_outline(self.outline.points)


def _in_slice(view: Slice, point: QPointF, pane: Box) -> QPointF:
    return view.slice_to_widget(pane).inverted()[0].map(point)


def _pixels_per_voxel(view: Slice, pane: Box) -> float:
    return float(np.sqrt(abs(view.slice_to_widget(pane).determinant())))
