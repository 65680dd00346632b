"""Giving freed memory back to the system.

glibc keeps what each thread has freed for that thread. With a thread for every file and kind of work, a
long session would hold hundreds of megabytes that nothing uses.
"""

import ctypes
import platform
import threading

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 3000


def trim_heap_regularly(owner: QObject) -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    trim, timer = ctypes.CDLL(None).malloc_trim, QTimer(owner, interval=_INTERVAL_MS)
    trim.argtypes = [ctypes.c_size_t]
    timer.timeout.connect(lambda: threading.Thread(target=trim, args=(0,), name="echolume-trim").start())
    timer.start()
