"""Measuring, opening a report, and making a figure."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from echolume import measure, read_clip
from echolume.app.ultrasound.measure.dialogs import WordsDialog
from echolume.measure.report import write_report
from screenshots import patients
from screenshots.window import capture, close, open_dialog
from support import doppler
from support.measuring import Measurer
from support.window import Driver

GALLBLADDER = ((462, 249), (564, 191))
_CYST = ((274, 208), (324, 208))


def _open_abdomen(ui: Driver) -> Measurer:
    ui.open(patients.save_scan(patients.ABDOMEN, patients.abdomen(12)))
    ui.freeze_on(0)
    return Measurer(ui)


def draw_measure(ui: Driver, folder: Path) -> None:
    ui.window.resize(1200, 740)  # For the whole Measure page.
    hand = _open_abdomen(ui)
    hand.draw("D", *GALLBLADDER)
    hand.draw("R", (215, 470), (278, 425))
    hand.double_click((230, 459))
    words = ui.dialog(WordsDialog).words
    QTest.keyClicks(words, "Lesion")
    QTest.keyClick(words, Qt.Key.Key_Return)
    ui.refocus()
    hand.draw("E", *_CYST)
    ui.idle(1500)
    capture(ui, folder / "measure.jpg")


def draw_doppler(ui: Driver, folder: Path) -> None:
    ui.open(patients.save_duplex(patients.NECK))
    ui.settle()
    hand = Measurer(ui)
    ui.press("X")
    hand.click((480, 220))
    hand.draw("V", *doppler.envelope())
    capture(ui, folder / "doppler.jpg")


def draw_keep(ui: Driver, folder: Path) -> None:
    path = patients.save_scan(patients.ABDOMEN, patients.abdomen(12))
    report = path.with_name("report.dcm")
    measurements = [
        measure.Measurement("Gallbladder", measure.Distance(*GALLBLADDER)),
        measure.Measurement("Cyst", measure.Distance(*_CYST)),
    ]
    with read_clip(path) as clip:
        write_report(report, measure.Worksheet(clip, measurements))
    ui.open(path)
    ui.freeze_on(0)
    ui.window.open_path(report)
    ui.wait_until(lambda: ui.tab.measuring.store.measurements)
    capture(ui, folder / "keep.jpg")


def draw_figure(ui: Driver, folder: Path) -> None:
    _open_abdomen(ui).draw("D", *GALLBLADDER)
    dialog = open_dialog(ui, "Figure or Movie…")
    dialog.resize(1080, 500)
    ui.wait_until(lambda: not ui.tab.figures.previews.busy)
    capture(ui, folder / "figure.jpg", dialog)
    close(ui, dialog)
