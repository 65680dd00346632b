"""The thread that smooths one volume and makes it ready to show."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from echolume.backends import array_module, device_name, resolve_backend
from echolume.formats.volume import Volume
from echolume.scene.evolution_pace import Pace
from echolume.scene.history import Course, History
from echolume.scene.picture import Packer, VolumePicture
from echolume.scene.survey import VolumeSurvey


@dataclass(frozen=True, eq=False)
class Order:
    """Go to step `goal`, or without one stay. With `watch_from`, show the steps from that one on."""

    course: Course | None = None
    goal: int | None = None
    watch_from: int | None = None


@dataclass(frozen=True, eq=False)
class Moment:
    """The volume at one step. `values` stays on its device and never changes. It may fulfil an order."""

    values: Any
    step: int = 0
    course: Course | None = None
    fulfils: Order | None = None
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


class Evolution:
    """The latest order wins. `ready` and `fail` are called on the thread. No method but `join` blocks.

    Attributes
    ----------
    device, step, step_seconds, preparing : how the work stands.
    drawing_seconds : set this to what it takes to draw a picture, and long runs will show fewer.
    notice : what to tell the user about the pictures.
    """

    def __init__(
        self,
        volume: Volume,
        survey: VolumeSurvey,
        backend: str,
        ready: Callable[[], None],
        fail: Callable[[Exception, Order], None],
    ) -> None:
        self._volume, self._survey, self._backend = volume, survey, backend
        self._ready, self._fail = ready, fail
        self.device = self.notice = ""
        self.step, self.step_seconds, self.drawing_seconds = 0, 0.0, 0.0
        self.preparing = False
        self.moment = Moment(volume.data)  # The latest.
        self._changed = threading.Condition()
        self._order = self._ended = Order()
        self._wanted = self._packed = (0, False)  # The pictures' longest side, and whether on the host.
        self._stopped = False
        self._history: History | None = None
        self._packer: Packer | None = None
        self._original: VolumePicture | None = None
        self._packing_seconds = 0.0
        self._thread = threading.Thread(target=self._serve, name="echolume-smooth", daemon=True)
        self._thread.start()

    def order(self, order: Order) -> None:
        with self._changed:
            self._order = order
            self._changed.notify()

    def want_pictures(self, max_side: int, *, on_host: bool) -> None:
        """With a side of 0, none are made."""
        with self._changed:
            self._wanted = (max_side, on_host)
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
                self._changed.wait_for(lambda: self._is_over(self._ended) or self._wanted != self._packed)
                order = self._order
            if self._stopped:
                break
            try:
                self._follow(order)
            except Exception as error:
                self._history, self._packed, self.preparing = None, self._wanted, False
                self._fail(error.with_traceback(None), order)  # Its frames would hold the memory.
            self._ended = order
        self._history = self._original = None
        self.moment = Moment(None)
        if self.device and self._backend == "cuda":  # OpenGL cannot use what lies in CuPy's pool.
            array_module("cuda").get_default_memory_pool().free_all_blocks()

    def _is_over(self, order: Order) -> bool:
        return self._stopped or self._order is not order

    def _follow(self, order: Order) -> None:
        if not self.device:
            self._backend = resolve_backend(self._backend)
            self.device = device_name(self._backend)
        if order is self._ended:
            self._show(self.moment)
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

    def _reach(self, history: History, goal: int, order: Order) -> None:
        history.approach(goal)
        self.step = history.step
        while history.step < goal and not self._is_over(order):
            if not history.is_prepared:
                self.preparing, self.step_seconds = True, 0.0
                history.prepare()
                self.preparing = False
                continue
            started = time.perf_counter()
            history.advance()
            seconds = time.perf_counter() - started
            self.step_seconds += (seconds - self.step_seconds) * (0.25 if self.step_seconds else 1)
            self.step = history.step

    def _run(self, history: History, first: int, goal: int, order: Order) -> None:
        self._reach(history, first, order)
        pace = None
        while not self._is_over(order) and history.step < goal:
            if pace is None and history.step > first:  # The first step may have waited for the compiler.
                pace = Pace(goal, history.step, time.perf_counter())
            if pace is not None:
                cost = self._packing_seconds + self.drawing_seconds
                if pace.is_worth_showing(history.step, time.perf_counter(), cost):
                    self._show_history(None)
                    pace.note_shown(time.perf_counter())
                with self._changed:
                    delay = pace.delay(history.step + 1, time.perf_counter()) - self.step_seconds
                    if self._changed.wait_for(lambda: self._is_over(order), max(delay, 0)):
                        return
            self._reach(history, history.step + 1, order)

    def _show_history(self, fulfils: Order | None) -> None:
        history, last, started = self._history, self.moment, time.perf_counter()
        if history is None or (history.course, history.step) == (last.course, last.step):
            self._show(dataclasses.replace(last, fulfils=fulfils))
            return
        self._show(Moment(history.values(), history.step, history.course, fulfils))
        self._packing_seconds = time.perf_counter() - started

    def _show(self, moment: Moment) -> None:
        max_side, on_host = wanted = self._wanted
        picture = moment.picture if wanted == self._packed else None
        if max_side:
            if self._packer is None:
                self._packer = Packer(self._survey, self._backend, max_side)
                self.notice = self._packer.notice
            if on_host:
                self._packer.deliver_on_host()
            self._original = self._original or self._packer.pack(self._volume.data)
            picture = picture or (self._packer.pack(moment.values) if moment.step else self._original)
        self._packed = wanted
        self.moment = dataclasses.replace(moment, picture=picture, original=self._original)
        self._ready()
