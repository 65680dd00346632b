"""Work off the GUI thread."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from echolume.errors import Cancelled
from echolume.gpu_memory_errors import clear_tracebacks


class Worker(QObject):
    """Does one job at a time, in order. A job gets an event that is set if it is to stop."""

    failed = Signal(object)
    idle = Signal()
    _posted = Signal(object)

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, f"echolume-{name}")
        self._unfinished: list[threading.Event] = []
        self._stopped = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    def start(self, job: Callable[[threading.Event], Any], done: Callable[[Any], object]) -> None:
        """`done` gets the job's result on the GUI thread, unless it fails or is cancelled."""
        cancel = threading.Event()

        def run() -> None:
            try:
                self.post(done, job(cancel))
            except Cancelled:
                pass
            except Exception as error:
                clear_tracebacks(error)
                self.post(self.failed.emit, error)
            self.post(self._finish, cancel)

        self._unfinished.append(cancel)
        self._thread.submit(run)

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """From a job: have a function called on the GUI thread."""
        self._posted.emit(lambda: function(*arguments))

    def cancel(self) -> None:
        for cancel in self._unfinished:
            cancel.set()

    def stop(self) -> None:
        self._stopped = True
        self.cancel()

    def join(self) -> None:
        self._thread.shutdown()

    def _call(self, function: Callable[[], object]) -> None:
        if not self._stopped:
            function()

    def _finish(self, cancel: threading.Event) -> None:
        self._unfinished.remove(cancel)
        if not self.busy:
            self.idle.emit()
