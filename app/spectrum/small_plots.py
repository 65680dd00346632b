"""The side panel's plots: convergence, and a calibration's residuals."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QSizePolicy

from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN
from echolume.app.widgets.plot_axes import CountAxis, Curve, style_axes


class _SmallPlot(pg.PlotWidget):
    """A plot with a dashed line at the height of a perfect fit."""

    def __init__(self, caption: str, tip: str, heights: tuple[int, int], **options: object) -> None:
        super().__init__(background=None, enableMenu=False, **options)
        self.setToolTip(f"<p>{tip}</p>")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(heights[0])
        self.setMaximumHeight(heights[1])
        self.setMouseEnabled(False, False)
        style_axes(self.getPlotItem(), self.font(), SCREEN.rule, SCREEN.text)
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("-0.00") + 6)
        self.addItem(pg.InfiniteLine(0, angle=0, pen=SCREEN.pen("rule", dashed=True)))
        label = pg.LabelItem(caption, color=SCREEN.text, size=f"{0.85 * self.font().pointSizeF():.0f}pt")
        label.setParentItem(self.getViewBox())
        label.anchor((1, 0), (1, 0), (0, -4))
        self.dots = pg.ScatterPlotItem(pen=None, brush=SCREEN.unfolded, size=7)
        self.dots.setZValue(1)
        self.addItem(self.dots)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # It scrolls the panel.


class ConvergencePlot(_SmallPlot):
    def __init__(self, session: Session) -> None:
        tip = "The Poisson deviance per channel against the iterations. Near 1, only noise is left."
        axes = {side: CountAxis(side, logarithmic=True) for side in ("left", "bottom")}
        super().__init__("Deviance by iteration", tip, (96, 220), axisItems=axes)
        self._session = session
        self.curve = Curve(pen=SCREEN.pen("refolded"), antialias=True)
        self.addItem(self.curve)
        session.analysed.connect(self._refresh)
        session.progressed.connect(self._refresh)

    def _refresh(self) -> None:
        session = self._session
        whole = np.array(session.analysis.unfolding.convergence).T if session.analysis else np.empty((0, 2))
        so_far = np.array(session.trace) if session.trace and session.progress else whole
        whole = whole if session.replaying else so_far
        x, y = np.log10(np.maximum(whole, 1e-6)).T
        self.curve.setData(x, y)
        self.dots.setData(*np.log10(np.maximum(so_far[-1:], 1e-6)).T)
        heights = (y.min(initial=0) - 0.1, y.max(initial=0.6) + 0.1)
        self.setRange(xRange=(-0.15, x.max(initial=2) + 0.25), yRange=heights, padding=0)


class ResidualPlot(_SmallPlot):
    def __init__(self, caption: str, tip: str) -> None:
        super().__init__(caption, tip, (72, 170))
        self._bars = pg.ErrorBarItem(x=np.zeros(0), y=np.zeros(0), pen=SCREEN.pen("text"))
        self.addItem(self._bars)

    def show_residuals(self, rows: Sequence[tuple[float, float, float]], span: tuple[float, float]) -> None:
        """Plot rows of a channel, a residual and its error."""
        x, y, errors = np.reshape(rows, (-1, 3)).T
        self.dots.setData(x, y)
        self._bars.setData(x=x, y=y, height=2 * errors)
        reach = float(f"{(np.abs(y) + errors).max(initial=0) or 1:.1g}")
        self.getAxis("left").setTicks([[(value, f"{value:g}") for value in (-reach, 0, reach)]])
        self.setRange(xRange=span, yRange=(-1.6 * reach, 2.1 * reach), padding=0)
