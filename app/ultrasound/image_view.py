"""The image view: its modes, zooming and panning, and passing input to its layers."""

import copy
import enum
import functools
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from echolume.app.ultrasound.layers import KeyboardCursor, Layer, LayerStack, Placement
from echolume.app.ultrasound.picture_surface import PictureSurface
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.viewport import Viewport
from echolume.formats import Clip
from echolume.gl_interop.frame_renderer import Box, Content, FrameRenderer
from echolume.live.frame import Picture
from echolume.parameters import Number, check_fields, setting

_factor = functools.partial(Number, limits=(0.25, 4), useful=(0.25, 4), logarithmic=True)
_GAMMA_HELP = "Above 1, weak echoes brighten; below 1, they darken. Black and white do not change."
_ZOOM_STEP = 1.25
_GRIP_REACH = 10  # Logical pixels to either side of the split.


class ViewMode(enum.Enum):
    FILTERED = "filtered"
    ORIGINAL = "original"
    SIDE_BY_SIDE = "side-by-side"
    SPLIT = "split"
    DIFFERENCE = "difference"

    @property
    def contents(self) -> tuple[Content, ...]:
        """What is shown, from left to right."""
        if self in (ViewMode.SIDE_BY_SIDE, ViewMode.SPLIT):
            return Content.ORIGINAL, Content.FILTERED
        return (Content[self.name],)


@dataclass(frozen=True, kw_only=True)
class Tone:
    """Display adjustments. They do not change the filter's result."""

    brightness: float = setting(
        0.0,
        Number(
            label="Brightness",
            help="Lifts or lowers every grey on the screen by a fraction of white.",
            limits=(-0.5, 0.5),
            useful=(-0.5, 0.5),
            shown_as_percent=True,
        ),
    )
    contrast: float = setting(
        1.0, _factor(label="Contrast", help="Spreads the greys on the screen away from mid-grey.", unit="×")
    )
    gamma: float = setting(1.0, _factor(label="Gamma", help=_GAMMA_HELP))

    def __post_init__(self) -> None:
        check_fields(self)


def _geometry(clip: Clip) -> tuple[object, ...]:
    return clip.name, clip.shape[:2], clip.aspect


class _Grab(NamedTuple):
    layer: Layer
    pane: int


