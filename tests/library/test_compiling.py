"""Knowing when work waits for a compiler, and leaving the wait."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from echolume import compiling
from echolume.errors import Cancelled
from echolume.formats.file_errors import errors_prefixed
from support.held_compiler import HeldCompiler


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only when a test says so."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(compiling, "time", clock)
    for thread in threading.enumerate():  # An earlier test may have left one.
        if thread.name == compiling.THREAD_NAME:
            thread.join()
    monkeypatch.setattr(compiling, "_state", compiling._State())
    return clock


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def held(tmp_path, pool):
    with HeldCompiler(tmp_path) as held:
        yield held


def until_set(event, function, *arguments):
    with compiling.cancelled_when(event.is_set), errors_prefixed("a file"):
        return function(*arguments)


def test_a_compilation_is_a_wait_and_a_load_from_the_cache_is_not(held, pool, clock, capfd, monkeypatch):
    result = pool.submit(held.kernel, 4)
    assert held.reached.wait(60)
    clock.now += 1
    assert compiling.notice_is_due()
    held.release()
    assert result.result() == 8
    clock.now += 10
    assert not compiling.notice_is_due()

    cached = held.import_kernel()
    load = cached._cache.load_overload

    def load_slowly(*arguments):
        clock.now += 10
        return load(*arguments)

    monkeypatch.setattr(cached._cache, "load_overload", load_slowly)
    assert cached(5) == 10
    assert clock.now == 21 and not compiling.notice_is_due()
    assert capfd.readouterr() == ("", "")


def test_short_waits_add_up_and_the_notice_stays_between_them(clock):
    @compiling.cancellable
    @compiling.compiler_running()
    def compile_briefly():
        clock.now += 0.2

    due = []
    for pause in (0.1, 0.5, 0.5, 5, 0.1):
        compile_briefly()
        clock.now += pause
        due.append(compiling.notice_is_due())
    assert due == [False, True, True, False, False]


def test_a_cancelled_wait_ends_while_the_compiler_goes_on(held, pool, clock):
    cancel = threading.Event()
    result = pool.submit(until_set, cancel, held.kernel, 4)
    assert held.reached.wait(60)
    cancel.set()
    with pytest.raises(Cancelled):
        result.result(60)
    clock.now += 10
    assert not compiling.notice_is_due()  # Nothing waits for it.
    held.release()
    assert held.kernel(3) == 6
    assert sum(held.kernel.stats.cache_misses.values()) == 1


def test_a_wait_for_another_jobs_compilation_counts_and_can_be_cancelled(held, pool, clock):
    for _ in range(2):  # The second job finds the compiler that the first has left.
        cancel = threading.Event()
        result = pool.submit(until_set, cancel, held.import_kernel(), 4)
        assert held.reached.wait(60)
        clock.now += 10
        while not compiling.notice_is_due():
            assert not result.done()
            time.sleep(0.01)
            clock.now += 1
        cancel.set()
        with pytest.raises(Cancelled):
            result.result(60)


def test_the_compilers_errors_reach_the_caller(held):
    held.release()
    with compiling.cancelled_when(lambda: False), pytest.raises(Exception, match="nopython"):
        held.kernel(None)


def test_nvrtc_is_a_compiler_too(pool, clock):
    reached, released, cancel = (threading.Event() for _ in range(3))

    class Program:
        def compile(self, options):
            reached.set()
            released.wait(60)
            return f"code with {options}"

    compiling.watch_cupy(SimpleNamespace(_NVRTCProgram=Program))
    result = pool.submit(until_set, cancel, Program().compile, "-O3")
    assert reached.wait(60)
    clock.now += 1
    assert compiling.notice_is_due()
    cancel.set()
    with pytest.raises(Cancelled):
        result.result(60)
    released.set()
    assert until_set(threading.Event(), Program().compile, "-O3") == "code with -O3"
    while compiling._state.compilers:
        time.sleep(0.01)
