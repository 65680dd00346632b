"""Commands, keys and answers in the real window, and waiting for their work."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, QTimer
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit, QMenu, QWidget

from echolume.app.main_window import MainWindow
from echolume.app.threads import Worker

PAUSE_MS = 25
_PATIENCE_SECONDS = 240  # A first use compiles.
_DIALOG_SECONDS = 30

Found = TypeVar("Found")
Dialog = TypeVar("Dialog", bound=QDialog)


def idle(milliseconds: int = PAUSE_MS) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop, loop.quit)  # Without a context, PySide leaks the slot's name.
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # As the program's own loop does.


def wait_for(what: str, find: Callable[[], Found | None], seconds: float = _PATIENCE_SECONDS) -> Found:
    deadline = time.monotonic() + seconds
    idle()
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not come")
        idle()
    return found


def give_path(dialog: QFileDialog, path: Path) -> None:
    dialog.setDirectory(str(path.parent))
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()


class Driver:
    """It saves into `outputs`, each time under a new name."""

    def __init__(self, window: MainWindow, outputs: Path) -> None:
        self.window = window
        self.outputs = outputs
        self._names = 0

    def new_path(self, name: str) -> Path:
        self._names += 1
        return self.outputs / f"{self._names} {name}"

    def commands(self) -> list[QAction]:
        """Those that the menus on show offer now."""
        found = list(self.window.menuBar().actions())
        for action in found:  # It grows meanwhile.
            if (menu := QMenu.menuInAction(action)) and action.isEnabled():
                found += menu.actions()
        return [it for it in found if it.isEnabled() and it.text() and not QMenu.menuInAction(it)]

    def command(self, start: str) -> QAction | None:
        return next((it for it in self.commands() if it.text().replace("&", "").startswith(start)), None)

    def trigger(self, *starts: str) -> None:
        for start in starts:
            wait_for(
                f"the command {start}", lambda start=start: self.command(start), _DIALOG_SECONDS
            ).trigger()

    def trigger_if_offered(self, *starts: str) -> None:
        for start in starts:
            if command := self.command(start):
                command.trigger()

    def type(self, widget: QWidget, *keys: str) -> None:
        self.window.activateWindow()  # There may be no window manager to do it.
        wait_for("the focus", self.window.isActiveWindow, _DIALOG_SECONDS)
        widget.setFocus()
        for key in keys:
            pressed = QKeySequence(key)[0]
            QTest.keyClick(QApplication.focusWidget() or widget, pressed.key(), pressed.keyboardModifiers())
            idle(1)

    def front_dialog(self, kind: "type[Dialog]" = QDialog) -> Dialog | None:
        shown = [it for it in self.window.findChildren(kind) if it.isVisible()]
        modal = QApplication.activeModalWidget()
        return modal if modal in shown else next(reversed(shown), None)

    def dialog(self, kind: "type[Dialog]" = QDialog) -> Dialog:
        return wait_for(f"a {kind.__name__}", lambda: self.front_dialog(kind), _DIALOG_SECONDS)

    def close_dialogs(self) -> None:
        while dialog := self.front_dialog():
            dialog.reject()

    def save(self) -> Path:
        """Answer the file dialog, and wait until the file is written."""
        dialog = self.dialog(QFileDialog)
        path = self.new_path(Path(dialog.findChild(QLineEdit, "fileNameEdit").text()).name)
        give_path(dialog, path)
        self.finish()
        return path

    def finish(self, *, cancel: bool = False) -> None:
        """Wait until no worker has been busy for two looks in a row: one job may start the next."""
        workers = self.window.findChildren(Worker)

        def is_idle() -> bool:
            busy = [worker for worker in workers if worker.busy]
            for worker in busy if cancel else ():
                worker.cancel()
            return not busy

        wait_for("the end of all work", lambda: is_idle() and (idle() or is_idle()))
