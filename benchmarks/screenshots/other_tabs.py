"""The Spectrum and OMP tabs."""

from pathlib import Path

import numpy as np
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
    ui.trigger("Show the Nuclides")
    nuclides = ui.tab.nuclides.table
    nuclides.setCurrentItem(nuclides.topLevelItem(0))
    capture(ui, folder / "spectrum.png")
    ui.tab.view.restyle(nuclide="")
    ui.trigger("Calibrate")
    line = next(box for box in ui.window.findChildren(QComboBox) if box.accessibleName() == "Known line")
    for peak, name in ((0, "Am-241"), (4, "Bi-207 570"), (8, "Fe-59 1292")):
        ui.click(ui.positions()[peak])
        ui.type_into(line.lineEdit(), name)
    ui.settle()
    capture(ui, folder / "calibrate.png")


def _open_mixture(ui: OmpDriver) -> None:
    random = np.random.default_rng(0)
    wavelengths = np.linspace(400, 900, 51)[:, None]
    centres, widths = random.uniform((400, 15), (900, 60), (3, 40, 1, 2)).T
    library = np.exp(-0.5 * ((wavelengths[..., None] - centres) / widths) ** 2).sum(axis=2)
    mixture = library[:, [3, 17, 30]] @ [[0.5], [0.3], [0.2]] + random.normal(0, 0.005, wavelengths.shape)
    ui.signals.stop.change(nonnegative=True)
    dyes = [f"Dye {number}" for number in range(40)]
    for name, headings, values in (("library", dyes, library), ("mixture", ["Sample A"], mixture)):
        path = Path.home() / f"{name}.csv"
        header = ",".join(["Wavelength (nm)", *headings])
        np.savetxt(path, np.hstack([wavelengths, values]), delimiter=",", header=header, comments="")
        ui.open(path)
    ui.tab.clear_messages()


def draw_omp(ui: Driver, folder: Path) -> None:
    ui = OmpDriver(ui.window, ui.qtbot)
    ui.settle()
    size = ui.window.size()
    ui.window.resize(1000, 604)
    _open_mixture(ui)
    capture(ui, folder / "omp.png")
    ui.window.resize(size)
    ui.trigger("Simulated Frame")
    ui.settle()
    capture(ui, folder / "omp-image.jpg")
