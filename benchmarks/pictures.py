"""Draw the manual's pictures from simulated data. It needs a screen, or xvfb-run.

Usage: pictures.py FOLDER [GROUP...], where a group is `comparisons` or a key of `_SCREENSHOTS`.
"""

import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PySide6.QtCore import QCoreApplication, QPoint, QRect, Qt
from PySide6.QtWidgets import QAbstractButton, QComboBox, QDialog, QLabel, QMenu, QWidget

import echolume
from echolume import despeckle
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.live.server import IgtlServer
from echolume.live.simulator import simulated_clip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.measuring import Measurer
from support.omp_tab import OmpDriver
from support.phantoms import layers, lettering, neck, psnr
from support.spectrum_tab import SpectrumDriver
from support.volume_tab import VolumeDriver
from support.window import Driver, pixels_of

_SPECKLE_WIDTH = (0.8, 1.5)
_GAP = 4
_TITLE = 28
_WINDOW_SIZE = (1120, 680)


def _draw(rows: list[dict[str, np.ndarray]], path: Path) -> None:
    height, width = (side + _GAP for side in rows[0]["original"].shape)
    canvas = Image.new("L", (width * len(rows[0]) - _GAP, _TITLE + height * len(rows) - _GAP))
    for x, name in enumerate(rows[0]):
        ImageDraw.Draw(canvas).text((x * width + 4, 2), name, 255, ImageFont.load_default(19))
        for y, row in enumerate(rows):
            canvas.paste(
                Image.fromarray(row[name].round().astype(np.uint8)), (x * width, _TITLE + y * height)
            )
    canvas.save(path, quality=90, optimize=True)


def comparisons(folder: Path) -> None:
    import peers  # Only these pictures need the `bench` extra.

    rows = [
        {
            "original": one.noisy,
            "tuned non-local means": peers.non_local_means(
                one.noisy, functools.partial(psnr, truth=one.truth)
            ),
            **{name: despeckle(one.noisy, preset=name) for name in ("flat", "natural", "clean")},
            "truth": one.truth,
        }
        for one in (neck(_SPECKLE_WIDTH), layers(_SPECKLE_WIDTH))
    ]
    _draw([{name: rows[0][name] for name in ("original", "natural", "clean")}], folder / "before-after.jpg")
    crops = [(rows[0], np.s_[20:320, 30:260]), (rows[1], np.s_[70:370, 40:270])]
    _draw(
        [{name: picture[crop] for name, picture in row.items()} for row, crop in crops],
        folder / "methods.jpg",
    )


class _Waiter:
    """The one method of pytest-qt's `qtbot` that the tests' drivers use."""

    def waitUntil(self, condition: Callable[[], bool], timeout: int) -> None:
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the window did not reach the expected state")
            QCoreApplication.processEvents()
            time.sleep(0.01)


def _capture(ui: Driver, path: Path, widget: QWidget | None = None, part: QRect | None = None) -> None:
    """Save what the screen shows of the window or a dialog, open menus included."""
    ui.idle(600)
    widget = widget or ui.window
    box = (part or widget.rect()).translated(widget.mapToGlobal(QPoint()))
    image = Image.fromarray(pixels_of(widget.screen().grabWindow(0, *box.getRect()).toImage()))
    if path.suffix == ".jpg":
        image.save(path, quality=85, subsampling=0, optimize=True)
    else:
        image.save(path, optimize=True)


def _labelled(parent: QWidget, kind: type, text: str) -> QWidget:
    widgets = parent.findChildren(kind)
    return next(it for it in widgets if it.isVisible() and it.text().replace("&", "") == text)


def _field(dialog: QDialog, label: str) -> QWidget:
    return _labelled(dialog, QLabel, label).buddy()


def _choose(ui: Driver, option: str) -> None:
    boxes = ui.window.findChildren(QComboBox)
    next(box for box in boxes if box.isVisible() and box.findText(option) >= 0).setCurrentText(option)


def _open_dialog(ui: Driver, command: str) -> QDialog:
    ui.trigger(command)
    return ui.dialog(QDialog)


def _close(ui: Driver, dialog: QDialog) -> None:
    dialog.reject()
    ui.refocus()


def _freeze_simulator(ui: Driver) -> None:
    ui.trigger("Simulated Scanner")
    ui.wait_for_clip("Simulated scanner")
    ui.freeze_on(0)


def _clip(ui: Driver, folder: Path) -> None:
    _freeze_simulator(ui)
    ui.trigger("Split")
    _capture(ui, folder / "window.jpg")

    ui.trigger("Filtered")
    bar = ui.window.menuBar()
    bar.setActiveAction(bar.actions()[0])
    menu = QMenu.menuInAction(bar.actions()[0])
    menu.setActiveAction(next(it for it in menu.actions() if "Examples" in it.text()))
    _capture(ui, folder / "open.jpg", part=QRect(0, 0, 640, 400))
    menu.close()
    ui.refocus()

    _choose(ui, "Clean")
    ui.trigger("Side by Side")
    ui.settle()
    ui.type("+", "+", "+")
    _capture(ui, folder / "compare.jpg")

    for command, name in (("Save…", "save.png"), ("Keyboard and Mouse", "keys.png")):
        dialog = _open_dialog(ui, command)
        _capture(ui, folder / name, dialog)
        _close(ui, dialog)

    damaged = Path.home() / "liver.dcm"
    echolume.despeckle_file(_save_frames("liver.npy", 2), damaged, preset="classic")
    os.truncate(damaged, 5000)
    ui.window.open_path(damaged)
    ui.wait_until(ui.error)
    _capture(ui, folder / "error.jpg", part=QRect(0, 0, ui.view.width(), 260))


