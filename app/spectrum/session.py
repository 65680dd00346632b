"""What is to be unfolded, and the latest result. The work is done off the GUI thread."""

import dataclasses
import functools
import threading
import time
from typing import Any

from PySide6.QtCore import QObject, Signal

from echolume.app.widgets.settings_form import SettingsModel
from echolume.app.widgets.worker import Worker
from echolume.backends import device_name
from echolume.errors import Cancelled
from echolume.gpu_memory_errors import clear_tracebacks, with_cpu_fallback
from echolume.spectrum.analysis import Analysis, Request, analyse
from echolume.spectrum.findings import Finding
from echolume.spectrum.result import Progress
from echolume.spectrum.settings import UnfoldSettings

# Work that a newer request overtakes may go on for this long, so that a moving slider shows results.
_GRACE_SECONDS = 0.4
_REPORT_SECONDS = 0.1
_WATCHED_STEP_SECONDS = 0.18


class Session(QObject):
    """One request is worked on at a time. Of those that come meanwhile, only the last is kept."""

    requested = Signal()
    analysed = Signal()  # `analysis` has changed, perhaps to None.
    progressed = Signal()  # `progress`, `working` or `watching` has changed.
    selection_changed = Signal()
    noticed = Signal(str)
    failed = Signal(object)  # Watching has. If an analysis fails, `problem` says why.

    def __init__(self, parent: QObject, backend: str) -> None:
        super().__init__(parent)
        self.settings = SettingsModel(self, UnfoldSettings())
        self.request: Request | None = None
        self.analysis: Analysis | None = None
        self.problem: Exception | None = None
        self.progress: Progress | None = None
        self.trace: list[tuple[int, float]] = []  # The deviances of the run under way.
        self.watching = False
        self.device, self.seconds = "", 0.0
        self._backend = backend
        self._earlier: Analysis | None = None
        self._waiting = False
        self._selected_channel: float | None = None
        self._worker = Worker(self, "unfold")
        self._worker.idle.connect(self._go_on)
        self._worker.failed.connect(self.failed)
        self.settings.changed.connect(self._take_settings)

    @property
    def working(self) -> bool:
        return self._worker.busy

    @property
    def settled(self) -> Analysis | None:
        """The analysis, if it is that of the present request."""
        return self.analysis if self.analysis and self.analysis.request is self.request else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.analysis.findings if self.analysis else ()

    @property
    def selected(self) -> int | None:
        """An index into `findings`. It follows its peak from one result to the next."""
        return None if self._selected_channel is None else self.peak_near(self._selected_channel)

    def peak_near(self, channel: float, reach: float = 0) -> int | None:
        near = [
            (abs(finding.peak.position - channel), index)
            for index, finding in enumerate(self.findings)
            if abs(finding.peak.position - channel) <= finding.peak.fwhm / 2 + reach
        ]
        return min(near)[1] if near else None

    def select(self, index: int | None) -> None:
        self._selected_channel = None if index is None else self.findings[index].peak.position
        self.selection_changed.emit()

    def open(self, request: Request) -> None:
        self._worker.cancel()
        self._earlier = self._selected_channel = self.analysis = self.progress = None
        self._ask(request)
        self.analysed.emit()

    def change(self, **fields: Any) -> None:
        if self.request:
            self._ask(self.request.changed(**fields))

    def toggle(self) -> None:
        """Watch the iterations from the start; or pause, cancel or try again, as fits."""
        if self.watching and self.progress:
            self._worker.cancel()
            self.settings.change(iterations=self.progress.iteration)
        elif self.working:
            self.cancel()
        elif self.settled:
            self.watching = True
            self._worker.start(functools.partial(self._replay, self.settled), lambda _: None)
            self.progressed.emit()
        else:
            self.change()

    def cancel(self) -> None:
        """The settings go back to those of the result on show. If more than they differ, it goes."""
        if not (self.working and self.request):
            return
        self._waiting = False
        self._worker.cancel()
        shown = self.analysis.request if self.analysis else None
        names = [field.name for field in dataclasses.fields(Request) if field.name != "settings"]
        if shown and all(getattr(shown, name) is getattr(self.request, name) for name in names):
            self.request = shown
            self.settings.set_settings(shown.settings)
            self.requested.emit()
        else:
            self.analysis = None
        self.progress = None
        self.analysed.emit()

    def stop(self) -> None:
        self._worker.stop()

    def join(self) -> None:
        self._worker.join()

    def _take_settings(self, settings: UnfoldSettings) -> None:
        if self.request and settings != self.request.settings:
            self.change(settings=settings)

    def _ask(self, request: Request) -> None:
        self.request, self.problem, self._waiting = request, None, True
        self.settings.set_settings(request.settings)
        if self.watching:
            self._worker.cancel()
        if not self.working:
            self._go_on()
        self.requested.emit()

    def _go_on(self) -> None:
        self.watching, self.progress, self.trace = False, None, []
        if self._waiting and self.request:
            self._waiting = False
            self._worker.start(functools.partial(self._analyse, self.request, self._earlier), lambda _: None)
        self.progressed.emit()

    def _analyse(self, request: Request, earlier: Analysis | None, cancel: threading.Event) -> None:
        start = time.monotonic()
        due = start + _GRACE_SECONDS

        def listen(progress: Progress) -> None:
            nonlocal due
            now = time.monotonic()
            if cancel.is_set() or (request is not self.request and now > start + _GRACE_SECONDS):
                raise Cancelled("it was cancelled")
            if now >= due:
                due = now + _REPORT_SECONDS
                self._worker.post(self._report, progress, cancel)

        def work(backend: str) -> Analysis:
            usable = earlier if backend == self._backend else None  # It would go on on its own device.
            return analyse(request, backend=backend, progress=listen, earlier=usable)

        try:
            tell = functools.partial(self._worker.post, self.noticed.emit)
            analysis = with_cpu_fallback(work, self._backend, tell)
            device = device_name(analysis.unfolding.backend)
        except Cancelled:
            raise
        except Exception as error:
            clear_tracebacks(error)
            self._worker.post(self._fail, request, error, cancel)
        else:
            self._worker.post(self._take, analysis, device, time.monotonic() - start, cancel)

    def _replay(self, analysis: Analysis, cancel: threading.Event) -> None:
        due = time.monotonic()

        def listen(progress: Progress) -> None:
            nonlocal due
            if cancel.wait(max(due - time.monotonic(), 0)):
                raise Cancelled("it was cancelled")
            due = time.monotonic() + _WATCHED_STEP_SECONDS
            self._worker.post(self._report, progress, cancel)

        analysis.replay(listen)

    def _report(self, progress: Progress, cancel: threading.Event) -> None:
        if not cancel.is_set():
            self.progress = progress
            if progress.deviance is not None:
                self.trace.append((progress.iteration, progress.deviance))
            self.progressed.emit()

    def _take(self, analysis: Analysis, device: str, seconds: float, cancel: threading.Event) -> None:
        if not cancel.is_set():
            self.analysis = self._earlier = analysis
            self.device, self.seconds, self.progress = device, seconds, None
            self.analysed.emit()

    def _fail(self, request: Request, error: Exception, cancel: threading.Event) -> None:
        if request is self.request and not cancel.is_set():
            self.analysis, self.problem, self.progress = None, error, None
            self.analysed.emit()
