"""Opening files off the GUI thread."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from echolume.errors import Cancelled

_STUCK_FILE_SECONDS = 2.0

Progress = Callable[[int, int], None]


class Opener(QObject):
    """Only the latest request is answered, so a stuck file holds up nothing. `discard` gets the others."""

    failed = Signal(object)
    progressed = Signal(int, int)
    _finished = Signal(object, object, object)
    _progressed = Signal(object, int, int)

    def __init__(self, parent: QObject, discard: Callable[[Any], object] = lambda _: None) -> None:
        super().__init__(parent)
        self._discard = discard
        self._wanted: object | None = None
        self._threads: list[threading.Thread] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._progressed.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._wanted is not None

    def open(self, load: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        """`load` gets a function to report progress to, which ends it once it is no longer wanted."""
        request = self._wanted = object()
        thread = threading.Thread(
            target=self._load, args=(request, load, done), name="echolume-open", daemon=True
        )
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def cancel(self) -> None:
        self._wanted = None

    def join(self) -> None:
        for thread in self._threads:
            thread.join(_STUCK_FILE_SECONDS)

    def _load(self, request: object, load: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        def progress(count: int, total: int) -> None:
            if request is not self._wanted:
                raise Cancelled("it was cancelled")
            self._progressed.emit(request, 1000 * count // max(total, 1), 1000)  # Qt's integers are 32-bit.

        try:
            outcome = load(progress)
        except Exception as error:
            outcome = error
        if request is self._wanted:
            self._finished.emit(request, outcome, done)
        elif not isinstance(outcome, Exception):
            self._discard(outcome)

    def _show_progress(self, request: object, count: int, total: int) -> None:
        if request is self._wanted:
            self.progressed.emit(count, total)

    def _deliver(self, request: object, outcome: Any, done: Callable[[Any], object]) -> None:
        failed = isinstance(outcome, Exception)
        if request is self._wanted:
            self._wanted = None
            (self.failed.emit if failed else done)(outcome)
        elif not failed:
            self._discard(outcome)
