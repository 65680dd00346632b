"""Drawing a new shape, by dragging or by clicks."""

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
    """The tool is put down when a shape is done, so that the mouse edits and pans again."""

    tool_changed = Signal()
    known_length_drawn = Signal()  # The notebook's proposal is a line that waits for its length.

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
        if self.tool is Tool.POLYGON and len(self._points) >= 3 and self._gap(0, point, placement) <= REACH:
            self.close()
        elif not self._points or (self.tool is Tool.POLYGON and self._gap(-1, point, placement) > 1):
            self._add(point)
        else:
            self.follow(position, placement)

    def drag(self, position: QPointF, placement: Placement) -> None:
        point = placement.nearest_in_frame(position)
        if self.tool is Tool.POLYGON and self._points and self._gap(-1, point, placement) >= _TRACE_STEP:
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
        from_start = self._gap(0, point, placement)
        if self.tool is not Tool.POLYGON and from_start > REACH / 2:
            self._finish([self._points[0], point])
        elif self._traced and from_start <= 2 * _TRACE_STEP:
            self.close()

    def close(self) -> None:
        """End a polygon, if it has corners enough."""
        if len(self._points) >= 3:
            self._finish(self._points)

    def take_back(self) -> None:
        del self._points[-1:]
        if self._points:
            self._show(self._points)
        else:
            self._store.withdraw()

    def _gap(self, index: int, point: Point, placement: Placement) -> float:
        return QLineF(placement.to_screen(*self._points[index]), placement.to_screen(*point)).length()

    def _add(self, point: Point) -> None:
        if len(self._points) < MAX_CORNERS - 1:
            self._points.append(point)
        self._show(self._points)

    def _show(self, points: list[Point]) -> None:
        store, ends = self._store, (points[0], points[-1])
        assert store.sheet
        if self.tool is Tool.POLYGON:
            store.propose(Polygon(points + points[-1:] * (3 - len(points))), new=True)
        elif self.tool is Tool.ELLIPSE:
            store.propose(Ellipse.on_axis(*ends, store.sheet.clip.aspect), new=True)
        else:
            store.propose(Distance(ends), new=True)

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
