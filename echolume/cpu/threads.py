"""Safe use of Numba's thread pool."""

import os
import threading
import types
from collections.abc import Callable
from typing import Any

import numba

from echolume.cpu.compile import kernel

_lock = threading.Lock()
_forked = False


def threaded_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel whose `prange` loops run on the pool. A forked child gets a serial twin, compiled for it."""
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__qualname__}_serial"  # The cache on disk goes by name.
    parallel, serial = kernel(parallel=True)(function), kernel()(twin)

    def run(*arguments: Any) -> None:
        with _lock:  # Numba's portable pool aborts if two threads enter it.
            (serial if _forked else parallel)(*arguments)

    return run


def thread_count() -> int:
    """How many threads a kernel may use."""
    return 1 if _forked else numba.get_num_threads()


def _leave_pool_to_parent() -> None:
    # GNU OpenMP kills a forked child that enters the pool.
    global _lock, _forked
    _lock, _forked = threading.Lock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_pool_to_parent)
