"""Rounding that gives the same answer on the CPU and the GPU."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from echolume.cpu.simd import Vector, rint

# Adding and subtracting these rounds a double to a multiple of 2**-36 and of 2**-28.
GRADIENT_SNAP = 1.5 * 2**16
PIXEL_SNAP = 1.5 * 2**24


def nearest(value: Any, snap: float) -> Any:
    """Round a number or a vector, half to even. For use in kernels only.

    Ramps and steps give values that lie exactly half way. The two solvers miss them by different
    rounding errors, so a double is first put back on the half.
    """
    raise TypeError("nearest() can only be called from a kernel")


@overload(nearest, strict=False, jit_options={"forceinline": True})
def _compiled_nearest(value: Any, snap: Any) -> Any:
    to_whole = rint if isinstance(value, Vector) else np.rint
    if getattr(value, "dtype", value) == types.float64:
        return lambda value, snap: to_whole((value + snap) - snap)
    return lambda value, snap: to_whole(value)
