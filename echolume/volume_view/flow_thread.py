"""The thread that smooths one volume and packs it for display."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echolume.array_types import Array
from echolume.backends import CPU, get_backend, on_host
from echolume.compiling import cancelled_when
from echolume.errors import Cancelled
from echolume.formats.volume import Volume
from echolume.gpu_memory_errors import MOVED_TO_CPU, clear_tracebacks, may_fall_back
from echolume.volume_view.history import History, Schedule
from echolume.volume_view.packing import PackedVolume, Packer, TextureRequest
from echolume.volume_view.slices import planes_of
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.timing import RunClock


@dataclass(frozen=True, eq=False)
class FlowRequest:
    """A request to go to step `goal`, or to stay if it is None. Steps from `animate_from` on are shown."""

    schedule: Schedule | None = None
    goal: int | None = None
    animate_from: int | None = None


@dataclass(frozen=True, eq=False)
class FlowSnapshot:
    """The volume at one step. `values` stays on its device and never changes."""

    values: Array
    step: int = 0
    schedule: Schedule | None = None
    completes: FlowRequest | None = None  # The request that ends with this step.
    packed: PackedVolume | None = None
    original: PackedVolume | None = None

    @property
    def time(self) -> float:
        return self.schedule.time_at(self.step) if self.schedule else 0.0

    def record(self) -> dict[str, object] | None:
        """Return the arguments with which `smooth_volume` gives these values."""
        if self.schedule is None or not self.step:
            return None
        return dataclasses.asdict(self.schedule.settings) | {"time": self.time, "dt": self.schedule.dt}


class FlowThread:
    """Serves the latest `FlowRequest`, dropping earlier ones. No method but `join` blocks.

    The callbacks run on the thread. `ready` announces a new `snapshot`. `fail` gets an error and the request
    that it ended, if any. `warn` gets a message for the user if the CPU has to take over from the GPU.

    Attributes
    ----------
    device, step, step_seconds, preparing : the progress of the work.
    drawing_seconds : set this to the time that drawing a snapshot takes, and long runs will show fewer.
    """

    def __init__(
        self,
        volume: Volume,
        summary: VolumeSummary,
        backend: str,
        ready: Callable[[], None],
        fail: Callable[[Exception, FlowRequest | None], None],
        warn: Callable[[str], None],
    ) -> None:
        self._volume = volume
        self._summary = summary
        self._backend_name = backend
        self._backend = CPU  # Until the thread has chosen.
        self._ready = ready
        self._fail = fail
        self._warn = warn
        self.device = ""
        self.step = 0
        self.step_seconds = self.drawing_seconds = self._packing_seconds = 0.0
        self.preparing = False
        self.snapshot = FlowSnapshot(volume.data)  # The latest.
        self._changed = threading.Condition()
        self._request = self._served_request = FlowRequest()
        self._texture_request = self._served_texture_request = TextureRequest()
        self._stopped = False
        self._history: History | None = None
        self._packer: Packer | None = None
        self._packed_original: PackedVolume | None = None
        self._thread = threading.Thread(target=self._serve, name="echolume-smooth", daemon=True)
        self._thread.start()

    @property
    def notice(self) -> str:
        """A message for the user if the 3D view shows the volume reduced."""
        return self._packer.notice if self._packer else ""

    def request(self, request: FlowRequest) -> None:
        with self._changed:
            self._request = request
            self._changed.notify()

    def request_textures(self, request: TextureRequest) -> None:
        with self._changed:
            self._texture_request = request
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
                self._changed.wait_for(lambda: self._is_stale(self._served_request) or self._must_repack())
                request = self._request
            if self._stopped:
                break
            try:
                with cancelled_when(lambda: self._stopped or self._is_paused_while_preparing()):
                    self._handle_with_fallback(request)
            except Cancelled:
                self._history = None
                self.preparing = False
            except Exception as error:
                self._history = None
                self._served_texture_request = self._texture_request
                self.preparing = False
                clear_tracebacks(error)
                self._fail(error, request)
            self._served_request = request
        self._history = self._packed_original = None
        self.snapshot = FlowSnapshot(np.empty(0))
        self._backend.release_unused_memory()

    def _is_stale(self, request: FlowRequest) -> bool:
        return self._stopped or self._request is not request

    def _is_paused_while_preparing(self) -> bool:
        return self.preparing and self._request.goal is None

    def _must_repack(self) -> bool:
        return self._texture_request != self._served_texture_request

    def _handle_with_fallback(self, request: FlowRequest) -> None:
        try:
            self._handle(request)
            return
        except Exception as error:
            if not may_fall_back(self._backend_name, error):
                raise
        self._move_to_cpu()  # Outside the `except`, whose traceback holds GPU memory.
        self._handle(request)

    def _move_to_cpu(self) -> None:
        """Keep the displayed values. The steps up to them are computed again when they are needed."""
        self._history = self._packer = self._packed_original = None
        self._served_texture_request = TextureRequest()
        self.snapshot = dataclasses.replace(self.snapshot, values=on_host(self.snapshot.values), packed=None)
        self._backend.release_unused_memory()
        self._backend_name = "cpu"
        self._backend = CPU
        self.device = CPU.device_name()
        self.preparing = False
        self._warn(MOVED_TO_CPU)

    def _handle(self, request: FlowRequest) -> None:
        if not self.device:
            self._backend = get_backend(self._backend_name)
            self.device = self._backend.device_name()
        if request is self._served_request:
            self._publish(self.snapshot)
            return
        if request.schedule is not None and request.goal is not None:
            self._history = self._history or History(self._volume, request.schedule, self._backend)
            self._history.change_schedule(request.schedule)
            if request.animate_from is None:
                self._go_to(self._history, request.goal, request)
            else:
                self._animate(self._history, request.animate_from, request.goal, request)
        # Dragging the scrubber replaces each request before it ends, and must still update the views.
        if not self._stopped and (not self._is_stale(request) or self.step == request.goal):
            self._publish_current_step(request)

    def _prepare(self, history: History) -> None:
        if not history.is_prepared:
            self.preparing = True
            self.step_seconds = 0.0
            history.prepare()
            self.preparing = False

    def _go_to(self, history: History, goal: int, request: FlowRequest) -> None:
        history.jump_towards(goal)
        self.step = history.step
        if history.step < goal:
            self._prepare(history)
        while history.step < goal and not self._is_stale(request):
            if self._must_repack():
                self._publish(self.snapshot)
            started = time.perf_counter()
            history.advance()
            seconds = time.perf_counter() - started
            self.step_seconds += (seconds - self.step_seconds) * (0.25 if self.step_seconds else 1)
            self.step = history.step

    def _animate(self, history: History, first: int, goal: int, request: FlowRequest) -> None:
        self._go_to(history, first, request)
        if self._is_stale(request) or first == goal:
            return
        self._publish_current_step(None)
        self._prepare(history)
        clock = RunClock(goal, first, time.perf_counter())
        while history.step < goal:
            with self._changed:
                delay = clock.delay(history.step + 1, time.perf_counter()) - self.step_seconds
                if self._changed.wait_for(lambda: self._is_stale(request), max(delay, 0)):
                    return
            self._go_to(history, history.step + 1, request)
            cost = self._packing_seconds + self.drawing_seconds
            if history.step < goal and clock.is_worth_showing(history.step, time.perf_counter(), cost):
                self._publish_current_step(None)
                clock.mark_shown(time.perf_counter())

    def _publish_current_step(self, completes: FlowRequest | None) -> None:
        history = self._history
        last = self.snapshot
        if history is None or (history.schedule, history.step) == (last.schedule, last.step):
            self._publish(dataclasses.replace(last, completes=completes))
            return
        started = time.perf_counter()
        values = history.values()
        if type(values) is not type(last.values) or values.dtype != last.values.dtype:
            for plane in planes_of(self._volume.header):  # Compile CuPy's copy kernels off the GUI thread.
                plane.cut(values, (0, 0, 0))
        self._publish(FlowSnapshot(values, history.step, history.schedule, completes))
        self._packing_seconds = time.perf_counter() - started

    def _publish(self, snapshot: FlowSnapshot) -> None:
        packed = snapshot.packed
        if packed is None or self._must_repack():
            try:
                packed = self._pack(snapshot.values)
            except Exception as error:  # The slices and the run do not need the 3D view.
                if isinstance(error, Cancelled) or may_fall_back(self._backend_name, error):
                    raise
                packed = None
                clear_tracebacks(error)
                self._fail(error, None)
        self.snapshot = dataclasses.replace(snapshot, packed=packed, original=self._packed_original)
        self._ready()

    def _pack(self, values: Array) -> PackedVolume | None:
        request = self._served_texture_request = self._texture_request
        if not request.max_side:
            return None
        self._packer = self._packer or Packer(self._summary, self._backend, request.max_side)
        if request.on_host:
            self._packer.deliver_on_host()
        self._packed_original = self._packed_original or self._packer.pack(self._volume.original)
        return self._packed_original if values is self._volume.original else self._packer.pack(values)
