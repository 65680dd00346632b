"""The thread that smooths one volume and makes it ready to show."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from echolume.backends import CPU, Backend, get_backend, on_host
from echolume.formats.volume import Volume
from echolume.gpu_memory_errors import MOVED_TO_CPU, clear_tracebacks, may_fall_back
from echolume.volume_view.history import Course, History
from echolume.volume_view.packing import Packer, VolumePicture
from echolume.volume_view.slices import planes_of
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.timing import Pace


@dataclass(frozen=True, eq=False)
class FlowRequest:
    """Go to step `goal`, or without one stay. With `watch_from`, show the steps from that one on."""

    course: Course | None = None
    goal: int | None = None
    watch_from: int | None = None


@dataclass(frozen=True, eq=False)
class FlowSnapshot:
    """The volume at one step. `values` stays on its device and never changes. It may fulfil an order."""

    values: Any
    step: int = 0
    course: Course | None = None
    fulfils: FlowRequest | None = None
    picture: VolumePicture | None = None
    original: VolumePicture | None = None

    @property
    def time(self) -> float:
        return self.course.time_at(self.step) if self.course else 0.0

    def record(self) -> dict[str, Any] | None:
        """The arguments with which `smooth_volume` gives these values."""
        if self.course is None or not self.step:
            return None
        return dataclasses.asdict(self.course.settings) | {"time": self.time, "dt": self.course.dt}


class TextureRequest(NamedTuple):
    """What the 3D view can take. With a `max_side` of 0 it wants no pictures."""

    max_side: int = 0
    on_host: bool = False


class Pictures:
    """Packs one volume's textures, and keeps the original's. `texture_request` is the latest request."""

    def __init__(self, data: Any, summary: VolumeSummary) -> None:
        self._data, self._summary = data, summary
        self._packer: Packer | None = None
        self.texture_request = TextureRequest()
        self.original: VolumePicture | None = None

    @property
    def notice(self) -> str:
        return self._packer.notice if self._packer else ""

    def make(self, values: Any, texture_request: TextureRequest, backend: Backend) -> VolumePicture | None:
        self.texture_request = texture_request
        if not texture_request.max_side:
            return None
        packer = self._packer = self._packer or Packer(self._summary, backend, texture_request.max_side)
        if texture_request.on_host:
            packer.deliver_on_host()
        self.original = self.original or packer.pack(self._data)
        return self.original if values is self._data else packer.pack(values)


class FlowThread:
    """The latest order wins. `ready` and `fail` are called on the thread. No method but `join` blocks.

    `fail` gets the error, and the order that it has ended, if any. `tell` gets a sentence for the user, if
    the CPU has to take over from the GPU.

    Attributes
    ----------
    device, step, step_seconds, preparing : how the work stands.
    drawing_seconds : set this to what it takes to draw a picture, and long runs will show fewer.
    """

    def __init__(
        self,
        volume: Volume,
        summary: VolumeSummary,
        backend: str,
        ready: Callable[[], None],
        fail: Callable[[Exception, FlowRequest | None], None],
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._volume = volume
        self._summary = summary
        self._asked = backend
        self._backend = CPU  # Until the thread has chosen.
        self._ready, self._fail, self._tell = ready, fail, tell
        self.device = ""
        self.step, self.step_seconds, self.drawing_seconds = 0, 0.0, 0.0
        self.preparing = False
        self.snapshot = FlowSnapshot(volume.data)  # The latest.
        self._changed = threading.Condition()
        self._order = self._ended = FlowRequest()
        self._wanted, self._pictures = TextureRequest(), Pictures(volume.data, summary)
        self._stopped = False
        self._history: History | None = None
        self._packing_seconds = 0.0
        self._thread = threading.Thread(target=self._serve, name="echolume-smooth", daemon=True)
        self._thread.start()

    @property
    def notice(self) -> str:
        """What to tell the user about the pictures."""
        return self._pictures.notice

    def order(self, order: FlowRequest) -> None:
        with self._changed:
            self._order = order
            self._changed.notify()

    def want_pictures(self, texture_request: TextureRequest) -> None:
        with self._changed:
            self._wanted = texture_request
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def join(self, timeout: float | None = None) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._is_over(self._ended) or self._wanted != self._pictures.texture_request
                )
                order = self._order
            if self._stopped:
                break
            try:
                self._follow_anywhere(order)
            except Exception as error:
                self._history, self._pictures.texture_request, self.preparing = None, self._wanted, False
                clear_tracebacks(error)
                self._fail(error, order)
            self._ended = order
        self._history = self._pictures.original = None
        self.snapshot = FlowSnapshot(None)
        self._backend.release_unused_memory()

    def _is_over(self, order: FlowRequest) -> bool:
        return self._stopped or self._order is not order

    def _follow_anywhere(self, order: FlowRequest) -> None:
        try:
            self._follow(order)
            return
        except Exception as error:
            if not may_fall_back(self._asked, error):
                raise
        self._move_to_cpu()
        self._follow(order)

    def _move_to_cpu(self) -> None:
        """What is on show stays. The steps up to it are computed again when they are needed."""
        self._history, self._pictures = None, Pictures(self._volume.data, self._summary)
        self.snapshot = dataclasses.replace(self.snapshot, values=on_host(self.snapshot.values), picture=None)
        self._backend.release_unused_memory()
        self._asked = "cpu"
        self._backend = CPU
        self.device, self.preparing = CPU.device_name(), False
        self._tell(MOVED_TO_CPU)

    def _follow(self, order: FlowRequest) -> None:
        if not self.device:
            self._backend = get_backend(self._asked)
            self.device = self._backend.device_name()
        if order is self._ended:
            self._show(self.snapshot)
            return
        if order.course is not None and order.goal is not None:
            history = self._history = self._history or History(self._volume, order.course, self._backend)
            history.change_course(order.course)
            if order.watch_from is None:
                self._reach(history, order.goal, order)
            else:
                self._run(history, order.watch_from, order.goal, order)
        # A scrubber that is being dragged replaces each order before it ends, and must still see pictures.
        if not self._stopped and (not self._is_over(order) or self.step == order.goal):
            self._show_history(order)

    def _prepare(self, history: History) -> None:
        if not history.is_prepared:
            self.preparing, self.step_seconds = True, 0.0
            history.prepare()
            self.preparing = False

    def _reach(self, history: History, goal: int, order: FlowRequest) -> None:
        history.approach(goal)
        self.step = history.step
        if history.step < goal:
            self._prepare(history)
        while history.step < goal and not self._is_over(order):
            if self._wanted != self._pictures.texture_request:
                self._show(self.snapshot)
            started = time.perf_counter()
            history.advance()
            seconds = time.perf_counter() - started
            self.step_seconds += (seconds - self.step_seconds) * (0.25 if self.step_seconds else 1)
            self.step = history.step

    def _run(self, history: History, first: int, goal: int, order: FlowRequest) -> None:
        self._reach(history, first, order)
        if self._is_over(order) or first == goal:
            return
        self._show_history(None)
        self._prepare(history)
        pace = Pace(goal, first, time.perf_counter())
        while history.step < goal:
            with self._changed:
                delay = pace.delay(history.step + 1, time.perf_counter()) - self.step_seconds
                if self._changed.wait_for(lambda: self._is_over(order), max(delay, 0)):
                    return
            self._reach(history, history.step + 1, order)
            cost = self._packing_seconds + self.drawing_seconds
            if history.step < goal and pace.is_worth_showing(history.step, time.perf_counter(), cost):
                self._show_history(None)
                pace.note_shown(time.perf_counter())

    def _show_history(self, fulfils: FlowRequest | None) -> None:
        history, last, started = self._history, self.snapshot, time.perf_counter()
        if history is None or (history.course, history.step) == (last.course, last.step):
            self._show(dataclasses.replace(last, fulfils=fulfils))
            return
        values = history.values()
        if type(values) is not type(last.values) or values.dtype != last.values.dtype:
            for plane in planes_of(self._volume.header):  # CuPy compiles its copying here, not in the window.
                plane.cut(values, (0, 0, 0))
        self._show(FlowSnapshot(values, history.step, history.course, fulfils))
        self._packing_seconds = time.perf_counter() - started

    def _show(self, snapshot: FlowSnapshot) -> None:
        pictures, picture, wanted = self._pictures, snapshot.picture, self._wanted
        if picture is None or wanted != pictures.texture_request:
            try:
                picture = pictures.make(snapshot.values, wanted, self._backend)
            except Exception as error:  # The slices and the run can do without.
                if may_fall_back(self._asked, error):
                    raise
                picture = None
                clear_tracebacks(error)
                self._fail(error, None)
        self.snapshot = dataclasses.replace(snapshot, picture=picture, original=pictures.original)
        self._ready()
