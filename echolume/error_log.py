"""The log of unexpected exceptions.

Messages, file names and variables can all hold a patient's name, so none of them is written: only the kinds
of exception, the places in the code, and versions.
"""

import logging
import logging.handlers
import os
import platform
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path

LOG_BYTES = 256 << 10  # The log, and the one older file that is kept.

_LIBRARIES = ("echolume", "numpy", "scipy", "numba", "cupy", "PySide6", "OpenGL", "pydicom", "av")
_MOST_PLACES = 40
_MOST_CAUSES = 12
_write_lock = threading.Lock()


class _Handler(logging.handlers.RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise  # The default prints the exception being handled, with its chain of messages, and carries on.


def log_path() -> Path:
    """Return the log's path: in ECHOLUME_LOG_DIR if that is set, or else in the user's log folder."""
    folder = os.environ.get("ECHOLUME_LOG_DIR")
    if not folder:
        import platformdirs

        folder = platformdirs.user_log_dir("Echolume", appauthor=False)
    return Path(folder, "faults.log")


def log_exception(error: BaseException) -> Path | None:
    """Append an exception to the log, from any thread. Return the log's path, or None if it is unwritable."""
    record = logging.makeLogRecord({"msg": "\n".join([_versions(), *_describe(error), ""])})
    try:
        path = log_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        with _write_lock:
            handler = _Handler(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")
            try:
                handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
                handler.emit(record)
            finally:
                handler.close()
    except (OSError, ImportError):
        return None
    return path


def code_places(error: BaseException) -> list[str]:
    """Return the calls in an exception's traceback, the innermost last."""
    return [
        f"{frame.f_globals.get('__name__')}, line {line}, in {frame.f_code.co_qualname}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ][-_MOST_PLACES:]


def _versions() -> str:
    loaded = ((name, getattr(sys.modules.get(name), "__version__", None)) for name in _LIBRARIES)
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return ", ".join([*(f"{name} {version}" for name, version in loaded if version), system])


def _describe(error: BaseException) -> Iterator[str]:
    chain = [("", error)]
    for lead, link in chain:  # The loop appends to the chain.
        yield f"{lead}{type(link).__module__}.{type(link).__qualname__}"
        yield from (f"  {place}" for place in code_places(link))
        earlier = [
            ("caused by ", link.__cause__) if link.__cause__ else ("while handling ", link.__context__)
        ]
        if isinstance(link, BaseExceptionGroup):
            earlier += [("holding ", member) for member in link.exceptions]
        for how, other in earlier:
            if other is not None and len(chain) < _MOST_CAUSES and all(other is not it for _, it in chain):
                chain.append((how, other))
