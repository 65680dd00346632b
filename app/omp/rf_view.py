"""An RF line and its reflectors: an overview, and an enlarged detail."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame

from echolume.app.omp.plots import BRIGHT, FITTED, FOUND, MEASURED, TRUTH, Plot, Stems, degrees, legend
from echolume.app.widgets.layout import fill_column
from echolume.reconstruction.echoes import Echoes
from echolume.reconstruction.pulses import Reflectors, analytic

_CANCELLING = "#ff6b6b"
_MAX_ECHOES_DRAWN = 30
_MAX_PHASES_SHOWN = 12
_DETAIL_MARGIN = 3  # In pulse widths.


class Trace:
    """One line's curves. Make it off the GUI thread."""

    def __init__(self, echoes: Echoes, line: int) -> None:
        self.echoes = echoes
        self.found = echoes.reflectors[line]
        self.cancelling = echoes.cancelling[echoes.line == line]
        measured = echoes.measured(line)
        self.measured = measured.real  # Of IQ lines, I is drawn.
        self.depths = echoes.depth(np.arange(len(self.measured)))
        self.fitted = echoes.fitted(line).real
        self.envelope = np.abs(analytic(measured))
        step = max(len(echoes.pulse.times) // 80, 1)
        self.pulse_depths = echoes.depth(echoes.pulse.times[::step])  # Relative to its reflector.
        self.pulse_envelope = np.abs(echoes.pulse.values)[::step]


class RfView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.trace: Trace | None = None
        self.overview = Plot("Depth (mm)", "Amplitude")
        self.detail = Plot("Depth (mm)", "Amplitude", zooms=True)
        self._plots = (self.overview, self.detail)
        self.region = pg.LinearRegionItem(brush=QColor(92, 208, 255, 26), pen="#3b86a3")
        self.overview.addItem(self.region)
        self.measured = [plot.add_curve(MEASURED) for plot in self._plots]
        self.measured[0].opts["antialias"] = False
        self.fitted = self.detail.add_curve(FITTED)
        self.envelope = self.detail.add_curve(BRIGHT)
        fill = QColor(230, 180, 90, 45)
        self.each_echo = self.detail.add_curve(FOUND, connect="finite", fillLevel=0, brush=fill)
        self.truths = [Stems(plot, TRUTH, rings=True) for plot in self._plots]
        self.found = [Stems(plot, FOUND) for plot in self._plots]
        self.cancelling = [Stems(plot, _CANCELLING, rings=True) for plot in self._plots]
        self.phases = [
            pg.TextItem(color=FOUND, anchor=(0.5, 1.3), fill=QColor(0, 0, 0, 200))
            for _ in range(_MAX_PHASES_SHOWN)
        ]
        for label in self.phases:
            self.detail.addItem(label, ignoreBounds=True)
        layout = fill_column(self, spacing=0)
        layout.addWidget(self.overview, 2)
        layout.addWidget(self.detail, 3)
        self.region.sigRegionChanged.connect(
            lambda: self.detail.setXRange(*self.region.getRegion(), padding=0)
        )
        self.detail.getViewBox().sigXRangeChanged.connect(self._update_detail)

    def show_trace(self, trace: Trace) -> None:
        earlier = self.trace
        self.trace = trace
        echoes = trace.echoes
        truth = echoes.lines.truth or Reflectors(np.zeros(0), np.zeros(0))
        cancelling = Reflectors(*(values[trace.cancelling] for values in trace.found))
        for index, plot in enumerate(self._plots):
            self.measured[index].setData(trace.depths, trace.measured)
            self.found[index].show(echoes.depth(trace.found.positions), np.abs(trace.found.amplitudes))
            self.cancelling[index].show(echoes.depth(cancelling.positions), np.abs(cancelling.amplitudes))
            self.truths[index].show(echoes.depth(truth.positions), np.abs(truth.amplitudes))
            plot.set_x_limits(0, trace.depths[-1])
        self.overview.fit_y(trace.measured, np.abs(trace.found.amplitudes), np.abs(truth.amplitudes))
        self.fitted.setData(trace.depths, trace.fitted)
        self.envelope.setData(trace.depths, trace.envelope)
        self.region.setBounds((0, trace.depths[-1]))
        names = {"Measured, I" if echoes.lines.is_iq else "Measured": MEASURED}
        self.detail.set_caption(
            legend(names | {"Envelope": BRIGHT, "Fitted": FITTED, "Each echo, and its phase": FOUND})
        )
        margin = _DETAIL_MARGIN * echoes.pulse.width
        if echoes.lines.truth:
            names["○ Truth"] = TRUTH
            close_pair = truth.positions[:2]
            self._enlarge(echoes, close_pair.min() - margin, close_pair.max() + margin)
        elif (
            not earlier or earlier.echoes.lines is not echoes.lines or earlier.depths[-1] != trace.depths[-1]
        ):
            strongest = int(trace.envelope.argmax())
            self._enlarge(echoes, strongest - 2 * margin, strongest + 2 * margin)
        names[f"● {len(trace.found.positions):,} reflectors found"] = FOUND
        if count := len(cancelling.positions):
            names[f"○ {count:,} mostly cancelled, of uncertain height"] = _CANCELLING
        self.overview.set_caption(legend(names))
        self._update_detail()

    def _enlarge(self, echoes: Echoes, first: float, last: float) -> None:
        self.detail.setXRange(echoes.depth(first), echoes.depth(last), padding=0)

    def _update_detail(self) -> None:
        """Mark the enlarged range in the overview, and draw the echoes within it."""
        if (trace := self.trace) is None:
            return
        low, high = self.detail.getViewBox().viewRange()[0]
        self.region.blockSignals(True)
        self.region.setRegion((low, high))
        self.region.blockSignals(False)
        positions, amplitudes = trace.found
        depths = trace.echoes.depth(positions)
        near = (depths > low - trace.pulse_depths[-1]) & (depths < high - trace.pulse_depths[0])
        drawn = near & (np.count_nonzero(near) <= _MAX_ECHOES_DRAWN)
        x = depths[drawn, None] + np.append(trace.pulse_depths, np.nan)
        y = np.abs(amplitudes[drawn, None]) * np.append(trace.pulse_envelope, np.nan)
        self.each_echo.setData(x.ravel(), y.ravel(), connect="finite")
        visible = slice(*np.searchsorted(trace.depths, (low, high)))
        self.detail.fit_y(trace.measured[visible], trace.envelope[visible], 1.08 * np.abs(amplitudes[near]))
        labelled = np.flatnonzero(near & (np.count_nonzero(near) <= len(self.phases)))
        for label in self.phases:
            label.hide()
        for label, index in zip(self.phases, labelled, strict=False):
            label.setText(degrees(amplitudes[index]))
            label.setPos(depths[index], abs(amplitudes[index]))
            label.show()
