"""Pitched device memory, textures over it, pinned host memory, and downloads."""

import functools
import math
from typing import NamedTuple

import cupy
import numpy as np
from cupy.cuda import runtime, texture

_ROW_ALIGNMENT = 128
_WRITE_COMBINED = 4  # cudaHostAllocWriteCombined


class Pitched:
    """A 2D device array with aligned rows, and a texture object that reads it."""

    def __init__(self, rows: int, columns: int, dtype: np.dtype) -> None:
        per_line = _ROW_ALIGNMENT // dtype.itemsize
        self.pitch = np.int32(-(-columns // per_line) * per_line)
        self.padded = cupy.zeros((rows, int(self.pitch)), dtype)
        self.values = self.padded[:, :columns]
        resource = texture.ResourceDescriptor(
            runtime.cudaResourceTypePitch2D,
            arr=self.padded,
            chDesc=_channel_format(dtype),
            width=columns,
            height=rows,
            pitchInBytes=self.padded.strides[0],
        )
        sampling = texture.TextureDescriptor(
            (runtime.cudaAddressModeClamp,) * 2, runtime.cudaFilterModePoint, runtime.cudaReadModeElementType
        )
        self.texture = texture.TextureObject(resource, sampling)


class Solved(NamedTuple):
    """The filtered luma, as the kernels take it: the mean of two planes."""

    first: cupy.ndarray
    second: cupy.ndarray
    width: np.int32
    height: np.int32
    pitch: np.int32


def _channel_format(dtype: np.dtype) -> texture.ChannelFormatDescriptor:
    if dtype == np.float64:  # Kept as two integers.
        return texture.ChannelFormatDescriptor(32, 32, 0, 0, runtime.cudaChannelFormatKindSigned)
    kind = {
        "u": runtime.cudaChannelFormatKindUnsigned,
        "i": runtime.cudaChannelFormatKindSigned,
        "f": runtime.cudaChannelFormatKindFloat,
    }[dtype.kind]
    return texture.ChannelFormatDescriptor(8 * dtype.itemsize, 0, 0, 0, kind)


def pinned_array(shape: tuple[int, ...], dtype: np.dtype, *, write_combined: bool) -> np.ndarray:
    """Page-locked host memory. The write-combined kind is quick to upload, and very slow to read."""
    count = math.prod(shape)
    memory = cupy.cuda.PinnedMemory(count * dtype.itemsize, _WRITE_COMBINED if write_combined else 0)
    return np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), dtype, count).reshape(shape)


def free_bytes() -> int:
    """What CuPy could still allocate on the current device."""
    return runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()


@functools.cache
def _side_stream() -> cupy.cuda.Stream:
    return cupy.cuda.Stream(non_blocking=True)


def download_finished(array: cupy.ndarray) -> np.ndarray:
    """Download an array without waiting for other work on the GPU. The array must be complete."""
    with _side_stream():
        return cupy.ascontiguousarray(array).get()
