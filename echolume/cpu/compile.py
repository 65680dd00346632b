"""Declaring CPU kernels, which Numba compiles on first use."""

import contextlib
from collections.abc import Callable
from types import FunctionType
from typing import TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import caching
from numba.core.registry import CPUDispatcher

from echolume import compiling
from echolume.cpu.cache import KernelCache
from echolume.cpu.pipeline import KernelCompiler, compiling_kernels
from echolume.cpu.pool import is_usable, run_on_pool
from echolume.cpu.second_process import wait_for_helper

Result = TypeVar("Result")

compiling.watch_numba()


class Kernel(CPUDispatcher):
    """A kernel as other kernels call it. It is stored as part of its caller."""

    def get_call_template(self, arguments: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> object:
        # Numba would compile it again for each constant that it is called with.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class _EntryKernel(Kernel):
    """A kernel as Python calls it."""

    called: Kernel

    @property
    def _numba_type_(self) -> types.Type:
        return types.Dispatcher(self.called)

    _compile_for_args = compiling.cancellable(CPUDispatcher._compile_for_args)

    def compile(self, signature: object) -> object:
        numba.get_num_threads()  # This loads the pool, whose functions the machine code may name.
        wait_for_helper(self.full_name)
        with compiling_kernels():
            return super().compile(signature)

    @property
    def full_name(self) -> str:
        return f"{self.py_func.__module__}.{self.py_func.__name__}"


def kernel(
    *,
    inner: bool = False,
    inline: bool = False,
    sums: bool = False,
    exact: bool = False,
    allocates: bool = True,
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    An `inner` kernel is called by other kernels only, and allocates nothing. Without allocations, reference
    counting is skipped. With `sums`, additions may be reordered, so that they vectorise. An `exact`
    kernel rounds every operation, as NumPy does.
    """
    options = {
        "nopython": True,
        "nogil": True,
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates and not inner,
        # Without a check for division by zero, loops that divide can be vectorised.
        "error_model": "numpy",
        # Otherwise fused multiply-add only: the rounding tricks rely on the order of operations.
        "fastmath": False if exact else {"contract", "reassoc"} if sums else {"contract"},
    }

    def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
        called = Kernel(function, {}, options | {"no_cpython_wrapper": True}, pipeline_class=KernelCompiler)
        # An inner kernel needs no cache, but making one reads its module before an upgrade can replace that.
        cache = caching.NullCache()
        with contextlib.suppress(OSError, KeyError, AttributeError):  # Without a source, nothing is kept.
            cache = KernelCache(cast(FunctionType, function))
        if inner:
            return called
        entry = _EntryKernel(function, {}, options, pipeline_class=KernelCompiler)
        entry.called = called
        entry._cache = cache
        return entry

    return compiled


def threaded(body: Callable[..., None]) -> Callable[..., None]:
    """Turn the kernel `body(index, ...)` into `(count, ...)`, which runs it for each index below `count`.

    Each thread gets one run of neighbouring indices. Python and other kernels can both call the result.
    """
    assert isinstance(body, Kernel)

    def run(count: int, *arguments: object) -> None:
        run_on_pool(body, count, arguments)

    run.__module__ = body.py_func.__module__
    run.__name__ = run.__qualname__ = f"{body.py_func.__name__}_threaded"
    run.__code__ = run.__code__.replace(co_name=run.__name__)  # For profilers.
    return kernel(allocates=False)(run)


def was_never_compiled(function: Callable[..., object]) -> bool:
    """Tell whether this is a kernel's first use since installing, in a place where its code can be kept."""
    assert isinstance(function, _EntryKernel)
    return (
        not function.overloads and isinstance(function._cache, KernelCache) and function._cache.awaits_code()
    )


def compile_backwards(job: Callable[[], object]) -> None:
    """Be the helper of `second_process`: print each kernel's name, and compile it. None is run."""
    calls: dict[_EntryKernel, tuple[object, ...]] = {}

    def record(entry: _EntryKernel, *arguments: object) -> Callable[..., None]:
        calls.setdefault(entry, arguments)
        return lambda *_: None

    _EntryKernel._compile_for_args = record  # type: ignore[assignment]
    job()
    for entry, arguments in reversed(calls.items()):
        print(entry.full_name, flush=True)
        CPUDispatcher._compile_for_args(entry, *arguments)


def thread_count() -> int:
    """How many threads a kernel may use."""
    return numba.get_num_threads() if is_usable() else 1


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, so that every input shares one compiled signature."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