def _save_frames(name: str, count: int) -> Path:
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    clip = simulated_clip()
    np.save(path, [clip[index] for index in range(count)])
    return path


def _batch(ui: Driver, folder: Path) -> None:
    study = Path.home() / "Study"
    study.mkdir()
    for name, count in (("kidney", 4), ("liver", 6), ("portal vein", 3)):
        echolume.despeckle_file(_save_frames("frames.npy", count), study / f"{name}.dcm", strength=0)
    dialog = _open_dialog(ui, "Batch…")
    dialog.resize(760, 500)
    dialog.add([study])
    _field(dialog, "Output folder").setText("~/Filtered")
    start = _labelled(dialog, QAbstractButton, "Start")
    start.click()
    ui.wait_until(start.isVisible)
    _capture(ui, folder / "batch.png", dialog)
    _close(ui, dialog)


def _live(ui: Driver, folder: Path) -> None:
    clip = simulated_clip()
    frames = [clip[index] for index in range(20)]
    with IgtlServer(port=0) as scanner:

        def send() -> None:
            for pixels in frames:
                scanner.send(pixels, spacing=clip.spacing)
                ui.idle(200)

        dialog = _open_dialog(ui, "Connect to a Scanner…")
        _capture(ui, folder / "connect.png", dialog)
        _field(dialog, "Host").setText("127.0.0.1")
        _field(dialog, "Port").setValue(scanner.port)
        dialog.accept()
        ui.refocus()
        ui.wait_until(lambda: scanner.clients)
        send()
        ui.trigger("Record")
        ui.choose_file(Path.home())
        ui.refocus()
        send()
        ui.trigger("Freeze or Play")
        ui.type(*["Left"] * 8)
        _capture(ui, folder / "live.jpg")
        ui.trigger("Disconnect")


def _mask(ui: Driver, folder: Path) -> None:
    frame = simulated_clip()[0]
    ink = lettering(frame.shape, [(40, 50), (250, 370)], size=20)
    path = Path.home() / "labelled.png"
    Image.fromarray(np.where(ink > 0, 255, frame).astype(np.uint8)).save(path)
    ui.open(path)
    ui.trigger("Show Tissue Mask")
    ui.idle(1000)
    _capture(ui, folder / "mask.jpg")
    ui.trigger("Draw Scan Region")
    Measurer(ui).click(
        (298, 18), (400, 44), (502, 18), (782, 470), (600, 558), (400, 584), (200, 558), (18, 470)
    )
    ui.press("Return")
    ui.settle()
    _capture(ui, folder / "mask-drawn.jpg", ui.view)


def _measure(ui: Driver, folder: Path) -> None:
    _freeze_simulator(ui)
    hand = Measurer(ui)
    hand.draw("D", (462, 249), (564, 191))
    hand.draw("E", (274, 208), (324, 208))
    ui.idle(1500)
    _capture(ui, folder / "measure.jpg")


def _volume(ui: Driver, folder: Path) -> None:
    ui = VolumeDriver(ui.window, ui.qtbot)
    ui.trigger("Noisy Phantom")
    ui.settle()
    ui.press_and_settle("End", "4")
    ui.pixels_3d()
    _capture(ui, folder / "volume.jpg")


def _spectrum(ui: Driver, folder: Path) -> None:
    ui = SpectrumDriver(ui.window, ui.qtbot)
    ui.window.resize(1280, 720)  # The table's last column needs the width.
    ui.trigger("NaI Spectrum with Three Doublets")
    ui.settle()
    _capture(ui, folder / "spectrum.png")
    ui.trigger("Calibrate")
    line = next(box for box in ui.window.findChildren(QComboBox) if box.accessibleName() == "Known line")
    for peak, name in ((0, "Am-241"), (4, "Bi-207 570"), (8, "Fe-59 1292")):
        ui.click(ui.positions()[peak])
        ui.type_into(line.lineEdit(), name)
    ui.settle()
    _capture(ui, folder / "calibrate.png")


def _omp(ui: Driver, folder: Path) -> None:
    ui = OmpDriver(ui.window, ui.qtbot)
    ui.settle()
    ui.trigger("Draw the Phase Map")
    ui.settle()
    _capture(ui, folder / "omp.png")
    ui.trigger("Simulated Frame")
    ui.settle()
    _capture(ui, folder / "omp-image.jpg")


_SCREENSHOTS = {
    "clip": _clip,
    "live": _live,
    "mask": _mask,
    "measure": _measure,
    "batch": _batch,
    "volume": _volume,
    "spectrum": _spectrum,
    "omp": _omp,
}


def screenshots(folder: Path, groups: list[str]) -> None:
    """Take each group in a new window, with an empty home folder in place of the user's."""
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = create_application()
    for group in groups:
        with tempfile.TemporaryDirectory(prefix="scans-") as home:
            os.environ["HOME"] = os.environ["USERPROFILE"] = home
            window = MainWindow(backend="cpu", preferences=Preferences(Path(home, "window.ini")))
            window.setGeometry(0, 0, *_WINDOW_SIZE)
            window.show()
            ui = Driver(window, _Waiter())
            try:
                ui.refocus()
                _SCREENSHOTS[group](ui, folder)
            finally:
                window.quit()
                window.wait_for_threads()
    application.quit()


def main(folder: Path, groups: list[str]) -> None:
    if "comparisons" in groups:
        comparisons(folder)
    screenshots(folder, [group for group in groups if group != "comparisons"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["comparisons", *_SCREENSHOTS])
