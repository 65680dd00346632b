"""Showing the tissue mask, and drawing the scan region by hand."""

from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPen, QPolygonF

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.widgets.actions import make_action
from echolume.live.frame import Picture
from echolume.measure.shapes import Point
from echolume.tissue.user_masks import Outline

_COLOUR = QColor("#6cc4e6")
_HINT = (
    "Click the scan's corners, drag round it, or set them with the arrows and Enter.\n"
    "Enter closes, Backspace goes back, Esc cancels."
)
_GRIP = 8  # Logical pixels.
_FREEHAND_SPACING = 14
_SHOW_TIP = "Tint what is left as it is"
_DRAW_TIP = "Outline the scan yourself"


class OutlineLayer(Layer):
    """Draws the scan region's outline, and lets its corners be moved."""

    finished = Signal(object)  # The points, or None if drawing was cancelled.

    def __init__(self) -> None:
        super().__init__()
        self.drawing = False
        self._points: list[Point] = []
        self._pointer: Point | None = None
        self._held: int | None = None

    def show_points(self, points: tuple[Point, ...], *, drawing: bool = False) -> None:
        self.drawing = drawing
        self._points = list(points)
        self._pointer = None
        self.changed.emit()

    def is_blank(self) -> bool:
        return not self._points and not self.drawing

    def has_tool(self) -> bool:
        return self.drawing

    def paint(self, painter: QPainter, placement: Placement) -> None:
        if self.drawing:  # Not in the banner, which would move the image from under the pointer.
            flags = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
            room = placement.pane.adjusted(16, 0, -16, -12)
            box = painter.boundingRect(room, flags, _HINT)
            painter.fillRect(box.adjusted(-8, -4, 8, 4), QColor("#1f303c"))
            painter.setPen(Qt.GlobalColor.white)
            painter.drawText(room, flags, _HINT)
        if not self._points:
            return
        corners = [placement.to_screen(*point) for point in self._points]
        last = placement.to_screen(*self._pointer) if self.drawing and self._pointer else corners[0]
        for pen in (QPen(Qt.GlobalColor.black, 3), QPen(_COLOUR, 1.5)):
            painter.setPen(pen)
            painter.drawPolyline(QPolygonF([*corners, last]))
        painter.setPen(Qt.GlobalColor.black)
        painter.setBrush(_COLOUR)
        for corner in corners:
            painter.drawEllipse(corner, 3.5, 3.5)

    def cancel_tool(self) -> None:
        if self.drawing:
            self.finished.emit(None)

    def hover(self, event: QMouseEvent, placement: Placement) -> Qt.CursorShape | None:
        if not self.drawing:
            corner = self._corner_at(event.position(), placement)
            return None if corner is None else Qt.CursorShape.SizeAllCursor
        self._pointer = placement.to_frame(event.position())
        if self._points:
            self.changed.emit()
        return Qt.CursorShape.CrossCursor

    def press(self, event: QMouseEvent, placement: Placement) -> bool:
        if event.button() != Qt.MouseButton.LeftButton:
            return False
        corner = self._corner_at(event.position(), placement)
        if not self.drawing:
            self._held = corner
            return corner is not None
        if corner == 0 and len(self._points) > 2:
            self._finish()
        elif corner is None:
            self._add(event, placement)
        return True

    def drag(self, event: QMouseEvent, placement: Placement) -> None:
        if self._held is not None and self._held < len(self._points):
            self._points[self._held] = _point_in_frame(event, placement)
            self.changed.emit()
        elif self.drawing and self._points:
            stroke = QLineF(placement.to_screen(*self._points[-1]), event.position())
            if stroke.length() >= _FREEHAND_SPACING:
                self._add(event, placement)

    def release(self, event: QMouseEvent, placement: Placement) -> None:
        closed = self.drawing and self._corner_at(event.position(), placement) == 0
        if self._held is not None or closed:
            self._finish()
        self._held = None

    def double_click(self, event: QMouseEvent, placement: Placement) -> bool:
        drawing = self.drawing
        if drawing:
            self._finish()
        return drawing

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        return self.drawing and event.matches(QKeySequence.StandardKey.Undo)

    def key(self, event: QKeyEvent) -> bool:
        if not self.drawing:
            return False
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish()
        elif event.key() == Qt.Key.Key_Escape:
            self.cancel_tool()
        elif event.key() == Qt.Key.Key_Backspace or self.overrides_shortcut(event):
            del self._points[-1:]
            self.changed.emit()
        else:
            return False
        return True

    def _add(self, event: QMouseEvent, placement: Placement) -> None:
        self._points.append(_point_in_frame(event, placement))
        self._pointer = self._points[-1]
        self.changed.emit()

    def _finish(self) -> None:
        if len(self._points) > 2:
            self.finished.emit(tuple(self._points))

    def _corner_at(self, position: QPointF, placement: Placement) -> int | None:
        distances = [QLineF(placement.to_screen(*point), position).length() for point in self._points]
        return distances.index(min(distances)) if distances and min(distances) <= _GRIP else None


