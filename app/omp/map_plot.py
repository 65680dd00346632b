"""The phase-transition map."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from echolume.app.omp.plots import TEXT, Plot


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
