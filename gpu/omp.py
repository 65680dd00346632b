"""The twin of cpu/omp_batch.py."""

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cublas

from echolume.gpu.device import processor_count
from echolume.gpu.launch import load_kernel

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


class BatchPursuit:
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


_THREADS = 1024
_STEPS_A_LAUNCH = 256  # A card that also draws the screen must not be held for long.


class SinglePursuit:
    """`atoms` are rows of unit length."""

    def __init__(self, atoms: Any) -> None:
        n, m = atoms.shape
        self._words = -(-m // 512) * 128
        sizes = tuple(map(np.int32, (n, m, self._words)))
        coded = cupy.empty((n, self._words), np.uint32), cupy.empty(n, np.float32), cupy.empty(n, np.float32)
        load_kernel("omp_single", "quantise", REAL=atoms.dtype)(
            (-(-n // 8),), (256,), (atoms, *sizes, *coded)
        )
        self._dictionary: tuple[Any, ...] = atoms, *coded, *sizes

    def run(
        self, weights: Any, signal: Any, tolerance: Any, code: Any, report: Callable[[int], object] | None
    ) -> None:
        """`signal`, `tolerance` and `code` are a batch's first row. `report` gets the steps done."""
        atoms, limit = self._dictionary[0], code.support.shape[1]
        (n, m), blocks = atoms.shape, processor_count()
        floats = cupy.empty(n, np.float32), cupy.empty(m), cupy.zeros(4 * self._words, np.float32)
        doubles = (
            cupy.empty(size) for size in (limit * (limit + 1) // 2, 2 * limit, 4 * limit + 4, 4 * blocks)
        )
        work, state = (weights.copy(), *floats, *doubles), cupy.zeros(2, np.int32)
        # The function under the RawKernel takes a cooperative launch without the device runtime's library.
        launch = load_kernel("omp_single", "pursue", REAL=atoms.dtype).kernel
        for stop in range(_STEPS_A_LAUNCH, limit + _STEPS_A_LAUNCH, _STEPS_A_LAUNCH):
            problem = *self._dictionary, signal, tolerance, np.int32(limit), np.int32(stop)
            arguments = *problem, *work, cupy.zeros(2, np.uint32), state, *code
            launch((blocks,), (_THREADS,), arguments, enable_cooperative_groups=True)
            if report:
                report(int(state[0]))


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


_rescale = cupy.ElementwiseKernel(
    "int32 atom, raw float64 signal_lengths, raw float64 atom_lengths, int64 room",
    "T value",
    "if (atom >= 0) value = value * (signal_lengths[i / room] / atom_lengths[atom])",
    "rescale_code",
)
_scatter = cupy.ElementwiseKernel(
    "int32 atom, T value, int64 room, int64 size",
    "raw T dense",
    "if (atom >= 0) dense[i / room * size + atom] = value",
    "scatter_code",
)


def rescale(support: Any, values: Any, signal_lengths: Any, atom_lengths: Any) -> None:
    _rescale(support, signal_lengths, atom_lengths, support.shape[1], values)


def scatter(support: Any, values: Any, size: int) -> Any:
    dense = cupy.zeros((len(support), size), values.dtype)
    _scatter(support, values, support.shape[1], size, dense)
    return dense