class ImageView(PictureSurface):
    changed = Signal()  # The mode, the tone or the zoom.
    clip_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = ViewMode.FILTERED
        self.split = 0.5
        self.viewport = Viewport()
        self.clip: Clip | None = None  # The one that is shown. While the next is awaited, there is none.
        self._next_viewport: tuple[Clip, Viewport] | None = None
        self._tone = Tone()
        self._smooth = True
        self._original_key_held = False
        self._dragged_from: QPointF | None = None
        self._dragging_split = False
        self._layers = LayerStack()
        self._input_order: list[Layer] = []
        self._grab: _Grab | None = None  # The layer that took the mouse press.
        self.keyboard_cursor = KeyboardCursor(self._active_tool)
        self._stack(self.keyboard_cursor)
        make_focusable_view(self, "Ultrasound image")
        self.setMouseTracking(True)
        self.setMinimumSize(240, 180)

    @property
    def contents(self) -> tuple[Content, ...]:
        contents = self.mode.contents
        return (Content.ORIGINAL,) * len(contents) if self._original_key_held else contents

    @property
    def zoom(self) -> float:
        return self.viewport.zoom(self._panes()[0])

    @property
    def fitting_zoom(self) -> float:
        return self.viewport.fitting_zoom(self._panes()[0])

    @property
    def has_tool(self) -> bool:
        return self._active_tool() is not None

    def frame_boxes(self) -> list[Box]:
        """Return where the whole frame lies for each of `contents`, in device pixels."""
        return [self.viewport.frame_box(pane) for pane in self._panes()]

    def placements(self) -> list[Placement]:
        """Return a placement for each pane. A split view is one pane. A hidden picture has none."""
        if self.picture is None or self.clip is None:
            return []

        def logical(box: Box) -> QRectF:
            return QRectF(*(length / self.devicePixelRatioF() for length in box))

        shape = self.picture.frame.pixels.shape[:2]
        panes = dict.fromkeys(self._panes())
        return [Placement(logical(self.viewport.frame_box(pane)), logical(pane), *shape) for pane in panes]

    def add_layer(self, layer: Layer) -> None:
        """Add a layer on top of the others."""
        self._stack(layer)
        self._layers.add(self.keyboard_cursor)
        self._input_order.insert(0, layer)

    def claim_input(self, layer: Layer) -> None:
        """Give a layer the mouse and keys first, and cancel the other layers' tools."""
        self._input_order.sort(key=lambda other: other is not layer)
        for other in (*self._input_order[1:], self.keyboard_cursor):
            other.cancel_tool()
        self.setFocus()

    def show_picture(self, picture: Picture) -> None:
        clip = picture.frame.clip
        earlier = self.picture.frame.clip if self.picture else None
        if self._next_viewport and self._next_viewport[0] is clip:
            self.viewport = self._next_viewport[1]
        elif earlier is None or _geometry(earlier) != _geometry(clip):  # Freezing a stream keeps the zoom.
            self.viewport.set_frame(clip.shape[0], clip.shape[1], clip.aspect)
        self._next_viewport = None
        if clip is self.clip:
            super().show_picture(picture)
            return
        self.clip = clip
        self.clip_changed.emit()  # Before the picture is drawn, so that its ruler is drawn with it.
        super().show_picture(picture)
        self.changed.emit()

    def hide_picture(self) -> None:
        super().hide_picture()
        self.clip = None
        self.clip_changed.emit()

    def resume_viewport(self, clip: Clip, viewport: Viewport) -> None:
        """Show the next picture with this zoom and pan, if it is of this clip."""
        self._next_viewport = (clip, copy.copy(viewport))

    def copy_display(self, other: "ImageView") -> None:
        """Take another view's mode and tone, but not its zoom."""
        if self._display() != other._display():
            self.mode, self._tone, self._smooth, self._original_key_held = other._display()
            self.refresh()

    def refresh(self) -> None:
        self.redraw()
        self.changed.emit()

    def set_mode(self, mode: ViewMode) -> None:
        self.mode = mode
        self.refresh()

    def set_tone(self, tone: Tone) -> None:
        self._tone = tone
        self.refresh()

    def set_smooth(self, smooth: bool) -> None:
        self._smooth = smooth
        self.refresh()

    def set_original_key_held(self, original_key_held: bool) -> None:
        """Show the original in place of whatever is shown."""
        self._original_key_held = original_key_held
        self.refresh()

    def fit(self) -> None:
        self.viewport.fit()
        self.refresh()

    def set_zoom(self, zoom: float, about: QPointF | None = None) -> None:
        point = None if about is None else self._in_device_pixels(about)
        panes = self._panes()
        pane = panes[-1] if point and point[0] >= panes[-1].left else panes[0]
        self.viewport.set_zoom(zoom, pane, point)
        self.refresh()

    def zoom_by(self, steps: float, about: QPointF | None = None) -> None:
        self.set_zoom(self.zoom * _ZOOM_STEP**steps, about)

    def move_by(self, right: float, down: float) -> None:
        """Pan by fractions of the pane."""
        self.viewport.move_by(right, down, self._panes()[0])
        self.redraw()

    def shift_split(self, fraction: float) -> None:
        self.split = min(max(self.split + fraction, 0.01), 0.99)
        self.redraw()

    def is_on_split(self, point: QPointF) -> bool:
        return self.mode is ViewMode.SPLIT and abs(point.x() - self.split * self.width()) <= _GRIP_REACH

    def draw(self, renderer: FrameRenderer) -> None:
        width, height = self.device_size()
        visible = self._panes()
        line = max(1, round(self.devicePixelRatioF()))
        divide = round(self.split * width)
        if self.mode is ViewMode.SPLIT:
            visible = [Box(0, 0, divide, height), Box(divide, 0, width - divide, height)]
        tone = (self._tone.brightness, self._tone.contrast, self._tone.gamma)
        for content, frame, part in zip(self.contents, self.frame_boxes(), visible, strict=True):
            renderer.draw(content, frame, part, tone, self._smooth)
        if self.mode is ViewMode.SPLIT:
            renderer.fill(Box(divide, 0, line, height), 0.75)
            renderer.fill(Box(divide - 4 * line, height // 2 - 19 * line, 9 * line, 38 * line), 0.1)
            renderer.fill(Box(divide - 3 * line, height // 2 - 18 * line, 7 * line, 36 * line), 0.85)
        if not self._layers.is_blank():
            ratio = self.devicePixelRatioF()
            overlay = self._layers.overlay((width, height), ratio, self.font(), self.placements())
            renderer.draw_overlay(overlay, self._layers.painted_parts)

    def _stack(self, layer: Layer) -> None:
        self._layers.add(layer)
        layer.changed.connect(self._layers.invalidate)
        layer.changed.connect(self.redraw)

    def _active_tool(self) -> tuple[Layer, Placement] | None:
        placements = self.placements()
        layer = next((layer for layer in self._input_order if layer.has_tool()), None)
        return (layer, placements[-1]) if layer and placements else None

    def _panes(self) -> list[Box]:
        width, height = self.device_size()
        if self.mode is not ViewMode.SIDE_BY_SIDE:
            return [Box(0, 0, width, height)] * len(self.mode.contents)
        half = width // 2 - round(2 * self.devicePixelRatioF())
        return [Box(0, 0, half, height), Box(width - half, 0, half, height)]

    def _in_device_pixels(self, point: QPointF) -> tuple[float, float]:
        return point.x() * self.devicePixelRatioF(), point.y() * self.devicePixelRatioF()

    def _pane_at(self, point: QPointF) -> int:
        placements = self.placements()
        return len(placements) - 1 if placements and point.x() >= placements[-1].pane.left() else 0

    def _placement(self, pane: int) -> Placement | None:
        placements = self.placements()  # The mode may have changed during a drag.
        return placements[min(pane, len(placements) - 1)] if placements else None

    def _display(self) -> tuple[ViewMode, Tone, bool, bool]:
        return self.mode, self._tone, self._smooth, self._original_key_held

    def resizeGL(self, width: int, height: int) -> None:
        super().resizeGL(width, height)
        self.changed.emit()

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.set_zoom(self.zoom * (1 + event.value()), event.position())
            return True
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            layers = (self.keyboard_cursor, *self._input_order)
            event.setAccepted(any(layer.overrides_shortcut(event) for layer in layers))
            return event.isAccepted()
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(event.angleDelta().y() / 120, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        pane = self._pane_at(event.position())
        placement = self._placement(pane)
        for layer in self._input_order:
            if placement and layer.press(event, placement):
                self._grab = _Grab(layer, pane)
                return
        self._dragged_from = event.position()
        self._dragging_split = self.is_on_split(event.position())
        if not self._dragging_split:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        self.keyboard_cursor.cancel_tool()
        if self._grab and (placement := self._placement(self._grab.pane)):
            self._grab.layer.drag(event, placement)
        elif self._dragged_from is None:
            own = Qt.CursorShape.SplitHCursor if self.is_on_split(point) else Qt.CursorShape.ArrowCursor
            placement = self._placement(self._pane_at(point))
            shapes = [layer.hover(event, placement) for layer in self._input_order if placement]
            self.setCursor(next((shape for shape in shapes if shape is not None), own))
        elif self._dragging_split:
            self.shift_split(point.x() / self.width() - self.split)
        else:
            self.viewport.pan(*self._in_device_pixels(point - self._dragged_from), self._panes()[0])
            self._dragged_from = point
            self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        grab, self._grab = self._grab, None
        self._dragged_from = None
        if grab and (placement := self._placement(grab.pane)):
            grab.layer.release(event, placement)
        else:
            self.unsetCursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        placement = self._placement(self._pane_at(event.position()))
        if not any(layer.double_click(event, placement) for layer in self._input_order if placement):
            self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not any(layer.key(event) for layer in (self.keyboard_cursor, *self._input_order)):
            super().keyPressEvent(event)
        if self._active_tool() is None:
            self.keyboard_cursor.cancel_tool()
