"""Making a window, finding its controls and taking its picture."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QCoreApplication, QPoint, QRect
from PySide6.QtWidgets import QComboBox, QDialog, QLabel, QWidget

from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from support.window import Driver, pixels_of

_WINDOW_SIZE = (1120, 680)


class _Waiter:
    """The one method of pytest-qt's `qtbot` that the tests' drivers use."""

    def waitUntil(self, condition: Callable[[], bool], timeout: int) -> None:
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the window did not reach the expected state")
            QCoreApplication.processEvents()
            time.sleep(0.01)


@contextlib.contextmanager
def new_window() -> Iterator[Driver]:
    """Yield a window that has empty home and data folders in place of the user's."""
    with tempfile.TemporaryDirectory(prefix="scans-") as home:
        os.environ["HOME"] = os.environ["USERPROFILE"] = home
        os.environ["ECHOLUME_DATA_DIR"] = str(Path(home, "data"))
        window = MainWindow(backend="cpu", preferences=Preferences(Path(home, "window.ini")))
        window.setGeometry(0, 0, *_WINDOW_SIZE)
        window.show()
        ui = Driver(window, _Waiter())
        try:
            ui.refocus()
            yield ui
        finally:
            window.quit()
            window.wait_for_threads()


def capture(ui: Driver, path: Path, widget: QWidget | None = None, part: QRect | None = None) -> None:
    """Save what the screen shows of the window or a dialog, open menus included.

    The status bar is left out, because its timings depend on how busy the machine is.
    """
    ui.wait_until(lambda: not ui.window.ultrasound.session.seeking)
    ui.idle(600)
    if widget is None:
        widget = ui.window
        part = part or QRect(0, 0, widget.width(), widget.statusBar().y())
    box = (part or widget.rect()).translated(widget.mapToGlobal(QPoint()))
    image = Image.fromarray(pixels_of(widget.screen().grabWindow(0, *box.getRect()).toImage()))
    if path.suffix == ".jpg":
        image.save(path, quality=85, subsampling=0, optimize=True)
    else:
        image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


def labelled(parent: QWidget, kind: type, text: str) -> QWidget:
    widgets = parent.findChildren(kind)
    return next(it for it in widgets if it.isVisible() and it.text().replace("&", "") == text)


def field(dialog: QDialog, label: str) -> QWidget:
    return labelled(dialog, QLabel, label).buddy()


def choose(ui: Driver, option: str) -> None:
    boxes = ui.window.findChildren(QComboBox)
    next(box for box in boxes if box.isVisible() and box.findText(option) >= 0).setCurrentText(option)


def open_dialog(ui: Driver, command: str) -> QDialog:
    ui.trigger(command)
    return ui.dialog(QDialog)


def close(ui: Driver, dialog: QDialog) -> None:
    dialog.reject()
    ui.refocus()
