"""Reading headers on a thread, and handing the entries to the GUI thread a few at a time."""

import collections
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from PySide6.QtCore import QObject, QTimer, Signal

from echolume.app.threads import Opener, Task
from echolume.study.entry import IndexEntry
from echolume.study.index import Progress

Search = Callable[[Progress], Iterable[IndexEntry]]

_FIRST_MS = 50  # Between looks for the first entries.
_INTERVAL_MS = 250  # Each delivery repaints the window.
_TURN_SECONDS = 0.03  # The GUI thread takes entries for this long, and then attends to the user again.
_FEWEST_A_TURN = 100  # Or on a busy computer, repainting would leave no time for them.
_MOST_WAITING = 1000
_PAUSE_SECONDS = 0.05


class Scanner(QObject):
    """Runs one search at a time. A new one cancels the one before, whose entries are dropped."""

    found = Signal(object)  # An iterator of entries, which must be used up at once.
    ended = Signal(object)  # The exception that stopped it early, or None.

    def __init__(self, parent: QObject, opener: Opener) -> None:
        super().__init__(parent)
        self.busy = False
        self._opener = opener
        self._waiting: collections.deque[IndexEntry] = collections.deque()
        self._error: Exception | None = None
        self._interval = _FIRST_MS
        # The search rests while the GUI thread has its turn. Otherwise the two would share the interpreter.
        self._may_read = threading.Event()
        self._may_read.set()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._deliver)
        opener.failed.connect(self._record_error)
        opener.idle.connect(self._deliver_soon)

    def start(self, search: Search) -> None:
        waiting: collections.deque[IndexEntry] = collections.deque()

        def read(task: Task) -> None:
            def pause(_: int) -> None:
                task.check()
                self._may_read.wait(_PAUSE_SECONDS)
                while len(waiting) > _MOST_WAITING and not task.cancelled.wait(_PAUSE_SECONDS):
                    pass

            for entry in search(pause):
                waiting.append(entry)

        self._waiting = waiting
        self._error = None
        self.busy = True
        self._opener.open(read, lambda _: None)
        self._interval = _FIRST_MS
        self._timer.start(_FIRST_MS)

    def cancel(self) -> None:
        self.busy = False
        self._opener.cancel()
        self._timer.stop()

    def _record_error(self, error: Exception) -> None:
        self._error = error

    def _deliver_soon(self) -> None:
        if self.busy:
            self._timer.start(0)

    def _deliver(self) -> None:
        if self._waiting:
            self._interval = _INTERVAL_MS
            self._may_read.clear()
            try:
                self.found.emit(self._take(time.monotonic() + _TURN_SECONDS))
            finally:
                self._may_read.set()
        if self._waiting or self._opener.busy:
            is_up_to_date = self._opener.busy and len(self._waiting) < _FEWEST_A_TURN
            self._timer.start(self._interval if is_up_to_date else 0)
        else:
            self.busy = False
            self.ended.emit(self._error)

    def _take(self, deadline: float) -> Iterator[IndexEntry]:
        for count in range(len(self._waiting)):
            yield self._waiting.popleft()
            if count >= _FEWEST_A_TURN and time.monotonic() > deadline:
                return
