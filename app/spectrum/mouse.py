"""Mouse handling for the plot."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication

from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.view import SCREEN, View

GESTURES = (
    ("Click", "Select a peak; on the Calibrate page, add it"),
    ("Wheel", "Zoom"),
    ("Drag", "Move along the spectrum, or move an end of the range"),
    ("Shift+drag", "Set the range to unfold"),
    ("Double-click", "Show all"),
)
_GRIP = 6  # Pixels.
_NARROWEST_RANGE = 8  # Channels.


def _add_line(plot: pg.PlotItem, pen: QPen, depth: int) -> pg.InfiniteLine:
    line = pg.InfiniteLine(pen=pen)
    line.hide()
    line.setZValue(depth)
    plot.addItem(line)
    return line


class ChartMouse(QObject):
    hovered = Signal(object)  # A channel, or None.
    clicked = Signal(float, float)  # A channel, and the click's tolerance in channels.

    def __init__(self, chart: Chart, view: View) -> None:
        super().__init__(chart)
        self._chart = chart
        self._view = view
        self._settings = view.session.settings
        self._pressed: QPointF | None = None
        self._last = QPointF()
        self._dragging = False
        self._anchor: float | None = None  # The range's fixed end, while the other is dragged.
        self._cursors = [_add_line(plot, SCREEN.pen("rule"), -1) for plot in (chart.main, chart.below)]
        self._ends = [_add_line(chart.main, SCREEN.pen("strong", dashed=True), 20) for _ in range(2)]
        chart.viewport().setMouseTracking(True)
        chart.viewport().installEventFilter(self)
        for signal in (view.session.requested, view.restyled):
            signal.connect(lambda: self._show_range(self._settings.settings.channels))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QWheelEvent):
            turn = event.angleDelta()
            if abs(turn.x()) > abs(turn.y()):
                self._view.pan(-turn.x() / 1200)
            else:
                self._view.zoom(turn.y() / 180, self._chart.channel_at(event.position()))
            return True
        elif isinstance(event, QMouseEvent):
            if kind == QEvent.Type.MouseMove:
                self._move(event.position())
            elif event.button() != Qt.MouseButton.LeftButton:
                pass
            elif kind == QEvent.Type.MouseButtonPress:
                self._press(event)
            elif kind == QEvent.Type.MouseButtonRelease:
                self._release(event.position())
            else:
                self._view.fit()
            return True
        return False

    def _press(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._anchor = self._channel(self._pressed) if shifted else self._opposite_end(self._pressed)
        self._dragging = False

    def _move(self, pixel: QPointF) -> None:
        if self._pressed is None:
            over_end = self._opposite_end(pixel) is not None
            shape = Qt.CursorShape.SizeHorCursor if over_end else Qt.CursorShape.ArrowCursor
            self._chart.viewport().setCursor(shape)
        elif self._dragging or abs(pixel.x() - self._pressed.x()) >= QApplication.startDragDistance() / 2:
            self._dragging = True
            if self._anchor is None:
                self._view.pan((self._last.x() - pixel.x()) / self._chart.main.vb.width())
            else:
                self._show_range(self._range_to(pixel))
                self._chart.shade_outside(self._range_to(pixel))
            self._last = pixel
        self._hover(pixel if self._is_over_plots(pixel) else None)

    def _release(self, pixel: QPointF) -> None:
        if self._pressed is None:
            return
        self._pressed = None
        if self._dragging and self._anchor is not None:
            low, high = self._range_to(pixel)
            if high - low >= _NARROWEST_RANGE:
                self._settings.change(channels=(round(low), round(high)))
            self._show_range(self._settings.settings.channels)
            self._chart.shade_outside(self._settings.settings.channels)
        elif not self._dragging and self._is_over_plots(pixel):
            peaks = self._view.session.peaks
            layer = self._chart.label_layer
            point = layer.mapFromScene(pixel)
            hits = [index for index, box in layer.boxes.items() if box.contains(point) and index < len(peaks)]
            channel = peaks[hits[0]].position if hits else self._channel(pixel)
            low, high = self._view.span
            self.clicked.emit(channel, _GRIP * (high - low) / self._chart.main.vb.width())

    def _channel(self, pixel: QPointF) -> float:
        return min(max(self._chart.channel_at(pixel), 0), len(self._chart.values["measured"]) - 1)

    def _is_over_plots(self, pixel: QPointF) -> bool:
        frame = self._chart.main.vb.sceneBoundingRect()
        return frame.left() <= pixel.x() <= frame.right()

    def _range_to(self, pixel: QPointF) -> tuple[float, float]:
        low, high = sorted((self._anchor or 0, self._channel(pixel)))
        return low, high

    def _opposite_end(self, pixel: QPointF) -> float | None:
        ends = self._settings.settings.channels or ()
        for end, other in zip(ends, ends[::-1], strict=True):
            if abs(self._chart.pixel_of(end).x() - pixel.x()) <= _GRIP:
                return other
        return None

    def _show_range(self, channels: tuple[float, float] | None) -> None:
        for line, channel in zip(self._ends, channels or (0, 0), strict=True):
            line.setPos(self._view.x(channel))
            line.setVisible(channels is not None)

    def _hover(self, pixel: QPointF | None) -> None:
        channel = None if pixel is None else round(self._channel(pixel))
        for cursor in self._cursors:
            cursor.setVisible(channel is not None)
            cursor.setPos(self._view.x(channel or 0))
        self.hovered.emit(channel)
