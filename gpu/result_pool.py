"""Host arrays that the GPU can write straight into, handed out as results to save a copy.

They are ordinary memory that has been page-locked, so they outlive the pool and survive a fork.
"""

import math
import mmap
import weakref
from collections.abc import Callable

import cupy
import numpy as np
from cupy.cuda import runtime

_MOST_BLOCKS = 4  # A caller who keeps more results than this gets copies.


class ResultPool:
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape = shape
        self._dtype = dtype
        self._count = math.prod(shape)
        self._blocks: list[tuple[int, memoryview]] = []
        self._users: list[Callable[[], np.ndarray | None]] = []
        self._most = _MOST_BLOCKS

    def take(self) -> tuple[np.ndarray, int] | None:
        """Return an array that nothing else refers to, and its address; or None if all are in use."""
        if not cupy.cuda.get_current_stream().done:  # It may still be uploading a result that was dropped.
            return None
        free = next((index for index, user in enumerate(self._users) if user() is None), len(self._users))
        if free == len(self._users) and not self._add_block():
            return None
        address, memory = self._blocks[free]
        flat = np.frombuffer(memory, self._dtype, self._count)
        self._users[free] = weakref.ref(flat)  # Every view of the result keeps this one alive.
        return flat.reshape(self._shape), address

    def close(self) -> None:
        """Unlock the memory, once the GPU is done with it."""
        while self._blocks:
            runtime.hostUnregister(self._blocks.pop()[0])

    def _add_block(self) -> bool:
        if len(self._blocks) >= self._most:
            return False
        size = -(-self._count * self._dtype.itemsize // mmap.PAGESIZE) * mmap.PAGESIZE
        spare = np.empty(size + mmap.PAGESIZE, np.uint8)
        pages = spare[-spare.ctypes.data % mmap.PAGESIZE :][:size]
        try:
            runtime.hostRegister(pages.ctypes.data, size, 0)
        except runtime.CUDARuntimeError:  # Some systems lock little or nothing.
            self._most = 0
            return False
        self._blocks.append((pages.ctypes.data, pages.data))
        self._users.append(lambda: None)
        return True
