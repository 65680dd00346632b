"""A plot of the transfer function over the histogram, edited with the mouse and the keyboard."""

import math

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QColorDialog, QWidget

from echolume.app.widgets.focus import ignore_wheel_unless_focused, overrides_shortcut
from echolume.app.widgets.zoom import ARROWS
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.transfer import Point, TransferFunction

HANDLE = 5  # Radius, in logical pixels.
_COLOUR_BAR = 7
_Key = Qt.Key
_KEYS = (
    *ARROWS,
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


class TransferPlot(QWidget):
    """Draws the function. Height is the square root of opacity, as the faint values matter most."""

    def __init__(self, summary: VolumeSummary, transfer: TransferFunction) -> None:
        super().__init__()
        self.summary = summary
        self.transfer = transfer
        self.selected = 0
        self.axis = (0.0, 1.0)  # The values at the left and right ends.
        self.setFixedHeight(168)

    @property
    def area(self) -> QRectF:
        below = _COLOUR_BAR + HANDLE + self.fontMetrics().height() + 4
        return QRectF(self.rect()).adjusted(HANDLE + 2, HANDLE + 2, -HANDLE - 2, -below)

    def position_of(self, value: float, opacity: float) -> QPointF:
        area = self.area
        low, high = self.axis
        x = area.left() + min(max((value - low) / (high - low), -100), 100) * area.width()
        return QPointF(x, area.bottom() - math.sqrt(opacity) * area.height())

    def values_at(self, position: QPointF) -> tuple[float, float]:
        """Return the value and the opacity at a position."""
        area = self.area
        low, high = self.axis
        across = min(max((position.x() - area.left()) / area.width(), 0), 1)
        up = min(max((area.bottom() - position.y()) / area.height(), 0), 1)
        return low + across * (high - low), up**2

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor("#4fb3d9" if self.hasFocus() else "#313943"))
            painter.setBrush(QColor("#0f1216"))
            painter.drawRect(self.area)
            self._paint_scale(painter)
            painter.setClipRect(QRectF(self.area.left(), 0, self.area.width(), self.height()))
            self._paint_histogram(painter)
            self._paint_curve(painter)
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
            x = self.position_of(count * step, 0).x()
            text = f"{count * step:.7g}".replace("-", "−")
            painter.setPen(QColor("#20262d"))
            painter.drawLine(QPointF(x, self.area.top() + 1), QPointF(x, self.area.bottom() - 1))
            width = painter.fontMetrics().horizontalAdvance(text)
            left = min(max(x - width / 2, 0), self.width() - width)
            if left > free_from:
                painter.setPen(QColor("#8793a0"))
                painter.drawText(QPointF(left, self.height() - 3), text)
                free_from = left + width + 6

    def _paint_histogram(self, painter: QPainter) -> None:
        heights = np.log1p(self.summary.histogram) / max(math.log1p(self.summary.histogram.max()), 1)
        levels = [0, *np.repeat(heights**2, 2).tolist(), 0]
        outline = map(self.position_of, np.repeat(self.summary.bin_edges, 2).tolist(), levels)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#303943"))
        painter.drawPolygon(QPolygonF(list(outline)))

    def _paint_curve(self, painter: QPainter) -> None:
        area = self.area
        first, last = self.transfer.span
        corners = [point.value for point in self.transfer.points]
        values = np.union1d(np.linspace(first, max(last, self.axis[1]), 120), corners)
        opacities = self.transfer.at(values)[:, 3]
        curve = [self.position_of(first, 0), *map(self.position_of, values.tolist(), opacities.tolist())]
        colours = QLinearGradient(area.topLeft(), area.topRight())
        for index, rgba in enumerate(self.transfer.at(np.linspace(*self.axis, 129)).tolist()):
            colours.setColorAt(index / 128, QColor.fromRgbF(*rgba[:3]))
        painter.fillRect(QRectF(area.left(), area.bottom() + HANDLE, area.width(), _COLOUR_BAR), colours)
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
            painter.drawEllipse(self.position_of(point.value, point.opacity), HANDLE, HANDLE)


