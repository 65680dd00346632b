"""Giving freed memory back to the system.

glibc keeps what each thread has freed for that thread. With a thread for every file and kind of work, a
long session would hold hundreds of megabytes that nothing uses.
"""

import ctypes
import platform
import threading

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 3000
_M_ARENA_MAX, _ARENAS = -8, 2  # Trimming does not reach the free end of a thread's own arena.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim_heap() -> None:
    if _GLIBC is not None:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))


def keep_heap_small(owner: QObject) -> None:
    """Call it before the threads start."""
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_ARENA_MAX, _ARENAS)
        timer = QTimer(owner, interval=_INTERVAL_MS)
        timer.timeout.connect(lambda: threading.Thread(target=trim_heap, name="echolume-trim").start())
        timer.start()
