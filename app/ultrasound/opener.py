"""Opening clips off the GUI thread."""

import threading
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from echolume.formats import Clip, read_clip


def simulated_scanner() -> Clip:
    from echolume.live.simulator import simulated_clip

    return simulated_clip()


def example_cine() -> Clip:
    import pydicom.examples

    return read_clip(pydicom.examples.get_path("ybr_color"))


class Opener(QObject):
    """Only the latest request is answered. An earlier or cancelled one is closed when it arrives."""

    opened = Signal(object, object)  # The clip, and its path if it has one.
    failed = Signal(object)
    _finished = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._wanted: object | None = None
        self._threads: list[threading.Thread] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._wanted is not None

    def open(self, load: Callable[[], Clip], path: Path | None) -> None:
        request = self._wanted = object()
        thread = threading.Thread(
            target=self._load, args=(request, load, path), name="echolume-open", daemon=True
        )
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def cancel(self) -> None:
        self._wanted = None

    def join(self, timeout: float) -> None:
        for thread in self._threads:
            thread.join(timeout)

    def _load(self, request: object, load: Callable[[], Clip], path: Path | None) -> None:
        outcome: Clip | Exception
        clip = None
        try:
            outcome = clip = load()
            _ = clip.value_range  # It may have to read frames, and may find them unusable.
        except Exception as error:
            outcome = error
        if clip is not None and (outcome is not clip or request is not self._wanted):
            clip.close()
        if request is self._wanted:
            self._finished.emit(request, outcome, path)

    def _deliver(self, request: object, outcome: Clip | Exception, path: Path | None) -> None:
        if request is not self._wanted:
            if isinstance(outcome, Clip):
                outcome.close()
            return
        self._wanted = None
        if isinstance(outcome, Clip):
            self.opened.emit(outcome, path)
        else:
            self.failed.emit(outcome)
