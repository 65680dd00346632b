"""The peaks' ticks and labels, drawn over the plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from echolume.app.spectrum.look import Look

HEADROOM = 46  # Pixels that a label needs above the tallest curve.
_TICK = 7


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
        frame, metrics = self._box.rect(), QFontMetricsF(self._font)
        painter.setFont(self._font)
        self.labels = {}
        ground = QColor(self._look.ground)
        ground.setAlpha(170)
        tops = [self._box.mapFromView(QPointF(mark.x, mark.y)) for mark in self._marks]
        for index, mark in sorted(enumerate(self._marks), key=lambda pair: -pair[1].weight):
            x, y = tops[index].x(), tops[index].y() - 3
            if not frame.left() <= x <= frame.right():
                continue
            label = metrics.boundingRect(QRectF(), Qt.AlignmentFlag.AlignCenter, mark.text).adjusted(
                -2, 0, 2, 0
            )
            y = max(y, label.height() + _TICK)
            painter.setPen(QColor(getattr(self._look, mark.colour)))
            painter.drawLine(QPointF(x, y), QPointF(x, y - _TICK))
            others = [top for top in tops if top is not tops[index]]
            # Beside its tick, a label may find the room that a neighbour denies it above.
            for share in (0.5, 0.95, 0.05) * bool(mark.text):
                label.moveLeft(min(max(x - share * label.width(), 2), frame.right() - label.width()))
                label.moveBottom(y - _TICK)
                crossed = any(
                    label.left() < top.x() < label.right() and top.y() < label.bottom() for top in others
                )
                if (crossed and mark.weight < float("inf")) or any(
                    map(label.intersects, self.labels.values())
                ):
                    continue
                self.labels[index] = QRectF(label)
                painter.fillRect(label, ground)
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, mark.text)
                break
