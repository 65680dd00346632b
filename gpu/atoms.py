"""The twin of cpu/atoms.py."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import load_kernel


def unit_rows(matrix: Any, multiple: int = 1) -> tuple[Any, Any]:
    """The rows, with zero ones up to a `multiple`, and the float64 lengths they had: NaN unless finite."""
    length, count = matrix.shape
    padded = -(-count // multiple) * multiple
    rows, lengths = cupy.empty((padded, length), matrix.dtype), cupy.empty(padded)
    strides = (np.int64(stride // matrix.itemsize) for stride in matrix.strides)
    arguments = matrix, *strides, *map(np.int32, (length, count, padded)), rows, lengths
    load_kernel("atoms", "unit_rows", REAL=matrix.dtype)((-(-padded // 32),), (32, 32), arguments)
    return rows, lengths
