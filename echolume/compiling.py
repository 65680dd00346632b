"""Waits for a compiler: knowing when one really runs, and leaving the wait early.

A compiler cannot be interrupted. So for work that can be cancelled it runs on a thread of its own, and the
waiting thread raises `Cancelled` and cleans up as usual. The compiler goes on until it is done.
"""

import atexit
import contextlib
import functools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from types import ModuleType
from typing import ParamSpec, TypeVar

from echolume.errors import Cancelled

NOTICE = "Compiling for first use. This can take a minute."
THREAD_NAME = "compiler"

_POLL_SECONDS = 0.02
_SHORTEST_SECONDS = 0.3  # A shorter wait is not announced.
_PAUSE_SECONDS = 0.8  # Waits with a shorter pause between them count as one.

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _State:
    """What compiles and what waits, in the whole process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.storing = threading.RLock()
        self.compilers = 0
        self.waiters = 0
        self.changed = -math.inf  # When the process last began or ceased to wait.
        self.waited = 0.0  # Seconds before that, since the last long pause.

    @property
    def waiting(self) -> bool:
        return self.compilers > 0 and self.waiters > 0

    def add(self, *, compilers: int = 0, waiters: int = 0) -> None:
        with self.lock:
            was_waiting = self.waiting
            self.compilers += compilers
            self.waiters += waiters
            if self.waiting != was_waiting:
                now = time.monotonic()
                if was_waiting:
                    self.waited += now - self.changed
                elif now - self.changed > _PAUSE_SECONDS:
                    self.waited = 0.0
                self.changed = now


class _Caller(threading.local):
    is_cancelled: Callable[[], bool] | None = None


_state = _State()
_caller = _Caller()


def notice_is_due() -> bool:
    """Return whether to show `NOTICE` now. It stays true from one kernel to the next."""
    with _state.lock:
        seconds = time.monotonic() - _state.changed
        if _state.waiting:
            return _state.waited + seconds >= _SHORTEST_SECONDS
        return _state.waited >= _SHORTEST_SECONDS and seconds <= _PAUSE_SECONDS


@contextlib.contextmanager
def compiler_running() -> Iterator[None]:
    """Mark a block in which a compiler runs. Loading from a cache is not one."""
    state = _state
    state.add(compilers=1)
    try:
        yield
    finally:
        state.add(compilers=-1)


@functools.cache
def watch_numba() -> None:
    """Have Numba mark its compilations."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _state.add(compilers=1)

        def on_end(self, _: event.Event) -> None:
            _state.add(compilers=-1)

    event.register("numba:compile", Listener())


def watch_cupy(compiler: ModuleType) -> None:
    """Mark the runs of NVRTC in `cupy.cuda.compiler`, for our kernels and for CuPy's own."""
    # This step comes after the cache has missed, and needs no device, so any thread can take it.
    if program := getattr(compiler, "_NVRTCProgram", None):
        program.compile = cancellable(compiler_running()(program.compile))


def storing() -> contextlib.AbstractContextManager[object]:
    """Mark a block that writes to a cache. `exit_if_compiling` lets it finish."""
    return _state.storing


@contextlib.contextmanager
def cancelled_when(is_cancelled: Callable[[], bool] | None) -> Iterator[None]:
    """In this block and thread, a wait for a compiler raises `Cancelled` once `is_cancelled()` is true."""
    earlier = _caller.is_cancelled
    _caller.is_cancelled = is_cancelled
    try:
        yield
    finally:
        _caller.is_cancelled = earlier


def inherit_cancellation() -> Callable[[], None]:
    """Return a thread pool's `initializer`, which extends this thread's `cancelled_when` to the pool."""
    return functools.partial(setattr, _caller, "is_cancelled", _caller.is_cancelled)


def cancellable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Wrap a function that may compile or wait for a compiler, and that any thread can run."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        work = functools.partial(function, *arguments, **keywords)
        # A compiler's own thread must not count: whoever started it may have left.
        waiters = int(threading.current_thread().name != THREAD_NAME)
        _state.add(waiters=waiters)
        try:
            return work() if _caller.is_cancelled is None else _on_own_thread(work)
        finally:
            _state.add(waiters=-waiters)

    return call


def exit_if_compiling(status: int) -> None:
    """End the process now if a cancelled wait has left a compiler running. Python would wait for it.

    All other work must have ended.
    """
    if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
        with _state.storing:
            atexit._run_exitfuncs()  # They remove temporary files.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with contextlib.suppress(OSError):
                    stream.flush()
            os._exit(status)


def _check() -> None:
    if _caller.is_cancelled is not None and _caller.is_cancelled():
        raise Cancelled("it was cancelled")


def _on_own_thread(work: Callable[[], Result]) -> Result:
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    _check()
    # Not a daemon: unloading a compiler's library while it runs would crash.
    thread = threading.Thread(target=run, name=THREAD_NAME, daemon=False)
    try:
        thread.start()
    except RuntimeError:  # The system refused another thread.
        return work()
    while not wait([outcome], _POLL_SECONDS).done:
        _check()
    thread.join()
    return outcome.result()


def _forget_other_threads() -> None:
    global _state
    _state = _State()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
