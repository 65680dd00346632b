"""The thread that reads figures off the frames as they pass."""

import importlib
import threading
import time
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from echolume.formats import Clip
from echolume.live.frame import Filtered
from echolume.live.mailbox import Mailbox
from echolume.live.pipeline import Pipeline
from echolume.measure import Worksheet
from echolume.measure.curves import Curves, curves_of

_MIN_PAUSE_SECONDS = 0.25  # Figures that change faster cannot be read.
_PAUSE_FACTOR = 3  # Pause this many times as long as the work took, to leave the cores to the filter.


class Question(NamedTuple):
    clip: Clip
    sheet: Worksheet
    selected: int | None


class Reading(NamedTuple):
    request: Question
    filtered: Filtered
    before: dict[str, float]
    after: dict[str, float]
    curves: Curves | None


class Analyst(QObject):
    """Computes the latest request's figures on the newest frame. With no request, it gets no frames."""

    ready = Signal(object)
    failed = Signal(object)
    _computed = Signal(object)

    def __init__(self, parent: QObject, pipeline: Pipeline) -> None:
        super().__init__(parent)
        self._pipeline = pipeline
        self._request: Question | None = None
        self._filtered: Filtered | None = None
        self._scores: Reading | None = None
        self._wakeups: Mailbox[bool] = Mailbox()
        self._skip_pause = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="echolume-measure", daemon=True)
        self._computed.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread.start()

    def submit(self, request: Question | None) -> None:
        earlier, self._request = self._request, request
        if request is None:
            self._pipeline.stop_listening(self._on_filtered)
            self._filtered = None
        elif earlier is None:
            self._pipeline.listen(self._on_filtered)
        if request != earlier:
            self._skip_pause.set()
            self._wakeups.put(True)

    def stop(self) -> None:
        self.submit(None)
        self._wakeups.close()
        self._skip_pause.set()

    def join(self) -> None:
        self._thread.join()

    def _on_filtered(self, filtered: Filtered) -> None:
        if self._filtered is None or self._filtered.frame.clip is not filtered.frame.clip:
            self._skip_pause.set()
        self._filtered = filtered
        self._wakeups.put(True)

    def _serve(self) -> None:
        while self._wakeups.take(wait=True):
            self._skip_pause.clear()
            request = self._request
            filtered = self._filtered
            if request is None or filtered is None or filtered.frame.clip is not request.clip:
                self._scores = None  # Its frame may keep a whole cine buffer alive.
                continue
            began = time.perf_counter()
            try:
                self._computed.emit(self._compute(request, filtered))
            except Exception as error:
                self.failed.emit(error)
            if not self._wakeups.closed:
                self._skip_pause.wait(max(_MIN_PAUSE_SECONDS, _PAUSE_FACTOR * (time.perf_counter() - began)))

    def _compute(self, request: Question, filtered: Filtered) -> Reading:
        _, sheet, selected = request
        images = (filtered.frame.pixels, filtered.pixels)
        # The scores against the truth take longest, and do not change while a shape is dragged.
        scores = self._scores
        if not scores or scores.filtered is not filtered or scores.request.sheet.truth is not sheet.truth:
            before, after = map(sheet.truth_figures, images)
            scores = self._scores = Reading(request, filtered, before, after, None)
        if selected is None:
            return scores._replace(request=request)
        before, after = (sheet.region_figures(sheet.measurements[selected], image) for image in images)
        curves = curves_of(sheet, selected, *images)
        importlib.import_module("pyqtgraph")  # For the plot. It would stall the GUI thread.
        return Reading(request, filtered, scores.before | before, scores.after | after, curves)

    def _deliver(self, reading: Reading) -> None:
        """Pass a reading on even if its shape has since moved, so that figures update during a drag."""
        latest = self._request
        if latest and latest.clip is reading.request.clip and latest.selected == reading.request.selected:
            self.ready.emit(reading)
