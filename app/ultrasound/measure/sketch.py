"""Drawing a new shape, and editing the selected one, with the mouse or the keys."""

import enum

from PySide6.QtCore import QLineF, QObject, QPointF, Signal

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.measure import Distance, Ellipse, Polygon
from echolume.measure.shapes import MAX_CORNERS, Point

REACH = 6  # How near, in logical pixels, counts as on a point or a line.
_TRACE_STEP = 14


class Tool(enum.Enum):
    DISTANCE = "Distance"
    ELLIPSE = "Ellipse"
    POLYGON = "Polygon"
    CALIBRATE = "Calibrate"


class Sketch(QObject):
    """Draws a shape by dragging or by clicks. The tool ends with the shape, so the mouse edits again."""

    tool_changed = Signal()
    known_length_drawn = Signal()  # The store's preview is a line that needs its true length.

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
        self._store.withdraw()
        self.tool = tool
        self.tool_changed.emit()

    def press(self, position: QPointF, placement: Placement) -> None:
        point, self._traced = placement.nearest_in_frame(position), False
        polygon = self.tool is Tool.POLYGON
        if polygon and len(self._points) >= 3 and self._gap_to(0, point, placement) <= REACH:
            self.close()
        elif not self._points or (polygon and self._gap_to(-1, point, placement) > 1):
            self._add(point)
        else:
            self.follow(position, placement)

    def drag(self, position: QPointF, placement: Placement) -> None:
        point = placement.nearest_in_frame(position)
        if self.tool is Tool.POLYGON and self._points and self._gap_to(-1, point, placement) >= _TRACE_STEP:
            self._traced = True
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
        from_start = self._gap_to(0, point, placement)
        if self.tool is not Tool.POLYGON and from_start > REACH / 2:
            self._finish([self._points[0], point])
        elif self._traced and from_start <= 2 * _TRACE_STEP:
            self.close()

    def close(self) -> None:
        """End a polygon, if it has enough corners."""
        if len(self._points) >= 3:
            self._finish(self._points)

    def remove_last_point(self) -> None:
        del self._points[-1:]
        if self._points:
            self._show(self._points)
        else:
            self._store.withdraw()

    def _gap_to(self, index: int, point: Point, placement: Placement) -> float:
        return QLineF(placement.to_screen(*self._points[index]), placement.to_screen(*point)).length()

    def _add(self, point: Point) -> None:
        if len(self._points) < MAX_CORNERS - 1:
            self._points.append(point)
        self._show(self._points)

    def _show(self, points: list[Point]) -> None:
        assert self._store.sheet
        ends = (points[0], points[-1])
        if self.tool is Tool.POLYGON:
            self._store.propose(Polygon(points + points[-1:] * (3 - len(points))), new=True)
        elif self.tool is Tool.ELLIPSE:
            self._store.propose(Ellipse.on_axis(*ends, self._store.sheet.clip.aspect), new=True)
        else:
            self._store.propose(Distance(ends), new=True)

    def _finish(self, points: list[Point]) -> None:
        assert self.tool
        self._show(points)
        tool, self.tool = self.tool, None
        self._points.clear()
        self.tool_changed.emit()
        if tool is Tool.CALIBRATE:
            self.known_length_drawn.emit()
        else:
            self._store.accept(tool.value)
