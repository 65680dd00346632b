"""The 3D view: what it shows, and how the mouse and the keys move it."""

import math
from typing import Any

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from echolume.app.volume.raycast import overlay
from echolume.app.volume.raycast.renderer import Part
from echolume.app.volume.raycast.surface import RaycastSurface
from echolume.app.widgets.settings_form import SettingsModel
from echolume.gl_interop.overlays import Line, Stamp
from echolume.volume_view.appearance import Lighting
from echolume.volume_view.camera import Camera, first_camera
from echolume.volume_view.presets import first_appearance
from echolume.volume_view.rays import Pane, RenderState
from echolume.volume_view.summary import VolumeSummary

ZOOM_STEP = 1.2
_TURN = math.pi / 2  # For a drag from the middle to the edge.
_KEY_TURN, _KEY_PAN = math.radians(10), 0.1
_GRIP_REACH = 10  # Logical pixels to either side of the split.
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class RaycastView(RaycastSurface):
    """`camera`, `appearance` and `lighting` are models that others may change."""

    picked = Signal(int, int, int)  # k, j and i.
    volume_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.summary: VolumeSummary | None = None
        self.camera, self.lighting = SettingsModel(self, Camera()), SettingsModel(self, Lighting())
        self.appearance: SettingsModel[Any] = SettingsModel(self, None)  # None until there is a volume.
        self.comparison, self.split = "smoothed", 0.5
        self._cursor: tuple[int, int, int] | None = None
        self._dragged_from: QPointF | None = None
        self._dragging_split = False
        for model in (self.camera, self.appearance, self.lighting):
            model.changed.connect(self.redraw)
        self.setAccessibleName("3D view")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setMinimumSize(160, 120)

    def set_volume(self, summary: VolumeSummary) -> None:
        """Take the first view of a volume. Nothing is shown until its picture comes."""
        self.summary, self._cursor = summary, None
        self._clear()
        self.appearance.set_settings(first_appearance(summary))
        self.reset_camera()
        self.volume_changed.emit()

    def reset_camera(self) -> None:
        self.move_camera(first_camera(self.summary) if self.summary else Camera())

    def move_camera(self, camera: Camera) -> None:
        """The projection stays."""
        self.camera.change(back=camera.back, up=camera.up, target=camera.target, reach=camera.reach)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        self.move_camera(self.camera.settings.zoomed(factor, self._on_screen(about) if about else (0, 0)))

    def set_comparison(self, comparison: str) -> None:
        """One of "smoothed", "original", "side-by-side" and "split". The original goes on the left."""
        if comparison != self.comparison:
            self.comparison = comparison
            self.redraw()

    def set_cursor(self, voxel: tuple[int, int, int] | None) -> None:
        self._cursor = voxel
        self.update()

    def render_state(self) -> RenderState | None:
        if self.summary is None:
            return None
        return RenderState(
            self.summary.stage, self.camera.settings, self.appearance.settings, self.lighting.settings
        )

    def parts(self) -> list[Part]:
        width, height = self.device_size()
        whole, original = Pane(0, width, height), self.original if self.original.wanted else self.smoothed
        if self.comparison == "side-by-side":
            half = width // 2
            left, right = Pane(0, half, height), Pane(half, width - half, height)
            return [Part(original, left, 0, half), Part(self.smoothed, right, half, width)]
        if self.comparison == "split":
            split = round(self.split * width)
            return [Part(original, whole, 0, split), Part(self.smoothed, whole, split, width)]
        return [Part(original if self.comparison == "original" else self.smoothed, whole, 0, width)]

    def annotations(self, render_state: RenderState) -> tuple[list[Line], list[Stamp]]:
        ratio, parts, lines = self.devicePixelRatioF(), self.parts(), []
        for pane in dict.fromkeys(part.pane for part in parts):
            lines += overlay.crop_lines(render_state, pane, ratio)
            lines += overlay.cursor_lines(render_state, pane, ratio, self._cursor) if self._cursor else []
        if len(parts) > 1:
            last = parts[1]
            lines += overlay.divider_lines(
                last.left, last.pane.height, ratio, movable=self.comparison == "split"
            )
        return lines, [overlay.marker(render_state, ratio)]

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
            return True
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.key() in _ARROWS
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _ARROWS:
            super().keyPressEvent(event)
            return
        (right, up), camera = _ARROWS[Qt.Key(event.key())], self.camera.settings
        if event.modifiers() & _SHIFT:
            self.move_camera(camera.panned(right * _KEY_PAN, up * _KEY_PAN))
        else:
            self.move_camera(camera.orbited(right * _KEY_TURN, up * _KEY_TURN))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_from, self._dragging_split = event.position(), self._is_on_split(event.position())
        if not self._dragging_split:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, before = event.position(), self._dragged_from
        if before is None:
            self.setCursor(
                Qt.CursorShape.SplitHCursor if self._is_on_split(point) else Qt.CursorShape.ArrowCursor
            )
            return
        self._dragged_from, camera, part = point, self.camera.settings, self._part_at(before)
        (x, y), (from_x, from_y) = self._on_screen(point, part), self._on_screen(before, part)
        if self._dragging_split:
            self.split = min(max(point.x() / self.width(), 0.01), 0.99)
            self.redraw()
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.zoom_by(4 ** (y - from_y))
        elif event.buttons() & Qt.MouseButton.MiddleButton or event.modifiers() & _SHIFT:
            self.move_camera(camera.panned(x - from_x, y - from_y))
        elif event.modifiers() & _CONTROL:
            self.move_camera(camera.rolled(math.atan2(y, x) - math.atan2(from_y, from_x)))
        else:
            self.move_camera(camera.orbited(_TURN * (x - from_x), _TURN * (y - from_y)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = None
        self.unsetCursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        render_state, point = self.render_state(), event.position()
        if not (render_state and self.renderer and event.button() == Qt.MouseButton.LeftButton):
            return
        part, pixel = self._part_at(point), self._in_pixels(point)
        if self.make_current() and (voxel := self.renderer.pick(render_state, part, pixel)):
            self.picked.emit(*voxel)

    def _in_pixels(self, point: QPointF) -> tuple[float, float]:
        ratio = self.devicePixelRatioF()
        return point.x() * ratio, (self.height() - point.y()) * ratio

    def _part_at(self, point: QPointF) -> Part:
        parts = self.parts()
        return parts[-1] if self._in_pixels(point)[0] >= parts[-1].left else parts[0]

    def _on_screen(self, point: QPointF, part: Part | None = None) -> tuple[float, float]:
        x, y, _ = ((part or self._part_at(point)).pane.to_screen @ (*self._in_pixels(point), 1)).tolist()
        return x, y

    def _is_on_split(self, point: QPointF) -> bool:
        return self.comparison == "split" and abs(point.x() - self.split * self.width()) <= _GRIP_REACH
