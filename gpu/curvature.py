"""The mean-curvature speed H from B-spline coefficients. See the CPU's twin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echolume.gpu.compile import grid_over, load_kernel

_TUNING = {"WARPS": 4, "ROWS": 2, "BLOCKS": 4, "UNROLL": 1}
_PLANES = 32


def add_curvature(
    storage: Any,
    extent: tuple[int, ...],
    corner: tuple[int, ...],
    stencil: np.ndarray,
    updates: Sequence[tuple[Any, Any, float]],
) -> None:
    real, shape = storage.dtype, updates[0][0].shape
    kernel = load_kernel("curvature", "add_curvature", REAL=real, UPDATES=len(updates), **_TUNING)
    across, down = grid_over(shape[2], shape[1], (32, _TUNING["WARPS"] * _TUNING["ROWS"]))
    arguments = [storage, np.int64(storage.shape[1] * storage.shape[2])]
    arguments += [_struct(np.array(triple[::-1], np.int32)) for triple in (extent, corner, shape)]
    arguments += [np.int32(_PLANES), _struct(stencil)]
    for target, base, weight in (updates[0], updates[-1]):
        arguments += [target, base, real.type(weight)]
    kernel((across * down * -(-shape[0] // _PLANES),), (32 * _TUNING["WARPS"],), tuple(arguments))


def _struct(fields: np.ndarray) -> np.ndarray:
    """CuPy passes a host array of one element by value."""
    return fields.view(f"V{fields.nbytes}")
