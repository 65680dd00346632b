"""The 3D view: what it shows, and how the mouse and the keys move it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from echolume.app.volume.raycast import overlay
from echolume.app.volume.raycast.layers import ViewLayer, ViewTool
from echolume.app.volume.raycast.renderer import Part, arrange_parts
from echolume.app.volume.raycast.surface import RaycastSurface
from echolume.app.volume.slices.model import Comparison
from echolume.app.widgets.focus import overrides_shortcut
from echolume.app.widgets.settings_form import SettingsModel
from echolume.app.widgets.zoom import ARROWS
from echolume.gl_interop.overlays import Line, Sprite
from echolume.volume_view.appearance import Appearance, Lighting, SegmentAppearance
from echolume.volume_view.camera import Camera, initial_camera
from echolume.volume_view.presets import initial_appearance
from echolume.volume_view.rays import Pane, RenderState, voxel_projection
from echolume.volume_view.slices import Voxel
from echolume.volume_view.summary import VolumeSummary

ZOOM_STEP = 1.2
_TURN = math.pi / 2  # For a drag from the middle to the edge.
_KEY_TURN = math.radians(10)
_KEY_PAN = 0.1
_GRIP_RADIUS = 10  # Logical pixels to either side of the split.
_Modifier = Qt.KeyboardModifier


class RaycastView(RaycastSurface):
    """The interactive 3D view. `camera`, `appearance` and `lighting` are models that others may change."""

    picked = Signal(int, int, int)  # k, j and i.
    volume_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.summary: VolumeSummary | None = None
        self.camera = SettingsModel(self, Camera())
        self.lighting = SettingsModel(self, Lighting())
        self.appearance = SettingsModel(self, Appearance())
        self.comparison = Comparison.SMOOTHED
        self.split = 0.5
        self.segment_appearance: SegmentAppearance | None = None
        self.layers: list[ViewLayer] = []
        self.tool: ViewTool | None = None
        self._held: ViewTool | None = None  # The tool that has the present drag.
        self._outline: tuple[QPointF, ...] = ()
        self._cursor: Voxel | None = None
        self._dragged_from: QPointF | None = None
        self._dragging_split = False
        for model in (self.camera, self.appearance, self.lighting):
            model.changed.connect(self.redraw)
        self.setAccessibleName("3D view")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setMinimumSize(160, 120)

    def set_volume(self, summary: VolumeSummary) -> None:
        """Reset the camera and the appearance for a new volume. Nothing is drawn until its voxels arrive."""
        self.summary = summary
        self._cursor = None
        self._clear()
        self.appearance.set_settings(initial_appearance(summary))
        self.reset_camera()
        self.volume_changed.emit()

    def reset_camera(self) -> None:
        self.move_camera(initial_camera(self.summary) if self.summary else Camera())

    def move_camera(self, camera: Camera) -> None:
        """Take this camera's pose, but keep the projection."""
        self.camera.set_settings(replace(camera, perspective=self.camera.settings.perspective))

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        self.move_camera(self.camera.settings.zoomed(factor, self._on_screen(about) if about else (0, 0)))

    def set_comparison(self, comparison: Comparison) -> None:
        """Set any comparison but `DIFFERENCE`. The original goes on the left."""
        if comparison != self.comparison:
            self.comparison = comparison
            self.redraw()

    def set_cursor(self, voxel: Voxel | None) -> None:
        self._cursor = voxel
        self.update()

    def set_tool(self, tool: ViewTool | None) -> None:
        """Give the left button to a tool, or with None back to turning. Its drag and outline are dropped."""
        if tool is not self.tool:
            self.tool = tool
            self._held = None
            self.set_outline(())
            self.setCursor(self._idle_cursor())

    def set_outline(self, points: Sequence[QPointF]) -> None:
        """Draw a closed outline through points of the widget, or with no points remove it."""
        self._outline = tuple(points)
        self.update()

    def projection(self, point: QPointF) -> np.ndarray:
        """Return the matrix from (i, j, k, 1) to (x·w, y·w, depth, w), in the pane that holds `point`.

        x and y are the widget's coordinates. See `voxel_projection`.
        """
        state = self.render_state()
        assert state is not None
        ratio = self.devicePixelRatioF()
        return voxel_projection(state, Pane(*(length / ratio for length in self._part_at(point).pane)))

    def render_state(self) -> RenderState | None:
        if self.summary is None:
            return None
        settings = (self.camera.settings, self.appearance.settings, self.lighting.settings)
        segments = self.segment_appearance if self.segments.wanted else None
        return RenderState(self.summary.space, *settings, segments)

    def parts(self) -> list[Part]:
        return arrange_parts(self.original, self.smoothed, self.comparison, self.split, self.device_size())

    def marks(self) -> overlay.Marks:
        polylines = tuple(polyline for layer in self.layers for polyline in layer.polylines())
        return overlay.Marks(self._cursor, polylines, grip=self.comparison is Comparison.SPLIT)

    def annotations(self, state: RenderState) -> tuple[list[Line], list[Sprite]]:
        ratio = self.devicePixelRatioF()
        lines, sprites = overlay.annotations(state, self.parts(), ratio, self.marks())
        if self._outline:
            sprites.append(overlay.outline(self._outline, QRectF(self.rect()), ratio))
        return lines, sprites

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return overrides_shortcut(event, ARROWS) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ARROWS:
            super().keyPressEvent(event)
            return
        right, down = ARROWS[Qt.Key(event.key())]
        if event.modifiers() & _Modifier.ShiftModifier:
            self.move_camera(self.camera.settings.panned(right * _KEY_PAN, -down * _KEY_PAN))
        else:
            self.move_camera(self.camera.settings.orbited(right * _KEY_TURN, -down * _KEY_TURN))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._held is None:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._held is not None:
            return
        point = event.position()
        self._dragging_split = self._is_on_split(point)
        plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if plain and not self._dragging_split and self.summary and self.tool and self.tool.press(point):
            self._held = self.tool
            return
        self._dragged_from = point
        if not self._dragging_split:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        before = self._dragged_from
        if self._held is not None:
            self._held.drag(point)
            return
        if before is None:
            on_split = self._is_on_split(point)
            self.setCursor(Qt.CursorShape.SplitHCursor if on_split else self._idle_cursor())
            return
        self._dragged_from = point
        camera = self.camera.settings
        x, y = self._on_screen(point, self._part_at(before))
        from_x, from_y = self._on_screen(before)
        if self._dragging_split:
            self.split = min(max(point.x() / self.width(), 0.01), 0.99)
            self.redraw()
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.zoom_by(4 ** (y - from_y))
        elif event.buttons() & Qt.MouseButton.MiddleButton or event.modifiers() & _Modifier.ShiftModifier:
            self.move_camera(camera.panned(x - from_x, y - from_y))
        elif event.modifiers() & _Modifier.ControlModifier:
            self.move_camera(camera.rolled(math.atan2(y, x) - math.atan2(from_y, from_x)))
        else:
            self.move_camera(camera.orbited(_TURN * (x - from_x), _TURN * (y - from_y)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = None
        self.setCursor(self._idle_cursor())
        if self._held is not None and event.button() == Qt.MouseButton.LeftButton:
            tool = self._held
            self._held = None
            tool.release(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tool:
            self.mousePressEvent(event)
            return
        state = self.render_state()
        point = event.position()
        if state and self.renderer and event.button() == Qt.MouseButton.LeftButton and self.make_current():
            self.segments.load(self.renderer.raycaster.segments, math.inf)
            voxel = self.renderer.pick(state, self._part_at(point), self._in_pixels(point))
            if voxel is not None:
                self.picked.emit(*voxel)

    def _idle_cursor(self) -> Qt.CursorShape:
        return self.tool.cursor if self.tool else Qt.CursorShape.ArrowCursor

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
        near = abs(point.x() - self.split * self.width()) <= _GRIP_RADIUS
        return near and self.comparison is Comparison.SPLIT
