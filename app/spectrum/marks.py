"""The peaks' ticks and labels, drawn over the plot."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from echolume.app.spectrum.look import Look

HEADROOM = 46  # Pixels that a label needs above the tallest curve.
_TICK = 7
_LIFTS = (0, 0.6, 1.2)  # In heights of the label.


class Mark(NamedTuple):
    """`x` and `y` are the plot's coordinates. Where labels would collide, the heavier one is drawn."""

    x: float
    y: float
    text: str
    weight: float
    colour: str  # A field of `Look`.


class Marks(pg.GraphicsWidget):
    """It works in pixels, so that text keeps its size. `labels` says where each mark's text was drawn."""

    def __init__(self, box: Any, look: Look, font: QFont) -> None:
        super().__init__(box)
        self.labels: dict[int, QRectF] = {}
        self._box, self._look, self._font = box, look, QFont(font)
        self._font.setPointSizeF(font.pointSizeF() * 0.85)
        self._marks: Sequence[Mark] = ()
        self.setZValue(100)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))

    def set_marks(self, marks: Sequence[Mark]) -> None:
        self._marks = marks
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        ground = QColor(self._look.ground)
        ground.setAlpha(170)
        painter.setFont(self._font)
        tops = {index: self._box.mapFromView(QPointF(it.x, it.y)) for index, it in enumerate(self._marks)}
        tops = {index: top for index, top in tops.items() if 0 <= top.x() <= self._box.width()}
        self.labels = {}
        for index in sorted(tops, key=lambda index: -self._marks[index].weight):
            mark, x = self._marks[index], tops[index].x()
            label = QFontMetricsF(self._font).boundingRect(QRectF(), Qt.AlignmentFlag.AlignCenter, mark.text)
            label.adjust(-2, 0, 2, 0)
            foot = max(tops[index].y() - 3, label.height() + _TICK)
            others = [
                top for other, top in tops.items() if other != index and abs(top.x() - x) < label.width()
            ]
            painter.setPen(QColor(getattr(self._look, mark.colour)))
            if mark.text and self._find_room(label, x, foot - _TICK, others, forced=mark.weight == math.inf):
                self.labels[index] = label
                painter.fillRect(label, ground)
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, mark.text)
            head = label.bottom() if index in self.labels else foot - _TICK
            painter.drawLine(QPointF(x, foot), QPointF(x, head))

    def _find_room(self, label: QRectF, x: float, y: float, others: list[QPointF], *, forced: bool) -> bool:
        """Move a label to a free place above its tick. Two close peaks share the room above them."""
        sides = {top.x() > x for top in others if top.y() < y + label.height() + _TICK}
        shares = (
            (0.5, 0.9, 0.1) if len(sides) != 1 else (0.9, 0.5, 1.1) if True in sides else (0.1, 0.5, -0.1)
        )
        for lift, share in itertools.product(_LIFTS, shares):
            label.moveLeft(min(max(x - share * label.width(), 2), self._box.width() - label.width()))
            label.moveBottom(y - lift * label.height())
            crossed = any(
                label.left() < top.x() < label.right() and top.y() - _TICK < label.bottom() for top in others
            )
            if (
                label.top() >= 0
                and (forced or not crossed)
                and not any(map(label.intersects, self.labels.values()))
            ):
                return True
        return False
