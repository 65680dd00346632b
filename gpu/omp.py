"""The launches of orthogonal matching pursuit. See `echolume.contract.omp`."""

import functools
from collections.abc import Callable

import cupy
import numpy as np
from cupy.cuda import cublas

from echolume.array_types import Array
from echolume.contract.omp import Batch, CodeRows, Goal, UnitRows
from echolume.gpu.device import processor_count
from echolume.gpu.launch import load_kernel
from echolume.gpu.transfers import POOLED_BYTES, downloads, upload

__all__ = [
    "BatchPursuit",
    "ComplexBatchPursuit",
    "SinglePursuit",
    "dense_on_host",
    "pursue_nonnegative",
    "rescale",
    "scatter",
    "unit_rows",
    "upload",
]

_WARPS = 4
_MOST_SHARED = 48 * 1024
_MOST_SCRATCH = 1 << 28
_ONE_AND_ZERO = {np.dtype(real): np.array([1, 0], real) for real in "fd"}
_THREADS = 1024
_STEPS_A_LAUNCH = 256  # A card that also draws the screen must not be held for long.


def _products(rows: cupy.ndarray, atoms: cupy.ndarray) -> cupy.ndarray:
    """`rows @ atoms.T` of contiguous arrays. CuPy's `dot` takes longer to call than a small batch to run."""
    count, m = rows.shape
    n = len(atoms)
    products = cupy.ndarray((count, n), atoms.dtype)
    one = _ONE_AND_ZERO[atoms.dtype].ctypes.data
    multiply = cublas.sgemm if atoms.itemsize == 4 else cublas.dgemm
    layout = cupy.cuda.device.get_cublas_handle(), cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, n, count, m
    multiply(*layout, one, atoms.data.ptr, m, rows.data.ptr, m, one + atoms.itemsize, products.data.ptr, n)
    return products


