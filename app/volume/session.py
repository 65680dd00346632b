"""The volume that is open and the thread that smooths it, as the GUI thread sees them."""

import functools
import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from echolume.app.widgets.settings_form import SettingsModel
from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.volume.settings import FlowSettings
from echolume.volume_view.flow_thread import FlowRequest, FlowSnapshot, FlowThread
from echolume.volume_view.history import Course
from echolume.volume_view.summary import VolumeSummary

_PROGRESS_INTERVAL_MS = 100
_PATIENCE_SECONDS = 0.3


class Session(QObject):
    """`course` is None without a volume, or while the settings do not suit it. Then `problem` says why."""

    snapshot_ready = Signal(object)
    changed = Signal()  # Also now and then while it works.
    begun = Signal()  # A run or a jump.
    failed = Signal(object)
    noticed = Signal(str)
    # These cross from the thread.
    _ready = Signal()
    _noticed = Signal(str)
    _failed = Signal(object, object, object)

    def __init__(self, parent: QObject, backend: str) -> None:
        super().__init__(parent)
        self._backend = backend
        self.settings = SettingsModel(self, FlowSettings())
        self.volume: Volume | None = None
        self.flow_thread: FlowThread | None = None
        self.snapshot: FlowSnapshot | None = None  # On show.
        self.course: Course | None = None
        self.problem = ""
        self._order: FlowRequest | None = None  # Until it is fulfilled.
        self._began = 0.0
        self._retired: list[FlowThread] = []
        self._ticker = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._ticker.timeout.connect(self.changed)
        self._ready.connect(self._take_snapshot, Qt.ConnectionType.QueuedConnection)
        self._failed.connect(self._report, Qt.ConnectionType.QueuedConnection)
        self._noticed.connect(self.noticed, Qt.ConnectionType.QueuedConnection)
        self.settings.changed.connect(self._follow_settings)

    @property
    def working(self) -> bool:
        return self._order is not None

    @property
    def running(self) -> bool:
        return self._order is not None and self._order.watch_from is not None

    @property
    def goal(self) -> int | None:
        return self._order.goal if self._order else None

    @property
    def stoppable(self) -> bool:
        """A run, or a jump that takes long enough to be noticed."""
        return self.running or (
            self.goal is not None and time.perf_counter() - self._began > _PATIENCE_SECONDS
        )

    @property
    def step(self) -> int:
        """The step that has been asked for, or else the one on show."""
        if self.goal is not None and not self.running:
            return self.goal
        return self.snapshot.step if self.snapshot and self.snapshot.course == self.course else 0

    def open(self, volume: Volume, summary: VolumeSummary) -> None:
        self.stop()
        self.volume, self.snapshot = volume, FlowSnapshot(volume.data)
        fail = functools.partial(self._failed.emit, volume)
        self.flow_thread = FlowThread(
            volume, summary, self._backend, self._ready.emit, fail, self._noticed.emit
        )
        self._plan()
        self._place(FlowRequest())

    def run(self) -> None:
        """Go on from the step on show, or from the end start again."""
        if course := self._usable_course():
            self._place(FlowRequest(course, course.count, self.step if self.step < course.count else 0))

    def pause(self) -> None:
        if self.working:
            self._place(FlowRequest())

    def toggle(self) -> None:
        (self.pause if self.stoppable else self.run)()

    def hold(self) -> None:
        """Stay on what is on show, though later steps may have been computed."""
        if self.running:
            self.seek(self.step)

    def seek(self, step: int) -> None:
        if course := self._usable_course():
            self._place(FlowRequest(course, min(max(step, 0), course.count)))

    def finish(self) -> None:
        self.seek(self.course.count if self.course else 0)

    def reset(self) -> None:
        """This works whatever the settings are."""
        if course := self.course or (self.snapshot and self.snapshot.course):
            self._place(FlowRequest(course, 0))

    def stop(self) -> None:
        if self.flow_thread is not None:
            self.flow_thread.stop()
            self._retired = [*(old for old in self._retired if not old.join(0)), self.flow_thread]
        self.flow_thread = self._order = None
        self._ticker.stop()

    def join(self) -> None:
        for flow_thread in self._retired:
            flow_thread.join()

    def _plan(self) -> None:
        try:
            self.course = Course.planned(self.settings.settings, self.volume.spacing) if self.volume else None
            self.problem = ""
        except InputError as error:
            self.course, self.problem = None, str(error)

    def _usable_course(self) -> Course | None:
        if self.problem:
            self.failed.emit(InputError(self.problem))
        return self.course

    def _follow_settings(self) -> None:
        """What has been smoothed is smoothed again, so that the picture always matches the controls."""
        begun = bool(self.goal or (self.goal is None and self.snapshot and self.snapshot.step))
        self._plan()
        if self.course is None:
            self.pause()
        elif begun:
            self._place(FlowRequest(self.course, self.course.count, 0 if self.running else None))
        self.changed.emit()

    def _place(self, order: FlowRequest) -> None:
        if self.flow_thread is None:
            return
        self._order, self._began = order, time.perf_counter()
        self._ticker.start()
        self.flow_thread.order(order)
        if order.goal is not None:
            self.begun.emit()
        self.changed.emit()

    def _end(self, order: FlowRequest | None) -> None:
        if order is self._order:
            self._order = None
            self._ticker.stop()
        self.changed.emit()

    def _take_snapshot(self) -> None:
        if self.flow_thread is not None and (snapshot := self.flow_thread.snapshot) is not self.snapshot:
            self.snapshot = snapshot
            self.snapshot_ready.emit(snapshot)
            self._end(snapshot.fulfils)

    def _report(self, volume: Volume, error: Exception, order: FlowRequest | None) -> None:
        if volume is self.volume:
            self._end(order)
            self.failed.emit(error)
