"""The view of one slice. It uses no OpenGL, so it works where the 3D view cannot."""

import functools
from collections.abc import Callable

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QWidget

from echolume.app.volume.slices import marks
from echolume.app.volume.slices.layers import SliceTool
from echolume.app.volume.slices.model import Comparison, SliceModel
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.viewport import Viewport
from echolume.array_types import Array
from echolume.formats.volume import Volume
from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.slices import Plane, Position, Voxel, rounded_window, windowed, windowed_difference

_GUTTER = 1
GESTURES = (
    ("Click a slice", "Move the crosshair, or drag the split"),
    ("Wheel on a slice", "Go through the slices; with Ctrl, zoom"),
    ("Shift+drag a slice", "Pan; so does the middle button"),
    ("Right-drag a slice", "Window sideways, level up and down"),
    ("Double-click a slice", "Enlarge it, or go back"),
)
ZOOM_STEP = 1.25
_NOTCH = 120
_GRIP_RADIUS = 6
_PIXELS_PER_WINDOW = 300  # A drag this long moves the level by a whole window, or quadruples the width.
_Button = Qt.MouseButton
_Modifier = Qt.KeyboardModifier


class SliceView(QWidget):
    """Draws the model's plane of this `number`, and responds to the mouse. Lengths are logical pixels."""

    hovered = Signal(object)  # The voxel under the pointer, or None.
    used = Signal()
    enlarge_requested = Signal()

    def __init__(self, model: SliceModel, number: int) -> None:
        super().__init__()
        self.model = model
        self.number = number
        self.viewport = Viewport()
        self._active = False
        self._images: dict[Comparison, QImage] = {}
        self._images_key: tuple[object, ...] = ()
        self._drag: Callable[[QPointF], None] | None = None
        self._held: tuple[SliceTool, Box] | None = None  # The tool that has the drag, and its pane.
        self._last_point = QPointF()
        self._wheel_angle = 0  # A touchpad sends parts of a notch.
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMouseTracking(True)
        make_focusable_view(self, "Slice", Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(120, 90)
        model.volume_changed.connect(self._reset)
        model.changed.connect(self.update)

    @property
    def plane(self) -> Plane:
        return self.model.planes[self.number]

    def set_active(self, active: bool) -> None:
        self._active = active
        self.update()

    def panes(self) -> list[Box]:
        """Return a pane for each of the model's contents. A pair is stacked if that shows it larger."""
        width, height = self.width(), self.height()
        if self.model.comparison is not Comparison.SIDE_BY_SIDE:
            return [Box(0, 0, width, height)] * len(self.model.contents)
        across, down = self.plane.size
        if min(width / 2 / across, height / down) * 1.2 >= min(width / across, height / 2 / down):
            half = width // 2 - _GUTTER
            return [Box(0, 0, half, height), Box(width - half, 0, half, height)]
        half = height // 2 - _GUTTER
        return [Box(0, 0, width, half), Box(0, height - half, width, half)]

    def painted_part(self, pane: Box) -> QRectF:
        """Return the part of a pane that layers have to draw."""
        return QRectF(*pane)

    def pane_at(self, point: QPointF) -> Box:
        first, last = self.panes()[0], self.panes()[-1]
        return last if point.x() >= last.left and point.y() >= last.top else first

    def slice_to_widget(self, pane: Box) -> QTransform:
        """Return the transform from a slice's (column, row), where a voxel's corners are whole numbers."""
        return QTransform(*self.plane.transform[:2].T.ravel().tolist()) * self._to_widget(pane)

    def position_at(self, point: QPointF, pane: Box) -> Position:
        """Return the place in this slice that a point shows. It may be outside the volume."""
        in_slice = self.slice_to_widget(pane).inverted()[0].map(point)
        position = [float(index) for index in self.model.cursor]
        rows, columns = self.plane.own_axes
        position[rows] = in_slice.y() - 0.5
        position[columns] = in_slice.x() - 0.5
        return position[0], position[1], position[2]

    def point_of(self, voxel: Position, pane: Box) -> QPointF:
        return self._to_widget(pane).map(QPointF(*self.plane.to_plane(voxel)))

    def voxel_at(self, point: QPointF, pane: Box) -> Voxel:
        position = self._to_widget(pane).inverted()[0].map(point)
        return self.plane.voxel_at(position.x(), position.y(), self.model.cursor)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        model = self.model
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(marks.BORDER))
            if model.volume is None:
                return
            panes = self.panes()
            divider = round(model.split * self.width())
            parts = [QRectF(*pane) for pane in panes]
            if model.comparison is Comparison.SPLIT:
                parts[0].setRight(divider)
                parts[1].setLeft(divider)
            for content, pane, part in zip(model.contents, panes, parts, strict=True):
                painter.setClipRect(part)
                painter.fillRect(part, Qt.GlobalColor.black)
                self._draw_slice(painter, self._image(model.volume, content), pane)
            painter.setClipping(False)
            if model.comparison is Comparison.SPLIT:
                marks.draw_divider(painter, divider, self.height())
            self._draw_labels(painter, model.volume, parts)

    def _reset(self, other_grid: bool) -> None:
        self._images_key = ()
        self.setAccessibleName(f"{self.plane.name} slice")
        if other_grid:
            width, height = self.plane.size
            self.viewport.set_frame(height, width, 1)

    def _to_widget(self, pane: Box) -> QTransform:
        """Return the transform from the plane's coordinates to the widget's."""
        box = self.viewport.frame_box(pane)
        zoom = self.viewport.zoom(pane)
        return QTransform(zoom, 0, 0, zoom, box.left, box.top)

    def _image(self, volume: Volume, content: Comparison) -> QImage:
        key = (self.model.cursor[self.plane.axis], self.model.level, self.model.width, self.model.revision)
        if key != self._images_key:
            self._images_key = key
            self._images = {}
        if content not in self._images:
            pixels = self._pixels(volume.original, content)
            rows, columns = pixels.shape
            self._images[content] = QImage(pixels.data, columns, rows, QImage.Format.Format_RGB32).copy()
        return self._images[content]

    def _pixels(self, original: Array, content: Comparison) -> np.ndarray:
        model = self.model
        values = self.plane.cut(original if content is Comparison.ORIGINAL else model.smoothed, model.cursor)
        if content is Comparison.DIFFERENCE:
            return windowed_difference(self.plane.cut(original, model.cursor), values, model.width)
        return windowed(values, model.level, model.width)

    def _draw_slice(self, painter: QPainter, image: QImage, pane: Box) -> None:
        transform = self.slice_to_widget(pane)
        columns, rows = image.width(), image.height()
        # An outline, or a slice with dark edges would have no shape. The image covers the line's inner half.
        painter.setPen(QPen(QColor(marks.BORDER), 2))
        painter.drawPolygon(transform.map(QPolygonF(QRectF(0, 0, columns, rows))))
        painter.save()
        painter.setTransform(transform, combine=True)
        image = self._averaged(painter, image)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.model.interpolated)
        painter.drawImage(0, 0, image)
        painter.restore()
        for layer in self.model.layers:
            painter.save()
            layer.paint(self, painter, pane)
            painter.restore()
        if self.model.crosshair:
            colours = {plane.axis: marks.PLANE_COLOURS[n] for n, plane in enumerate(self.model.planes)}
            y, x = (self.model.cursor[axis] + 0.5 for axis in self.plane.own_axes)
            lines = (((0, y), (columns, y)), ((x, 0), (x, rows)))
            for axis, ends in zip(self.plane.own_axes, lines, strict=True):
                centre, *points = (transform.map(QPointF(*point)) for point in ((x, y), *ends))
                marks.draw_crosshair(painter, centre, points, colours[axis])

    def _averaged(self, painter: QPainter, image: QImage) -> QImage:
        """Average voxels that are smaller than a pixel. Sampling them would exaggerate noise."""
        device = painter.deviceTransform()
        columns = max(1, round(image.width() * min(1, np.hypot(device.m11(), device.m12()))))
        rows = max(1, round(image.height() * min(1, np.hypot(device.m21(), device.m22()))))
        painter.scale(image.width() / columns, image.height() / rows)
        return image.scaled(columns, rows, mode=Qt.TransformationMode.SmoothTransformation)

    def _draw_labels(self, painter: QPainter, volume: Volume, parts: list[QRectF]) -> None:
        model = self.model
        divider = parts[1].left() if model.comparison is Comparison.SPLIT else None
        for pane in dict.fromkeys(self.panes()):
            marks.draw_letters(painter, QRectF(*pane), self.plane.letters, divider)
        title = f"{self.plane.name}  {'kji'[self.plane.axis]} {model.cursor[self.plane.axis]}"
        marks.draw_title(painter, QRectF(self.rect()), title, marks.PLANE_COLOURS[self.number], self._active)
        if len(parts) > 1:
            for content, part in zip(model.contents, parts, strict=True):
                label = model.label_of(content)
                colour = marks.PLAIN if label == "Original" else marks.PROCESSED
                marks.draw_text(painter, part, marks.BOTTOM_LEFT, label, colour)
        if volume.header.calibrated:
            last = self.panes()[-1]
            pixels_per_mm = self.viewport.zoom(last) / min(volume.spacing)
            marks.draw_scale_bar(painter, QRectF(*last), pixels_per_mm)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """Zoom about a point, or by default about the crosshair."""
        if self.model.volume is not None:
            about = about or self.point_of(self.model.cursor, self.panes()[0])
            pane = self.pane_at(about)
            self.viewport.set_zoom(self.viewport.zoom(pane) * factor, pane, (about.x(), about.y()))
            self.update()

    def fit(self) -> None:
        self.viewport.fit()
        self.update()

    def move_by(self, right: float, down: float) -> None:
        self.viewport.move_by(right, down, self.panes()[0])
        self.update()

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        self.used.emit()

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QtGui.QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        if self.model.volume is None:
            return
        self.used.emit()
        if event.modifiers() & _Modifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / _NOTCH), event.position())
        else:
            self._wheel_angle += event.angleDelta().y()
            notches = int(self._wheel_angle / _NOTCH)
            self._wheel_angle -= notches * _NOTCH
            self.model.page(self.plane, notches)
        self._hover(event.position())

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        if self.model.volume is None:
            return
        self.used.emit()
        point = self._last_point = event.position()
        if event.button() == _Button.RightButton:
            self._drag = self._drag_window
        elif event.button() == _Button.MiddleButton or event.modifiers() & _Modifier.ShiftModifier:
            self._drag = self._pan
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
        elif self._is_on_split(point):
            self._drag = self._drag_split
        elif tool := self._press_tool(point):
            self._held = tool, self.pane_at(point)
            self._drag = functools.partial(tool.drag, self, pane=self.pane_at(point))
        else:
            self._drag = functools.partial(self._point_at, self.pane_at(point))
            self._drag(point)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        if self.model.volume is None:
            return
        point = event.position()
        if self._drag is None:
            on_split = self._is_on_split(point)
            self.setCursor(Qt.CursorShape.SplitHCursor if on_split else self._cursor_at(point))
            if self.model.tool:
                self.model.tool.hover(self, point, self.pane_at(point))
        else:
            self._drag(point)
        self._last_point = point
        self._hover(point)

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self._drag = None
        self.setCursor(self._cursor_at(event.position()))
        if self._held:
            tool, pane = self._held
            self._held = None
            tool.release(self, event.position(), pane)

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if event.button() == _Button.LeftButton and self.model.tool is None:
            self.enlarge_requested.emit()
        else:
            self.mousePressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)
        if self.model.tool:
            self.model.tool.hover(self, None, self.panes()[0])

    def _press_tool(self, point: QPointF) -> SliceTool | None:
        """Return the tool or the handles that take a press."""
        tools = [self.model.tool] if self.model.tool else self.model.handles
        return next((tool for tool in tools if tool.press(self, point, self.pane_at(point))), None)

    def _cursor_at(self, point: QPointF) -> Qt.CursorShape:
        if self.model.tool:
            return self.model.tool.cursor
        if self.model.volume is not None:
            for handles in self.model.handles:
                if (shape := handles.cursor_at(self, point, self.pane_at(point))) is not None:
                    return shape
        return Qt.CursorShape.CrossCursor

    def _hover(self, point: QPointF) -> None:
        self.hovered.emit(self.voxel_at(point, self.pane_at(point)))

    def _is_on_split(self, point: QPointF) -> bool:
        near = abs(point.x() - self.model.split * self.width()) <= _GRIP_RADIUS
        return near and self.model.comparison is Comparison.SPLIT

    def _point_at(self, pane: Box, point: QPointF) -> None:
        self.model.set_cursor(self.voxel_at(point, pane))

    def _pan(self, point: QPointF) -> None:
        moved = point - self._last_point
        self.viewport.pan(moved.x(), moved.y(), self.panes()[0])
        self.update()

    def _drag_split(self, point: QPointF) -> None:
        self.model.change(split=min(max(point.x() / self.width(), 0.01), 0.99))

    def _drag_window(self, point: QPointF) -> None:
        moved = (point - self._last_point) / _PIXELS_PER_WINDOW
        level = self.model.level + moved.y() * self.model.width
        self.model.set_window(*rounded_window(level, self.model.width * 4 ** moved.x()))
