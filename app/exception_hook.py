"""Catching the exceptions that nothing else does: in slots, in paints and on other threads."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from PySide6.QtCore import QObject, Qt, Signal

from echolume.app.failures import explain
from echolume.error_log import code_places
from echolume.gpu_memory_errors import clear_tracebacks

_QUIET_SECONDS = 30.0  # A fault that comes back sooner, as in every paint, is the same occurrence.


class ExceptionHook(QObject):
    """Within a `with`, each fault is logged, and `show` gets its message on the GUI thread.

    Nothing is printed: a desktop keeps a program's output in its own log, and a traceback has the messages.
    """

    _caught = Signal(str)

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__()
        self._show = show
        self._last_seen: dict[tuple[object, ...], float] = {}
        self._caught.connect(self._pass_on, Qt.ConnectionType.QueuedConnection)

    def __enter__(self) -> Self:
        self._earlier: Any = sys.excepthook, sys.unraisablehook, threading.excepthook
        sys.excepthook = lambda kind, error, trace: self._catch(error.with_traceback(trace))
        sys.unraisablehook = lambda caught: self._catch(caught.exc_value)
        threading.excepthook = lambda caught: self._catch(caught.exc_value)
        return self

    def __exit__(self, *_: object) -> None:
        sys.excepthook, sys.unraisablehook, threading.excepthook = self._earlier

    def _catch(self, error: BaseException | None) -> None:
        if not isinstance(error, Exception):
            return
        fault, now = (type(error), *code_places(error)[-1:]), time.monotonic()
        last, self._last_seen[fault] = self._last_seen.get(fault), now
        if last is None or now - last > _QUIET_SECONDS:
            self._caught.emit(explain(error))
        clear_tracebacks(error)  # Python keeps the last one, and with it perhaps a painter that must end.

    def _pass_on(self, text: str) -> None:
        self._show(text)
