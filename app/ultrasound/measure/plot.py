"""The histogram and the line profile. Importing this loads pyqtgraph."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy

from echolume.app.widgets.plot_axes import style_axes
from echolume.measure.worksheet import Curves


class Plot(pg.PlotWidget):
    """The plot under the figures. `lines` are before and after, and then the same for the background."""

    def __init__(self, before_colour: str, after_colour: str) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(120)
        self.setMaximumHeight(260)
        self.setMouseEnabled(False, False)
        style_axes(self.getPlotItem(), self.font())
        self.lines = []
        for style in (Qt.PenStyle.SolidLine, Qt.PenStyle.DotLine):
            for colour in (before_colour, after_colour):
                pen = pg.mkPen(colour, style=style, width=self.devicePixelRatioF())
                self.lines.append(pg.PlotCurveItem(pen=pen, antialias=True))
                self.addItem(self.lines[-1])
        for line, colour in zip(self.lines, (before_colour, after_colour), strict=False):
            line.setBrush(f"{colour}40")

    def hide_curves(self) -> None:
        for line in self.lines:
            line.hide()

    def show_curves(self, curves: Curves) -> None:
        """Draw histograms as filled steps, or profiles as lines."""
        self.hide_curves()
        steps = "center" if curves.unit is None else None  # A histogram has no unit.
        for index, (line, y) in enumerate(zip(self.lines, curves.ys, strict=False)):
            floor = 0 if steps and index < 2 else None  # The background's histograms are not filled.
            line.setData(curves.x, y, stepMode=steps, fillLevel=floor, connect="finite")
            line.show()
