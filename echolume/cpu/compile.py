"""Compiling CPU kernels, caching their machine code, and running them on Numba's thread pool."""

import contextlib
import os
import threading
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import caching

from echolume.folders import check_writable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_lock = threading.Lock()
_forked = False


def _ensure_cache_path(locator: caching._CacheLocator) -> None:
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
    """Numba's cache, whose errors cost only a compilation. Raises `RuntimeError` if no folder is writable."""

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
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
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

    def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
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


def threaded_kernel(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """A kernel whose `prange` loops run on the pool. A forked child gets a serial twin, compiled for it."""
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__qualname__}_serial"  # The cache on disk goes by name.
    parallel = kernel(parallel=True)(function)
    serial = kernel()(twin)

    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        with _lock:  # Numba's portable pool aborts if two threads enter it.
            chosen = serial if _forked else parallel
            chosen(*arguments, **keywords)

    return run


def thread_count() -> int:
    """How many threads a kernel may use."""
    return 1 if _forked else numba.get_num_threads()


def _stop_using_pool() -> None:
    # GNU OpenMP kills a forked child that enters the pool.
    global _lock, _forked
    _lock = threading.Lock()
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_using_pool)
