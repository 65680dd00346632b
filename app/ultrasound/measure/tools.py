"""Drawing a new shape, and editing the selected one, with the mouse or the keys."""

import contextlib
import enum
from typing import NamedTuple

from PySide6.QtCore import QLineF, QObject, QPointF, Signal

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.errors import InputError
from echolume.measure import Distance, Ellipse, Polygon, Shape
from echolume.measure.shapes import MAX_CORNERS, Point

REACH = 6  # How near, in logical pixels, counts as on a point or a line.
_TRACE_STEP = 14
_MIN_DRAG = 3  # A click that moves by less than this only selects.


class Tool(enum.Enum):
    DISTANCE = "Distance"
    ELLIPSE = "Ellipse"
    POLYGON = "Polygon"
    CALIBRATE = "Calibrate"


class ShapeDrawer(QObject):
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
        self._store.discard_preview()
        self.tool = tool
        self.tool_changed.emit()

    def press(self, position: QPointF, placement: Placement) -> None:
        point = placement.nearest_in_frame(position)
        self._traced = False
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
            self._store.discard_preview()

    def _gap_to(self, index: int, point: Point, placement: Placement) -> float:
        return QLineF(placement.to_screen(*self._points[index]), placement.to_screen(*point)).length()

    def _add(self, point: Point) -> None:
        if len(self._points) < MAX_CORNERS - 1:
            self._points.append(point)
        self._show(self._points)

    def _show(self, points: list[Point]) -> None:
        assert self._store.worksheet
        ends = (points[0], points[-1])
        if self.tool is Tool.POLYGON:
            self._store.preview(Polygon(points + points[-1:] * (3 - len(points))), new=True)
        elif self.tool is Tool.ELLIPSE:
            self._store.preview(Ellipse.on_axis(*ends, self._store.worksheet.clip.aspect), new=True)
        else:
            self._store.preview(Distance(ends), new=True)

    def _finish(self, points: list[Point]) -> None:
        assert self.tool
        self._show(points)
        tool, self.tool = self.tool, None
        self._points.clear()
        self.tool_changed.emit()
        if tool is Tool.CALIBRATE:
            self.known_length_drawn.emit()
        else:
            self._store.commit(tool.value)


class _Grab(NamedTuple):
    shape: Shape
    position: QPointF
    point: Point


class ShapeEditor(QObject):
    """Edits the selected shape. A drag or a nudge moves the chosen handle, or else the whole shape."""

    changed = Signal()

    def __init__(self, store: MeasurementStore) -> None:
        super().__init__(store)
        self._store = store
        self._handle: int | None = None
        self._grab: _Grab | None = None
        store.interrupted.connect(self._reset)

    @property
    def handle_point(self) -> Point | None:
        current = self._store.current
        return current.shape.handles[self._handle] if current and self._handle is not None else None

    def grab(self, index: int, handle: int | None, position: QPointF, placement: Placement) -> None:
        self._store.select(index)
        self._grab = _Grab(self._store.measurements[index].shape, position, placement.to_frame(position))
        self._choose(handle)

    def drag(self, position: QPointF, placement: Placement) -> None:
        grab = self._grab
        if grab and (self._store.previewing or (position - grab.position).manhattanLength() >= _MIN_DRAG):
            x, y = placement.to_frame(position)
            self._shift(grab.shape, x - grab.point[0], y - grab.point[1])

    def release(self, position: QPointF, placement: Placement) -> None:
        self.drag(position, placement)
        if self._grab:
            self._grab = None
            self._commit("Move" if self._handle is None else "Edit")

    def nudge(self, dx: int, dy: int) -> None:
        if (current := self._store.current) and not self._grab:
            self._shift(current.shape, dx, dy)
            self._commit("Nudge", series=(self._store.selected, self._handle))

    def next_handle(self) -> None:
        if current := self._store.current:
            following = 0 if self._handle is None else self._handle + 1
            self._choose(following if following < len(current.shape.handles) else None)

    def toggle_corner(self, index: int, handle: int | None, position: QPointF, placement: Placement) -> None:
        """Remove a polygon's corner, or put one on an edge."""
        shape = self._store.measurements[index].shape
        point = placement.nearest_in_frame(position)
        corners = list(shape.points)
        edge, gap = shape.nearest_edge(point, placement.pixel_size)
        if not isinstance(shape, Polygon) or gap > REACH:
            return
        if handle is None:
            corners.insert(edge + 1, point)
        else:
            del corners[handle]
        if 3 <= len(corners) <= MAX_CORNERS:
            self._store.select(index)
            self._reset()
            self._store.preview(Polygon(corners))
            self._store.commit("Add Corner" if handle is None else "Remove Corner")

    def _shift(self, shape: Shape, dx: float, dy: float) -> None:
        assert self._store.worksheet
        clip = self._store.worksheet.clip
        with contextlib.suppress(InputError):  # Refuse a move after which a known length could not calibrate.
            self._store.preview(shape.dragged(self._handle, dx, dy, clip.shape, clip.aspect))

    def _commit(self, text: str, series: object = None) -> None:
        handle = self._handle
        self._store.commit(text, series=series)
        self._choose(handle)

    def _choose(self, handle: int | None) -> None:
        self._handle = handle
        self.changed.emit()

    def _reset(self) -> None:
        self._grab = None
        self._handle = None
