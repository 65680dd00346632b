"""The axes, curves and dots of every plot."""

import math

import pyqtgraph as pg
from pyqtgraph.GraphicsScene.mouseEvents import MouseClickEvent
from PySide6.QtGui import QFont, QPainter, QPen

_MOST_WIDE_POINTS = 1200


class Curve(pg.PlotCurveItem):
    """A curve whose width scales with the screen, unless it has many points: wide lines draw slowly."""

    def paint(self, painter: QPainter, *rest: object) -> None:
        few = self.xData is not None and len(self.xData) <= _MOST_WIDE_POINTS
        width = painter.device().devicePixelRatioF() if few and self.opts["antialias"] else 1
        if self.opts["pen"].widthF() != width:
            self.opts["pen"] = QPen(self.opts["pen"])
            self.opts["pen"].setWidthF(width)
        super().paint(painter, *rest)


class Dots(pg.ScatterPlotItem):
    """They take no clicks. pyqtgraph would make an object for each dot, in a cycle that is never freed."""

    def mouseClickEvent(self, event: MouseClickEvent) -> None:
        event.ignore()


def style_axes(plot: pg.PlotItem, font: QFont, rule: str = "#3a434e", text: str = "#8793a0") -> None:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * 0.9)
    plot.hideButtons()
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(rule)
        axis.setTextPen(text)
        axis.setStyle(tickFont=font, maxTickLevel=1, tickLength=4)
        axis.enableAutoSIPrefix(False)


class WholeAxis(pg.AxisItem):
    """An axis of things that are counted off, with no tick between two of them."""

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        return [level for level in super().tickSpacing(low, high, size) if level[0] % 1 == 0] or [(1, 0)]


def _abbreviate(value: float) -> str:
    for threshold, unit, letter in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(value) >= threshold:
            return f"{value / unit:.4g}{letter}"
    return f"{value:.4g}"


class CountAxis(pg.AxisItem):
    """An axis of counts. While `logarithmic`, the plot's coordinate is the value's exponent of ten."""

    def __init__(self, side: str, *, logarithmic: bool = False) -> None:
        super().__init__(side)
        self.logarithmic = logarithmic

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        if not self.logarithmic or high - low < 0.6:
            return super().tickValues(low, high, size)
        decade_pixels = size / (high - low)
        decades = range(math.floor(low), math.ceil(high) + 1)
        label_pixels = 30 if self.orientation == "left" else 44
        labelled = (1, 2, 5) if decade_pixels > 3.4 * label_pixels else (1,)
        stride = math.ceil(label_pixels / max(decade_pixels, 1) / 1.5)
        major = [decade + math.log10(step) for decade in decades if decade % stride == 0 for step in labelled]
        minor = [
            decade + math.log10(step) for decade in decades for step in range(2, 10) if step not in labelled
        ]
        levels = ((1.0, major), (0.0, minor if decade_pixels > 40 else []))
        return [(spacing, [tick for tick in ticks if low <= tick <= high]) for spacing, ticks in levels]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if not self.logarithmic:
            return [_abbreviate(value + 0.0) for value in values]  # Adding zero turns -0.0 into 0.0.
        return [_abbreviate(float(f"{10**value:.3g}")) if spacing else "" for value in values]
