"""What is to be unfolded, and the latest result. The work is done off the GUI thread."""

import dataclasses
import functools
from typing import Any

from PySide6.QtCore import QObject, Signal

from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import get_backend
from echolume.spectrum.analysis import Analysis, Request, analyse
from echolume.spectrum.calibrated_peaks import Finding
from echolume.spectrum.result import Progress
from echolume.spectrum.settings import UnfoldSettings

_QUIET_SECONDS = 0.4  # Quicker work reports no progress.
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

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab)
        self.settings = SettingsModel(self, UnfoldSettings())
        self.request: Request | None = None
        self.analysis: Analysis | None = None
        self.problem: Exception | None = None
        self.progress: Progress | None = None
        self.trace: list[tuple[int, float]] = []  # The deviances of the run under way.
        self.watching = False
        self.device = ""
        self._earlier: Analysis | None = None
        self._selected_channel: float | None = None
        self.runner = tab.threads.runner("unfold", backend)
        self.runner.changed.connect(self._reset_progress)
        self.runner.produced.connect(self._take)
        self.runner.failed.connect(self._fail)
        self.runner.noticed.connect(self.noticed)
        self.settings.changed.connect(self._take_settings)

    @property
    def working(self) -> bool:
        return self.runner.busy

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
        self.runner.cancel()
        self._earlier = self._selected_channel = self.analysis = self.progress = None
        self._ask(request)
        self.analysed.emit()

    def change(self, **fields: Any) -> None:
        if self.request:
            self._ask(self.request.changed(**fields))

    def toggle(self) -> None:
        """Watch the iterations from the start; or pause, cancel or try again, as fits."""
        if self.watching and self.progress:
            self.runner.cancel()
            self.settings.change(iterations=self.progress.iteration)
        elif self.working:
            self.cancel()
        elif self.settled:
            self.watching = True
            self.runner.start(functools.partial(self._replay, self.settled))
            self.progressed.emit()
        else:
            self.change()

    def cancel(self) -> None:
        """The settings go back to those of the result on show. If more than they differ, it goes."""
        if not (self.working and self.request):
            return
        self.runner.cancel()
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

    def _take_settings(self, settings: UnfoldSettings) -> None:
        if self.request and settings != self.request.settings:
            self.change(settings=settings)

    def _ask(self, request: Request) -> None:
        self.request = request
        self.problem = None
        self.settings.set_settings(request.settings)
        self.runner.request(functools.partial(self._analyse, request), at_once=self.watching)
        self.requested.emit()

    def _reset_progress(self) -> None:
        self.watching = False
        self.progress = None
        self.trace = []
        self.progressed.emit()

    def _analyse(self, request: Request, task: Task, backend: str) -> tuple[Analysis, str]:
        """Return the analysis and the name of its device."""

        def listen(progress: Progress) -> None:
            task.check()
            if task.seconds >= _QUIET_SECONDS:
                task.report(self._report, progress, interval=_REPORT_SECONDS)

        # After a fallback to the CPU, the earlier analysis would continue on the GPU.
        earlier = self._earlier if backend == self.runner.backend else None
        analysis = analyse(request, backend=backend, progress=listen, earlier=earlier)
        return analysis, get_backend(analysis.unfolding.backend).device_name()

    def _replay(self, analysis: Analysis, task: Task) -> None:
        due = 0.0

        def listen(progress: Progress) -> None:
            nonlocal due
            task.cancelled.wait(max(due - task.seconds, 0))
            task.check()
            due = task.seconds + _WATCHED_STEP_SECONDS
            task.post(self._report, progress)

        analysis.replay(listen)

    def _report(self, progress: Progress) -> None:
        self.progress = progress
        if progress.deviance is not None:
            self.trace.append((progress.iteration, progress.deviance))
        self.progressed.emit()

    def _take(self, result: tuple[Analysis, str]) -> None:
        self.analysis, self.device = result
        self._earlier = self.analysis
        self.progress = None
        self.analysed.emit()

    def _fail(self, error: Exception) -> None:
        if self.watching:
            self.failed.emit(error)
            return
        self.analysis = None
        self.progress = None
        self.problem = error
        self.analysed.emit()
