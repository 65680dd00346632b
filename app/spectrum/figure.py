"""The plot on white, with a title and a legend, for saving."""

import contextlib
from collections.abc import Iterator

from PySide6.QtCore import QBuffer, QIODevice, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.view import CURVES, PAPER, View

_SIZE = QSize(1200, 700)
_HEADER = 34
_PNG_SCALE = 2


def figure_image(view: View) -> QImage:
    """Draw the figure as an image, which the caller encodes off the GUI thread."""
    image = QImage(_SIZE * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with _paper_chart(view) as chart:
        for curve in chart.curves.values():
            curve.opts["antialias"] = True
            curve.opts["pen"].setWidth(_PNG_SCALE)  # These pens count in the device's pixels.
        _paint(image, chart, view)
    return image


def figure_svg(view: View) -> bytes:
    """Draw the figure as the content of a .svg file."""
    file = QBuffer()
    file.open(QIODevice.OpenModeFlag.WriteOnly)
    drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default version cannot clip.
    drawing.setOutputDevice(file)
    drawing.setSize(_SIZE)
    drawing.setViewBox(QRect(0, 0, _SIZE.width(), _SIZE.height()))
    drawing.setTitle("Gamma spectrum")
    drawing.setDescription("Unfolded by Echolume")
    with _paper_chart(view) as chart:
        drawing.setResolution(chart.logicalDpiX())
        _paint(drawing, chart, view)
    return bytes(file.data().data())


@contextlib.contextmanager
def _paper_chart(view: View) -> Iterator[Chart]:
    chart = Chart(view, PAPER, for_saving=True)
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(_SIZE - QSize(0, _HEADER))
    chart.show()
    chart.redraw()
    yield chart
    chart.hide()
    chart.deleteLater()


def _legend(chart: Chart, view: View) -> dict[str, str]:
    """Return the text for each colour that the chart shows."""
    texts = {name: name.title() for name in CURVES if chart.curves[name].isVisible()}
    if "overlay" in texts:
        texts["overlay"] = view.second_spectrum
    if view.shows_net:
        texts["net"] = f"Measured less {view.second_spectrum}"
    if view.results.regions:
        texts["region"] = "Regions"
    if chart.markings.lines:
        texts["lines"] = f"Lines of {view.nuclide}"
    if chart.markings.missing & chart.markings.lines.keys():
        texts["missing"] = "Missing"
    return texts


def _fitted(text: str, chart: Chart, width: float) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return chart.fontMetrics().elidedText(printable, Qt.TextElideMode.ElideMiddle, round(width))


def _paint(device: QPaintDevice, chart: Chart, view: View) -> None:
    """Draw the chart on white, under a title and a legend."""
    assert chart.session.request is not None
    spectrum = chart.session.request.spectrum
    title = spectrum.name
    if spectrum.records:
        title += " (sum)" if isinstance(spectrum.record, str) else f" ({spectrum.records[spectrum.record]})"
    with QPainter(device) as painter:
        painter.fillRect(0, 0, _SIZE.width(), _SIZE.height(), QColor(PAPER.ground))
        painter.setFont(chart.font())
        metrics = chart.fontMetrics()
        right = _SIZE.width() - 14.0
        baseline = 23
        for name, whole in reversed(_legend(chart, view).items()):
            text = _fitted(whole, chart, _SIZE.width() / (2 if view.shows_net else 6))
            right -= metrics.horizontalAdvance(text)
            painter.setPen(QColor(PAPER.text))
            painter.drawText(QPointF(right, baseline), text)
            painter.setPen(QPen(QColor(getattr(PAPER, name)), 2))
            painter.drawLine(QPointF(right - 22, baseline - 4), QPointF(right - 6, baseline - 4))
            right -= 40
        left = chart.main.vb.sceneBoundingRect().left()
        painter.setPen(QColor(PAPER.strong))
        painter.drawText(QPointF(left, baseline), _fitted(title, chart, right - left))
        source = QRectF(chart.viewport().rect())
        chart.scene().prepareForPaint()
        chart.scene().render(painter, source.translated(0, _HEADER), source)
