"""The open volume and its smoothing thread, for use on the GUI thread."""

import functools
import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from echolume.app.widgets.settings_form import SettingsModel
from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.volume.settings import FlowSettings
from echolume.volume_view.flow_thread import FlowRequest, FlowSnapshot, FlowThread
from echolume.volume_view.history import Schedule
from echolume.volume_view.summary import VolumeSummary

_PROGRESS_INTERVAL_MS = 100
_NOTICEABLE_SECONDS = 0.3


class Session(QObject):
    """Sends requests to the flow thread, and relays its results as signals.

    `schedule` is None without a volume, or if the settings are invalid for it. Then `problem` is the reason.
    """

    snapshot_ready = Signal(object)
    changed = Signal()  # Also emitted regularly during work, to show progress.
    begun = Signal()  # A run or a jump.
    followed = Signal()  # The volume has given way to a later state of itself.
    failed = Signal(object)
    noticed = Signal(str)
    # The flow thread emits these.
    _ready = Signal()
    _noticed = Signal(str)
    _failed = Signal(object, object, object)

    def __init__(self, parent: QObject, backend: str) -> None:
        super().__init__(parent)
        self._backend = backend
        self.settings = SettingsModel(self, FlowSettings())
        self.volume: Volume | None = None
        self.flow_thread: FlowThread | None = None
        self.snapshot: FlowSnapshot | None = None  # The displayed one.
        self.schedule: Schedule | None = None
        self.problem = ""
        self._request: FlowRequest | None = None  # None once it is complete.
        self._requested_at = 0.0
        self._stopping: list[FlowThread] = []
        self._progress_timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self.changed)
        self._ready.connect(self._take_snapshot, Qt.ConnectionType.QueuedConnection)
        self._failed.connect(self._report, Qt.ConnectionType.QueuedConnection)
        self._noticed.connect(self.noticed, Qt.ConnectionType.QueuedConnection)
        self.settings.changed.connect(self._apply_settings)

    @property
    def working(self) -> bool:
        return self._request is not None

    @property
    def running(self) -> bool:
        return self._request is not None and self._request.animate_from is not None

    @property
    def goal(self) -> int | None:
        return self._request.goal if self._request else None

    @property
    def stoppable(self) -> bool:
        """Whether a run is in progress, or a jump that has taken long enough to be noticed."""
        noticeable = time.perf_counter() - self._requested_at > _NOTICEABLE_SECONDS
        return self.running or (self.goal is not None and noticeable)

    @property
    def step(self) -> int:
        """The requested step, or else the displayed one."""
        if self.goal is not None and not self.running:
            return self.goal
        return self.snapshot.step if self.snapshot and self.snapshot.schedule == self.schedule else 0

    def open(self, volume: Volume, summary: VolumeSummary) -> None:
        self.stop()
        self.volume = volume
        self.snapshot = FlowSnapshot(volume.data)
        fail = functools.partial(self._failed.emit, volume)
        warn = self._noticed.emit
        self.flow_thread = FlowThread(volume, summary, self._backend, self._ready.emit, fail, warn)
        self._update_schedule()
        self._send(FlowRequest())

    def follow(self, volume: Volume, summary: VolumeSummary) -> None:
        """Go on to a later state of the volume, as while a sweep is being built."""
        self.open(volume, summary)
        self.followed.emit()

    def run(self) -> None:
        """Continue from the displayed step, or start again if that is the last."""
        if schedule := self._valid_schedule():
            self._send(FlowRequest(schedule, schedule.count, self.step if self.step < schedule.count else 0))

    def pause(self) -> None:
        if self.working:
            self._send(FlowRequest())

    def toggle(self) -> None:
        if self.stoppable:
            self.pause()
        else:
            self.run()

    def hold(self) -> None:
        """Stop at the displayed step, even if later ones have been computed."""
        if self.running:
            self.seek(self.step)

    def seek(self, step: int) -> None:
        if schedule := self._valid_schedule():
            self._send(FlowRequest(schedule, min(max(step, 0), schedule.count)))

    def finish(self) -> None:
        self.seek(self.schedule.count if self.schedule else 0)

    def reset(self) -> None:
        """Go back to the original, even if the settings are invalid."""
        if schedule := self.schedule or (self.snapshot and self.snapshot.schedule):
            self._send(FlowRequest(schedule, 0))

    def stop(self) -> None:
        if self.flow_thread is not None:
            self.flow_thread.stop()
            self._stopping = [*(old for old in self._stopping if not old.join(0)), self.flow_thread]
        self.flow_thread = self._request = None
        self._progress_timer.stop()

    def join(self) -> None:
        for flow_thread in self._stopping:
            flow_thread.join()

    def _update_schedule(self) -> None:
        if self.volume is None:
            return
        try:
            self.schedule = Schedule.planned(self.settings.settings, self.volume.spacing)
            self.problem = ""
        except InputError as error:
            self.schedule = None
            self.problem = str(error)

    def _valid_schedule(self) -> Schedule | None:
        if self.problem:
            self.failed.emit(InputError(self.problem))
        return self.schedule

    def _apply_settings(self) -> None:
        """Smooth again if smoothing has begun, so that the views always match the controls."""
        begun = bool(self.goal or (self.goal is None and self.snapshot and self.snapshot.step))
        self._update_schedule()
        if self.schedule is None:
            self.pause()
        elif begun:
            self._send(FlowRequest(self.schedule, self.schedule.count, 0 if self.running else None))
        self.changed.emit()

    def _send(self, request: FlowRequest) -> None:
        if self.flow_thread is None:
            return
        self._request = request
        self._requested_at = time.perf_counter()
        self._progress_timer.start()
        self.flow_thread.request(request)
        if request.goal is not None:
            self.begun.emit()
        self.changed.emit()

    def _finish_request(self, request: FlowRequest | None) -> None:
        if request is self._request:
            self._request = None
            self._progress_timer.stop()
        self.changed.emit()

    def _take_snapshot(self) -> None:
        if self.flow_thread is not None and (snapshot := self.flow_thread.snapshot) is not self.snapshot:
            self.snapshot = snapshot
            self.snapshot_ready.emit(snapshot)
            self._finish_request(snapshot.completes)

    def _report(self, volume: Volume, error: Exception, request: FlowRequest | None) -> None:
        if volume is self.volume:
            self._finish_request(request)
            self.failed.emit(error)
