"""Launching a kernel so that its start overlaps the end of the one before it.

A small frame's kernels last little longer than the gaps between them. Such a kernel must call
`await_earlier_kernels` before it touches what they write. Cards before Hopper get a plain launch.
"""

import functools
from typing import Any, NamedTuple

import cupy
import numpy as np

from echolume.errors import BackendError
from echolume.gpu.device import is_hopper_or_later

_FIRST_DRIVER = 12030  # That captures such launches in a graph.


@functools.cache
def _driver() -> Any:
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

    def chain(self, kernel: Any, *arguments: Any) -> None:
        """Slower on the host than CuPy's own launch, so it is meant for a graph's capture."""
        if not (is_hopper_or_later() and (driver := _driver())):
            kernel(self.grid, self.block, arguments, shared_mem=self.shared_bytes)
            return
        overlap = driver.CUlaunchAttribute()
        overlap.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        overlap.value.programmaticStreamSerializationAllowed = 1
        launch = driver.CUlaunchConfig()
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = (*self.grid, 1, 1)[:3]
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = (*self.block, 1, 1)[:3]
        launch.sharedMemBytes = self.shared_bytes
        launch.hStream = driver.CUstream(cupy.cuda.get_current_stream().ptr)
        launch.attrs, launch.numAttrs = [overlap], 1
        values = np.frombuffer(b"".join(map(_as_word, arguments)), np.uint64)
        addresses = np.arange(values.ctypes.data, values.ctypes.data + values.nbytes, 8, dtype=np.uint64)
        function = driver.CUfunction(kernel.kernel.ptr)
        (status,) = driver.cuLaunchKernelEx(launch, function, addresses.ctypes.data, 0)
        if status != driver.CUresult.CUDA_SUCCESS:
            raise BackendError(f"the GPU could not start {kernel.name}: {status.name}")


def _as_word(argument: Any) -> bytes:
    """A number, an array's address or a texture's handle, in eight bytes."""
    if isinstance(argument, np.generic):
        return argument.tobytes().ljust(8)
    return (argument.data if isinstance(argument, cupy.ndarray) else argument).ptr.to_bytes(8, "little")
