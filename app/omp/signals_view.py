"""A recovered signal against its truth, at any step of the pursuit."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from echolume.app.omp.plots import FITTED, FOUND, TEXT, TRUTH, Plot, Stems, key
from echolume.app.omp.scrubber import Scrubber
from echolume.app.widgets.plot_axes import CountAxis
from echolume.reconstruction.problems import synthesise
from echolume.reconstruction.signals import Steps


class MapPlot(Plot):
    picked = Signal(float, float)  # m/n and k/m.

    def __init__(self) -> None:
        super().__init__("m / n", "k / m")
        self.setToolTip("<p>The share of random problems that OMP recovers. Click one to try it.</p>")
        self.image = pg.ImageItem(axisOrder="row-major")
        self.marker = pg.ScatterPlotItem(pen=pg.mkPen("white", width=2), brush="#c2185b", size=11)
        self._hint = pg.TextItem("Draw the map to see\nwhere OMP succeeds", color=TEXT, anchor=(0.5, 0.5))
        self._hint.setPos(0.55, 0.6)
        for item in (self.image, self._hint, self.marker):
            self.addItem(item)
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)
        bar = pg.ColorBarItem((0, 100), width=10, colorMap="viridis", interactive=False, colorMapMenu=False)
        bar.setImageItem(self.image, insert_in=self.getPlotItem())
        bar.axis.setTextPen(TEXT)
        bar.axis.setWidth(self.fontMetrics().horizontalAdvance("100%") + 10)
        bar.axis.setTicks([[(value, f"{value}%") for value in (0, 50, 100)]])
        self.caption("Problems recovered")
        self.show_map(None)

    def show_map(self, success: np.ndarray | None) -> None:
        self._hint.setVisible(success is None)
        self.image.setVisible(success is not None)
        if success is not None:
            self.image.setImage(100 * success, levels=(0, 100), rect=QRectF(0, 0, 1, 1))

    def mark(self, across: float, up: float) -> None:
        self.marker.setData([across], [up])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point: QPointF = self.getViewBox().mapSceneToView(event.position())
        if event.button() == Qt.MouseButton.LeftButton and 0 < point.x() <= 1 and 0 < point.y() <= 1:
            self.picked.emit(point.x(), point.y())


_LEAST_RESIDUAL = 1e-16


class SignalsView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self._steps: Steps | None = None
        self._basis = "samples"
        self.coefficients, self.signal = (
            Plot("Atom", "Coefficient", zooms=True),
            Plot("Sample", "Signal", zooms=True),
        )
        self.residual = Plot("Step", "Residual", axisItems={"left": CountAxis("left", logarithmic=True)})
        self.map, self.step = MapPlot(), Scrubber("Step", first=0)
        self.coefficients.addItem(pg.InfiniteLine(0, angle=0, pen="#3a434e"))
        self.truth, self.found = Stems(self.coefficients, TRUTH, rings=True), Stems(self.coefficients, FOUND)
        self.true_signal, self.found_signal = self.signal.curve(TRUTH), self.signal.curve(FOUND)
        self.history, self._now = (
            self.residual.curve(FITTED),
            pg.ScatterPlotItem(pen=None, brush=FOUND, size=9),
        )
        self.residual.addItem(self._now)
        self.signal.caption(key(("Truth", TRUTH), ("Recovered", FOUND)))
        self.signal.hide()
        self.step.setContentsMargins(14, 4, 14, 4)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        wide: tuple[QWidget, ...] = self.coefficients, self.signal, self.step
        for row, widget in enumerate(wide):
            layout.addWidget(widget, row, 0, 1, 2)
        for column, plot in enumerate((self.residual, self.map)):
            layout.addWidget(plot, 3, column)
            layout.setColumnStretch(column, 1)
        self._rows = layout
        self.step.moved.connect(self._show_step)

    def show_steps(self, steps: Steps, basis: str) -> None:
        self._steps, self._basis = steps, basis
        truth, count = np.zeros(0) if steps.truth is None else steps.truth, len(steps.support)
        self.truth.show(np.flatnonzero(truth), truth[truth != 0])
        self.coefficients.span(-0.01 * steps.size - 0.5, 1.01 * steps.size - 0.5)
        self.coefficients.hold_heights(truth, steps.values)
        self.signal.setVisible(basis != "samples")
        for row, stretch in ((0, 5), (1, 5 * (basis != "samples")), (3, 5)):
            self._rows.setRowStretch(row, stretch)
        if basis != "samples":
            self.true_signal.setData(wave := synthesise(truth, basis))
            self.signal.span(0, steps.size - 1)
            self.signal.hold_heights(wave)
        self.history.setData(logs := np.log10(np.maximum(steps.residuals, _LEAST_RESIDUAL)))
        self.residual.setRange(xRange=(0, max(count, 5)), yRange=(min(logs.min(), -1), 0), padding=0.06)
        self.step.offer(count + 1, count)
        self._show_step(count)

    def _show_step(self, step: int) -> None:
        if (steps := self._steps) is None:
            return
        self.found.show(steps.support[:step], steps.values[step, :step])
        if self._basis != "samples":
            self.found_signal.setData(synthesise(steps.coefficients(step), self._basis))
        self._now.setData([step], [self.history.getData()[1][step]])
        self.residual.caption(f"Residual {_share(steps.residuals[step])} of the measurements")
        names, verdict = [("● Recovered", FOUND)], []
        if steps.truth is not None and (error := steps.error(step)) is not None:
            right, wanted = np.count_nonzero(steps.truth[steps.support[:step]]), np.count_nonzero(steps.truth)
            names.insert(0, ("○ Truth", TRUTH))
            verdict = [
                (f"{right:,} of {wanted:,} found, {step - right:,} false, error {_share(error)}", "#dde3ea")
            ]
        self.coefficients.caption(key(*names, *verdict))


def _share(value: float) -> str:
    return f"{100 * value:.3g}%" if value >= 1e-4 else f"{value:.1g}"
