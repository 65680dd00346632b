"""Editing a transfer function with the mouse and the keyboard."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QWheelEvent,
)
from PySide6.QtWidgets import QColorDialog, QWidget

from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.transfer import Point, TransferFunction

HANDLE = 5  # Radius, in logical pixels.
_STRIP = 7


class TransferPlot(QWidget):
    """Opacity goes up as its square root, which gives room to the faint values that matter most."""

    def __init__(self) -> None:
        super().__init__()
        self.summary: VolumeSummary | None = None
        self.transfer: TransferFunction | None = None
        self.selected = 0
        self.axis = (0.0, 1.0)  # The values at the left and right ends.
        self.setFixedHeight(168)

    @property
    def area(self) -> QRectF:
        below = _STRIP + HANDLE + self.fontMetrics().height() + 4
        return QRectF(self.rect()).adjusted(HANDLE + 2, HANDLE + 2, -HANDLE - 2, -below)

    def place_of(self, value: float, opacity: float) -> QPointF:
        area, (low, high) = self.area, self.axis
        across = min(max((value - low) / (high - low), -100), 100)
        return QPointF(
            area.left() + across * area.width(), area.bottom() - math.sqrt(opacity) * area.height()
        )

    def values_at(self, place: QPointF) -> tuple[float, float]:
        """The value and the opacity."""
        area, (low, high) = self.area, self.axis
        across = min(max((place.x() - area.left()) / area.width(), 0), 1)
        return low + across * (high - low), min(max((area.bottom() - place.y()) / area.height(), 0), 1) ** 2

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor("#4fb3d9" if self.hasFocus() else "#313943"))
            painter.setBrush(QColor("#0f1216"))
            painter.drawRect(self.area)
            if self.summary is None or self.transfer is None:
                return
            self._paint_scale(painter)
            painter.setClipRect(QRectF(self.area.left(), 0, self.area.width(), self.height()))
            self._paint_histogram(painter, self.summary)
            self._paint_curve(painter, self.transfer)
            painter.setClipping(False)
            for index, point in enumerate(self.transfer.points):
                self._paint_handle(painter, point, index == self.selected)

    def _paint_scale(self, painter: QPainter) -> None:
        low, high = self.axis
        decade = 10 ** math.floor(math.log10((high - low) / 4))
        step = next(decade * size for size in (1, 2, 5, 10) if (high - low) / (decade * size) <= 5)
        font = painter.font()
        font.setPointSizeF(0.85 * font.pointSizeF())
        painter.setFont(font)
        free_from = -math.inf
        for count in range(math.ceil(low / step), math.floor(high / step) + 1):
            x, text = self.place_of(count * step, 0).x(), f"{count * step:.7g}".replace("-", "−")
            painter.setPen(QColor("#20262d"))
            painter.drawLine(QPointF(x, self.area.top() + 1), QPointF(x, self.area.bottom() - 1))
            width = painter.fontMetrics().horizontalAdvance(text)
            left = min(max(x - width / 2, 0), self.width() - width)
            if left > free_from:
                painter.setPen(QColor("#8793a0"))
                painter.drawText(QPointF(left, self.height() - 3), text)
                free_from = left + width + 6

    def _paint_histogram(self, painter: QPainter, summary: VolumeSummary) -> None:
        heights = np.log1p(summary.histogram) / max(math.log1p(summary.histogram.max()), 1)
        levels = [0, *np.repeat(heights**2, 2).tolist(), 0]
        outline = map(self.place_of, np.repeat(summary.bin_edges, 2).tolist(), levels)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#303943"))
        painter.drawPolygon(QPolygonF(list(outline)))

    def _paint_curve(self, painter: QPainter, transfer: TransferFunction) -> None:
        area, (first, last) = self.area, transfer.span
        corners = [point.value for point in transfer.points]
        values = np.union1d(np.linspace(first, max(last, self.axis[1]), 120), corners)
        opacities = transfer.at(values)[:, 3]
        curve = [self.place_of(first, 0), *map(self.place_of, values.tolist(), opacities.tolist())]
        colours = QLinearGradient(area.topLeft(), area.topRight())
        for share, (red, green, blue, _) in enumerate(transfer.at(np.linspace(*self.axis, 129)).tolist()):
            colours.setColorAt(share / 128, QColor.fromRgbF(red, green, blue))
        painter.fillRect(QRectF(area.left(), area.bottom() + HANDLE, area.width(), _STRIP), colours)
        painter.setOpacity(0.4)
        painter.setBrush(colours)
        painter.drawPolygon(QPolygonF([*curve, QPointF(curve[-1].x(), area.bottom())]))
        painter.setOpacity(1)
        painter.setPen(QPen(QColor("#dde3ea"), 1.4))
        painter.drawPolyline(QPolygonF(curve))

    def _paint_handle(self, painter: QPainter, point: Point, selected: bool) -> None:
        if self.axis[0] <= point.value <= self.axis[1]:
            painter.setPen(QPen(QColor("#4fb3d9"), 2.5) if selected else QPen(QColor("#dde3ea"), 1))
            painter.setBrush(QColor.fromRgbF(*point.colour))
            painter.drawEllipse(self.place_of(point.value, point.opacity), HANDLE, HANDLE)


_Key = Qt.Key
_ARROWS = {_Key.Key_Left: (-1, 0), _Key.Key_Right: (1, 0), _Key.Key_Up: (0, 1), _Key.Key_Down: (0, -1)}
_OTHER_KEYS = (
    *(_Key.Key_PageUp, _Key.Key_PageDown, _Key.Key_Insert, _Key.Key_Plus),
    *(_Key.Key_Delete, _Key.Key_Backspace, _Key.Key_Return, _Key.Key_Enter),
)
_KEY_PIXELS = 2
_DOUBLING_PIXELS = 80  # A drag this far up doubles the function's width.
_HELP = """<p>Opacity and colour for each value, over the histogram.</p>
<table cellspacing="3">
<tr><td>Drag a point, or arrows</td><td>Move it</td></tr>
<tr><td>Drag elsewhere, or Shift+arrows</td><td>Shift and stretch all</td></tr>
<tr><td>Double-click, or Insert</td><td>Add a point</td></tr>
<tr><td>Right-click a point, or Delete</td><td>Delete it</td></tr>
<tr><td>Double-click a point, or Enter</td><td>Choose its colour</td></tr>
<tr><td>Page Up, Page Down</td><td>Select another point</td></tr>
<tr><td>Wheel, after a click</td><td>Zoom the scale</td></tr>
</table>"""


class TransferEditor(TransferPlot):
    edited = Signal(object)
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._pressed: tuple[QPointF, TransferFunction] | None = None
        self._held: QPointF | None = None  # From the pointer to the point that it drags.
        self.setAccessibleName("Transfer function")
        self.setToolTip(_HELP)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        ignore_wheel_unless_focused(self)

    def set_transfer(self, transfer: TransferFunction) -> None:
        self.transfer = transfer
        self.select(self.selected)

    def fit_axis(self) -> None:
        """Show the bulk of the histogram, and every point."""
        if self.summary and self.transfer:
            ends = (*self.summary.busy_range, *self.transfer.span)
            self.axis = min(ends), max(ends)
            self.update()

    def select(self, index: int) -> None:
        if self.transfer:
            self.selected = min(max(index, 0), len(self.transfer.points) - 1)
            self.selection_changed.emit()
            self.update()

    def change_selected(self, **fields: object) -> None:
        if self.transfer:
            point = self.transfer.points[self.selected]._replace(**fields)  # type: ignore[arg-type]
            self.edited.emit(self.transfer.changed(self.selected, point))

    def choose_colour(self) -> None:
        """The volume follows the dialog while it is open."""
        if self.transfer is None:
            return
        earlier = self.transfer
        dialog = QColorDialog(QColor.fromRgbF(*earlier.points[self.selected].colour), self)
        dialog.setWindowTitle("The point's colour")
        dialog.currentColorChanged.connect(lambda colour: self.change_selected(colour=colour.getRgbF()[:3]))
        dialog.rejected.connect(lambda: self.edited.emit(earlier))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.transfer is None:
            return
        index, self._held = self._point_at(event.position()), None
        if index is not None:
            self.select(index)
            self._held = self._selected_place(self.transfer) - event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = event.position(), self.transfer
        elif event.button() == Qt.MouseButton.RightButton and index is not None:
            self.edited.emit(self.transfer.without(index))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            on_point = self._point_at(event.position()) is not None
            self.setCursor(Qt.CursorShape.PointingHandCursor if on_point else Qt.CursorShape.SizeAllCursor)
        elif self._held is not None:
            self._move_selected(event.position() + self._held)
        else:
            self._move_all(self._pressed[1], event.position() - self._pressed[0])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if self._point_at(event.position()) is None:
            self._add(*self.values_at(event.position()))
        else:
            self.choose_colour()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.summary:
            (low, high), (about, _) = self.axis, self.values_at(event.position())
            usual = (self.summary.shown_range[1] - self.summary.shown_range[0]) / (high - low)
            share = min(max(0.8 ** (event.angleDelta().y() / 120), usual / 500), max(2 * usual, 1))
            self.axis = about + (low - about) * share, about + (high - about) * share
            self.update()

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() in (*_ARROWS, *_OTHER_KEYS):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, transfer = event.key(), self.transfer
        if transfer is None or key not in (*_ARROWS, *_OTHER_KEYS):
            super().keyPressEvent(event)
        elif key in _ARROWS:
            right, up = _ARROWS[_Key(key)]
            nudge = QPointF(right, -up) * _KEY_PIXELS
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._move_all(transfer, nudge)
            else:
                self._move_selected(self._selected_place(transfer) + nudge)
        elif key in (_Key.Key_PageUp, _Key.Key_PageDown):
            self.select(self.selected + (1 if key == _Key.Key_PageDown else -1))
        elif key in (_Key.Key_Insert, _Key.Key_Plus):
            first, second = transfer.points[min(self.selected, len(transfer.points) - 2) :][:2]
            self._add((first.value + second.value) / 2, (first.opacity + second.opacity) / 2)
        elif key in (_Key.Key_Delete, _Key.Key_Backspace):
            self.edited.emit(transfer.without(self.selected))
        else:
            self.choose_colour()

    def _selected_place(self, transfer: TransferFunction) -> QPointF:
        return self.place_of(*transfer.points[self.selected][:2])

    def _point_at(self, place: QPointF) -> int | None:
        points = self.transfer.points if self.transfer else ()
        gaps = [(self.place_of(point.value, point.opacity) - place).manhattanLength() for point in points]
        return gaps.index(min(gaps)) if gaps and min(gaps) <= 2.5 * HANDLE else None

    def _add(self, value: float, opacity: float) -> None:
        if self.transfer:
            transfer, index = self.transfer.with_point(value, opacity)
            self.edited.emit(transfer)
            self.select(index)

    def _move_selected(self, place: QPointF) -> None:
        value, opacity = self.values_at(place)
        self.change_selected(value=value, opacity=opacity)

    def _move_all(self, transfer: TransferFunction, by: QPointF) -> None:
        shift = by.x() / self.area.width() * (self.axis[1] - self.axis[0])
        self.edited.emit(transfer.moved(shift, 2 ** (-by.y() / _DOUBLING_PIXELS)))
