"""Work off the GUI thread.

A `Worker` runs every job, in order. A `Runner` and an `Opener` are workers for which only the latest request
matters. A tab makes all three through its `ThreadGroup`, which stops and joins them when the window closes.
"""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from echolume.compiling import cancelled_when
from echolume.errors import Cancelled
from echolume.gpu_memory_errors import clear_tracebacks, with_cpu_fallback

_GRACE_SECONDS = 0.4  # A superseded job may run for this long, so that a moving slider shows results.
_STUCK_SECONDS = 2.0
_PROGRESS_STEPS = 1000  # Progress is scaled to this, because Qt's integers are 32-bit.

Result = TypeVar("Result")


def _ignore(result: object) -> None:
    pass


class Task:
    """A job's handle for noticing that it is cancelled, and for reporting to the GUI thread."""

    def __init__(self, worker: "Worker") -> None:
        self.cancelled = threading.Event()
        self.superseded = False
        self._worker = worker
        self._created = time.monotonic()
        self._last_report = -math.inf

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._created

    def check(self) -> None:
        """Raise `Cancelled` if the job should end."""
        if self.cancelled.is_set() or (self.superseded and self.seconds > _GRACE_SECONDS):
            raise Cancelled("it was cancelled")

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """Call a function on the GUI thread, unless the task is cancelled by then."""

        def call() -> None:
            if not self.cancelled.is_set():
                function(*arguments)

        self._worker.post(call)

    def report(self, function: Callable[..., object], *arguments: object, interval: float = 0.05) -> None:
        """`check`, and then `post` unless the last report was less than `interval` seconds ago."""
        self.check()
        if self.seconds - self._last_report >= interval:
            self._last_report = self.seconds
            self.post(function, *arguments)

    def progress(self, done: int, total: int) -> None:
        """`report` through the worker's `progressed` signal."""
        self.report(self._worker.progressed.emit, _PROGRESS_STEPS * done // max(total, 1), _PROGRESS_STEPS)


class Worker(QObject):
    """Runs jobs one at a time, in order, on one thread."""

    failed = Signal(object)
    progressed = Signal(int, int)
    started = Signal()
    idle = Signal()
    _posted = Signal(object)

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self._thread_name = f"echolume-{name}"
        self._executor: ThreadPoolExecutor | None = None
        self._tasks: list[Task] = []
        self._stopped = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def start(self, job: Callable[[Task], Result], done: Callable[[Result], object] = _ignore) -> Task:
        """Queue a job. `done` gets its result on the GUI thread, unless it raises."""
        task = Task(self)

        def run() -> None:
            try:
                with cancelled_when(task.cancelled.is_set):
                    self.post(self._finish, task, done, job(task))
            except Exception as error:
                fail(error)

        def fail(error: Exception) -> None:
            clear_tracebacks(error)
            self.post(self._finish, task, functools.partial(self._fail, task), error)

        self._tasks.append(task)
        try:
            self._submit(run)
        except RuntimeError as error:  # The system refused another thread.
            fail(error)
        self.started.emit()
        return task

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """Call a function on the GUI thread, unless the worker is stopped by then."""
        if not self._stopped:
            self._posted.emit(functools.partial(function, *arguments))

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancelled.set()

    def stop(self) -> None:
        self._stopped = True
        self.cancel()

    def join(self) -> None:
        if self._executor is not None:
            self._executor.shutdown()

    def _submit(self, run: Callable[[], None]) -> None:
        executor = self._executor or ThreadPoolExecutor(1, self._thread_name)
        executor.submit(run)
        self._executor = executor  # Not kept if its thread did not start, or it would run the job later.

    def _call(self, function: Callable[[], object]) -> None:
        if not self._stopped:
            function()

    def _fail(self, task: Task, error: Exception) -> None:
        if not isinstance(error, Cancelled):
            self.failed.emit(error)

    def _finish(self, task: Task, deliver: Callable[[object], object], outcome: object) -> None:
        try:
            deliver(outcome)
        finally:
            self._tasks.remove(task)
            if not self.busy:
                self.idle.emit()


class Runner(Worker):
    """Runs a solver for the latest request, and falls back to the CPU if the GPU's memory runs out."""

    produced = Signal(object)
    noticed = Signal(str)
    changed = Signal()  # A job has started or ended.

    def __init__(self, parent: QObject, name: str, backend: str) -> None:
        super().__init__(parent, name)
        self.backend = backend
        self.fraction_done = 0.0
        self.seconds = 0.0  # The time that the last result took.
        self._pending: Callable[[Task, str], object] | None = None
        self._up_to_date = True
        self.idle.connect(self._start_pending)
        self.progressed.connect(self._record_progress)

    @property
    def stale(self) -> bool:
        """Whether the last request was cancelled or failed."""
        return not (self.busy or self._up_to_date)

    def request(self, work: Callable[[Task, str], object], *, at_once: bool = False) -> None:
        """Run `work(task, backend)` next, in place of any waiting request, and emit its result in `produced`.

        `at_once` cancels the running job, even if it is nearly done.
        """
        if at_once:
            self.cancel()
        for task in self._tasks:
            task.superseded = True
        self._pending = work
        self._up_to_date = False
        if not self.busy:
            self._start_pending()

    def cancel(self) -> None:
        self._pending = None
        super().cancel()

    def _start_pending(self) -> None:
        self.fraction_done = 0.0
        if work := self._pending:
            self._pending = None
            self.start(functools.partial(self._solve, work))
        self.changed.emit()

    def _solve(self, work: Callable[[Task, str], object], task: Task) -> None:
        warn = functools.partial(task.post, self.noticed.emit)
        result = with_cpu_fallback(functools.partial(work, task), self.backend, warn)
        task.post(self._deliver, task, result, task.seconds)

    def _deliver(self, task: Task, result: object, seconds: float) -> None:
        self._up_to_date = not task.superseded
        self.seconds = seconds
        self.produced.emit(result)

    def _fail(self, task: Task, error: Exception) -> None:
        if not (task.superseded or task.cancelled.is_set()):
            super()._fail(task, error)

    def _record_progress(self, done: int, total: int) -> None:
        self.fraction_done = max(self.fraction_done, done / total)


class Opener(Worker):
    """Reads for the latest request. Each gets its own thread, so that a stuck file blocks nothing."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, "open")
        self._threads: list[threading.Thread] = []

    @property
    def busy(self) -> bool:
        return any(not task.cancelled.is_set() for task in self._tasks)

    def open(
        self,
        read: Callable[[Task], Result],
        done: Callable[[Result], object],
        discard: Callable[[Result], object] = _ignore,
    ) -> None:
        """Cancel the earlier requests and start this one. If it is cancelled, `discard` gets its result."""

        def job(task: Task) -> Result:
            result = read(task)
            if task.cancelled.is_set():  # Not left to the GUI thread, whose event loop may have ended.
                discard(result)
                raise Cancelled("it was cancelled")
            return result

        def deliver(result: Result) -> None:
            if started.cancelled.is_set():
                discard(result)
            else:
                done(result)

        self.cancel()
        started = self.start(job, deliver)

    def join(self) -> None:
        for thread in self._threads:
            thread.join(_STUCK_SECONDS)

    def _submit(self, run: Callable[[], None]) -> None:
        thread = threading.Thread(target=run, name=self._thread_name, daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _fail(self, task: Task, error: Exception) -> None:
        if not task.cancelled.is_set():
            super()._fail(task, error)


class Stoppable(Protocol):
    def stop(self) -> None:
        """Ask the threads to end, without blocking."""

    def join(self) -> None:
        """After `stop`, block until the threads have ended."""


Member = TypeVar("Member", bound=Stoppable)


class ThreadGroup(QObject):
    """All that runs threads for one tab. Members are stopped and joined in reverse order of addition."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._members: list[Stoppable] = []

    def worker(self, name: str) -> Worker:
        return self.add(Worker(self, name))

    def runner(self, name: str, backend: str) -> Runner:
        return self.add(Runner(self, name, backend))

    def opener(self) -> Opener:
        return self.add(Opener(self))

    def add(self, member: Member) -> Member:
        """Add something that has threads of its own, such as a player."""
        self._members.append(member)
        return member

    def stop(self) -> None:
        with contextlib.ExitStack() as stack:  # If one member raises, the others must still stop.
            for member in self._members:
                stack.callback(member.stop)

    def join(self) -> None:
        for member in reversed(self._members):
            member.join()
