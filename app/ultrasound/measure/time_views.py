"""The windows that show an M-mode, and a region's curve. Importing this loads pyqtgraph."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from echolume.app.ultrasound.measure.readout import AFTER, BEFORE
from echolume.app.widgets.layout import note
from echolume.app.widgets.plot_axes import style_axes
from echolume.formats import Clip
from echolume.measure import TimeCurve
from echolume.measure.traces import Axis

_SIZE = QSize(760, 460)


class TimeView(QDialog):
    """A plot with a remark under it, Close, and one `command`."""

    def __init__(self, parent: QWidget, title: str, remark: str, command: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.plot = pg.PlotWidget(background=None, enableMenu=False)
        self.plot.setAccessibleName(title)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(True, False)
        self.plot.getPlotItem().setContentsMargins(0, 8, 8, 0)  # Room for the outermost ticks' numbers.
        style_axes(self.plot.getPlotItem(), self.font())
        self.remark = note()
        self.remark.setText(remark)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close, self)
        buttons.rejected.connect(self.reject)
        self.command = buttons.addButton(command, QDialogButtonBox.ButtonRole.ActionRole)
        self.command.setDefault(True)
        layout = QVBoxLayout(self)
        layout.addWidget(self.plot, 1)
        layout.addWidget(self.remark)
        layout.addWidget(buttons)
        self.resize(_SIZE.boundedTo(self.screen().availableSize() * 0.85))

    def _label_axes(self, bottom: str, left: str) -> None:
        for side, text in (("bottom", bottom), ("left", left)):
            self.plot.getAxis(side).enableAutoSIPrefix(False)
            self.plot.setLabel(side, text)


class MModeView(TimeView):
    def __init__(self, parent: QWidget, name: str, still: Clip) -> None:
        remark = " ".join(("Unfiltered pixels. Depth counts from the start of the line.", *still.notices))
        super().__init__(parent, f"M-mode along {name}", remark, "&Measure on It")
        y, x = (Axis.of(still.regions[0], index) for index in (0, 1))
        rows, columns = still.shape[:2]
        extent = QRectF(-x.step / 2, -y.step / 2, columns * x.step, rows * y.step)
        self.image = pg.ImageItem(still[0], levels=still.value_range, axisOrder="row-major", rect=extent)
        self.plot.addItem(self.image)
        self.plot.invertY()
        self.plot.setLimits(xMin=extent.left(), xMax=extent.right())
        self.plot.setRange(extent, padding=0)
        self._label_axes("Time (s)" if x.unit == "s" else "Column", f"Depth ({y.unit})")


class CurveView(TimeView):
    def __init__(self, parent: QWidget, name: str, curve: TimeCurve) -> None:
        remark = "The region stays in place, and does not follow the tissue."
        if curve.times is None:
            remark += " The cine has no timing, so frames are counted."
        super().__init__(parent, f"{name} over time", remark, "&Export CSV…")
        x = np.arange(1, len(curve.before) + 1) if curve.times is None else curve.times
        legend = pg.LegendItem(colCount=2, labelTextColor=BEFORE)
        layout = self.plot.getPlotItem().layout
        layout.removeItem(self.plot.getPlotItem().titleLabel)
        layout.addItem(legend, 0, 1, Qt.AlignmentFlag.AlignRight)  # Above the curves, so that it hides none.
        layout.setRowFixedHeight(0, 2 * self.fontMetrics().height())
        self.lines = []
        for y, colour, text in (
            (curve.before, BEFORE, "Before"),
            (curve.after, AFTER, f"After, {curve.preset}"),
        ):
            line = self.plot.plot(x, y, pen=pg.mkPen(colour, width=self.devicePixelRatioF()), antialias=True)
            line.setDownsampling(auto=True, method="peak")
            legend.addItem(line, text)
            self.lines.append(line)
        self.plot.setLimits(xMin=x[0], xMax=x[-1])
        self.plot.showGrid(y=True, alpha=0.3)
        self._label_axes("Frame" if curve.times is None else "Time (s)", "Mean grey")
