"""Compiling CUDA kernels, once per process and set of types, and launching them."""

import functools
from types import ModuleType
from typing import NamedTuple

import cupy
import numpy as np
from cupy.cuda import texture

from echolume.errors import BackendError
from echolume.gpu.device import is_hopper_or_later
from echolume.gpu.sources import kernel_source

PIXEL_BLOCK = (32, 8)
TILE, TILE_THREADS = (32, 16), 256  # As in the kernels that work in shared memory.
_FIRST_DRIVER = 12030  # That captures overlapping launches in a graph.

Definitions = dict[str, np.dtype | int]  # The types and constants with which a kernel is compiled.


@functools.cache
def load_kernel(file: str, function: str, **definitions: np.dtype | int) -> cupy.RawKernel:
    """Compile a kernel now: doing it at the first launch would break a graph capture."""
    kernel = cupy.RawKernel(kernel_source(file, **definitions), function, options=("--std=c++17",))
    kernel.compile()
    return kernel


def grid_over(width: int, height: int, block: tuple[int, int] = PIXEL_BLOCK) -> tuple[int, int]:
    return -(-width // block[0]), -(-height // block[1])


@functools.cache
def _driver() -> ModuleType | None:
    """None where launches cannot overlap. CuPy may have been installed without NVIDIA's bindings."""
    try:
        from cuda.bindings import driver
    except ImportError:
        return None
    return driver if cupy.cuda.runtime.driverGetVersion() >= _FIRST_DRIVER else None


class Launch(NamedTuple):
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int = 0

    def chain(self, kernel: cupy.RawKernel, *arguments: object) -> None:
        """Launch a kernel so that its start overlaps the end of the one before it.

        A small frame's kernels last little longer than the gaps between them. The kernel must call
        `await_earlier_kernels` before it touches what they write. Cards before Hopper get a plain launch.
        On the host this is slower than CuPy's own launch, so it is only done in a graph's capture.
        """
        stream = cupy.cuda.get_current_stream()
        if not (stream.is_capturing() and is_hopper_or_later() and (driver := _driver())):
            kernel(self.grid, self.block, arguments, shared_mem=self.shared_bytes)
            return
        overlap = driver.CUlaunchAttribute()
        overlap.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        overlap.value.programmaticStreamSerializationAllowed = 1
        launch = driver.CUlaunchConfig()
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = (*self.grid, 1, 1)[:3]
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = (*self.block, 1, 1)[:3]
        launch.sharedMemBytes = self.shared_bytes
        launch.hStream = driver.CUstream(stream.ptr)
        launch.attrs = [overlap]
        launch.numAttrs = 1
        values = np.frombuffer(b"".join(map(_as_word, arguments)), np.uint64)
        addresses = np.arange(values.ctypes.data, values.ctypes.data + values.nbytes, 8, dtype=np.uint64)
        function = driver.CUfunction(kernel.kernel.ptr)
        (status,) = driver.cuLaunchKernelEx(launch, function, addresses.ctypes.data, 0)
        if status != driver.CUresult.CUDA_SUCCESS:
            raise BackendError(f"the GPU could not start {kernel.name}: {status.name}")


def _as_word(argument: np.generic | cupy.ndarray | texture.TextureObject) -> bytes:
    """A number, an array's address or a texture's handle, in eight bytes."""
    if isinstance(argument, np.generic):
        return argument.tobytes().ljust(8)
    return (argument.data if isinstance(argument, cupy.ndarray) else argument).ptr.to_bytes(8, "little")
