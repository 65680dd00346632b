"""The plot as a figure: on white, with a title and a legend."""

from PySide6.QtCore import QBuffer, QIODevice, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from echolume.app.spectrum import wording
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.look import CURVES, PAPER
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import View

_SIZE, _HEADER = QSize(1200, 700), 34
_PNG_SCALE = 2


def figure(session: Session, view: View, suffix: str) -> bytes:
    """The content of a .png or .svg file."""
    assert session.request is not None
    title = wording.title(session.request.spectrum)
    chart, file = Chart(session, view, PAPER, shows_selection=False), QBuffer()
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(_SIZE - QSize(0, _HEADER))
    chart.show()
    chart.redraw()
    file.open(QIODevice.OpenModeFlag.WriteOnly)
    if suffix == ".svg":
        drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default version cannot clip.
        drawing.setOutputDevice(file)
        drawing.setResolution(chart.logicalDpiX())
        drawing.setSize(_SIZE)
        drawing.setViewBox(QRect(0, 0, _SIZE.width(), _SIZE.height()))
        drawing.setTitle("Gamma spectrum")
        drawing.setDescription("Unfolded by Echolume")
        _paint(drawing, chart, title)
    else:
        image = QImage(_SIZE * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        for curve in chart.curves.values():
            curve.opts["antialias"] = True
            curve.opts["pen"].setWidth(_PNG_SCALE)  # These pens count in the device's pixels.
        _paint(image, chart, title)
        image.save(file, "PNG")  # type: ignore[call-overload]
    chart.hide()
    chart.deleteLater()
    return bytes(file.data().data())


def _paint(device: QPaintDevice, chart: Chart, title: str) -> None:
    with QPainter(device) as painter:
        painter.fillRect(0, 0, _SIZE.width(), _SIZE.height(), QColor(PAPER.ground))
        painter.setFont(chart.font())
        metrics, right, baseline = chart.fontMetrics(), _SIZE.width() - 14.0, 23
        for name in reversed([name for name in CURVES if chart.curves[name].isVisible()]):
            right -= metrics.horizontalAdvance(name.title())
            painter.setPen(QColor(PAPER.text))
            painter.drawText(QPointF(right, baseline), name.title())
            painter.setPen(QPen(QColor(getattr(PAPER, name)), 2))
            painter.drawLine(QPointF(right - 22, baseline - 4), QPointF(right - 6, baseline - 4))
            right -= 40
        left = chart.main.vb.sceneBoundingRect().left()
        painter.setPen(QColor(PAPER.strong))
        printable = "".join(letter if letter.isprintable() else " " for letter in title)
        painter.drawText(
            QPointF(left, baseline),
            metrics.elidedText(printable, Qt.TextElideMode.ElideMiddle, round(right - left)),
        )
        source = QRectF(chart.viewport().rect())
        chart.scene().prepareForPaint()
        chart.scene().render(painter, source.translated(0, _HEADER), source)
