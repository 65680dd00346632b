"""An RF line and its reflectors: all of it, and a part that is enlarged."""

from typing import NamedTuple, Self

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame

from echolume.app.omp.plots import FITTED, FOUND, MEASURED, TRUTH, Plot, Stems, key
from echolume.app.widgets.layout import fill_column
from echolume.reconstruction.echoes import Echoes

_MOST_ECHOES_DRAWN = 30
_WIDTHS_IN_SIGHT = 3


class Trace(NamedTuple):
    """One line's curves. `outline` is the pulse's envelope, at depths `around` its reflector."""

    echoes: Echoes
    line: int
    depths: np.ndarray
    measured: np.ndarray
    fitted: np.ndarray
    envelope: np.ndarray
    around: np.ndarray
    outline: np.ndarray

    @classmethod
    def of(cls, echoes: Echoes, line: int) -> Self:
        """Not for the GUI thread."""
        from scipy.signal import hilbert

        measured, pulse = echoes.measured(line), echoes.pulse
        every = max(len(pulse.times) // 80, 1)
        outline = echoes.depth(pulse.times[::every]), np.abs(hilbert(pulse.values))[::every]
        return cls(
            echoes,
            line,
            echoes.depth(np.arange(len(measured))),
            measured,
            echoes.fitted(line),
            np.abs(hilbert(measured)),
            *outline,
        )


class RfView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.trace: Trace | None = None
        self.whole, self.part = Plot("Depth (mm)", "Amplitude"), Plot("Depth (mm)", "Amplitude", zooms=True)
        self.region = pg.LinearRegionItem(brush=QColor(92, 208, 255, 26), pen="#3b86a3")
        self.whole.addItem(self.region)
        self.measured = [plot.curve(MEASURED) for plot in (self.whole, self.part)]
        self.measured[0].opts["antialias"] = False
        self.fitted, self.envelope = self.part.curve(FITTED), self.part.curve("#dde3ea")
        self.apart = self.part.curve(FOUND, connect="finite", fillLevel=0, brush=QColor(230, 180, 90, 45))
        self.truths = [Stems(plot, TRUTH, rings=True) for plot in (self.whole, self.part)]
        self.found = [Stems(plot, FOUND) for plot in (self.whole, self.part)]
        self.part.caption(
            key(
                ("Measured", MEASURED),
                ("Its envelope", "#dde3ea"),
                ("Fitted", FITTED),
                ("Each echo apart", FOUND),
            )
        )
        layout = fill_column(self, spacing=0)
        layout.addWidget(self.whole, 2)
        layout.addWidget(self.part, 3)
        self.region.sigRegionChanged.connect(lambda: self.part.setXRange(*self.region.getRegion(), padding=0))
        self.part.getViewBox().sigXRangeChanged.connect(self._follow)

    def show_trace(self, trace: Trace) -> None:
        earlier, self.trace, echoes = self.trace, trace, trace.echoes
        (places, amplitudes), truth = echoes.reflectors[trace.line], echoes.lines.truth
        true_places, true_amplitudes = truth or (np.zeros(0), np.zeros(0))
        for plot, curve, stems, rings in zip(
            (self.whole, self.part), self.measured, self.found, self.truths, strict=True
        ):
            curve.setData(trace.depths, trace.measured)
            stems.show(echoes.depth(places), amplitudes)
            rings.show(echoes.depth(true_places), true_amplitudes)
            plot.span(0, trace.depths[-1])
        self.whole.hold_heights(trace.measured, amplitudes, true_amplitudes)
        self.fitted.setData(trace.depths, trace.fitted)
        self.envelope.setData(trace.depths, trace.envelope)
        names = [
            ("Measured", MEASURED),
            *[("○ Truth", TRUTH)] * bool(truth),
            (f"● {len(places):,} reflectors found", FOUND),
        ]
        self.whole.caption(key(*names))
        self.region.setBounds((0, trace.depths[-1]))
        if (
            truth
            or earlier is None
            or earlier.echoes.lines is not echoes.lines
            or earlier.echoes.rate != echoes.rate
        ):
            about = true_places[:2] if truth else trace.envelope.argmax(0, keepdims=True)
            reach = _WIDTHS_IN_SIGHT * echoes.pulse.width * (1 if truth else 2)
            self.part.setXRange(
                *echoes.depth(np.array([about.min() - reach, about.max() + reach])), padding=0
            )
        self._follow()

    def _follow(self) -> None:
        if (trace := self.trace) is None:
            return
        low, high = self.part.getViewBox().viewRange()[0]
        self.region.blockSignals(True)
        self.region.setRegion((low, high))
        self.region.blockSignals(False)
        places, amplitudes = trace.echoes.reflectors[trace.line]
        depths = trace.echoes.depth(places)
        near = (depths > low - trace.around[-1]) & (depths < high - trace.around[0])
        drawn = near & (np.count_nonzero(near) <= _MOST_ECHOES_DRAWN)
        x, y = (
            depths[drawn, None] + np.append(trace.around, np.nan),
            amplitudes[drawn, None] * np.append(trace.outline, np.nan),
        )
        self.apart.setData(x.ravel(), y.ravel(), connect="finite")
        seen = slice(*np.searchsorted(trace.depths, (low, high)))
        self.part.hold_heights(trace.measured[seen], trace.envelope[seen], amplitudes[near])
