"""Running the latest request off the GUI thread."""

import threading
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from echolume.app.widgets.worker import Worker
from echolume.errors import Cancelled
from echolume.gpu_memory_errors import clear_tracebacks, with_cpu_fallback
from echolume.sparse.engine import Progress

# Work that a newer request overtakes may go on for this long, so that a moving slider shows results.
_GRACE_SECONDS = 0.4
_REPORT_SECONDS = 0.05

Preview = Callable[[Any], None]
Work = Callable[[str, Progress, Preview], Any]


class Runner(QObject):
    """Work gets its back end, a function for progress, which ends it when unwanted, and one for previews."""

    produced = Signal(object)
    failed = Signal(object)
    noticed = Signal(str)
    changed = Signal()  # `busy`, `share` or `stale` has changed.

    def __init__(self, parent: QObject, backend: str) -> None:
        super().__init__(parent)
        self._backend = backend
        self.share: float | None = None
        self.seconds = 0.0
        self._asked: Work | None = None
        self._finished: Work | None = None
        self._waiting = False
        self.worker = Worker(self, "omp")
        self.worker.idle.connect(self._go_on)

    @property
    def busy(self) -> bool:
        return self.worker.busy

    @property
    def stale(self) -> bool:
        """Whether the last request was cancelled or failed."""
        return not self.busy and self._finished is not self._asked

    def ask(self, work: Work, *, at_once: bool = False) -> None:
        """`at_once` drops the work under way, even if it is nearly done."""
        self._asked, self._waiting = work, True
        if not self.busy:
            self._go_on()
        elif at_once:
            self.worker.cancel()

    def cancel(self) -> None:
        self._waiting = False
        self.worker.cancel()

    def _go_on(self) -> None:
        self.share = None
        if self._waiting and (work := self._asked):
            self._waiting = False
            self.worker.start(lambda cancel: self._run(work, cancel), lambda _: None)
        self.changed.emit()

    def _run(self, work: Work, cancel: threading.Event) -> None:
        start = due = time.monotonic()

        def post(function: Callable[..., object], *arguments: object) -> None:
            self.worker.post(lambda: cancel.is_set() or function(*arguments))

        def progress(done: int, total: int) -> None:
            nonlocal due
            now = time.monotonic()
            if cancel.is_set() or (work is not self._asked and now > start + _GRACE_SECONDS):
                raise Cancelled("it was cancelled")
            if now >= due:
                due = now + _REPORT_SECONDS
                post(self._advance, done / total)

        try:
            result = with_cpu_fallback(
                lambda backend: work(backend, progress, lambda early: post(self.produced.emit, early)),
                self._backend,
                lambda notice: post(self.noticed.emit, notice),
            )
        except Cancelled:
            raise
        except Exception as error:
            clear_tracebacks(error)
            post(self._fail, work, error)
        else:
            post(self._finish, work, result, time.monotonic() - start)

    def _advance(self, share: float) -> None:
        self.share = max(self.share or 0, share)
        self.changed.emit()

    def _fail(self, work: Work, error: Exception) -> None:
        if work is self._asked:
            self.failed.emit(error)

    def _finish(self, work: Work, result: object, seconds: float) -> None:
        self._finished, self.seconds = work, seconds
        self.produced.emit(result)
