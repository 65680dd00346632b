"""The one way in which CPU kernels are compiled."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from echolume.cpu.cache import KernelCache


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
