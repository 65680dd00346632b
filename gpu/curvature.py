"""The mean-curvature speed H from B-spline coefficients. See the CPU's twin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echolume.gpu.compile import grid_over, load_kernel

_TILE, _THREADS = (32, 16), 128  # As in the kernel.
_BLOCKS_WANTED = 512


def add_curvature(
    storage: Any,
    extent: tuple[int, ...],
    corner: tuple[int, ...],
    stencil: np.ndarray,
    updates: Sequence[tuple[Any, Any, float]],
) -> None:
    real, shape = storage.dtype, updates[0][0].shape
    kernel = load_kernel("curvature", "add_curvature", REAL=real, UPDATES=len(updates))
    across, down = grid_over(shape[2], shape[1], _TILE)
    # A block reads four planes more than it writes, so it takes as many as leave the GPU enough blocks.
    planes = min(max(across * down * shape[0] // _BLOCKS_WANTED, 8), 64)
    arguments = [storage, np.int64(storage.shape[1] * storage.shape[2])]
    arguments += [_struct(np.array(triple[::-1], np.int32)) for triple in (extent, corner, shape)]
    arguments += [np.int32(planes), _struct(stencil)]
    for target, base, weight in (updates[0], updates[-1]):
        arguments += [target, base, real.type(weight)]
    kernel((across * down * -(-shape[0] // planes),), (_THREADS,), tuple(arguments))


def _struct(fields: np.ndarray) -> np.ndarray:
    """CuPy passes a host array of one element by value."""
    return fields.view(f"V{fields.nbytes}")
