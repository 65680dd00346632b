"""Catching the exceptions that nothing else does: in slots, in paints and on other threads."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Self

from PySide6.QtCore import QObject, Qt, Signal

from echolume.error_log import code_places
from echolume.error_messages import explain
from echolume.gpu_memory_errors import clear_tracebacks

_REPEAT_SECONDS = 30.0  # An exception that recurs sooner, as in every paint, is the same occurrence.


class ExceptionHook(QObject):
    """A context manager that logs uncaught exceptions, and calls `show` with each on the GUI thread.

    Nothing is printed: a desktop keeps a program's output in its own log, and a traceback has the messages.
    """

    _caught = Signal(str)

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__()
        self._show = show
        self._last_seen: dict[tuple[object, ...], float] = {}
        self._caught.connect(self._show_message, Qt.ConnectionType.QueuedConnection)

    def __enter__(self) -> Self:
        self._previous_hooks = sys.excepthook, sys.unraisablehook, threading.excepthook
        sys.excepthook = lambda kind, error, trace: self._catch(error.with_traceback(trace))
        sys.unraisablehook = lambda caught: self._catch(caught.exc_value)
        threading.excepthook = lambda caught: self._catch(caught.exc_value)
        return self

    def __exit__(self, *_: object) -> None:
        sys.excepthook, sys.unraisablehook, threading.excepthook = self._previous_hooks

    def _catch(self, error: BaseException | None) -> None:
        if not isinstance(error, Exception):
            return
        origin = (type(error), *code_places(error)[-1:])
        now = time.monotonic()
        last = self._last_seen.get(origin)
        self._last_seen[origin] = now
        if last is None or now - last > _REPEAT_SECONDS:
            self._caught.emit(explain(error, window=True))
        clear_tracebacks(error)  # Python keeps the last one, and with it perhaps a painter that must end.

    def _show_message(self, text: str) -> None:
        self._show(text)
