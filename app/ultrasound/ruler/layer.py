"""Painting the depth ruler."""

import math

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.ultrasound.ruler.axes import DepthAxis, depth_axes, ticks
from echolume.formats import Clip
from echolume.formats.frame_scale import Spacing

_INK = QColor("#c8c8c8")
_BACKING = QColor(0, 0, 0, 190)
_GAP = 4  # Logical pixels.
_SHORT, _LONG = 4, 8
_LABEL_PITCH = 2.2  # Lines of text from one label to the next, at least.


class RulerLayer(Layer):
    """Ticks beside the frame if the pane has room there, and else along the inside of its right edge."""

    def __init__(self) -> None:
        super().__init__()
        self.axes: list[DepthAxis] = []
        self.shown = True
        self._source: tuple[Clip | None, Spacing | None] = (None, None)

    def set_shown(self, shown: bool) -> None:
        self.shown = shown
        self.changed.emit()

    def set_source(self, clip: Clip | None, by_hand: Spacing | None) -> None:
        if (clip, by_hand) != self._source:
            self._source = (clip, by_hand)
            self.axes = [] if clip is None else depth_axes(clip, by_hand)
            self.changed.emit()

    def margin_for(self, clip: Clip | None, metrics: QFontMetricsF) -> float:
        """Return the width that it needs beside a clip. Calibrating by hand must not move the image."""
        if not (self.shown and clip and depth_axes(clip)):
            return 0
        return math.ceil(_LONG + 3 * _GAP + metrics.horizontalAdvance("10 mm"))

    def is_blank(self) -> bool:
        return not (self.shown and self.axes)

    def paint(self, painter: QPainter, placement: Placement) -> None:
        for axis in self.axes:
            left, right = (placement.to_screen(x, 0).x() for x in (axis.left - 0.5, axis.right + 0.5))
            if left < placement.pane.right() and right > placement.pane.left():
                _paint_axis(painter, placement, axis, placement.frame.right() if axis.outermost else right)


def _paint_axis(painter: QPainter, placement: Placement, axis: DepthAxis, edge: float) -> None:
    pane = placement.pane
    metrics = QFontMetricsF(painter.font())
    ratio = painter.device().devicePixelRatioF()
    first, last = (placement.to_frame(corner)[1] for corner in (pane.topLeft(), pane.bottomLeft()))
    marks = ticks(axis, first, last, _LABEL_PITCH * metrics.height() / placement.pixel_size[0])
    widest = max((metrics.horizontalAdvance(mark.label) for mark in marks), default=0)
    outside = axis.outermost and edge + _LONG + widest + 3 * _GAP <= pane.right()
    start = round(edge + _GAP if outside else min(edge, pane.right()) - _GAP)
    thickness = max(1, round(ratio)) / ratio
    painter.setPen(_INK)
    for mark in marks:
        y = math.floor(placement.to_screen(0, mark.row).y() * ratio) / ratio
        length = _LONG if mark.major else _SHORT
        line = QRectF(start if outside else start - length, y, length, thickness)
        painter.fillRect(line.adjusted(-1, -1, 1, 1), _BACKING)
        painter.fillRect(line, _INK)
        if mark.label:
            box = QRectF(QPointF(), metrics.size(0, mark.label))
            box.moveLeft(line.right() + _GAP if outside else line.left() - _GAP - box.width())
            box.moveTop(min(max(y - box.height() / 2, pane.top()), pane.bottom() - box.height()))
            painter.fillRect(box.adjusted(-2, 0, 2, 0), _BACKING)
            painter.drawText(box.topLeft() + QPointF(0, metrics.ascent()), mark.label)
