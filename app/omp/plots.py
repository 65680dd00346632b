"""What the OMP tab's plots share."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QMouseEvent

from echolume.app.widgets.plot_axes import Curve, style_axes

MEASURED, TRUTH, FOUND, FITTED, TEXT = "#77828f", "#72c98a", "#e6b45a", "#5cd0ff", "#8793a0"
_ZOOM_STEP = 1.5


def key(*entries: tuple[str, str]) -> str:
    """A title that names the curves, each in its colour."""
    return " &nbsp;&nbsp; ".join(f"<span style='color: {colour}'>{name}</span>" for name, colour in entries)


class Plot(pg.PlotWidget):
    """With `zooms`, the wheel and dragging act along x, and a double-click shows all."""

    def __init__(self, bottom: str, left: str, *, zooms: bool = False, **options: Any) -> None:
        super().__init__(background="black", enableMenu=False, **options)
        self._whole = (0.0, 1.0)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 120)
        self.setMouseEnabled(zooms, False)
        self.getPlotItem().layout.setContentsMargins(4, 4, 14, 2)
        style_axes(self.getPlotItem(), self.font())
        self.setLabel("bottom", bottom)
        self.setLabel("left", left)
        self.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 8)
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("-0.0001") + 26)

    def caption(self, text: str) -> None:
        self.setTitle(text, color="#dde3ea", size=f"{self.font().pointSizeF():.0f}pt")
        # Or a long title would push the plot past its widget's edge.
        self.getPlotItem().titleLabel.setMinimumWidth(0)

    def curve(self, colour: str, **options: Any) -> Any:
        curve = Curve(pen=colour, antialias=True, **options)
        self.addItem(curve)
        return curve

    def span(self, low: float, high: float) -> None:
        """All that there is along x. The view stays unless that changes."""
        if (low, high) != self._whole:
            self._whole = low, high
            self.setLimits(xMin=low, xMax=high)
            self.fit()

    def fit(self) -> None:
        self.setXRange(*self._whole, padding=0)

    def zoom(self, way: int) -> None:
        self.getViewBox().scaleBy(x=_ZOOM_STEP**-way)

    def move_by(self, right: float, down: float) -> None:
        self.getViewBox().translateBy(x=right * self.viewRect().width())

    def hold_heights(self, *values: np.ndarray) -> None:
        """Room for these values and zero."""
        low, high = min(it.min(initial=0) for it in values), max(it.max(initial=0) for it in values)
        self.setYRange(*((low, high) if low < high else (-1, 1)), padding=0.07)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.type() == QEvent.Type.MouseButtonDblClick and self.getViewBox().mouseEnabled()[0]:
            self.fit()


class Stems:
    """Dots on stalks; or rings, for the truth that they should sit in."""

    def __init__(self, plot: Plot, colour: str, *, rings: bool = False) -> None:
        self._stalks = None if rings else plot.curve(colour, connect="pairs")
        self.heads = pg.ScatterPlotItem(
            pen=colour if rings else None, brush=None if rings else colour, size=11 if rings else 6
        )
        plot.addItem(self.heads)

    def show(self, x: np.ndarray, y: np.ndarray) -> None:
        self.heads.setData(x, y)
        if self._stalks:
            self._stalks.setData(
                np.repeat(x, 2), np.column_stack([np.zeros(len(y)), y]).ravel(), connect="pairs"
            )
