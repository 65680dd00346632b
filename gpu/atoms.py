"""The twin of cpu/atoms.py."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import load_kernel


def unit_rows(matrix: Any, multiple: int = 1) -> tuple[Any, Any, bool]:
    """The rows, with zero ones up to a `multiple`; the float64 lengths they had; whether all are finite."""
    length, count = matrix.shape
    padded = -(-count // multiple) * multiple
    rows, lengths = cupy.ndarray((padded, length), matrix.dtype), cupy.ndarray((padded,))
    # The kernel raises this flag in the host's own memory, which is quicker than a reduction and a download.
    flag = cupy.cuda.alloc_pinned_memory(1)
    raised = memoryview(flag).cast("B")
    raised[0] = 0
    strides = (np.int64(stride // matrix.itemsize) for stride in matrix.strides)
    arguments = matrix, *strides, *map(np.int32, (length, count, padded)), rows, lengths, np.uint64(flag.ptr)
    load_kernel("atoms", "unit_rows", REAL=matrix.dtype)((-(-padded // 32),), (32, 32), arguments)
    cupy.cuda.get_current_stream().synchronize()
    return rows, lengths, not raised[0]
