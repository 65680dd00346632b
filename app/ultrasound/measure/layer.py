"""The measurements over the image: what is painted, and where the mouse and the keys go."""

from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QFontMetricsF, QKeyEvent, QMouseEvent, QPainter

from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.ultrasound.measure import drawing
from echolume.app.ultrasound.measure.drawer import ShapeDrawer
from echolume.app.ultrasound.measure.editor import ShapeEditor
from echolume.app.ultrasound.measure.labels import Labels, place_labels
from echolume.app.ultrasound.measure.paint_cache import Figure, PaintCache
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.widgets.calipers import REACH, paint_label
from echolume.app.widgets.zoom import ARROWS
from echolume.measure import Annotation, Area, Envelope
from echolume.measure.shapes import Point

_LEFT = Qt.MouseButton.LeftButton


class _Hit(NamedTuple):
    measurement: int
    handle: int | None


def _is_nudge(event: QKeyEvent) -> bool:
    return event.key() in ARROWS and bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)


class MeasureLayer(Layer):
    """Shows the measurements. The left button draws with the chosen tool, or else edits what it hits."""

    words_requested = Signal()  # The selected annotation was double-clicked.

    def __init__(self, view: ImageView, store: MeasurementStore) -> None:
        super().__init__(store)
        self.drawer = ShapeDrawer(store)
        self.editor = ShapeEditor(store)
        self.shown = True
        self._view = view
        self._store = store
        self._cache = PaintCache()
        self._playing = False
        self._from_other_frames: set[int] = set()  # Those not made on the frozen frame are dashed.
        self._pressed_with_tool = False
        store.changed.connect(self._refresh)
        self.editor.changed.connect(self.changed)

    def set_shown(self, shown: bool) -> None:
        self.shown = shown
        if not shown:  # A tool would draw unseen.
            self.cancel_tool()
        self.changed.emit()

    def update_for_frame(self, *, playing: bool) -> None:
        """Update for a new frame. Most frames change nothing here, and so need no repaint."""
        self._playing = playing
        if (found := self._find_from_other_frames()) != self._from_other_frames:
            self._from_other_frames = found
            self.changed.emit()

    def is_blank(self) -> bool:
        return not (self.shown and self._store.measurements)

    def paint(self, painter: QPainter, placement: Placement) -> None:
        worksheet = self._store.worksheet
        selected = self._store.selected
        assert worksheet
        figures = [
            Figure(each.shape, drawing.colour_of(each), index in self._from_other_frames)
            for index, each in enumerate(worksheet.measurements)
        ]
        self._cache.paint(painter, placement, [each for at, each in enumerate(figures) if at != selected])
        if selected is not None:
            shape, _, dashed = figures[selected]
            drawing.paint_shape(painter, placement, shape, drawing.SELECTED, dashed=dashed, handles=True)
        if (handle := self.editor.handle_point) is not None:
            drawing.paint_ring(painter, placement.to_screen(*handle))
        for index, label in self._labels(placement).items():
            colour = drawing.SELECTED if index == selected else figures[index].colour
            paint_label(painter, label, colour)

    def has_tool(self) -> bool:
        return self.drawer.tool is not None

    def cancel_tool(self) -> None:
        self.drawer.choose(None)

    def press(self, event: QMouseEvent, placement: Placement) -> bool:
        if event.button() != _LEFT:
            return False
        self._pressed_with_tool = self.drawer.tool is not None
        if self._pressed_with_tool:
            self.drawer.press(event.position(), placement)
        elif hit := self._hit(event.position(), placement):
            self.editor.grab(*hit, event.position(), placement)
        else:
            return False
        return True

    def drag(self, event: QMouseEvent, placement: Placement) -> None:
        target = self.drawer if self._pressed_with_tool else self.editor
        target.drag(event.position(), placement)

    def release(self, event: QMouseEvent, placement: Placement) -> None:
        target = self.drawer if self._pressed_with_tool else self.editor
        target.release(event.position(), placement)

    def hover(self, event: QMouseEvent, placement: Placement) -> Qt.CursorShape | None:
        if self.drawer.tool:
            self.drawer.follow(event.position(), placement)
            return Qt.CursorShape.CrossCursor
        if hit := self._hit(event.position(), placement):
            return Qt.CursorShape.SizeAllCursor if hit.handle is None else Qt.CursorShape.CrossCursor
        return None

    def double_click(self, event: QMouseEvent, placement: Placement) -> bool:
        if self._pressed_with_tool or self.drawer.tool:
            self.drawer.close()
        elif hit := self._hit(event.position(), placement):
            if isinstance(self._store.measurements[hit.measurement].shape, Annotation):
                self._store.select(hit.measurement)
                self.words_requested.emit()
            else:
                self.editor.toggle_corner(*hit, event.position(), placement)
        else:
            return False
        return True

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        """Take the keys that would pan the view, to nudge the selected shape."""
        return _is_nudge(event) and self.shown and self._store.current is not None

    def key(self, event: QKeyEvent) -> bool:
        key = Qt.Key(event.key())
        if key == Qt.Key.Key_Escape:
            return self._escape()
        if self.drawer.started and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.drawer.close()
        elif self.drawer.started and key == Qt.Key.Key_Backspace:
            self.drawer.remove_last_point()
        elif self.drawer.started or self.is_blank():
            return False
        elif key == Qt.Key.Key_Period:
            self.editor.next_handle()
        elif _is_nudge(event):
            self.editor.nudge(*ARROWS[key])
        else:
            return False
        return True

    def _escape(self) -> bool:
        if self._store.previewing:
            self._store.discard_preview()
        elif self.drawer.tool:
            self.drawer.choose(None)
        elif self._store.current:
            self._store.select(None)
        else:
            return False
        return True

    def _refresh(self) -> None:
        self._from_other_frames = self._find_from_other_frames()
        self.changed.emit()

    def _find_from_other_frames(self) -> set[int]:
        store = self._store
        keys = [] if self._playing else [(each.frame, id(each.pixels)) for each in store.measurements]
        # Measurements of one frame share its pixels, which are then compared once.
        one_of_each = dict(zip(keys, store.measurements, strict=False))
        others = {key for key, each in one_of_each.items() if not store.is_made_on_frame(each)}
        return {index for index, key in enumerate(keys) if key in others}

    def _hit(self, position: QPointF, placement: Placement) -> _Hit | None:
        """Return the measurement and the handle at a position. The selected measurement goes first."""
        worksheet = self._store.worksheet
        selected = self._store.selected
        if worksheet is None or self.is_blank():
            return None

        def distance_to(point: Point) -> float:
            return QLineF(placement.to_screen(*point), position).length()

        shapes = {index: each.shape for index, each in enumerate(worksheet.measurements)}
        order = sorted(shapes, key=lambda index: (index != selected, -index))
        for index in order:
            gap, handle = min((distance_to(point), i) for i, point in enumerate(shapes[index].handles))
            # The handles of a region or an envelope are visible only while it is selected.
            if gap <= REACH and (index == selected or not isinstance(shapes[index], Area | Envelope)):
                return _Hit(index, handle)
        point = placement.to_frame(position)
        labels = self._labels(placement)
        for index in order:
            on_label = index in labels and labels[index].box.contains(position)
            if on_label or shapes[index].nearest_edge(point, placement.pixel_size)[1] <= REACH:
                return _Hit(index, None)
        if selected is not None and not self._view.is_on_split(position):
            region = shapes[selected]
            if isinstance(region, Area) and region.contains(point):
                return _Hit(selected, None)
        return None

    def _labels(self, placement: Placement) -> Labels:
        """Return the labels. While a shape is drawn or dragged, the other shapes' labels stay in place."""
        metrics = QFontMetricsF(self._view.font())
        worksheet = self._store.worksheet
        record = self._store.record
        assert worksheet and record
        # Dragging the known length changes every value.
        settled = record.worksheet if worksheet.calibration == record.worksheet.calibration else worksheet
        labels = self._cache.labels(settled, placement, metrics)
        if settled is worksheet:
            return labels
        others = {index: label for index, label in labels.items() if index != self._store.selected}
        return place_labels(worksheet, placement, metrics, others)
