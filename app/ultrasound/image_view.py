"""The image: its views, and zooming, panning and splitting with the mouse."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from echolume.app.ultrasound.display import Tone, ViewMode
from echolume.app.ultrasound.key_pointer import KeyPointer
from echolume.app.ultrasound.layer_stack import LayerStack
from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.ultrasound.picture_surface import PictureSurface
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.viewport import Viewport
from echolume.formats import Clip
from echolume.gl_interop.frame_renderer import Box, Content, FrameRenderer
from echolume.live.frame import Picture

ZOOM_STEP = 1.25
_GRIP_REACH = 10  # Logical pixels to either side of the split.


def _layout(clip: Clip) -> tuple[object, ...]:
    return clip.name, clip.shape[:2], clip.aspect


class ImageView(PictureSurface):
    changed = Signal()  # The view or the zoom.

    def __init__(self) -> None:
        super().__init__()
        self.mode = ViewMode.FILTERED
        self.split = 0.5
        self._viewport = Viewport()
        self._tone = Tone()
        self._smooth = True
        self._original_key_held = False
        self._dragged_from: QPointF | None = None
        self._dragging_split = False
        self._layers = LayerStack()
        self._by_claim: list[Layer] = []  # The order in which they get input.
        self._grab: tuple[Layer, int] | None = None  # The layer that has the mouse, and its pane.
        self.key_pointer = KeyPointer(self._tool_in_hand)
        self._stack(self.key_pointer)
        make_focusable_view(self, "Ultrasound image")
        self.setMouseTracking(True)
        self.setMinimumSize(240, 180)

    @property
    def contents(self) -> tuple[Content, ...]:
        return tuple(
            Content.ORIGINAL if self._original_key_held else content for content in self.mode.contents
        )

    @property
    def zoom(self) -> float:
        return self._viewport.zoom(self._panes()[0])

    def frame_boxes(self) -> list[Box]:
        """Where the whole frame lies for each of `contents`, in device pixels."""
        return [self._viewport.frame_box(pane) for pane in self._panes()]

    def placements(self) -> list[Placement]:
        """One for each pane. A split view is one pane."""
        if self.picture is None:
            return []
        ratio, panes = self.devicePixelRatioF(), dict.fromkeys(self._panes())

        def logical(box: Box) -> QRectF:
            return QRectF(*(length / ratio for length in box))

        rows, columns = self.picture.frame.pixels.shape[:2]
        return [
            Placement(logical(self._viewport.frame_box(pane)), logical(pane), rows, columns) for pane in panes
        ]

    def add_layer(self, layer: Layer) -> None:
        """Put it on top of the others."""
        self._stack(layer)
        self._layers.add(self.key_pointer)
        self._by_claim.insert(0, layer)

    def claim_input(self, layer: Layer) -> None:
        """Give it the mouse and the keys ahead of the others, so that only one tool is ever up."""
        self._by_claim.sort(key=lambda other: other is not layer)
        for other in (*self._by_claim[1:], self.key_pointer):
            other.give_way()
        self.setFocus()

    def show_picture(self, picture: Picture) -> None:
        clip = picture.frame.clip
        earlier = self.picture.frame.clip if self.picture else None
        # Freezing a stream replaces its clip, and must not lose the zoom.
        if earlier is None or _layout(earlier) != _layout(clip):
            self._viewport.set_frame(clip.shape[0], clip.shape[1], clip.aspect)
        super().show_picture(picture)

    def set_mode(self, mode: ViewMode) -> None:
        self.mode = mode
        self._refresh()

    def set_tone(self, tone: Tone) -> None:
        self._tone = tone
        self.redraw()

    def set_smooth(self, smooth: bool) -> None:
        self._smooth = smooth
        self.redraw()

    def set_original_key_held(self, original_key_held: bool) -> None:
        """Show the original in place of whatever is on show."""
        self._original_key_held = original_key_held
        self._refresh()

    def fit(self) -> None:
        self._viewport.fit()
        self._refresh()

    def set_zoom(self, zoom: float, about: QPointF | None = None) -> None:
        point = None if about is None else self._in_device_pixels(about)
        panes = self._panes()
        pane = panes[-1] if point and point[0] >= panes[-1].left else panes[0]
        self._viewport.set_zoom(zoom, pane, point)
        self._refresh()

    def move_by(self, right: float, down: float) -> None:
        """In shares of the pane."""
        self._viewport.move_by(right, down, self._panes()[0])
        self.redraw()

    def shift_split(self, share: float) -> None:
        self.split = min(max(self.split + share, 0.01), 0.99)
        self.redraw()

    def draw(self, renderer: FrameRenderer) -> None:
        width, height = self.device_size()
        visible, line = self._panes(), max(1, round(self.devicePixelRatioF()))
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
            renderer.cover(self._layers.sheet((width, height), ratio, self.font(), self.placements()))

    def _stack(self, layer: Layer) -> None:
        self._layers.add(layer)
        layer.changed.connect(self._layers.invalidate)
        layer.changed.connect(self.redraw)

    def _tool_in_hand(self) -> tuple[Layer, Placement] | None:
        tools = (layer for layer in self._by_claim if layer.has_tool())
        return next(zip(tools, self.placements()[::-1], strict=False), None)

    def _panes(self) -> list[Box]:
        width, height = self.device_size()
        if self.mode is not ViewMode.SIDE_BY_SIDE:
            return [Box(0, 0, width, height)] * len(self.mode.contents)
        half = width // 2 - round(2 * self.devicePixelRatioF())
        return [Box(0, 0, half, height), Box(width - half, 0, half, height)]

    def _in_device_pixels(self, point: QPointF) -> tuple[float, float]:
        return point.x() * self.devicePixelRatioF(), point.y() * self.devicePixelRatioF()

    def _is_on_split(self, point: QPointF) -> bool:
        return self.mode is ViewMode.SPLIT and abs(point.x() - self.split * self.width()) <= _GRIP_REACH

    def _layers_under(self, event: QMouseEvent) -> Iterator[tuple[Layer, int, Placement]]:
        places = self.placements()
        pane = len(places) - 1 if places and event.position().x() >= places[-1].pane.left() else 0
        return ((layer, pane, places[pane]) for layer in self._by_claim if places)

    def _grabbed(self) -> tuple[Layer, Placement] | None:
        places = self.placements()
        return self._grab and (self._grab[0], places[min(self._grab[1], len(places) - 1)])

    def _refresh(self) -> None:
        self.redraw()
        self.changed.emit()

    def resizeGL(self, width: int, height: int) -> None:
        super().resizeGL(width, height)
        self.changed.emit()

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.set_zoom(self.zoom * (1 + event.value()), event.position())
            return True
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(
                any(layer.overrides_shortcut(event) for layer in (self.key_pointer, *self._by_claim))
            )
            return event.isAccepted()
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.set_zoom(self.zoom * ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for layer, pane, placement in self._layers_under(event):
            if layer.press(event, placement):
                self._grab = (layer, pane)
                return
        self._dragged_from, self._dragging_split = event.position(), self._is_on_split(event.position())
        if not self._dragging_split:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        self.key_pointer.give_way()
        if grabbed := self._grabbed():
            grabbed[0].drag(event, grabbed[1])
            return
        if self._dragged_from is None:
            own = Qt.CursorShape.SplitHCursor if self._is_on_split(point) else Qt.CursorShape.ArrowCursor
            shapes = [layer.hover(event, placement) for layer, _, placement in self._layers_under(event)]
            self.setCursor(next((shape for shape in shapes if shape is not None), own))
            return
        if self._dragging_split:
            self.shift_split(point.x() / self.width() - self.split)
        else:
            self._viewport.pan(*self._in_device_pixels(point - self._dragged_from), self._panes()[0])
        self._dragged_from = point
        self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        grabbed, self._grab, self._dragged_from = self._grabbed(), None, None
        if grabbed:
            grabbed[0].release(event, grabbed[1])
        else:
            self.unsetCursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not any(layer.double_click(event, placement) for layer, _, placement in self._layers_under(event)):
            self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not any(layer.key(event) for layer in (self.key_pointer, *self._by_claim)):
            super().keyPressEvent(event)
        if self._tool_in_hand() is None:
            self.key_pointer.give_way()
