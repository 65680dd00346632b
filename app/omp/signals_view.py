"""A recovered signal against its truth, at any step of the pursuit, and the phase map."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QGridLayout

from echolume.app.omp.fit_view import FitView
from echolume.app.omp.job import Scrubber
from echolume.app.omp.plots import BRIGHT, FITTED, FOUND, TRUTH, Plot, Stems, legend
from echolume.app.widgets.plot_axes import CountAxis, Dots, WholeAxis
from echolume.reconstruction.problems import Problem, synthesise
from echolume.reconstruction.signals import Steps


class MapPlot(Plot):
    picked = Signal(float, float)  # m/n and k/m.

    def __init__(self) -> None:
        super().__init__("m / n", "k / m")
        self.setToolTip("<p>The share of random problems that OMP recovers. Click one to try it.</p>")
        self.image = pg.ImageItem(axisOrder="row-major")
        self.marker = Dots(pen=pg.mkPen("white", width=2), brush="#c2185b", size=11)
        self._hint = pg.TextItem("Draw the map to see\nwhere OMP succeeds", color=_TEXT, anchor=(0.5, 0.5))
        self._hint.setPos(0.55, 0.6)
        for item in (self.image, self._hint, self.marker):
            self.addItem(item)
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)
        bar = pg.ColorBarItem((0, 100), width=10, colorMap="viridis", interactive=False, colorMapMenu=False)
        bar.setImageItem(self.image, insert_in=self.getPlotItem())
        bar.axis.setTextPen(_TEXT)
        bar.axis.setWidth(self.fontMetrics().horizontalAdvance("100%") + 10)
        bar.axis.setTicks([[(value, f"{value}%") for value in (0, 50, 100)]])
        self.set_caption("Problems recovered")
        self.show_map(None)

    def show_map(self, success: np.ndarray | None) -> None:
        self._hint.setVisible(success is None)
        self.image.setVisible(success is not None)
        if success is not None:
            self.image.setImage(100 * success, levels=(0, 100), rect=QRectF(0, 0, 1, 1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self.getViewBox().mapSceneToView(event.position())
        if event.button() == Qt.MouseButton.LeftButton and 0 < point.x() <= 1 and 0 < point.y() <= 1:
            self.picked.emit(point.x(), point.y())


_MIN_RESIDUAL = 1e-16
_TEXT = "#8793a0"


class SignalsView(QFrame):
    step_shown = Signal(int)

    def __init__(self, fit: FitView, phase_map: MapPlot) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self._steps: Steps | None = None
        self._basis = "samples"
        self.coefficients = Plot("Atom", "Coefficient", zooms=True, axisItems={"bottom": WholeAxis("bottom")})
        self.fit = fit
        fit.setParent(self)  # It is not always in the layout.
        self.signal = Plot("Sample", "Signal", zooms=True)
        axes = {"left": CountAxis("left", logarithmic=True), "bottom": WholeAxis("bottom")}
        self.residual = Plot("Step", "Residual", axisItems=axes)
        self.map = phase_map
        self.step = Scrubber("Step", first=0)
        self.coefficients.addItem(pg.InfiniteLine(0, angle=0, pen="#3a434e"))
        self.truth = Stems(self.coefficients, TRUTH, rings=True)
        self.found = Stems(self.coefficients, FOUND)
        self.true_signal = self.signal.add_curve(TRUTH)
        self.found_signal = self.signal.add_curve(FOUND)
        self.history = self.residual.add_curve(FITTED)
        self._step_marker = Dots(pen=None, brush=FOUND, size=9)
        self.residual.addItem(self._step_marker)
        self.signal.set_caption(legend({"Truth": TRUTH, "Recovered": FOUND}))
        self.signal.hide()
        self.step.setContentsMargins(14, 4, 14, 4)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(0)
        self._from_files = False
        self._lay_out()
        self.step.moved.connect(self._show_step)

    def show_map(self, success: np.ndarray | None) -> None:
        self.map.show_map(success)
        self._lay_out()

    def _lay_out(self) -> None:
        """The user's own data gets its fit at the top, and the map only once that is drawn."""
        grid = self._grid
        with_map = not self._from_files or self.map.image.image is not None
        top = self.fit if self._from_files else self.coefficients
        bottom = [self.coefficients, self.residual] if self._from_files else [self.residual]
        if with_map:
            bottom.append(self.map)
        for widget in (self.fit, self.coefficients, self.signal, self.step, self.residual, self.map):
            grid.removeWidget(widget)
        for row, widget in enumerate((top, self.signal, self.step)):
            grid.addWidget(widget, row, 0, 1, len(bottom))
        for column, plot in enumerate(bottom):
            grid.addWidget(plot, 3, column)
        for column in range(3):
            grid.setColumnStretch(column, int(column < len(bottom)))
        for row, stretch in enumerate((4 if self._from_files else 2, 2 * (self._basis != "samples"), 0, 2)):
            grid.setRowStretch(row, stretch)
        self.fit.setVisible(self._from_files)
        self.signal.setVisible(self._basis != "samples")
        self.map.setVisible(with_map)

    def show_steps(self, steps: Steps, problem: Problem) -> None:
        basis = problem.basis
        self._steps = steps
        if (basis, bool(problem.files)) != (self._basis, self._from_files):
            self._basis = basis
            self._from_files = bool(problem.files)
            self._lay_out()
        if self._from_files:
            self.fit.show_signal(steps, problem.axis)
        self.coefficients.setLabel("left", "Magnitude" if problem.is_complex else "Coefficient")
        truth = np.zeros(0) if steps.truth is None else steps.truth
        count = len(steps.support)
        self.truth.show(np.flatnonzero(truth), self._heights(truth[truth != 0]))
        self.coefficients.set_x_limits(-0.01 * steps.size - 0.5, 1.01 * steps.size - 0.5)
        self.coefficients.fit_y(self._heights(truth), self._heights(steps.values))
        if basis != "samples":
            true_signal = synthesise(truth, basis)
            self.true_signal.setData(true_signal)
            self.signal.set_x_limits(0, steps.size - 1)
            self.signal.fit_y(true_signal)
        logs = np.log10(np.maximum(steps.residuals, _MIN_RESIDUAL))
        self.history.setData(logs)
        self.residual.setRange(xRange=(0, max(count, 5)), yRange=(min(logs.min(), -1), 0), padding=0.06)
        self.step.reset(count + 1, count)
        self._show_step(count)

    def _show_step(self, step: int) -> None:
        if (steps := self._steps) is None:
            return
        self.found.show(steps.support[:step], self._heights(steps.values[step, :step]))
        if self._from_files:
            self.fit.show_step(step)
        if self._basis != "samples":
            self.found_signal.setData(synthesise(steps.coefficients(step), self._basis))
        self._step_marker.setData([step], [self.history.getData()[1][step]])
        self.residual.set_caption(f"Residual {_percent(steps.residuals[step])} of the measurements")
        names = {"● Recovered": FOUND}
        if steps.truth is not None and (error := steps.error(step)) is not None:
            right = np.count_nonzero(steps.truth[steps.support[:step]])
            total = np.count_nonzero(steps.truth)
            score = f"{right:,} of {total:,} found, {step - right:,} false, error {_percent(error)}"
            names = {"○ Truth": TRUTH, **names, score: BRIGHT}
        self.coefficients.set_caption(legend(names))
        self.step_shown.emit(step)

    def _heights(self, values: np.ndarray) -> np.ndarray:
        is_complex = self._steps is not None and np.iscomplexobj(self._steps.values)
        return np.abs(values) if is_complex else values.real


def _percent(value: float) -> str:
    return f"{100 * value:.3g}%" if value >= 1e-4 else f"{value:.1g}"
