"""The twin of cpu/omp_batch.py."""

import functools
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cublas

from echolume.gpu.compile import load_kernel
from echolume.gpu.device import processor_count

_WARPS = 4
_MOST_SHARED = 48 * 1024
_MOST_SCRATCH = 1 << 28
_ONE_AND_ZERO = {np.dtype(real): np.array([1, 0], real) for real in "fd"}


def _products(rows: Any, atoms: Any) -> Any:
    """`rows @ atoms.T` of contiguous arrays. CuPy's `dot` takes longer to call than a small batch to run."""
    (count, m), n, factors = rows.shape, len(atoms), _ONE_AND_ZERO[atoms.dtype]
    products, one = cupy.ndarray((count, n), atoms.dtype), factors.ctypes.data
    multiply = cublas.sgemm if atoms.itemsize == 4 else cublas.dgemm
    layout = cupy.cuda.device.get_cublas_handle(), cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, n, count, m
    multiply(*layout, one, atoms.data.ptr, m, rows.data.ptr, m, one + atoms.itemsize, products.data.ptr, n)
    return products


class Pursuit:
    """`atoms` are rows of unit length. The Gram matrix is made when it is first asked for."""

    def __init__(self, atoms: Any) -> None:
        self._atoms = atoms
        self.gram: Any = None

    @functools.cached_property
    def _rows(self) -> Any:
        return self._atoms.T.copy(order="C")

    def run(
        self, weights: Any, signals: Any, masks: Any, tolerances: Any, code: Any, *, by_gram: bool
    ) -> None:
        """`masks` may be None. `code` gets a row for each signal."""
        atoms, masked = self._atoms, masks is not None
        (n, m), (batch, limit) = atoms.shape, code.support.shape
        reals, integers = limit * (limit + 1) // 2 + 4 * limit + m, limit + masked * m + -(-n // 32)
        state = -(-(atoms.itemsize * reals + 4 * integers) // 16) * 16  # As the kernel lays it out.
        warps = _WARPS if batch > _WARPS * processor_count() else 1
        in_shared, blocks = warps * state <= _MOST_SHARED, -(-batch // warps)
        if not in_shared:
            blocks = min(blocks, 8 * processor_count(), max(_MOST_SCRATCH // (warps * state), 1))
        scratch = cupy.empty(0 if in_shared else blocks * warps * state, np.uint8)
        if by_gram and self.gram is None:
            self.gram = _products(atoms, atoms)
        rows, starts = (self.gram, _products(signals, atoms)) if by_gram else (self._rows, signals)
        kernel = load_kernel(
            "omp_batch", "pursue", REAL=atoms.dtype, GRAM=by_gram, MASKED=masked, IN_SHARED=in_shared
        )
        inputs = atoms, rows, starts, weights, signals, masks if masked else signals, tolerances
        arguments = *inputs, *map(np.int32, (n, m, batch, limit)), scratch, np.int64(state), *code
        kernel((blocks,), (32 * warps,), arguments, shared_mem=in_shared * warps * state)
