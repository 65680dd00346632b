"""The side panel's plots: convergence, and a calibration's residuals."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QSizePolicy

from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN, tint
from echolume.app.widgets.plot_axes import CountAxis, Curve, Dots, style_axes
from echolume.spectrum.efficiency import Efficiency

_MOST_DOTS = 300
_FEWEST_DECADES = 0.8  # A shorter axis would get ticks that are not round numbers.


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
        self.getPlotItem().setContentsMargins(0, 6, 0, 0)  # Room for the top tick's number.
        style_axes(self.getPlotItem(), self.font(), SCREEN.rule, SCREEN.text)
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("-0.00") + 6)
        self._perfect = pg.InfiniteLine(0, angle=0, pen=SCREEN.pen("rule", dashed=True))
        self.addItem(self._perfect)
        label = pg.LabelItem(caption, color=SCREEN.text, size=f"{0.85 * self.font().pointSizeF():.0f}pt")
        label.setParentItem(self.getViewBox())
        label.anchor((1, 0), (1, 0), (0, -4))
        self.dots = Dots(pen=None, brush=SCREEN.unfolded, size=7)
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


class EfficiencyPlot(_SmallPlot):
    def __init__(self) -> None:
        tip = "The part of the photons that are counted in their peak. The band and the bars are 1σ."
        axes = {side: CountAxis(side, logarithmic=True) for side in ("left", "bottom")}
        super().__init__("Efficiency (%) by keV", tip, (130, 220), axisItems=axes)
        self._perfect.hide()
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("0.0001") + 6)
        self.curve = Curve(pen=SCREEN.pen("refolded"), antialias=True)
        self._limits = [pg.PlotCurveItem(), pg.PlotCurveItem()]
        self._bars = pg.ErrorBarItem(x=np.zeros(0), y=np.zeros(0), pen=SCREEN.pen("unfolded"))
        self._shown: Efficiency | None = None
        self.dots.setSize(5)
        for item in (
            pg.FillBetweenItem(*self._limits, brush=tint(SCREEN.refolded, 50)),
            self.curve,
            self._bars,
        ):
            self.addItem(item)

    def show_curve(self, efficiency: Efficiency) -> None:
        if efficiency is self._shown:
            return
        self._shown = efficiency
        energies = np.geomspace(efficiency.low, efficiency.high, 100).clip(efficiency.low, efficiency.high)
        values = efficiency.at(energies)
        x = np.log10(energies)
        y = np.log10(100 * values)
        spread = np.log10(1 + efficiency.error_at(energies) / values)
        self.curve.setData(x, y)
        for limit, sign in zip(self._limits, (-1, 1), strict=True):
            limit.setData(x, y + sign * spread)
        points = [(point.energy, point.efficiency, point.total_error) for point in efficiency.points]
        at, measured, errors = np.array(points[:: 1 + len(points) // _MOST_DOTS]).T
        heights = np.log10(100 * measured)
        self.dots.setData(np.log10(at), heights)
        self._bars.setData(x=np.log10(at), y=heights, height=2 * np.log10(1 + errors / measured))
        low, high = min(y.min(), heights.min()), max(y.max(), heights.max())
        margin = max(0.1 * (high - low) + 0.1, (_FEWEST_DECADES - (high - low)) / 3)
        side = max(0.1, (_FEWEST_DECADES - (x[-1] - x[0])) / 2)
        self.setRange(xRange=(x[0] - side, x[-1] + side), yRange=(low - margin, high + 2 * margin), padding=0)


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
