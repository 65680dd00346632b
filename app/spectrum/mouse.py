"""Mouse handling for the plot."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication

from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.editor import Editor
from echolume.app.spectrum.history import Region
from echolume.app.spectrum.view import SCREEN, View

GESTURES = (
    ("Click", "Select a peak or a region; on the Calibrate page, calibrate with the peak"),
    ("Ctrl+click", "Select several peaks"),
    ("Shift+click", "Add a peak"),
    ("Right-click", "Add, delete, merge or rename a peak"),
    ("Wheel", "Zoom"),
    ("Drag", "Move along the spectrum, or move an end of the range or of a region"),
    ("Shift+drag", "Set the range to unfold"),
    ("Ctrl+drag", "Sum a region"),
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
    menu_requested = Signal(QPoint, float)  # Where on the screen, and the channel.

    def __init__(self, chart: Chart, view: View, editor: Editor) -> None:
        super().__init__(chart)
        self._editor = editor
        self._keys = Qt.KeyboardModifier.NoModifier
        self._sums = False  # The drag is of a region, and not of the range.
        self._moved_region: Region | None = None
        self._chart = chart
        self._view = view
        self._settings = view.session.settings
        self._pressed: QPointF | None = None
        self._last = QPointF()
        self._dragging = False
        self._anchor: float | None = None  # The fixed end of the range or region, while the other is dragged.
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
        elif isinstance(event, QContextMenuEvent):
            self._show_menu(event)
            return True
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
            elif event.modifiers() == Qt.KeyboardModifier.NoModifier:
                self._view.fit()
            return True
        return False

    def _press(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()
        self._keys = event.modifiers()
        self._sums = bool(self._keys & Qt.KeyboardModifier.ControlModifier)
        self._moved_region = None
        if self._sums or self._keys & Qt.KeyboardModifier.ShiftModifier:
            self._anchor = self._channel(self._pressed)
        else:
            self._anchor, self._moved_region = self._grip(self._pressed)
            self._sums = self._moved_region is not None
        self._dragging = False

    def _move(self, pixel: QPointF) -> None:
        if self._pressed is None:
            over_end = self._grip(pixel)[0] is not None
            shape = Qt.CursorShape.SizeHorCursor if over_end else Qt.CursorShape.ArrowCursor
            self._chart.viewport().setCursor(shape)
        elif self._dragging or abs(pixel.x() - self._pressed.x()) >= QApplication.startDragDistance() / 2:
            self._dragging = True
            if self._anchor is None:
                self._view.pan((self._last.x() - pixel.x()) / self._chart.main.vb.width())
            elif self._sums:
                self._show_region(self._range_to(pixel))
            else:
                self._show_range(self._range_to(pixel))
                self._chart.shade_outside(self._range_to(pixel))
            self._last = pixel
        self._hover(pixel if self._is_over_plots(pixel) else None)

    def _release(self, pixel: QPointF) -> None:
        if self._pressed is None:
            return
        self._pressed = None
        if self._dragging and self._sums:
            self._show_region(None)
            self._editor.sum_region(*self._range_to(pixel), self._moved_region)
        elif self._dragging and self._anchor is not None:
            low, high = self._range_to(pixel)
            if high - low >= _NARROWEST_RANGE:
                self._settings.change(channels=(round(low), round(high)))
            self._show_range(self._settings.settings.channels)
            self._chart.shade_outside(self._settings.settings.channels)
        elif not self._dragging and self._is_over_plots(pixel):
            self._click(pixel)

    def _click(self, pixel: QPointF) -> None:
        session = self._view.session
        if self._keys & Qt.KeyboardModifier.ShiftModifier:
            if session.analysis:
                self._editor.add_peak(self._channel(pixel))
        elif not self._keys & Qt.KeyboardModifier.ControlModifier:
            self.clicked.emit(*self._target(pixel))
        elif (index := session.peak_near(*self._target(pixel))) is not None:
            session.toggle_selected(index)

    def _show_menu(self, event: QContextMenuEvent) -> None:
        """Select what is under the pointer, unless it is among the selected peaks, and ask for the menu."""
        pixel = QPointF(event.pos())
        session = self._view.session
        if self._chart.values and self._is_over_plots(pixel):
            index = session.peak_near(*self._target(pixel))
            if index not in session.selected_indices:
                session.select(index)
            if index is None:
                self._editor.select_region(self._editor.region_at(self._channel(pixel)))
            self.menu_requested.emit(event.globalPos(), self._channel(pixel))

    def _target(self, pixel: QPointF) -> tuple[float, float]:
        """Return the channel that a click means, which on a label is its peak's, and the tolerance."""
        peaks = self._view.session.peaks
        layer = self._chart.label_layer
        point = layer.mapFromScene(pixel)
        hits = [index for index, box in layer.boxes.items() if box.contains(point) and index < len(peaks)]
        channel = peaks[hits[0]].position if hits else self._channel(pixel)
        low, high = self._view.span
        return channel, _GRIP * (high - low) / self._chart.main.vb.width()

    def _channel(self, pixel: QPointF) -> float:
        return min(max(self._chart.channel_at(pixel), 0), len(self._chart.values["measured"]) - 1)

    def _is_over_plots(self, pixel: QPointF) -> bool:
        frame = self._chart.main.vb.sceneBoundingRect()
        return frame.left() <= pixel.x() <= frame.right()

    def _range_to(self, pixel: QPointF) -> tuple[float, float]:
        low, high = sorted((self._anchor or 0, self._channel(pixel)))
        return low, high

    def _grip(self, pixel: QPointF) -> tuple[float | None, Region | None]:
        """At an end of the range or of the selected region, return its other end, and that region."""
        region = self._editor.region
        for ends, owner in ((region, region), (self._settings.settings.channels, None)):
            if ends:
                distances = [abs(self._chart.pixel_of(end).x() - pixel.x()) for end in ends]
                if min(distances) <= _GRIP:
                    return ends[distances[0] <= distances[1]], owner
        return None, None

    def _show_region(self, channels: tuple[float, float] | None) -> None:
        self._chart.markings.dragged = channels
        self._chart.markings.update()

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
