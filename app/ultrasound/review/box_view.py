"""A picture on which the user draws boxes to blank."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from echolume.app.ultrasound.layers import Placement
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.zoom import ARROWS
from echolume.array_types import ByteArray
from echolume.deidentification.blanking import Box

HINT = (
    "Drag a box over any text that is left. "
    "Space selects a box, the arrows move it, and Shift+arrows resize it."
)
_OUTLINE = QColor("#e6b45a")
_SELECTED = QColor("#6cc4e6")
_SURROUND = QColor("#171b20")
_KEY_STEP = 4  # Logical pixels.
_LEAST_DRAG = 4


class BoxView(QWidget):
    """Shows `boxes` over a picture, and reports the user's edits. Its owner keeps the boxes."""

    added = Signal(object)
    replaced = Signal(int, object)  # A box's index, and the new box or None.

    def __init__(self) -> None:
        super().__init__()
        self.boxes: list[Box] = []
        self.selected: int | None = None
        self.message = ""
        self._image = QImage()
        self._aspect = 1.0
        self._see_through = False
        self._pressed: QPointF | None = None
        self._draft: Box | None = None
        make_focusable_view(self, "Result, with the boxes to blank")
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(280, 160)
        # The owner lays these out.
        self.add_button = push_button("&Add Box", self.add_box_in_middle)
        self.remove_button = push_button("&Remove Box", self.remove_selected)

    @property
    def has_picture(self) -> bool:
        return not self._image.isNull()

    def show_picture(self, rgb: ByteArray, aspect: float, *, see_through: bool) -> None:
        """With `see_through`, the boxes are tinted rather than black."""
        rgb = np.ascontiguousarray(rgb)
        rows, columns, _ = rgb.shape
        self._image = QImage(rgb.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
        self._aspect = aspect
        self._see_through = see_through
        self.message = ""
        self._refresh()

    def show_message(self, text: str) -> None:
        self._image = QImage()
        self._pressed = None
        self._draft = None
        self.message = text
        self._refresh()

    def show_boxes(self, boxes: list[Box], selected: int | None = None) -> None:
        self.boxes = boxes
        self.selected = selected
        self._refresh()

    def add_box_in_middle(self) -> None:
        """Add a box for the keys to move."""
        width = self._image.width()
        height = self._image.height()
        self.added.emit((width * 3 // 8, height * 15 // 32, width * 5 // 8, height * 17 // 32))
        self.setFocus()

    def remove_selected(self) -> None:
        if self.selected is not None:
            self.replaced.emit(self.selected, None)

    def placement(self) -> Placement:
        rows = self._image.height()
        columns = self._image.width()
        zoom = min(self.width() / columns, self.height() / (rows * self._aspect))
        frame = QRectF(0, 0, zoom * columns, zoom * rows * self._aspect)
        pane = QRectF(self.rect())
        frame.moveCenter(pane.center())
        return Placement(frame, pane, rows, columns)

    def _refresh(self) -> None:
        self.add_button.setEnabled(self.has_picture)
        self.remove_button.setEnabled(self.has_picture and self.selected is not None)
        self.update()

    def _on_screen(self, box: Box) -> QRectF:
        left, top, right, bottom = box
        to_screen = self.placement().to_screen
        return QRectF(to_screen(left - 0.5, top - 0.5), to_screen(right + 0.5, bottom + 0.5))

    def _within_picture(self, corners: tuple[float, ...]) -> Box:
        last = (self._image.width() - 1, self._image.height() - 1)
        points = np.clip(np.rint(corners).reshape(2, 2), 0, last).astype(int)
        left, top = points.min(axis=0).tolist()
        right, bottom = points.max(axis=0).tolist()
        return left, top, right, bottom

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), _SURROUND)
            if not self.has_picture:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(24, 0, -24, 0), flags, self.message)
                return
            frame = self.placement().frame
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(frame, self._image)
            painter.setClipRect(frame.adjusted(-1, -1, 1, 1))
            painter.setBrush(QColor(255, 60, 60, 90) if self._see_through else QColor("black"))
            for index, box in enumerate(self.boxes):
                painter.setPen(QPen(_SELECTED, 2) if index == self.selected else QPen(_OUTLINE, 1))
                painter.drawRect(self._on_screen(box))
            if self._draft:
                painter.setPen(QPen(_SELECTED, 1))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(self._on_screen(self._draft))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.has_picture and event.button() == Qt.MouseButton.LeftButton:
            self._pressed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None and (event.position() - self._pressed).manhattanLength() >= _LEAST_DRAG:
            to_frame = self.placement().to_frame
            self._draft = self._within_picture((*to_frame(self._pressed), *to_frame(event.position())))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        self.mouseMoveEvent(event)
        draft = self._draft
        self._pressed = None
        self._draft = None
        if draft:
            self.added.emit(draft)
            return
        hits = [i for i, box in enumerate(self.boxes) if self._on_screen(box).contains(event.position())]
        self.show_boxes(self.boxes, hits[-1] if hits else None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (self.has_picture and self.boxes):
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Space:
            following = 0 if self.selected is None else (self.selected + 1) % len(self.boxes)
            self.show_boxes(self.boxes, following)
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.remove_selected()
        elif event.key() in ARROWS and self.selected is not None:
            resize = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._nudge(self.selected, ARROWS[Qt.Key(event.key())], resize=resize)
        else:
            super().keyPressEvent(event)

    def _nudge(self, index: int, direction: tuple[int, int], *, resize: bool) -> None:
        """Move a box, or with `resize` its lower right corner. A move stops at the picture's edge."""
        left, top, right, bottom = self.boxes[index]
        step = max(1, round(_KEY_STEP / self.placement().pixel_size[1]))
        dx = min(step * direction[0], self._image.width() - 1 - right)
        dy = min(step * direction[1], self._image.height() - 1 - bottom)
        if resize:
            box = (left, top, max(right + dx, left), max(bottom + dy, top))
        else:
            dx = max(dx, -left)
            dy = max(dy, -top)
            box = (left + dx, top + dy, right + dx, bottom + dy)
        self.replaced.emit(index, box)