class TransferEditor(TransferPlot):
    """Emits each change in `edited`, and shows it once `set_transfer` is called with it."""

    edited = Signal(object)
    selection_changed = Signal()

    def __init__(self, summary: VolumeSummary, transfer: TransferFunction) -> None:
        super().__init__(summary, transfer)
        self._drag_start: QPointF | None = None
        self._before_drag = transfer
        self._grab_offset: QPointF | None = None  # From the pointer to the point that it drags.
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
        ends = (*self.summary.slider_range, *self.transfer.span)
        self.axis = min(ends), max(ends)
        self.update()

    def select(self, index: int) -> None:
        self.selected = min(max(index, 0), len(self.transfer.points) - 1)
        self.selection_changed.emit()
        self.update()

    def change_selected(self, **fields: object) -> None:
        point = self.transfer.points[self.selected]._replace(**fields)  # type: ignore[arg-type]
        self.edited.emit(self.transfer.changed(self.selected, point))

    def choose_colour(self) -> None:
        """Open a colour dialog, whose choice is previewed in the 3D view."""
        earlier = self.transfer
        dialog = QColorDialog(QColor.fromRgbF(*earlier.points[self.selected].colour), self)
        dialog.setWindowTitle("The point's colour")
        dialog.currentColorChanged.connect(lambda colour: self.change_selected(colour=colour.getRgbF()[:3]))
        dialog.rejected.connect(lambda: self.edited.emit(earlier))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        index = self._point_at(event.position())
        self._grab_offset = None
        if index is not None:
            self.select(index)
            self._grab_offset = self._selected_position() - event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_start = event.position()
            self._before_drag = self.transfer
        elif event.button() == Qt.MouseButton.RightButton and index is not None:
            self.edited.emit(self.transfer.without(index))

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        if self._drag_start is None:
            on_point = self._point_at(event.position()) is not None
            self.setCursor(Qt.CursorShape.PointingHandCursor if on_point else Qt.CursorShape.SizeAllCursor)
        elif self._grab_offset is not None:
            self._move_selected(event.position() + self._grab_offset)
        else:
            self._move_all(self._before_drag, event.position() - self._drag_start)

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self._drag_start = None

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if self._point_at(event.position()) is None:
            self._add(*self.values_at(event.position()))
        else:
            self.choose_colour()

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        low, high = self.axis
        about, _ = self.values_at(event.position())
        usual = (self.summary.shown_range[1] - self.summary.shown_range[0]) / (high - low)
        factor = min(max(0.8 ** (event.angleDelta().y() / 120), usual / 500), max(2 * usual, 1))
        self.axis = about + (low - about) * factor, about + (high - about) * factor
        self.update()

    def event(self, event: QEvent) -> bool:
        return overrides_shortcut(event, _KEYS) or super().event(event)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key = event.key()
        if key not in _KEYS:
            super().keyPressEvent(event)
        elif key in ARROWS:
            nudge = QPointF(*ARROWS[_Key(key)]) * _KEY_PIXELS
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._move_all(self.transfer, nudge)
            else:
                self._move_selected(self._selected_position() + nudge)
        elif key in (_Key.Key_PageUp, _Key.Key_PageDown):
            self.select(self.selected + (1 if key == _Key.Key_PageDown else -1))
        elif key in (_Key.Key_Insert, _Key.Key_Plus):
            first, second = self.transfer.points[min(self.selected, len(self.transfer.points) - 2) :][:2]
            self._add((first.value + second.value) / 2, (first.opacity + second.opacity) / 2)
        elif key in (_Key.Key_Delete, _Key.Key_Backspace):
            self.edited.emit(self.transfer.without(self.selected))
        else:
            self.choose_colour()

    def _selected_position(self) -> QPointF:
        return self.position_of(*self.transfer.points[self.selected][:2])

    def _point_at(self, position: QPointF) -> int | None:
        handles = [self.position_of(point.value, point.opacity) for point in self.transfer.points]
        gaps = [(handle - position).manhattanLength() for handle in handles]
        return gaps.index(min(gaps)) if min(gaps) <= 2.5 * HANDLE else None

    def _add(self, value: float, opacity: float) -> None:
        transfer, index = self.transfer.with_point(value, opacity)
        self.edited.emit(transfer)
        self.select(index)

    def _move_selected(self, position: QPointF) -> None:
        value, opacity = self.values_at(position)
        self.change_selected(value=value, opacity=opacity)

    def _move_all(self, transfer: TransferFunction, by: QPointF) -> None:
        shift = by.x() / self.area.width() * (self.axis[1] - self.axis[0])
        self.edited.emit(transfer.moved(shift, 2 ** (-by.y() / _DOUBLING_PIXELS)))
