"""Python's garbage collection: in short turns, on the GUI thread, between events.

Left to itself, it stops every thread for over 100 ms to look through the libraries' objects. It also starts
at any allocation, so it may free a widget on a worker thread, or while Qt holds a lock that freeing needs.
"""

import gc
import time

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 50
_YOUNG_AFTER = 700  # New objects, as in Python's own rule.
_OLD_AFTER = 15_000
_MOST_SURVIVORS = 40_000  # A collection looks at about 2,000 objects in a millisecond.

_SECOND_MS = 1000
_OLD_SECONDS = 60  # A cycle of a few objects can hold a whole volume.
_RESTING_LOAD = 0.03  # Of one core.
_RESTING_SECONDS = 20
_MOST_FROZEN_SECONDS = 3600


class GarbageCollector(QObject):
    """Takes the place of automatic collection. What exists already is frozen, and so are many survivors.

    A frozen object is freed with its last reference. To find frozen cycles takes some tenths of a second, so
    that waits until the program is at rest. If it never is, it happens an hour after survivors were frozen.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._new_objects = 0  # Since the old ones were last collected.
        self._seconds = 0
        self._last_work = 0
        self._deadline: int | None = None
        self._processor_time = time.process_time()
        gc.disable()
        gc.freeze()
        for interval, slot in ((_INTERVAL_MS, self._collect_young), (_SECOND_MS, self._count_second)):
            timer = QTimer(self, interval=interval)
            timer.timeout.connect(slot)
            timer.start()

    def _collect_young(self) -> None:
        young = gc.get_count()[0]
        if young < _YOUNG_AFTER:
            return
        self._new_objects += young
        if self._new_objects < _OLD_AFTER:
            gc.collect(1)
        else:
            self._collect_old()

    def _collect_old(self) -> None:
        self._new_objects = 0
        gc.collect()
        # In one call, so that no other thread runs while the list exists. One that was filling a tuple would
        # find a second reference to it, and raise SystemError.
        survivors = sum(map(len, map(gc.get_objects, [2])))
        if survivors > _MOST_SURVIVORS:
            gc.freeze()
            self._deadline = self._deadline or self._seconds + _MOST_FROZEN_SECONDS

    def _count_second(self) -> None:
        self._seconds += 1
        if time.process_time() - self._processor_time > _RESTING_LOAD:
            self._last_work = self._seconds
        if self._seconds in (self._last_work + _RESTING_SECONDS, self._deadline):
            self._deadline = None
            collect_everything()
        elif self._seconds % _OLD_SECONDS == 0:
            self._collect_old()
        self._processor_time = time.process_time()


def collect_everything() -> None:
    """Free all cycles, frozen or not, and freeze what is left."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
