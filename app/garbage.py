"""Python's garbage collection: in short turns, on the GUI thread, between events.

Left to itself, it stops every thread for over 100 ms to look through the libraries' objects. It also starts
at any allocation, so it may free a widget on a worker thread, or while Qt holds a lock that freeing needs.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 50
_YOUNG_AFTER = 700  # New objects, as in Python's own rule.
_FULL_AFTER = 15_000
_MOST_SURVIVORS = 40_000  # A collection looks at about 2,000 objects in a millisecond.


class GarbageCollector(QObject):
    """Takes the place of automatic collection. What exists already is frozen, and so are many survivors.

    A frozen object is freed with its last reference, but never as a part of a cycle. So whatever holds a
    file's data must be in no cycle once that file is closed.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._new_objects = 0  # Since the last full collection.
        gc.disable()
        gc.freeze()
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        young = gc.get_count()[0]
        if young < _YOUNG_AFTER:
            return
        self._new_objects += young
        if self._new_objects < _FULL_AFTER:
            gc.collect(1)
            return
        self._new_objects = 0
        gc.collect()
        if len(gc.get_objects()) > _MOST_SURVIVORS:
            gc.freeze()
