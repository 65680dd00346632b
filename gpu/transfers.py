"""Moving large arrays between the host and the GPU at the speed of the bus."""

import contextlib
import math
import threading

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import DTypeLike

from echolume.gpu.copy_threads import copy_pieces
from echolume.gpu.result_pool import ResultPool

_STAGING_BYTES = 1 << 26  # In two halves: the bus empties one while the host fills the other.
_SMALL_BYTES = 1 << 20
_PIECE_BYTES = 1 << 21
_ONE_THREAD_BYTES = 1 << 23  # Below this, the driver's own staging is the quickest.
POOLED_BYTES = range(1 << 20, 1 << 27)  # The results that are worth page-locked memory, and may hold it.


def upload(array: np.ndarray, dtype: DTypeLike) -> cupy.ndarray:
    """`cupy.asarray`, but several threads fill the page-locked memory: one is slower than the bus."""
    if array.nbytes < _SMALL_BYTES:
        return cupy.asarray(array, dtype)
    if array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1]) and min(array.shape) > 1:
        return upload(array.T, dtype).T
    result = cupy.empty(array.shape, dtype)
    stream = cupy.cuda.get_current_stream()
    if array.nbytes < _ONE_THREAD_BYTES and array.dtype == dtype and array.flags.c_contiguous:
        result.set(array)
        stream.synchronize()
        return result
    # Pieces are whole rows of a view with gaps, and any run of values otherwise.
    source = array.reshape(-1) if array.flags.c_contiguous else array
    row_bytes = result.nbytes // len(source)
    room = min(len(source), _STAGING_BYTES // 2 // row_bytes)
    if not room:
        return cupy.asarray(array, dtype)
    shape = (1 if room == len(source) else 2, room, *source.shape[1:])
    try:
        memory = cupy.cuda.alloc_pinned_memory(shape[0] * room * row_bytes)
    except runtime.CUDARuntimeError:  # Some systems lock little or nothing.
        return cupy.asarray(array, dtype)
    halves = np.frombuffer(memory, dtype, math.prod(shape)).reshape(shape)
    emptied = [cupy.cuda.Event(disable_timing=True) for _ in halves]
    try:
        for turn, first in enumerate(range(0, len(source), room)):
            emptied[turn % 2].synchronize()
            _send(source[first : first + room], halves[turn % 2], result.data + first * row_bytes, stream)
            emptied[turn % 2].record(stream)
    finally:
        stream.synchronize()
    return result


def _send(
    source: np.ndarray, staging: np.ndarray, target: cupy.cuda.MemoryPointer, stream: cupy.cuda.Stream
) -> None:
    """The bus takes each piece while the next ones are copied."""
    staging = staging[: len(source)]
    row_bytes = staging.nbytes // len(staging)
    rows = -(-_PIECE_BYTES // row_bytes)
    pairs = [(staging[at : at + rows], source[at : at + rows]) for at in range(0, len(source), rows)]
    address = staging.ctypes.data

    def send_piece(index: int) -> None:
        offset = index * rows * row_bytes
        (target + offset).copy_from_host_async(address + offset, pairs[index][0].nbytes, stream)

    with np.errstate(over="ignore"):
        copy_pieces(pairs, send_piece)


class _Downloads:
    """Keeps page-locked results for the latest size that was asked for twice running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wanted: tuple[object, ...] = ()
        self._pool: ResultPool | None = None

    def take(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray | None:
        """Return an array to download into. None the first time: locking costs more than it saves once."""
        wanted = shape, dtype, runtime.getDevice()
        with self._lock:
            if wanted != self._wanted:
                if self._pool:
                    with contextlib.suppress(runtime.CUDARuntimeError):
                        self._pool.close()
                self._pool = None
                self._wanted = wanted
                return None
            self._pool = self._pool or ResultPool(shape, dtype)
            cupy.cuda.get_current_stream().synchronize()
            taken = self._pool.take()
        return None if taken is None else taken[0]


downloads = _Downloads()
