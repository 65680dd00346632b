"""The plot widget, colours and markers that the OMP tab's views share."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QMouseEvent

from echolume.app.widgets.plot_axes import Curve, Dots, style_axes

MEASURED = "#77828f"
TRUTH = "#72c98a"
FOUND = "#e6b45a"
FITTED = "#5cd0ff"
BRIGHT = "#dde3ea"
_ZOOM_STEP = 1.5


def legend(colours: dict[str, str]) -> str:
    """Return a caption with each name in its colour."""
    return " &nbsp;&nbsp; ".join(f"<span style='color: {colours[name]}'>{name}</span>" for name in colours)


def degrees(value: complex) -> str:
    """Return the phase of a complex number."""
    return f"{round(np.angle(value, deg=True))}°".replace("-", "−")


class Plot(pg.PlotWidget):
    """A plot. With `zooms`, the wheel and dragging act along x, and a double-click shows all."""

    def __init__(self, bottom: str, left: str, *, zooms: bool = False, **options: object) -> None:
        super().__init__(background="black", enableMenu=False, **options)
        self._x_limits = (0.0, 1.0)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 120)
        self.setMouseEnabled(zooms, False)
        self.getPlotItem().layout.setContentsMargins(4, 4, 14, 2)
        style_axes(self.getPlotItem(), self.font())
        self.setLabel("bottom", bottom)
        self.setLabel("left", left)
        self.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 8)
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("-0.0001") + 26)

    def set_caption(self, text: str) -> None:
        self.setTitle(text, color=BRIGHT, size=f"{self.font().pointSizeF():.0f}pt")
        # Otherwise a long title would push the plot past its widget's edge.
        self.getPlotItem().titleLabel.setMinimumWidth(0)

    def add_curve(self, colour: str, **options: object) -> Curve:
        curve = Curve(pen=colour, antialias=True, **options)
        self.addItem(curve)
        return curve

    def set_x_limits(self, low: float, high: float) -> None:
        """Set the extent of the data. The zoom is kept unless that changes."""
        if (low, high) != self._x_limits:
            self._x_limits = low, high
            self.setLimits(xMin=low, xMax=high)
            self.fit()

    def fit(self) -> None:
        self.setXRange(*self._x_limits, padding=0)

    def zoom(self, direction: int) -> None:
        self.getViewBox().scaleBy(x=_ZOOM_STEP**-direction)

    def move_by(self, right: float, down: float) -> None:
        self.getViewBox().translateBy(x=right * self.viewRect().width())

    def fit_y(self, *arrays: np.ndarray) -> None:
        """Set the y range to include these values and zero."""
        low = min(array.min(initial=0) for array in arrays)
        high = max(array.max(initial=0) for array in arrays)
        if not low < high:
            low, high = -1, 1
        self.setYRange(low, high, padding=0.07)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.type() == QEvent.Type.MouseButtonDblClick and self.getViewBox().mouseEnabled()[0]:
            self.fit()


class Stems:
    """A stem plot. With `rings`, it marks the true values, which the dots of another should fall inside."""

    def __init__(self, plot: Plot, colour: str, *, rings: bool = False) -> None:
        if rings:
            self._lines = None
            self.heads = Dots(pen=colour, brush=None, size=11)
        else:
            self._lines = plot.add_curve(colour, connect="pairs")
            self.heads = Dots(pen=None, brush=colour, size=6)
        plot.addItem(self.heads)

    def show(self, x: np.ndarray, y: np.ndarray) -> None:
        self.heads.setData(x, y)
        if self._lines:
            ends = np.column_stack([np.zeros(len(y)), y]).ravel()
            self._lines.setData(np.repeat(x, 2), ends, connect="pairs")
