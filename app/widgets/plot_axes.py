"""The axes of every plot."""

from typing import Any

from PySide6.QtGui import QFont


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