class BatchPursuit:
    def __init__(self, atoms: cupy.ndarray) -> None:
        self._atoms = atoms
        self.gram: cupy.ndarray | None = None

    @functools.cached_property
    def _rows(self) -> cupy.ndarray:
        return self._atoms.T.copy(order="C")

    def run(self, weights: Array, batch: Batch, code: CodeRows, *, by_gram: bool) -> None:
        atoms = self._atoms
        signals = batch.signals
        masked = batch.masks is not None
        n, m = atoms.shape
        count, limit = code.support.shape
        reals = limit * (limit + 1) // 2 + 4 * limit + m
        integers = limit + (m if masked else 0) + -(-n // 32)
        state = -(-(atoms.itemsize * reals + 4 * integers) // 16) * 16  # As the kernel lays it out.
        warps = _WARPS if count > _WARPS * processor_count() else 1
        in_shared = warps * state <= _MOST_SHARED
        blocks = -(-count // warps)
        if not in_shared:
            blocks = min(blocks, 8 * processor_count(), max(_MOST_SCRATCH // (warps * state), 1))
        scratch = cupy.empty(0 if in_shared else blocks * warps * state, np.uint8)
        if by_gram and self.gram is None:
            self.gram = _products(atoms, atoms)
        rows, starts = (self.gram, _products(signals, atoms)) if by_gram else (self._rows, signals)
        kernel = load_kernel(
            "omp_batch", "pursue", REAL=atoms.dtype, GRAM=by_gram, MASKED=masked, IN_SHARED=in_shared
        )
        inputs = atoms, rows, starts, weights, signals, batch.masks if masked else signals, batch.tolerances
        arguments = *inputs, *map(np.int32, (n, m, count, limit)), scratch, np.int64(state), *code
        kernel((blocks,), (32 * warps,), arguments, shared_mem=warps * state if in_shared else 0)


class ComplexBatchPursuit:
    def __init__(self, atoms: cupy.ndarray) -> None:
        self._atoms = atoms
        self._conjugates = atoms.conj().T
        self._gram = cupy.ascontiguousarray(atoms @ self._conjugates)

    def run(self, weights: Array, batch: Batch, code: CodeRows) -> None:
        atoms = self._atoms
        n, m = atoms.shape
        count, limit = code.support.shape
        state = -(-(atoms.itemsize * (limit * (limit + 3) + m) + 4 * limit + n) // 16) * 16
        blocks = min(-(-count // _WARPS), 8 * processor_count(), max(_MOST_SCRATCH // (_WARPS * state), 1))
        scratch = cupy.empty(blocks * _WARPS * state, np.uint8)
        starts = cupy.ascontiguousarray(batch.signals @ self._conjugates)
        inputs = atoms, self._gram, starts, weights, batch.signals, batch.tolerances
        arguments = *inputs, *map(np.int32, (n, m, count, limit)), scratch, np.int64(state), *code
        load_kernel("omp_complex", "pursue", REAL=weights.dtype)((blocks,), (32 * _WARPS,), arguments)


class SinglePursuit:
    def __init__(self, atoms: cupy.ndarray) -> None:
        n, m = atoms.shape
        self._words = -(-m // 512) * 128
        sizes = tuple(map(np.int32, (n, m, self._words)))
        coded = cupy.empty((n, self._words), np.uint32), cupy.empty(n, np.float32), cupy.empty(n, np.float32)
        load_kernel("omp_single", "quantise", REAL=atoms.dtype)(
            (-(-n // 8),), (256,), (atoms, *sizes, *coded)
        )
        self._atoms = atoms
        self._dictionary = atoms, *coded, *sizes

    def run(
        self, weights: Array, batch: Batch, code: CodeRows, report: Callable[[int], object] | None
    ) -> None:
        atoms = self._atoms
        limit = code.support.shape[1]
        n, m = atoms.shape
        blocks = processor_count()
        floats = cupy.empty(n, np.float32), cupy.empty(m), cupy.zeros(4 * self._words, np.float32)
        doubles = (
            cupy.empty(size) for size in (limit * (limit + 1) // 2, 2 * limit, 4 * limit + 4, 4 * blocks)
        )
        work = (weights.copy(), *floats, *doubles)
        state = cupy.zeros(2, np.int32)
        # The function under the RawKernel takes a cooperative launch without the device runtime's library.
        launch = load_kernel("omp_single", "pursue", REAL=atoms.dtype).kernel
        for stop in range(_STEPS_A_LAUNCH, limit + _STEPS_A_LAUNCH, _STEPS_A_LAUNCH):
            problem = *self._dictionary, batch.signals, batch.tolerances, np.int32(limit), np.int32(stop)
            arguments = *problem, *work, cupy.zeros(2, np.uint32), state, *code
            launch((blocks,), (_THREADS,), arguments, enable_cooperative_groups=True)
            if report:
                report(int(state[0]))


def pursue_nonnegative(atoms: Array, weights: Array, goal: Goal, batch: Batch, code: CodeRows) -> None:
    n, m = atoms.shape
    count, width = code.support.shape
    rows = goal.capacity + 1
    few = count < 2 * processor_count()
    threads = (512 if atoms.size > 1 << 16 else 128) if few else (128 if atoms.size > 1 << 16 else 32)
    state = rows * (m + n + 5 + threads // 32) + 3 * n + m  # Doubles, as the kernel lays them out.
    blocks = min(count, 512 // threads * processor_count(), max(_MOST_SCRATCH // (8 * state), 1))
    masked = batch.masks is not None
    inputs = atoms, weights, batch.signals, batch.masks if masked else batch.signals, batch.tolerances
    sizes = map(np.int32, (n, m, count, width, goal.limit, goal.spare, goal.capacity))
    arguments = (
        *inputs,
        *sizes,
        np.float64(goal.noise_gain),
        cupy.empty(blocks * state),
        np.int64(state),
        *code,
    )
    load_kernel("omp_nonnegative", "pursue", REAL=atoms.dtype, MASKED=masked)(
        (blocks,), (threads,), arguments
    )


def unit_rows(matrix: cupy.ndarray, multiple: int = 1) -> UnitRows:
    length, count = matrix.shape
    padded = -(-count // multiple) * multiple
    rows = cupy.ndarray((padded, length), matrix.dtype)
    lengths = cupy.ndarray((padded,))
    # The kernel raises this flag in the host's own memory, which is quicker than a reduction and a download.
    flag = cupy.cuda.alloc_pinned_memory(1)
    raised = memoryview(flag).cast("B")
    raised[0] = 0
    strides = (np.int64(stride // matrix.itemsize) for stride in matrix.strides)
    arguments = matrix, *strides, *map(np.int32, (length, count, padded)), rows, lengths, np.uint64(flag.ptr)
    load_kernel("atoms", "unit_rows", REAL=matrix.dtype)((-(-padded // 32),), (32, 32), arguments)
    cupy.cuda.get_current_stream().synchronize()
    return UnitRows(rows, lengths, not raised[0])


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


def rescale(code: CodeRows, signal_lengths: cupy.ndarray, atom_lengths: cupy.ndarray) -> None:
    support, values = code.support, code.values
    room = support.shape[1]
    if values.dtype.kind == "c":  # Scale the real and imaginary parts alike.
        values = values.view(values.real.dtype).reshape(-1, room, 2)
        support = support[:, :, None]
        room *= 2
    _rescale(support, signal_lengths, atom_lengths, room, values)


def scatter(support: cupy.ndarray, values: cupy.ndarray, size: int) -> cupy.ndarray:
    dense = cupy.zeros((len(support), size), values.dtype)
    _scatter(support, values, support.shape[1], size, dense)
    return dense


def dense_on_host(support: cupy.ndarray, values: cupy.ndarray, size: int) -> np.ndarray | None:
    """The bus fills page-locked memory sooner than the host could even clear fresh memory."""
    if len(support) * size * values.itemsize not in POOLED_BYTES:
        return None
    target = downloads.take((len(support), size), values.dtype)
    return None if target is None else scatter(support, values, size).get(out=target)
