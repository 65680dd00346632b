"""Exporting tables and figures, and saving calibrations and settings."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from echolume.app.files import Saver
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.view import CURVES, PAPER, View
from echolume.app.threads import Task
from echolume.app.widgets.screenshot import write_png
from echolume.formats.staging import staged
from echolume.formats.tables.spreadsheet import write_rows
from echolume.spectrum.settings_file import save_calibration, save_unfold_settings
from echolume.spectrum.tables import CURVE_COLUMNS, PEAK_COLUMNS, check_output, curve_rows, peak_rows

_SIZE = QSize(1200, 700)
_HEADER = 34
_PNG_SCALE = 2


def _figure_image(view: View) -> QImage:
    """Draw the figure as an image, which the caller encodes off the GUI thread."""
    image = QImage(_SIZE * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with _paper_chart(view) as chart:
        for curve in chart.curves.values():
            curve.opts["antialias"] = True
            curve.opts["pen"].setWidth(_PNG_SCALE)  # These pens count in the device's pixels.
        _paint(image, chart)
    return image


def _figure_svg(view: View) -> bytes:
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
        _paint(drawing, chart)
    return bytes(file.data().data())


@contextlib.contextmanager
def _paper_chart(view: View) -> Iterator[Chart]:
    chart = Chart(view, PAPER, shows_selection=False)
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(_SIZE - QSize(0, _HEADER))
    chart.show()
    chart.redraw()
    yield chart
    chart.hide()
    chart.deleteLater()


def _paint(device: QPaintDevice, chart: Chart) -> None:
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
        elided = metrics.elidedText(printable, Qt.TextElideMode.ElideMiddle, round(right - left))
        painter.drawText(QPointF(left, baseline), elided)
        source = QRectF(chart.viewport().rect())
        chart.scene().prepareForPaint()
        chart.scene().render(painter, source.translated(0, _HEADER), source)


def _write_bytes(content: bytes, path: Path) -> None:
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)


@dataclass
class Saving:
    """The save commands. Each saves what was displayed when it was given."""

    saver: Saver
    view: View
    calibrator: Calibrator
    opening: Opening

    def export_peaks(self) -> None:
        if analysis := self.view.session.current_analysis:
            rows = peak_rows(analysis)
            self._save("Export the peaks", "peaks.csv", lambda path: write_rows(path, PEAK_COLUMNS, rows))

    def export_curves(self) -> None:
        if analysis := self.view.session.current_analysis:
            rows = curve_rows(analysis)
            self._save("Export the curves", "curves.csv", lambda path: write_rows(path, CURVE_COLUMNS, rows))

    def export_png(self) -> None:
        self._save("Export the plot", "plot.png", functools.partial(write_png, _figure_image(self.view)))

    def export_svg(self) -> None:
        self._save("Export the plot", "plot.svg", functools.partial(_write_bytes, _figure_svg(self.view)))

    def save_calibration(self) -> None:
        active = self.calibrator.active
        if active.calibration:
            write = functools.partial(save_calibration, active.calibration)
            mark = functools.partial(self.calibrator.mark_saved, active, active.draft)
            self._save("Save the calibration", "calibration.json", write, mark)

    def save_settings(self) -> None:
        if request := self.view.session.request:
            write = functools.partial(save_unfold_settings, request.settings, request.fwhm)
            self._save("Save the settings", "settings.json", write)

    def _save(
        self, title: str, ending: str, write: Callable[[Path], None], saved: Callable[[], None] = lambda: None
    ) -> None:
        if (request := self.view.session.request) is None:
            return
        spectrum = request.spectrum
        background_path = request.background.path if request.background else None

        def write_checked(path: Path, _: Task) -> None:
            check_output(path, [Path(ending).suffix])  # No other spectrum may be overwritten either.
            write(path)

        stem = Path(spectrum.name).stem
        if spectrum.records:
            stem += f"_{spectrum.record}"
        inputs = [spectrum.path, background_path, self.opening.response_path]
        self.saver.save(title, f"{stem}_{ending}", write_checked, inputs=inputs, done=saved)