def _point_in_frame(event: QMouseEvent, placement: Placement) -> Point:
    x, y = placement.to_frame(event.position())
    return round(min(max(x, 0), placement.columns - 1), 1), round(min(max(y, 0), placement.rows - 1), 1)


def _frame_key(picture: Picture) -> tuple[object, ...]:
    """Return what a drawn outline is valid for. Freezing a stream does not change it."""
    return picture.frame.clip.name, picture.frame.pixels.shape[:2]


class Masking(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.show = make_action(self.tab, "Show Tissue &Mask", self._refresh, "M", tip=_SHOW_TIP)
        self.draw = make_action(self.tab, "D&raw Scan Region", self._toggle_drawing, "Shift+M", tip=_DRAW_TIP)
        for action, label in ((self.show, "Show"), (self.draw, "Draw")):
            action.setCheckable(True)
            action.setIconText(label)
        self._layer = OutlineLayer()
        self._layer.finished.connect(self._take_outline)
        self._included = False
        self._drawing_on: tuple[object, ...] = ()
        self.view.add_layer(self._layer)
        self.session.picture_ready.connect(self._check_frame)
        self.session.source_changed.connect(self._follow_source)
        self.filter.changed.connect(self._refresh)
        self._refresh()

    def _check_frame(self, picture: Picture) -> None:
        """Cancel drawing if the source has changed, and drop a mask that was made for another size."""
        if self._layer.drawing and _frame_key(picture) != self._drawing_on:
            self._layer.cancel_tool()
        if not self.filter.settings.suits(picture.frame.pixels.shape) and not self.session.waiting:
            self.filter.change(mask="auto")
            notice = "The drawn mask was for another frame size, so it is automatic again."
            self.tab.banner.show_notice(notice)

    def _follow_source(self) -> None:
        if self.session.waiting:
            self._layer.cancel_tool()

    def _toggle_drawing(self) -> None:
        # Until a stream's first frame arrives, a blank one is shown.
        if not self.draw.isChecked() or self.view.picture is None or self.session.waiting:
            self._take_outline(None)
            return
        self._drawing_on = _frame_key(self.view.picture)
        self._layer.show_points((), drawing=True)
        self.view.claim_input(self._layer)

    def _take_outline(self, points: tuple[Point, ...] | None) -> None:
        self.draw.setChecked(False)
        picture = self.view.picture
        if points and picture:
            self.show.setChecked(True)
            self.filter.change(mask=Outline(points, picture.frame.pixels.shape[:2]))
        self._refresh()

    def _refresh(self) -> None:
        mask = self.filter.settings.mask
        shown = self.show.isChecked()
        self.show.setEnabled(mask != "off")
        if not self.draw.isChecked():
            self._layer.show_points(mask.points if shown and isinstance(mask, Outline) else ())
        if shown != self._included:
            self._included = shown
            self.session.pipeline.include_mask(shown)
