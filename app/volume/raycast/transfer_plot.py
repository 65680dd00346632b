"""Drawing a transfer function over the histogram."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.transfer import Point, TransferFunction

HANDLE = 5  # Radius, in logical pixels.
_STRIP = 7


class TransferPlot(QWidget):
    """Opacity goes up as its square root, which gives room to the faint values that matter most."""

    def __init__(self) -> None:
        super().__init__()
        self.summary: VolumeSummary | None = None
        self.transfer: TransferFunction | None = None
        self.selected = 0
        self.axis = (0.0, 1.0)  # The values at the left and right ends.
        self.setFixedHeight(168)

    @property
    def area(self) -> QRectF:
        below = _STRIP + HANDLE + self.fontMetrics().height() + 4
        return QRectF(self.rect()).adjusted(HANDLE + 2, HANDLE + 2, -HANDLE - 2, -below)

    def place_of(self, value: float, opacity: float) -> QPointF:
        area, (low, high) = self.area, self.axis
        across = min(max((value - low) / (high - low), -100), 100)
        return QPointF(
            area.left() + across * area.width(), area.bottom() - math.sqrt(opacity) * area.height()
        )

    def values_at(self, place: QPointF) -> tuple[float, float]:
        """The value and the opacity."""
        area, (low, high) = self.area, self.axis
        across = min(max((place.x() - area.left()) / area.width(), 0), 1)
        return low + across * (high - low), min(max((area.bottom() - place.y()) / area.height(), 0), 1) ** 2

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor("#4fb3d9" if self.hasFocus() else "#313943"))
            painter.setBrush(QColor("#0f1216"))
            painter.drawRect(self.area)
            if self.summary is None or self.transfer is None:
                return
            self._paint_scale(painter)
            painter.setClipRect(QRectF(self.area.left(), 0, self.area.width(), self.height()))
            self._paint_histogram(painter, self.summary)
            self._paint_curve(painter, self.transfer)
            painter.setClipping(False)
            for index, point in enumerate(self.transfer.points):
                self._paint_handle(painter, point, index == self.selected)

    def _paint_scale(self, painter: QPainter) -> None:
        low, high = self.axis
        decade = 10 ** math.floor(math.log10((high - low) / 4))
        step = next(decade * size for size in (1, 2, 5, 10) if (high - low) / (decade * size) <= 5)
        font = painter.font()
        font.setPointSizeF(0.85 * font.pointSizeF())
        painter.setFont(font)
        free_from = -math.inf
        for count in range(math.ceil(low / step), math.floor(high / step) + 1):
            x, text = self.place_of(count * step, 0).x(), f"{count * step:.7g}".replace("-", "−")
            painter.setPen(QColor("#20262d"))
            painter.drawLine(QPointF(x, self.area.top() + 1), QPointF(x, self.area.bottom() - 1))
            width = painter.fontMetrics().horizontalAdvance(text)
            left = min(max(x - width / 2, 0), self.width() - width)
            if left > free_from:
                painter.setPen(QColor("#8793a0"))
                painter.drawText(QPointF(left, self.height() - 3), text)
                free_from = left + width + 6

    def _paint_histogram(self, painter: QPainter, summary: VolumeSummary) -> None:
        heights = np.log1p(summary.histogram) / max(math.log1p(summary.histogram.max()), 1)
        levels = [0, *np.repeat(heights**2, 2).tolist(), 0]
        outline = map(self.place_of, np.repeat(summary.bin_edges, 2).tolist(), levels)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#303943"))
        painter.drawPolygon(QPolygonF(list(outline)))

    def _paint_curve(self, painter: QPainter, transfer: TransferFunction) -> None:
        area, (first, last) = self.area, transfer.span
        corners = [point.value for point in transfer.points]
        values = np.union1d(np.linspace(first, max(last, self.axis[1]), 120), corners)
        opacities = transfer.at(values)[:, 3]
        curve = [self.place_of(first, 0), *map(self.place_of, values.tolist(), opacities.tolist())]
        colours = QLinearGradient(area.topLeft(), area.topRight())
        for share, (red, green, blue, _) in enumerate(transfer.at(np.linspace(*self.axis, 129)).tolist()):
            colours.setColorAt(share / 128, QColor.fromRgbF(red, green, blue))
        painter.fillRect(QRectF(area.left(), area.bottom() + HANDLE, area.width(), _STRIP), colours)
        painter.setOpacity(0.4)
        painter.setBrush(colours)
        painter.drawPolygon(QPolygonF([*curve, QPointF(curve[-1].x(), area.bottom())]))
        painter.setOpacity(1)
        painter.setPen(QPen(QColor("#dde3ea"), 1.4))
        painter.drawPolyline(QPolygonF(curve))

    def _paint_handle(self, painter: QPainter, point: Point, selected: bool) -> None:
        if self.axis[0] <= point.value <= self.axis[1]:
            painter.setPen(QPen(QColor("#4fb3d9"), 2.5) if selected else QPen(QColor("#dde3ea"), 1))
            painter.setBrush(QColor.fromRgbF(*point.colour))
            painter.drawEllipse(self.place_of(point.value, point.opacity), HANDLE, HANDLE)
