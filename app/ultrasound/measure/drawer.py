"""Drawing a new shape, with the mouse or the keys."""

import numpy as np
from PySide6.QtCore import QLineF, QObject, QPointF, Signal

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.ultrasound.measure.tools import Tool
from echolume.app.widgets.calipers import REACH
from echolume.measure import Angle, Arrow, Distance, Ellipse, Envelope, Marker, Polygon, Shape, Text
from echolume.measure.geometry import simplified
from echolume.measure.shapes import MAX_CORNERS, Point

# These four are in logical pixels.
_POLYGON_STEP = 14
_ENVELOPE_STEP = 1
_ENVELOPE_TOLERANCE = 0.75
_ERASING = 10  # Tracing back by more than this rubs an envelope out, as on a scanner.
_LEAST_POINTS = {Tool.POLYGON: 3, Tool.ENVELOPE: 2}  # For the tools that take any number.
_ONE_POINT = (Tool.POINT, Tool.TEXT)


class ShapeDrawer(QObject):
    """Draws a shape by dragging or by clicks. The tool ends with the shape, so the mouse edits again."""

    tool_changed = Signal()
    known_length_drawn = Signal()  # The store's preview is a line that needs its true length.
    text_placed = Signal()  # The store's preview is a text that needs its words.
    m_mode_drawn = Signal()  # The selected measurement is the line for an M-mode.

    def __init__(self, store: MeasurementStore) -> None:
        super().__init__(store)
        self.tool: Tool | None = None
        self._store = store
        self._points: list[Point] = []
        self._traced = False
        store.interrupted.connect(self._points.clear)

    @property
    def started(self) -> bool:
        return bool(self._points)

    def choose(self, tool: Tool | None) -> None:
        self._store.discard_preview()
        self.tool = tool
        self.tool_changed.emit()

    def press(self, position: QPointF, placement: Placement) -> None:
        point = placement.nearest_in_frame(position)
        self._traced = False
        if (
            self.tool is Tool.POLYGON
            and len(self._points) >= 3
            and self._gap_to(0, point, placement) <= REACH
        ):
            self.close()
        elif not self._points or (self.tool in _LEAST_POINTS and self._gap_to(-1, point, placement) > 1):
            self._add(point)
        else:
            self.follow(position, placement)

    def drag(self, position: QPointF, placement: Placement) -> None:
        point = placement.nearest_in_frame(position)
        gap = self._gap_to(-1, point, placement) if self._points else 0
        if self.tool is Tool.POLYGON and gap >= _POLYGON_STEP:
            self._traced = True
            self._add(point)
        elif self.tool is Tool.ENVELOPE and gap >= (_ENVELOPE_STEP if self._traced else REACH):
            self._traced = True
            self._erase_back_to(point, placement)
            self._add(point)
        else:
            self.follow(position, placement)

    def follow(self, position: QPointF, placement: Placement) -> None:
        if self._points:
            self._show([*self._points, placement.nearest_in_frame(position)])

    def release(self, position: QPointF, placement: Placement) -> None:
        if not self._points:
            return
        point = placement.nearest_in_frame(position)
        if self.tool in _ONE_POINT:
            self._finish([point])
        elif self.tool is Tool.POLYGON:
            if self._traced and self._gap_to(0, point, placement) <= 2 * _POLYGON_STEP:
                self.close()
        elif self.tool is Tool.ENVELOPE:
            if self._traced:
                self._finish(_tidied([*self._points, point], placement))
        elif self._gap_to(-1, point, placement) > REACH / 2:
            if self.tool is Tool.ANGLE and len(self._points) == 1:
                self._add(point)
            else:
                self._finish([*self._points, point])

    def close(self) -> None:
        """End a polygon or an envelope, if it has enough points."""
        if self.tool in _LEAST_POINTS and len(self._points) >= _LEAST_POINTS[self.tool]:
            self._finish(self._points)

    def remove_last_point(self) -> None:
        del self._points[-1:]
        if self._points:
            self._show(self._points)
        else:
            self._store.discard_preview()

    def _gap_to(self, index: int, point: Point, placement: Placement) -> float:
        return QLineF(placement.to_screen(*self._points[index]), placement.to_screen(*point)).length()

    def _add(self, point: Point) -> None:
        if len(self._points) < MAX_CORNERS - 1:
            self._points.append(point)
        self._show(self._points)

    def _erase_back_to(self, point: Point, placement: Placement) -> None:
        start = self._points[0][0]
        reaches = np.abs([x - start for x, _ in self._points])
        reach = abs(point[0] - start)
        if (reaches.max() - reach) * placement.pixel_size[1] > _ERASING:
            del self._points[int((reaches > reach).argmax()) :]

    def _show(self, points: list[Point]) -> None:
        self._store.preview(self._shape(points), new=True)

    def _shape(self, points: list[Point]) -> Shape:
        """Return the tool's shape. The last point stands in for those that are still missing."""
        assert self._store.worksheet
        ends = (points[0], points[-1])
        three = points + points[-1:] * (3 - len(points))
        match self.tool:
            case Tool.POLYGON:
                return Polygon(three)
            case Tool.ANGLE:
                return Angle(three)
            case Tool.ENVELOPE:
                return Envelope(points if len(points) > 1 else ends)
            case Tool.ELLIPSE:
                return Ellipse.on_axis(*ends, self._store.worksheet.clip.aspect)
            case Tool.ARROW:
                return Arrow(ends)
            case Tool.POINT:
                return Marker(points[-1])
            case Tool.TEXT:
                return Text(points[-1])
        return Distance(ends)

    def _finish(self, points: list[Point]) -> None:
        assert self.tool
        self._show(points)
        tool, self.tool = self.tool, None
        self._points.clear()
        self.tool_changed.emit()
        if tool is Tool.CALIBRATE:
            self.known_length_drawn.emit()
        elif tool is Tool.TEXT:
            self.text_placed.emit()
        else:
            self._store.commit(tool.value)
            if tool is Tool.M_MODE:
                self.m_mode_drawn.emit()


def _tidied(points: list[Point], placement: Placement) -> list[Point]:
    """Return a traced envelope with few enough points to edit, and without the hand's small steps back."""
    path = np.array(points)
    forward = 1 if path[-1, 0] >= path[0, 0] else -1
    path[:, 0] = forward * np.maximum.accumulate(forward * path[:, 0])
    kept = simplified(path * placement.pixel_size[::-1], _ENVELOPE_TOLERANCE)
    return [(x, y) for x, y in path[kept].tolist()]
