"""Sharing a first use's compiling with a second process. Numba compiles on one core only.

The helper lists the kernels that a job calls, and compiles them into the cache from the last one backwards.
This process goes forwards as usual, and finds more and more of them there. Should the helper fail, it only
finds fewer.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from echolume import compiling

# It takes its job before the slow imports, since the sender waits until then. It is short-lived and does no
# linear algebra, so it saves the time for collecting garbage and for Numba's import of BLAS.
_PROGRAM = """
import gc, os, pickle, sys
sys.path[:], job = pickle.load(sys.stdin.buffer)
gc.disable()
os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.modules["scipy.linalg"] = None
from echolume.cpu.compile import compile_backwards
compile_backwards(pickle.loads(job))
"""


class _Helper:
    def __init__(self, job: Callable[[], object]) -> None:
        self._changed = threading.Condition()
        self._compiling = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._thread = threading.Thread(target=self._follow, args=(job,), name="compile helper", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self._process.kill()
            self._process.communicate()
            raise

    def _follow(self, job: Callable[[], object]) -> None:
        try:
            with contextlib.suppress(OSError), self._process as process:
                assert process.stdin and process.stdout
                pickle.dump((sys.path, pickle.dumps(job)), process.stdin)
                process.stdin.close()
                for line in process.stdout:
                    self._note(line.decode(errors="replace").strip())
        finally:
            self._note("")

    def _note(self, name: str) -> None:
        with self._changed:
            self._compiling = name
            self._changed.notify_all()

    def wait_for(self, name: str) -> None:
        with self._changed:
            if self._compiling == name:
                with compiling.compiler_running():
                    self._changed.wait_for(lambda: self._compiling != name)

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._thread.join()


_helpers: list[_Helper] = []  # The latest one, if any.


def start_helper(job: Callable[[], object]) -> _Helper | None:
    """Have the kernels that `job` calls compiled, unless a helper is at work. It ends when it is done.

    `job` can be pickled, and needs none of the kernels' results.
    """
    is_busy = any(helper.is_running() for helper in _helpers)
    # In a program that embeds Python, the executable may be that program.
    if not is_busy and Path(sys.executable or "").name.lower().startswith("python"):
        with contextlib.suppress(OSError, RuntimeError):  # The system refused a process or a thread.
            helper = _Helper(job)
            _helpers[:] = [helper]
            return helper
    return None


@contextlib.contextmanager
def helped_to_compile(job: Callable[[], object]) -> Iterator[None]:
    """Like `start_helper`, for a job that calls the same kernels as this block. The helper ends with it."""
    helper = start_helper(job)
    try:
        yield
    finally:
        if helper:
            helper.stop()


def wait_for_helper(name: str) -> None:
    """Return once no helper is compiling the kernel of this name."""
    for helper in _helpers.copy():
        helper.wait_for(name)


@atexit.register
def _stop_helpers() -> None:
    for helper in _helpers.copy():
        helper.stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.clear)
