"""Moving large arrays between the host and the GPU at the speed of the bus."""

import contextlib
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import DTypeLike

from echolume.gpu.result_pool import ResultPool

_STAGING_BYTES = 1 << 26
_SMALL_BYTES = 1 << 20
_PIECE_BYTES = 1 << 22  # The bus takes each piece while the next is copied.
_BYTES_A_THREAD = 1 << 23
_MOST_THREADS = min(os.cpu_count() or 1, 8)
POOLED_BYTES = range(1 << 20, 1 << 27)  # The results that are worth page-locked memory, and may hold it.


def upload(array: np.ndarray, dtype: DTypeLike) -> cupy.ndarray:
    """`cupy.asarray`, but several threads fill the page-locked memory: one is slower than the bus."""
    if array.nbytes < _SMALL_BYTES or not array.flags.forc:
        return cupy.asarray(array, dtype)
    if not array.flags.c_contiguous:
        return upload(array.T, dtype).T
    result = cupy.empty(array.shape, dtype)
    stream = cupy.cuda.get_current_stream()
    if array.nbytes < _BYTES_A_THREAD and array.dtype == dtype:  # The driver's own staging is the quickest.
        result.set(array)
        stream.synchronize()
        return result
    source = array.reshape(-1)
    size = result.itemsize
    room = min(source.size, _STAGING_BYTES // size)
    try:
        staging = np.frombuffer(cupy.cuda.alloc_pinned_memory(room * size), dtype, room)
    except runtime.CUDARuntimeError:  # Some systems lock little or nothing.
        return cupy.asarray(array, dtype)
    threads = min(source.nbytes // _BYTES_A_THREAD + 1, _MOST_THREADS)

    def send(first: int, start: int, stop: int) -> None:
        for at in range(start, stop, _PIECE_BYTES // size):
            count = min(_PIECE_BYTES // size, stop - at)
            with np.errstate(over="ignore"):
                staging[at : at + count] = source[first + at : first + at + count]
            with result.device:
                target = result.data + (first + at) * size
                target.copy_from_host_async(staging.ctypes.data + at * size, count * size, stream)

    with ThreadPoolExecutor(threads, "echolume-upload") as pool:
        for first in range(0, source.size, room):
            own, *others = itertools.pairwise(
                np.linspace(0, min(room, source.size - first), threads + 1, dtype=int).tolist()
            )
            sent = [pool.submit(send, first, *share) for share in others]
            try:
                send(first, *own)
            finally:
                wait(sent)
                stream.synchronize()
            for future in sent:
                future.result()
    return result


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
