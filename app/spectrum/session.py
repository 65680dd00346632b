"""The current request and the latest result. The work is done off the GUI thread."""

import dataclasses
import functools
import threading
from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QObject, Signal

from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import get_backend
from echolume.spectrum.analysis import Analysis, CalibratedPeak, Request, analyse
from echolume.spectrum.result import Progress
from echolume.spectrum.settings import UnfoldSettings

_QUIET_SECONDS = 0.4  # Quicker work reports no progress.
_REPORT_SECONDS = 0.1
_PAINTING_SECONDS = 0.2
_REPLAY_STEP_SECONDS = 0.18


class Session(QObject):
    """Unfolds one request at a time. Of those that arrive meanwhile, only the last is kept."""

    requested = Signal()
    analysed = Signal()  # `analysis` has changed, perhaps to None.
    progressed = Signal()  # `progress`, `working` or `replaying` has changed.
    selection_changed = Signal()
    failed = Signal(object)  # A replay has failed. If an analysis fails, `problem` holds the error.

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab)
        self.settings = SettingsModel(self, UnfoldSettings())
        self.request: Request | None = None
        self.analysis: Analysis | None = None
        self.problem: Exception | None = None
        self.progress: Progress | None = None
        self.trace: list[tuple[int, float]] = []  # The deviances of the current run.
        self.replaying = False
        self.device = ""
        self._earlier: Analysis | None = None
        self._selected_channels: list[float] = []
        self.runner = tab.threads.runner("unfold", backend)
        self._drawn = threading.Event()  # Clear until a new spectrum has been drawn.
        self._drawn.set()
        self.runner.changed.connect(self._reset_progress)
        self.runner.produced.connect(self._on_result)
        self.runner.failed.connect(self._fail)
        self.settings.changed.connect(self._on_settings)

    @property
    def working(self) -> bool:
        return self.runner.busy

    @property
    def channel_count(self) -> int:
        return len(self.request.spectrum.counts) if self.request else 0

    @property
    def current_analysis(self) -> Analysis | None:
        """The analysis, if it is that of the current request."""
        return self.analysis if self.analysis and self.analysis.request is self.request else None

    @property
    def peaks(self) -> tuple[CalibratedPeak, ...]:
        return self.analysis.peaks if self.analysis else ()

    @property
    def selected_indices(self) -> list[int]:
        """Indices into `peaks`, the last chosen last. They follow their peaks from one result to the next."""
        indices = dict.fromkeys(map(self.peak_near, self._selected_channels))
        return [index for index in indices if index is not None]

    @property
    def selected(self) -> int | None:
        return next(reversed(self.selected_indices), None)

    @property
    def selected_peaks(self) -> list[CalibratedPeak]:
        return [self.peaks[index] for index in self.selected_indices]

    @property
    def selected_peak(self) -> CalibratedPeak | None:
        return None if self.selected is None else self.peaks[self.selected]

    def peak_near(self, channel: float, tolerance: float = 0) -> int | None:
        distances = [abs(peak.position - channel) for peak in self.peaks]
        near = [i for i, peak in enumerate(self.peaks) if distances[i] <= peak.fwhm / 2 + tolerance]
        return min(near, key=lambda index: distances[index], default=None)

    def select(self, index: int | None) -> None:
        self.select_channels([] if index is None else [self.peaks[index].position])

    def select_channels(self, channels: Iterable[float]) -> None:
        self._selected_channels = list(channels)
        self.selection_changed.emit()

    def toggle_selected(self, index: int) -> None:
        """Add a peak to the selection, or take it out."""
        indices = self.selected_indices
        indices = [other for other in indices if other != index] if index in indices else [*indices, index]
        self.select_channels(self.peaks[other].position for other in indices)

    def open(self, request: Request) -> None:
        self.runner.cancel()
        self._earlier = None
        self._selected_channels = []
        self.analysis = None
        self.progress = None
        self._drawn.clear()
        self._submit(request)
        self.analysed.emit()

    def record_drawn(self) -> None:
        self._drawn.set()

    def change(self, **fields: Any) -> None:
        if self.request:
            self._submit(self.request.changed(**fields))

    def toggle(self) -> None:
        """Pause a replay, cancel running work, replay a finished result, or else try again."""
        if self.replaying and self.progress:
            self.runner.cancel()
            self.settings.change(iterations=self.progress.iteration)
        elif self.working:
            self.cancel()
        elif self.current_analysis:
            self.replaying = True
            self.runner.start(functools.partial(self._replay, self.current_analysis))
            self.progressed.emit()
        else:
            self.change()

    def cancel(self) -> None:
        """Cancel, and restore the displayed result's settings. If anything else has changed, clear it."""
        if not (self.working and self.request):
            return
        self.runner.cancel()
        shown = self.analysis.request if self.analysis else None
        names = [field.name for field in dataclasses.fields(Request) if field.name != "settings"]
        if shown and all(getattr(shown, name) is getattr(self.request, name) for name in names):
            self.request = shown
            self.settings.set_settings(shown.settings)
            self.requested.emit()
            self._show(self.analysis)
        else:
            self._show(None)

    def _on_settings(self, settings: UnfoldSettings) -> None:
        if self.request and settings != self.request.settings:
            self.change(settings=settings)

    def _submit(self, request: Request) -> None:
        self.request = request
        self.problem = None
        self.settings.set_settings(request.settings)
        self.runner.request(functools.partial(self._analyse, request), at_once=self.replaying)
        self.requested.emit()

    def _reset_progress(self) -> None:
        self.replaying = False
        self.progress = None
        self.trace = []
        self.progressed.emit()

    def _analyse(self, request: Request, task: Task, backend: str) -> tuple[Analysis, str]:
        """Return the analysis and the name of its device."""

        def listen(progress: Progress) -> None:
            task.check()
            if task.seconds >= _QUIET_SECONDS:
                task.report(self._report, progress, interval=_REPORT_SECONDS)

        self._drawn.wait(_PAINTING_SECONDS)  # Unfolding holds the interpreter, which painting needs too.
        self._drawn.set()  # A hidden plot is never drawn.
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
            due = task.seconds + _REPLAY_STEP_SECONDS
            task.post(self._report, progress)

        analysis.replay(listen)

    def _report(self, progress: Progress) -> None:
        self.progress = progress
        if progress.deviance is not None:
            self.trace.append((progress.iteration, progress.deviance))
        self.progressed.emit()

    def _on_result(self, result: tuple[Analysis, str]) -> None:
        self._earlier, self.device = result
        self._show(self._earlier)

    def _fail(self, error: Exception) -> None:
        if self.replaying:
            self.failed.emit(error)
        else:
            self.problem = error
            self._show(None)

    def _show(self, analysis: Analysis | None) -> None:
        self.analysis = analysis
        self.progress = None
        self.analysed.emit()
