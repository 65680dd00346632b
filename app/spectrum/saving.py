"""Exporting tables and figures, and saving calibrations and settings."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from echolume.app.files import Saver
from echolume.app.spectrum import formatting
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import CURVES, PAPER, View
from echolume.app.threads import Task
from echolume.app.widgets.screenshot import write_png
from echolume.formats.staging import staged
from echolume.spectrum import tables
from echolume.spectrum.settings_file import save_calibration, save_unfold_settings

_SIZE, _HEADER = QSize(1200, 700), 34
_PNG_SCALE = 2


def figure_image(session: Session, view: View) -> QImage:
    """Draw the figure as an image, which the caller encodes off the GUI thread."""
    image = QImage(_SIZE * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with _paper_chart(session, view) as chart:
        for curve in chart.curves.values():
            curve.opts["antialias"] = True
            curve.opts["pen"].setWidth(_PNG_SCALE)  # These pens count in the device's pixels.
        _paint(image, chart, session)
    return image


def figure_svg(session: Session, view: View) -> bytes:
    """Draw the figure as the content of a .svg file."""
    file = QBuffer()
    file.open(QIODevice.OpenModeFlag.WriteOnly)
    drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default version cannot clip.
    drawing.setOutputDevice(file)
    drawing.setSize(_SIZE)
    drawing.setViewBox(QRect(0, 0, _SIZE.width(), _SIZE.height()))
    drawing.setTitle("Gamma spectrum")
    drawing.setDescription("Unfolded by Echolume")
    with _paper_chart(session, view) as chart:
        drawing.setResolution(chart.logicalDpiX())
        _paint(drawing, chart, session)
    return bytes(file.data().data())


@contextlib.contextmanager
def _paper_chart(session: Session, view: View) -> Iterator[Chart]:
    chart = Chart(session, view, PAPER, shows_selection=False)
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.resize(_SIZE - QSize(0, _HEADER))
    chart.show()
    chart.redraw()
    yield chart
    chart.hide()
    chart.deleteLater()


def _paint(device: QPaintDevice, chart: Chart, session: Session) -> None:
    assert session.request is not None
    title = formatting.title(session.request.spectrum)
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


def _write_bytes(content: bytes, path: Path) -> None:
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)


class Saving:
    """What is saved is what was on show when the command was given."""

    def __init__(self, saver: Saver, session: Session, calibrator: Calibrator, opening: Opening) -> None:
        self._saver = saver
        self._session = session
        self._calibrator = calibrator
        self._opening = opening

    def export_peaks(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the peaks", "peaks.csv", lambda path: tables.write_peaks(path, analysis))

    def export_curves(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the curves", "curves.csv", lambda path: tables.write_curves(path, analysis))

    def export_png(self, view: View) -> None:
        write = functools.partial(write_png, figure_image(self._session, view))
        self._save("Export the plot", "plot.png", write)

    def export_svg(self, view: View) -> None:
        write = functools.partial(_write_bytes, figure_svg(self._session, view))
        self._save("Export the plot", "plot.svg", write)

    def save_calibration(self) -> None:
        sheet = self._calibrator.sheet
        if sheet.calibration:
            write = functools.partial(save_calibration, sheet.calibration)
            mark = functools.partial(self._calibrator.mark_saved, sheet, sheet.draft)
            self._save("Save the calibration", "calibration.json", write, mark)

    def save_settings(self) -> None:
        if request := self._session.request:
            write = functools.partial(save_unfold_settings, request.settings, request.fwhm)
            self._save("Save the settings", "settings.json", write)

    def _save(
        self, title: str, ending: str, write: Callable[[Path], None], saved: Callable[[], None] = lambda: None
    ) -> None:
        if (request := self._session.request) is None:
            return
        spectrum = request.spectrum
        background_path = request.background.path if request.background else None

        def write_checked(path: Path, _: Task) -> None:
            tables.check_output(path, [Path(ending).suffix])  # Nor may any other spectrum be replaced.
            write(path)

        stem = Path(spectrum.name).stem
        if spectrum.records:
            stem += f"_{spectrum.record}"
        inputs = [spectrum.path, background_path, self._opening.response_path]
        self._saver.save(title, f"{stem}_{ending}", write_checked, inputs=inputs, done=saved)
