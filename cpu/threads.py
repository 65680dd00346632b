"""Safe use of Numba's thread pool."""

import os
import threading

import numba

_lock = threading.Lock()
_forked = False


def pool_lock() -> threading.Lock:
    """Hold this around parallel kernels: Numba's portable pool aborts if two threads enter it."""
    return _lock


def thread_count() -> int:
    """How many threads a kernel may use. With one, it must stay out of the pool."""
    return 1 if _forked else numba.get_num_threads()


def _leave_pool_to_parent() -> None:
    # GNU OpenMP kills a forked child that enters the pool.
    global _lock, _forked
    _lock, _forked = threading.Lock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_pool_to_parent)
