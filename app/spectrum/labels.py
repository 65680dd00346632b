"""The peaks' labels, placed so that they cover no curve, no tick and no other label."""

import bisect
import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPainter

from echolume.app.spectrum.view import Palette
from echolume.spectrum.identity import Label as PeakLabel

_TICK = 7  # Pixels, as are the next five.
_GAP = 3
_HIGHEST_LIFT = 110
_WIDEST = 130
_TALLEST_PLOT = 1e5
_SPARING = 30  # A label would rather stand this much higher than above another peak.
_SHARES = (0.5, 0.8, 0.2, 1.0, 0.0)  # How much of a label lies left of its tick, in order of preference.
_CENTRED = Qt.AlignmentFlag.AlignCenter


class Label(NamedTuple):
    """A label at the plot's `x`. Where there is too little room, the higher `priority` is drawn."""

    x: float
    lines: tuple[str, ...]
    priority: float
    colour: str  # A field of `Palette`.
    is_line: bool = True  # Edges, sums and the like are in italics, over a dotted tick.


class _Placed(NamedTuple):
    tick: QLineF
    text: str = ""


def is_line(label: PeakLabel) -> bool:
    """Return whether a peak is, or may be, a nuclide's gamma line."""
    return label.kind in ("gamma", "unknown")


def short_name(label: PeakLabel) -> str:
    if label.text or label.kind == "unknown":
        return label.text
    if label.kind == "gamma":
        return label.lines[0].nuclide
    if label.kind == "x-ray":
        return f"{label.parent} X-ray".strip()
    return str(PeakLabel(kind=label.kind))


def _outline(curves: Iterable[tuple[np.ndarray, np.ndarray]], width: int, floor: float) -> np.ndarray:
    """Return the highest point of some curves in each column of pixels. All is in pixels, and y falls."""
    tops = np.full(width + 1, floor)
    borders = np.arange(width + 2)
    for x, y in curves:
        inside = np.isfinite(y) & (x >= 0) & (x < width + 1)
        np.minimum.at(tops, x[inside].astype(int), y[inside])
        crossings = np.interp(borders, x, y, left=np.nan, right=np.nan)
        tops = np.fmin(tops, np.fmin(crossings[:-1], crossings[1:]))
    return tops


