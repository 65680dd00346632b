"""Growing a volume's known voxels into its gaps."""

from typing import Any

import numpy as np
from numba import prange

from echolume.cpu.threads import threaded_kernel

_FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))


@threaded_kernel
def grow(source: Any, target: Any) -> None:
    """A voxel that is not finite gets the mean of its finite neighbours, if it has any."""
    depth, rows, columns = source.shape
    for line in prange(depth * rows):
        k, j = np.intp(line) // rows, np.intp(line) % rows
        for i in range(columns):
            target[k, j, i] = source[k, j, i]
            if np.isfinite(source[k, j, i]):
                continue
            total, count = 0.0, 0
            for dk, dj, di in _FACES:
                if 0 <= k + dk < depth and 0 <= j + dj < rows and 0 <= i + di < columns:
                    neighbour = source[k + dk, j + dj, i + di]
                    if np.isfinite(neighbour):
                        total, count = total + neighbour, count + 1
            if count:
                target[k, j, i] = total / count
