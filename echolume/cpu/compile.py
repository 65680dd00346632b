"""The one way in which CPU kernels are compiled."""

import contextlib
import os
import threading
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching

from echolume.folders import check_writable


def _ensure_cache_path(locator: Any) -> None:
    """Numba's own test uses `tempfile`, which on Windows would never return under Program Files."""
    folder = Path(locator.get_cache_path())
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder)


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": _ensure_cache_path})
        for locator in caching.CompileResultCacheImpl._locator_classes
    )


class KernelCache(caching.FunctionCache):
    """Making one raises `RuntimeError` if no folder is writable."""

    _impl_class = _Storage

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """Numba loads and saves inside this."""
        try:
            yield
        except Exception:  # A full disk, or whatever unpickling a damaged file raises.
            # The index is written first, so it may now name a file that holds an older kernel's code.
            with contextlib.suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def kernel(
    *, parallel: bool = False, inner: bool = False, inline: bool = False, sums: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    An `inner` kernel is called by other kernels only and allocates nothing. It skips reference counting,
    and is stored as part of its caller. With `sums`, additions may be reordered, so that they vectorise.
    """
    options = {
        "nogil": True,
        "parallel": parallel,
        "forceinline": inline,
        # Without a check for division by zero, loops that divide can be vectorised.
        "error_model": "numpy",
        # Otherwise fused multiply-add only: the rounding tricks rely on the order of operations.
        "fastmath": {"contract", "reassoc"} if sums else {"contract"},
    }

    def compiled(function: Callable[..., Any]) -> Any:
        if inner:
            return numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
        dispatcher = numba.njit(**options)(function)
        with contextlib.suppress(RuntimeError):  # No folder is writable, so compile in each process.
            dispatcher._cache = KernelCache(function)
        return dispatcher

    return compiled


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, so that every input shares one compiled signature."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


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
