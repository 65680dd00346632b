"""A measured signal against its fit, with the residual below."""

import html
from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from echolume.app.omp.plots import BRIGHT, FITTED, FOUND, Plot, legend
from echolume.app.widgets.layout import fill_column
from echolume.formats.tables.axes import Axis
from echolume.parameters import Choice
from echolume.reconstruction.signals import Steps

PART = Choice(
    label="Show",
    help="Which part of the complex numbers is drawn.",
    options={"real": "Real part", "imaginary": "Imaginary part", "magnitude": "Magnitude"},
)
_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "real": np.real,
    "imaginary": np.imag,
    "magnitude": np.abs,
}
_MOST_SMOOTH_POINTS = 3000  # Antialiasing more is slow.
_LONGEST_HEADING = 60


class FitView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._steps: Steps | None = None
        self._step = 0
        self._part = "real"
        self._order = np.zeros(0, int)
        self._x: np.ndarray = np.zeros(0)
        self.curves = Plot("", "Signal", zooms=True)
        self.difference = Plot("Sample", "Residual", zooms=True)
        self.curves.getAxis("bottom").setHeight(self.fontMetrics().height() + 6)
        self.curves.set_caption(legend({"Measured": BRIGHT, "Fitted": FITTED, "Residual": FOUND}))
        self.difference.setMinimumHeight(90)
        self.difference.setXLink(self.curves)
        self.difference.addItem(pg.InfiniteLine(0, angle=0, pen="#3a434e"))
        self.measured = self.curves.add_curve(BRIGHT)
        self.fitted = self.curves.add_curve(FITTED)
        self.fitted.setPen(pg.mkPen(FITTED, dash=[6, 6]))  # A good fit would otherwise hide the measurements.
        self.residual = self.difference.add_curve(FOUND)
        layout = fill_column(self, spacing=0)
        layout.addWidget(self.curves, 2)
        layout.addWidget(self.difference, 1)

    def show_signal(self, steps: Steps, axis: Axis | None) -> None:
        """Take a new signal. `show_step` draws it."""
        self._steps = steps
        x = axis.values if axis else np.arange(len(steps.measured))
        self._order = np.argsort(x, kind="stable")
        self._x = x[self._order]
        heading = (axis.heading or "The file's axis") if axis else "Sample"
        self.difference.setLabel("bottom", html.escape(heading[:_LONGEST_HEADING]))
        low, high = float(self._x[0]), float(self._x[-1])
        for plot in (self.difference, self.curves):
            plot.set_x_limits(low, high if high > low else low + 1)

    def show_part(self, part: str) -> None:
        self._part = part
        self.show_step(self._step)

    def show_step(self, step: int) -> None:
        self._step = step
        if (steps := self._steps) is None:
            return
        part = _PARTS[self._part if np.iscomplexobj(steps.measured) else "real"]
        fit = steps.fitted(step)
        measured, fitted, residual = (
            part(it[self._order]) for it in (steps.measured, fit, steps.measured - fit)
        )
        for curve, values in ((self.measured, measured), (self.fitted, fitted), (self.residual, residual)):
            curve.setData(self._x, values, antialias=len(values) <= _MOST_SMOOTH_POINTS)
        self.curves.fit_y(measured, fitted)
        self.difference.fit_y(residual)
