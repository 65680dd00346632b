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

_READABLE_SECONDS = 0.25
_REST = 3  # Between frames it rests this many times as long as it worked, to leave the filter its cores.


class Question(NamedTuple):
    clip: Clip
    sheet: Worksheet
    selected: int | None


class Reading(NamedTuple):
    question: Question
    filtered: Filtered
    before: dict[str, float]
    after: dict[str, float]
    curves: Curves | None


class Analyst(QObject):
    """Only the newest question is answered, on the newest frame. Without one, it does not listen."""

    ready = Signal(object)
    failed = Signal(object)
    _answered = Signal(object)

    def __init__(self, parent: QObject, pipeline: Pipeline) -> None:
        super().__init__(parent)
        self._pipeline = pipeline
        self._question: Question | None = None
        self._filtered: Filtered | None = None
        self._news: Mailbox[bool] = Mailbox()
        self._hurry = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="echolume-measure", daemon=True)
        self._answered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread.start()

    def ask(self, question: Question | None) -> None:
        earlier, self._question = self._question, question
        if question is None:
            self._pipeline.stop_listening(self._hear)
            self._filtered = None
        elif earlier is None:
            self._pipeline.listen(self._hear)
        if question != earlier:
            self._hurry.set()
            self._news.put(True)

    def stop(self) -> None:
        self.ask(None)
        self._news.close()
        self._hurry.set()

    def join(self) -> None:
        self._thread.join()

    def _hear(self, filtered: Filtered) -> None:
        if self._filtered is None or self._filtered.frame.clip is not filtered.frame.clip:
            self._hurry.set()
        self._filtered = filtered
        self._news.put(True)

    def _serve(self) -> None:
        scored: tuple[object, object] = (None, None)
        while self._news.take(wait=True):
            self._hurry.clear()
            question, filtered, began = self._question, self._filtered, time.perf_counter()
            if question is None or filtered is None or filtered.frame.clip is not question.clip:
                scored = (None, None)  # Its frame may keep a whole cine buffer alive.
                continue
            sheet, selected = question.sheet, question.selected
            images = (filtered.frame.pixels, filtered.pixels)
            try:
                # The scores take longest, and do not change while a shape is dragged.
                if scored[0] is not filtered or scored[1] is not sheet.truth:
                    scores, scored = [sheet.truth_figures(image) for image in images], (filtered, sheet.truth)
                figures, curves = scores, None
                if selected is not None:
                    figures = [
                        score | sheet.region_figures(sheet.measurements[selected], image)
                        for score, image in zip(scores, images, strict=True)
                    ]
                    curves = curves_of(sheet, selected, *images)
                    importlib.import_module("pyqtgraph")  # For the plot; it would hold up the GUI thread.
                self._answered.emit(Reading(question, filtered, figures[0], figures[1], curves))
            except Exception as error:
                self.failed.emit(error)
            if not self._news.closed:
                self._hurry.wait(max(_READABLE_SECONDS, _REST * (time.perf_counter() - began)))

    def _deliver(self, reading: Reading) -> None:
        """An answer is shown even if its shape has moved on since, so that a drag reads live."""
        now, then = self._question, reading.question
        if now is not None and now.clip is then.clip and now.selected == then.selected:
            self.ready.emit(reading)
