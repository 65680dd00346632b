"""The axes and the curves of every plot."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtGui import QFont, QPainter, QPen

_MOST_WIDE_POINTS = 1200


class Curve(pg.PlotCurveItem):
    """As strong at 200% as at 100%, unless it has many points: Qt draws wide lines many times more slowly."""

    def paint(self, painter: QPainter, *rest: Any) -> None:
        few = self.xData is not None and len(self.xData) <= _MOST_WIDE_POINTS
        width = painter.device().devicePixelRatioF() if few and self.opts["antialias"] else 1
        if self.opts["pen"].widthF() != width:
            self.opts["pen"] = QPen(self.opts["pen"])
            self.opts["pen"].setWidthF(width)
        super().paint(painter, *rest)


def style_axes(plot: Any, font: QFont, rule: str = "#3a434e", text: str = "#8793a0") -> None:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * 0.9)
    plot.hideButtons()
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(rule)
        axis.setTextPen(text)
        axis.setStyle(tickFont=font, maxTickLevel=1, tickLength=4)
        axis.enableAutoSIPrefix(False)
