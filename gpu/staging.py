"""Uploading frames through page-locked memory, in bands: the bus takes each while the host copies others."""

import itertools

import cupy
import numpy as np
from cupy.cuda import runtime

from echolume.gpu.copy_threads import copy_pieces
from echolume.gpu.memory import Pitched, pinned_array

# One core is about half as fast as the bus, so the first of two bands is the larger.
_BANDED_BYTES, _FIRST_BAND = 400_000, 0.65
# With less to copy, waking a thread costs as much as it saves.
_BYTES_A_THREAD, _MOST_THREADS = 1_000_000, 4


class FrameStaging:
    """The buffer has the device's pitch, so that a band goes up as one block."""

    def __init__(self, target: Pitched, shape: tuple[int, ...]) -> None:
        self._shape = shape
        staging = pinned_array(target.padded.shape, target.padded.dtype, write_combined=True)
        buffer = staging[:, : target.values.shape[1]].reshape(shape)
        threads = min(buffer.nbytes // _BYTES_A_THREAD, _MOST_THREADS)
        self._threaded = threads > 1
        if self._threaded:
            shares = [index / threads for index in range(1, threads)]
        else:
            shares = [_FIRST_BAND] if buffer.nbytes > _BANDED_BYTES else []
        cuts = sorted({0, *(int(share * len(buffer)) for share in shares), len(buffer)})
        bands = list(itertools.starmap(slice, itertools.pairwise(cuts)))
        self._bands = [(rows, buffer[rows]) for rows in bands]
        self._copies = [
            (target.padded[rows].data.ptr, staging[rows].ctypes.data, staging[rows].nbytes) for rows in bands
        ]

    def upload(self, frame: np.ndarray, stream: cupy.cuda.Stream) -> None:
        """Queue the upload. The one before it must be finished."""
        frame = frame.reshape(self._shape)

        def send(index: int) -> None:
            runtime.memcpyAsync(*self._copies[index], runtime.memcpyHostToDevice, stream.ptr)

        if self._threaded:
            copy_pieces([(buffer, frame[rows]) for rows, buffer in self._bands], send)
            return
        for index, (rows, buffer) in enumerate(self._bands):
            buffer[...] = frame[rows]
            send(index)
