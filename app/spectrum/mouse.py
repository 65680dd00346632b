"""What the mouse does on the plot."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN, ZOOM_STEP, View

GESTURES = (
    ("Click", "Select a peak; on the Calibrate page, add it"),
    ("Wheel", "Zoom"),
    ("Drag", "Move along the spectrum, or move an end of the range"),
    ("Shift+drag", "Set the range to unfold"),
    ("Double-click", "Show all"),
)
_GRIP = 6  # Pixels.
_NARROWEST_RANGE = 8  # Channels.


class Pointer(QObject):
    hovered = Signal(object)  # A channel, or None.
    clicked = Signal(float, float)  # A channel, and how many a click may be off by.

    def __init__(self, chart: Chart, session: Session, view: View) -> None:
        super().__init__(chart)
        self._chart, self._session, self._view = chart, session, view
        self._pressed: QPointF | None = None
        self._last = QPointF()
        self._dragging = False
        self._anchor: float | None = None  # The range's end that stays, while the other is dragged.
        self._hairs = [pg.InfiniteLine(pen=SCREEN.pen("rule")) for _ in range(2)]
        self._ends = [pg.InfiniteLine(pen=SCREEN.pen("strong", dashed=True)) for _ in range(2)]
        for plot, line in zip(
            (chart.main, chart.below, chart.main, chart.main), self._hairs + self._ends, strict=True
        ):
            line.hide()
            line.setZValue(20 if line in self._ends else -1)
            plot.addItem(line)
        chart.viewport().setMouseTracking(True)
        chart.viewport().installEventFilter(self)
        for signal in (session.requested, view.restyled):
            signal.connect(lambda: self._show_range(session.settings.settings.channels))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QWheelEvent):
            turn = event.angleDelta()
            if abs(turn.x()) > abs(turn.y()):
                self._view.pan(-turn.x() / 1200)
            else:
                self._view.zoom(ZOOM_STEP ** (turn.y() / 180), self._chart.channel_at(event.position()))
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
            gripped = self._opposite_end(pixel) is not None
            self._chart.viewport().setCursor(
                Qt.CursorShape.SizeHorCursor if gripped else Qt.CursorShape.ArrowCursor
            )
        elif self._dragging or abs(pixel.x() - self._pressed.x()) >= QApplication.startDragDistance() / 2:
            self._dragging = True
            if self._anchor is None:
                self._view.pan((self._last.x() - pixel.x()) / self._chart.main.vb.width())
            else:
                self._show_range(self._range_to(pixel))
                self._chart.shade_outside(self._range_to(pixel))
            self._last = pixel
        self._hover(pixel if self._is_over_the_plots(pixel) else None)

    def _release(self, pixel: QPointF) -> None:
        if self._pressed is None:
            return
        self._pressed, settings = None, self._session.settings
        if self._dragging and self._anchor is not None:
            low, high = self._range_to(pixel)
            if high - low >= _NARROWEST_RANGE:
                settings.change(channels=(round(low), round(high)))
            self._show_range(settings.settings.channels)
            self._chart.shade_outside(settings.settings.channels)
        elif not self._dragging and self._is_over_the_plots(pixel):
            findings, marks = self._session.findings, self._chart.marks
            spot = marks.mapFromScene(pixel)
            named = [i for i, label in marks.labels.items() if label.contains(spot) and i < len(findings)]
            channel = findings[named[0]].peak.position if named else self._channel(pixel)
            low, high = self._view.span
            self.clicked.emit(channel, _GRIP * (high - low) / self._chart.main.vb.width())

    def _channel(self, pixel: QPointF) -> float:
        return min(max(self._chart.channel_at(pixel), 0), len(self._chart.values["measured"]) - 1)

    def _is_over_the_plots(self, pixel: QPointF) -> bool:
        frame = self._chart.main.vb.sceneBoundingRect()
        return frame.left() <= pixel.x() <= frame.right()

    def _range_to(self, pixel: QPointF) -> tuple[float, float]:
        low, high = sorted((self._anchor or 0, self._channel(pixel)))
        return low, high

    def _opposite_end(self, pixel: QPointF) -> float | None:
        ends = self._session.settings.settings.channels or ()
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
        for hair in self._hairs:
            hair.setVisible(channel is not None)
            hair.setPos(self._view.x(channel or 0))
        self.hovered.emit(channel)
