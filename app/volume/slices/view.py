"""A slice view: the mouse on a slice."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from echolume.app.volume.comparison import Comparison
from echolume.app.volume.slices.canvas import SliceCanvas
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.focus import make_focusable_view
from echolume.gl_interop.frame_renderer import Box
from echolume.volume_view.slices_grey import rounded_window

GESTURES = (
    ("Click a slice", "Move the crosshair, or drag the split"),
    ("Wheel on a slice", "Go through the slices; with Ctrl, zoom"),
    ("Shift+drag a slice", "Pan; so does the middle button"),
    ("Right-drag a slice", "Window sideways, level up and down"),
    ("Double-click a slice", "Enlarge it, or go back"),
)
ZOOM_STEP = 1.25
_NOTCH = 120
_GRIP_REACH = 6
_PIXELS_PER_WINDOW = 300  # A drag this long moves the level by a whole window, or quadruples the width.

_Button, _Modifier = Qt.MouseButton, Qt.KeyboardModifier


class SliceView(SliceCanvas):
    hovered = Signal(object)  # The voxel under the pointer, or None.
    used = Signal()
    enlarge_asked = Signal()

    def __init__(self, model: SliceModel, number: int) -> None:
        super().__init__(model, number)
        self._drag: Callable[[QPointF], None] | None = None
        self._last = QPointF()
        self._turned = 0  # A touchpad sends parts of a notch.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMouseTracking(True)
        make_focusable_view(self, "Slice", Qt.FocusPolicy.TabFocus)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """Without a point, about the crosshair."""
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

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.used.emit()

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.model.volume is None:
            return
        self.used.emit()
        if event.modifiers() & _Modifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / _NOTCH), event.position())
        else:
            self._turned += event.angleDelta().y()
            notches = int(self._turned / _NOTCH)
            self._turned -= notches * _NOTCH
            self.model.page(self.plane, notches)
        self._hover(event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.model.volume is None:
            return
        self.used.emit()
        point = self._last = event.position()
        if event.button() == _Button.RightButton:
            self._drag = self._drag_window
        elif event.button() == _Button.MiddleButton or event.modifiers() & _Modifier.ShiftModifier:
            self._drag = self._pan
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
        elif self._is_on_split(point):
            self._drag = self._drag_split
        else:
            self._drag = functools.partial(self._point_at, self.pane_at(point))
            self._drag(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.model.volume is None:
            return
        point = event.position()
        if self._drag is None:
            self.setCursor(
                Qt.CursorShape.SplitHCursor if self._is_on_split(point) else Qt.CursorShape.CrossCursor
            )
        else:
            self._drag(point)
        self._last = point
        self._hover(point)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag = None
        self.setCursor(Qt.CursorShape.CrossCursor)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == _Button.LeftButton:
            self.enlarge_asked.emit()
        else:
            self.mousePressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def _hover(self, point: QPointF) -> None:
        self.hovered.emit(self.voxel_at(point, self.pane_at(point)))

    def _is_on_split(self, point: QPointF) -> bool:
        near = abs(point.x() - self.model.split * self.width()) <= _GRIP_REACH
        return near and self.model.comparison is Comparison.SPLIT

    def _point_at(self, pane: Box, point: QPointF) -> None:
        self.model.set_cursor(self.voxel_at(point, pane))

    def _pan(self, point: QPointF) -> None:
        self.viewport.pan(point.x() - self._last.x(), point.y() - self._last.y(), self.panes()[0])
        self.update()

    def _drag_split(self, point: QPointF) -> None:
        self.model.change(split=min(max(point.x() / self.width(), 0.01), 0.99))

    def _drag_window(self, point: QPointF) -> None:
        model, moved = self.model, (point - self._last) / _PIXELS_PER_WINDOW
        model.set_window(*rounded_window(model.level + moved.y() * model.width, model.width * 4 ** moved.x()))
