"""The commands that follow a line or a region through a whole cine."""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from PySide6.QtCore import QObject

from echolume.app.files import without_suffixes
from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.widgets.actions import make_action
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.file_errors import counted
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.measure import Area, Distance, TimeCurve, m_mode, time_curve, write_curve_csv

if TYPE_CHECKING:
    from echolume.app.ultrasound.measure.time_views import TimeView

Result = TypeVar("Result")


class OpenClip(Protocol):
    def __call__(
        self, name: str, load: Callable[[], Clip], path: Path | None = None, frozen_on: int | None = None
    ) -> None: ...


class _Origin(NamedTuple):
    """An M-mode that was opened, its cine, and the frame that its line was drawn on."""

    still: Clip
    cine: Clip
    frame: int


def _from_the_top(line: Distance) -> Distance:
    """Return a steep line with its upper end first, so that deeper is lower, however it was drawn."""
    (x0, y0), (x1, y1) = line.points
    return Distance(line.points[::-1]) if y0 - y1 > abs(x1 - x0) else line


class OverTime(QObject):
    """Computes off the GUI thread, and shows the result in a window that closes with the clip."""

    def __init__(self, workspace: Workspace, store: MeasurementStore, open_clip: OpenClip) -> None:
        super().__init__(store)
        tab = workspace.tab
        self._workspace = workspace
        self._store = store
        self._open_clip = open_clip
        self._origin: _Origin | None = None
        self.view: TimeView | None = None
        self.saver = tab.add_saver()
        self.worker = tab.threads.worker("over-time")
        tip = "Show what the selected distance crosses, in every frame"
        self.show_m_mode = make_action(tab, "&M-mode Along the Distance", self.start_m_mode, tip=tip)
        self.show_m_mode.setIconText("Show M-mode")
        tip = "Plot the selected region's mean grey in every frame"
        self.show_curve = make_action(tab, "&Curve of the Region", self._start_curve, tip=tip)
        self.show_curve.setIconText("Plot over Time")
        tip = "Open the cine that this M-mode was made from"
        self.back = make_action(tab, "&Back to the Cine", self._go_back, tip=tip)
        self.actions = [self.show_m_mode, self.show_curve, self.back]
        self.worker.progressed.connect(self.saver.banner.set_progress)
        self.worker.idle.connect(self.saver.banner.end_busy)
        self.worker.failed.connect(tab.banner.show_failure)
        workspace.session.source_replaced.connect(self._leave_source)

    @property
    def has_cine(self) -> bool:
        return self._workspace.session.has_motion

    def refresh(self) -> None:
        current = self._store.current
        shape = current.shape if current and self.has_cine and not self._store.previewing else None
        self.show_m_mode.setEnabled(isinstance(shape, Distance))
        self.show_curve.setEnabled(isinstance(shape, Area))
        self.back.setEnabled(self._origin is not None and self._origin.still is self._workspace.session.clip)

    def close_view(self) -> None:
        if self.view is not None:
            self.view.reject()

    def start_m_mode(self) -> None:
        current = self._store.current
        cine = self._workspace.session.clip_to_save()
        if not (current and isinstance(current.shape, Distance) and cine and self._store.worksheet):
            return
        line = _from_the_top(current.shape)
        calibration = self._store.worksheet.calibration
        frame = current.frame if current.frame is not None and current.frame < len(cine) else 0

        def show(still: Clip) -> None:
            from echolume.app.ultrasound.measure.time_views import MModeView

            view = MModeView(self._workspace.tab, current.name, still)
            view.command.clicked.connect(lambda: self._open(_Origin(still, cine, frame)))
            self._show(view)

        def compute(clip: Clip, task: Task) -> Clip:
            return m_mode(clip, line, calibration, progress=task.progress)

        self._start(f"Making the M-mode along {current.name}…", cine, compute, show)

    def _start_curve(self) -> None:
        current = self._store.current
        cine = self._workspace.session.clip_to_save()
        if not (current and isinstance(region := current.shape, Area) and cine):
            return
        settings = self._workspace.filter.settings
        inputs = [cine.path]

        def show(curve: TimeCurve) -> None:
            from echolume.app.ultrasound.measure.time_views import CurveView

            view = CurveView(self._workspace.tab, current.name, curve)
            view.command.clicked.connect(lambda: self._export(curve, current.name, inputs))
            self._show(view)

        def compute(clip: Clip, task: Task) -> TimeCurve:
            work = functools.partial(time_curve, clip, region, preset=settings, progress=task.progress)
            warn = functools.partial(task.post, self._workspace.tab.banner.show_notice)
            return with_cpu_fallback(lambda backend: work(backend=backend), self._workspace.backend, warn)

        self._start(f"Following {current.name} through the cine…", cine, compute, show)

    def _start(
        self,
        message: str,
        cine: Clip,
        compute: Callable[[Clip, Task], Result],
        show: Callable[[Result], None],
    ) -> None:
        def job(task: Task) -> None:
            with reopen(cine) as clip:
                result = compute(clip, task)
            importlib.import_module("pyqtgraph")  # For the view. It would stall the GUI thread.
            task.post(show, result)

        self.worker.cancel()
        self.saver.banner.show_busy(message, self.worker.cancel)
        self.worker.start(job)

    def _show(self, view: "TimeView") -> None:
        self.close_view()
        self.view = view
        view.finished.connect(self._forget_view)
        view.show()

    def _forget_view(self) -> None:
        self.view = None

    def _leave_source(self) -> None:
        """Leave nothing of one patient in view of the next."""
        self.worker.cancel()
        self.close_view()
        if self._origin and self._origin.still is getattr(self._store.frame, "clip", None):
            self._origin = None  # It may keep a whole cine buffer alive.

    def _open(self, origin: _Origin) -> None:
        self._origin = origin
        self._open_clip("the M-mode", lambda: origin.still)

    def _go_back(self) -> None:
        if self._origin:
            _, cine, frame = self._origin
            self._open_clip(cine.name, lambda: reopen(cine), cine.path, frame)

    def _export(self, curve: TimeCurve, name: str, inputs: list[Path | None]) -> None:
        self.saver.save(
            "Export the curve",
            f"{without_suffixes(curve.clip_name)}_{name}_curve.csv",
            lambda path, _: write_curve_csv(path, curve, name),
            inputs=inputs,
            folder=self._store.folder,
            contents=counted(len(curve.before), "frame"),
        )
