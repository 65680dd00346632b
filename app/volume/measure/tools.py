"""Drawing a measurement on the slices, and dragging its points."""

from dataclasses import replace

from PySide6.QtCore import QLineF, QPointF, Qt

from echolume.app.volume.measure.layer import MeasureLayer, is_in_slice
from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.volume.slices.layers import Slice, SliceHandles, SliceTool
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.calipers import REACH
from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.measurements import VolumeMeasurement
from echolume.volume_view.slices import Position


def _position(slices: SliceModel, view: Slice, point: QPointF, pane: Box) -> Position:
    """Return the place under the pointer, kept within the volume."""
    assert slices.volume is not None
    sides = zip(view.position_at(point, pane), slices.volume.shape, strict=True)
    k, j, i = (round(min(max(index, -0.5), side - 0.501), 3) for index, side in sides)
    return k, j, i


class DrawingTool(SliceTool):
    """Takes `count` points, by clicks or a drag. They may lie in different slices."""

    def __init__(self, model: MeasurementModel, slices: SliceModel, kind: str, count: int) -> None:
        self._model = model
        self._slices = slices
        self._kind = kind
        self._count = count
        self._points: list[Position] = []
        self._pressed_at = QPointF()

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        self._pressed_at = point
        if not self._points:
            self._points.append(_position(self._slices, view, point, pane))
            self._model.select(None)
        self.hover(view, point, pane)
        return True

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        self.hover(view, point, pane)

    def hover(self, view: Slice, point: QPointF | None, pane: Box) -> None:
        if self._points and point is not None:
            points = (*self._points, _position(self._slices, view, point, pane))
            self._model.preview((*self._model.measurements, self._measurement(points)))

    def release(self, view: Slice, point: QPointF, pane: Box) -> None:
        if not self._points:
            return
        last = self._points[-1]
        # A hand that shakes during a click gives no second point.
        barely_moved = 0 < QLineF(point, self._pressed_at).length() < REACH
        at_last = QLineF(point, view.point_of(last, pane)).length() < (REACH if barely_moved else 0.5)
        if at_last and is_in_slice(last, view, self._slices.cursor):
            return
        self._points.append(_position(self._slices, view, point, pane))
        if len(self._points) == self._count:
            measurements = (*self._model.measurements, self._measurement(tuple(self._points)))
            self._points = []
            self._model.edit(self._kind, measurements, len(measurements) - 1)
            self._slices.set_tool(None)

    def cancel(self) -> bool:
        begun = bool(self._points)
        self._points = []
        self._model.preview(None)
        return begun

    def _measurement(self, points: tuple[Position, ...]) -> VolumeMeasurement:
        return VolumeMeasurement(self._model.free_name(self._kind[0]), points)


class PointHandles(SliceHandles):
    def __init__(self, model: MeasurementModel, slices: SliceModel, layer: MeasureLayer) -> None:
        self._model = model
        self._slices = slices
        self._layer = layer
        self._held: tuple[int, int] | None = None  # A measurement's index, and its point's.
        model.changed.connect(self._drop)

    def cursor_at(self, view: Slice, point: QPointF, pane: Box) -> Qt.CursorShape | None:
        return Qt.CursorShape.SizeAllCursor if self._nearest(view, point, pane) else None

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        self._held = self._nearest(view, point, pane)
        if self._held:
            self._model.select(self._held[0])
        return self._held is not None

    def drag(self, view: Slice, point: QPointF, pane: Box) -> None:
        if self._held:
            index, moved = self._held
            measurement = self._model.measurements[index]
            points = list(measurement.points)
            points[moved] = _position(self._slices, view, point, pane)
            self._model.preview(self._model.with_one(index, replace(measurement, points=tuple(points))))

    def release(self, view: Slice, point: QPointF, pane: Box) -> None:
        if self._held:
            self._model.edit("Move", self._model.shown, self._held[0])
        self._drop()

    def _drop(self) -> None:
        self._held = None

    def _nearest(self, view: Slice, point: QPointF, pane: Box) -> tuple[int, int] | None:
        near = [
            (distance, index, number)
            for index, measurement in enumerate(self._model.measurements if self._layer.shown else ())
            for number, each in enumerate(measurement.points)
            if is_in_slice(each, view, self._slices.cursor)
            and (distance := QLineF(point, view.point_of(each, pane)).length()) <= REACH
        ]
        return min(near)[1:] if near else None
