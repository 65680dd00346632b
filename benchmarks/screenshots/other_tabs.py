"""The Spectrum and OMP tabs."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox

from screenshots.window import capture
from support.omp_tab import OmpDriver
from support.spectrum_tab import SpectrumDriver
from support.window import Driver


def draw_spectrum(ui: Driver, folder: Path) -> None:
    ui = SpectrumDriver(ui.window, ui.qtbot)
    ui.window.resize(1280, 720)  # The table's last column needs the width.
    ui.trigger("NaI Spectrum with Three Doublets")
    ui.settle()
    capture(ui, folder / "spectrum.png")
    ui.trigger("Calibrate")
    line = next(box for box in ui.window.findChildren(QComboBox) if box.accessibleName() == "Known line")
    for peak, name in ((0, "Am-241"), (4, "Bi-207 570"), (8, "Fe-59 1292")):
        ui.click(ui.positions()[peak])
        ui.type_into(line.lineEdit(), name)
    ui.settle()
    capture(ui, folder / "calibrate.png")


def draw_omp(ui: Driver, folder: Path) -> None:
    ui = OmpDriver(ui.window, ui.qtbot)
    ui.settle()
    ui.trigger("Draw the Phase Map")
    ui.settle()
    capture(ui, folder / "omp.png")
    ui.trigger("Simulated Frame")
    ui.settle()
    capture(ui, folder / "omp-image.jpg")