class LabelLayer(pg.GraphicsWidget):
    """Draws ticks and labels in pixels, so that text keeps its size. `boxes` holds where each label is."""

    def __init__(self, box: pg.ViewBox, colours: Palette, font: QFont) -> None:
        super().__init__(box)
        self.boxes: dict[int, QRectF] = {}
        self.upright = False  # The text runs upwards on one line, so that many more labels fit.
        self._box = box
        self._colours = colours
        self._fonts = {plain: QFont(font) for plain in (True, False)}
        for plain, small in self._fonts.items():
            small.setPointSizeF(font.pointSizeF() * 0.85)
            small.setItalic(not plain)
        self._labels: Sequence[Label] = ()
        self._placed: dict[int, _Placed] = {}
        self.setZValue(100)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))

    def set_labels(self, labels: Sequence[Label], curves: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Place the labels above `curves`, which are x and y in the plot's coordinates, with x rising."""
        (left, right), (bottom, top) = self._box.viewRange()
        width = int(self._box.width())
        height = float(self._box.height())
        x_scale = self._box.width() / (right - left)
        y_scale = height / (top - bottom)
        in_pixels = (((x - left) * x_scale, (top - y) * y_scale) for x, y in curves)
        tops = _outline(in_pixels, width, height).tolist()
        self._labels = labels
        self._placed = {}
        self.boxes = {}
        ticks = {}
        for index, label in enumerate(labels):
            if 0 <= (x := (label.x - left) * x_scale) <= width:
                foot = max(min(tops[max(int(x) - 1, 0) : int(x) + 2]) - _GAP, 0)
                ticks[index] = QLineF(x, foot, x, max(foot - _TICK, 0))
        for tick in ticks.values():
            tops[int(tick.x1())] = min(tops[int(tick.x1())], tick.y2() + _GAP)
        taken: list[QRectF] = []
        order = sorted(ticks, key=lambda index: -labels[index].priority)
        waiting = sorted(tick.x1() for tick in ticks.values())
        for index in order:
            tick = ticks[index]
            waiting.remove(tick.x1())
            text, size = self._measure(labels[index])
            if text and (box := _find_room(size, tick, tops, taken, waiting)):
                self.boxes[index] = box
                tick.setP2(QPointF(tick.x1(), min(box.bottom(), tick.y2())))
                taken += [box, QRectF(tick.x1() - 1, tick.y2(), 2, tick.length())]
            self._placed[index] = _Placed(tick, text)
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        pen = self._colours.pen("text")  # In the label's colour, a tick could be taken for an unfolded line.
        pen.setCosmetic(False)
        text_pen = functools.cache(self._colours.pen)
        for index, (tick, text) in self._placed.items():
            label = self._labels[index]
            pen.setStyle(Qt.PenStyle.SolidLine if label.is_line else Qt.PenStyle.DotLine)
            painter.setPen(pen)
            if tick.length():
                painter.drawLine(tick)
            if box := self.boxes.get(index):
                painter.save()
                painter.setPen(text_pen(label.colour))
                painter.setFont(self._fonts[label.is_line])
                if self.upright:
                    painter.translate(box.bottomLeft())
                    painter.rotate(-90)
                    box = QRectF(0, 0, box.height(), box.width())
                painter.drawText(box, _CENTRED | Qt.TextFlag.TextDontClip, text)
                painter.restore()

    def _measure(self, label: Label) -> tuple[str, QSizeF]:
        metrics = QFontMetricsF(self._fonts[label.is_line])
        lines = [
            metrics.elidedText(line, Qt.TextElideMode.ElideRight, _WIDEST) for line in label.lines if line
        ]
        if self.upright:
            text = " ".join(lines)
            return text, QSizeF(metrics.height() - 1, metrics.horizontalAdvance(text) + 6)
        widest = max(map(metrics.horizontalAdvance, lines), default=0)
        return "\n".join(lines), QSizeF(widest + 6, len(lines) * metrics.height())


def _find_room(
    size: QSizeF, tick: QLineF, tops: Sequence[float], taken: Sequence[QRectF], waiting: Sequence[float]
) -> QRectF | None:
    """Return a low, free place above a tick, or else beside it. It tries to spare the `waiting` ticks."""
    x = tick.x1()
    reach = size.width() + 5 * _GAP
    near = list(filter(QRectF(x - reach, -1, 2 * reach, _TALLEST_PLOT).intersects, taken))

    def lowest(left: float, bottom: float) -> QRectF:
        below = tops[max(math.floor(left) - 1, 0) : math.ceil(left + size.width()) + 2]
        box = QRectF(QPointF(left, min(bottom, min(below) - _GAP) - size.height()), size)
        while blocking := next(filter(box.intersects, near), None):
            box.moveBottom(blocking.top() - 1)
        return box

    def is_free(box: QRectF) -> bool:
        leader = QRectF(x - 0.5, box.bottom(), 1, max(tick.y2() - box.bottom(), 0))
        crosses = any(other.width() > 2 and other.intersects(leader) for other in near)
        return box.top() >= 0 and tick.y2() - box.bottom() <= _HIGHEST_LIFT and not crosses

    last = len(tops) - 1 - size.width()
    best = None
    least = math.inf
    for rank, share in enumerate(_SHARES):
        if least <= 2 * _GAP * rank:
            break
        box = lowest(min(max(x - share * size.width(), 2), last), tick.y2())
        cost = 2 * _GAP * rank + tick.y2() - box.bottom()
        if cost < least and is_free(box):
            if bisect.bisect(waiting, box.left()) != bisect.bisect(waiting, box.right()):
                cost += _SPARING
            if cost < least:
                best = box
                least = cost
    if best:
        return best
    if tick.y2() > size.height():
        return None
    # A peak that reaches the top of the plot has room only at its sides.
    sides = (x + 2 * _GAP, x - 2 * _GAP - size.width(), x + 5 * _GAP, x - 5 * _GAP - size.width())
    beside = (lowest(left, size.height()) for left in sides if 0 <= left <= last)
    return next((box for box in beside if box.top() >= 0), None)
