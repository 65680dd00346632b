"""Choosing between the CPU and the GPU, and everything that differs between them."""

import sys
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from echolume.array_types import Array
from echolume.contract.echoes import EchoKernels
from echolume.contract.freehand import FreehandKernels
from echolume.contract.level_set import LevelSetKernels
from echolume.contract.omp import OmpKernels
from echolume.contract.scanlines import ScanlineKernels
from echolume.contract.speckle import SpeckleKernels
from echolume.contract.unfold import UnfoldKernels
from echolume.contract.volume import FlowKernels, VoxelKernels
from echolume.errors import BackendError, InputError
from echolume.formats import memory
from echolume.gpu.device import probe_gpu

BACKENDS = ("auto", "cpu", "cuda")


class Backend:
    """The CPU, and the interface of every back end.

    Each family of kernels is imported on first use, because Numba and CuPy are slow to load. The return
    types make mypy check both twins against their protocol.
    """

    name = "cpu"
    is_gpu = False

    @property
    def xp(self) -> ModuleType:
        """NumPy or CuPy."""
        return np

    def device_name(self) -> str:
        from echolume.cpu.compile import thread_count

        threads = thread_count()
        return "CPU, 1 thread" if threads == 1 else f"CPU, {threads} threads"

    def device_number(self) -> int | None:
        """The GPU that is current on this thread."""
        return None

    def asarray(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        """Return the array on this device, without a copy if it is there already."""
        return np.asarray(on_host(array), dtype)

    def synchronize(self) -> None:
        """Wait for the work that this thread has queued."""

    def free_bytes(self) -> int:
        return memory.free_memory()

    def check_fits(self, needed: int, what: str) -> None:
        """Raise `InputError` unless this many bytes are free. `what` begins the message."""
        memory.check_fits(needed, what)

    def release_unused_memory(self) -> None:
        """Return cached device memory to the driver, so that OpenGL can use it."""

    def speckle(self) -> SpeckleKernels:
        from echolume.cpu import speckle

        return speckle

    def flow(self) -> FlowKernels:
        from echolume.cpu import flow

        return flow

    def voxels(self) -> VoxelKernels:
        from echolume.cpu import voxels

        return voxels

    def unfold(self) -> UnfoldKernels:
        from echolume.cpu import unfold

        return unfold

    def omp(self) -> OmpKernels:
        from echolume.cpu import omp

        return omp

    def echoes(self) -> EchoKernels:
        from echolume.cpu import echoes

        return echoes

    def scanlines(self) -> ScanlineKernels:
        from echolume.cpu import scanlines

        return scanlines

    def freehand(self) -> FreehandKernels:
        from echolume.cpu import freehand

        return freehand

    def level_set(self) -> LevelSetKernels:
        from echolume.cpu import level_set

        return level_set


class _CudaBackend(Backend):
    name = "cuda"
    is_gpu = True

    @property
    def xp(self) -> ModuleType:
        import cupy

        return cupy

    def device_name(self) -> str:
        return probe_gpu().name

    def device_number(self) -> int | None:
        return self.xp.cuda.runtime.getDevice()

    def asarray(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        return self.xp.asarray(array, dtype)

    def synchronize(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        from echolume.gpu.memory import free_bytes

        return free_bytes()

    def check_fits(self, needed: int, what: str) -> None:
        memory.check_fits(needed, what, free=self.free_bytes(), where="GPU memory")

    def release_unused_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def speckle(self) -> SpeckleKernels:
        from echolume.gpu import speckle

        return speckle

    def flow(self) -> FlowKernels:
        from echolume.gpu import flow

        return flow

    def voxels(self) -> VoxelKernels:
        from echolume.gpu import voxels

        return voxels

    def unfold(self) -> UnfoldKernels:
        from echolume.gpu import unfold

        return unfold

    def omp(self) -> OmpKernels:
        from echolume.gpu import omp

        return omp

    def echoes(self) -> EchoKernels:
        from echolume.gpu import echoes

        return echoes

    def scanlines(self) -> ScanlineKernels:
        from echolume.gpu import scanlines

        return scanlines

    def freehand(self) -> FreehandKernels:
        from echolume.gpu import freehand

        return freehand

    def level_set(self) -> LevelSetKernels:
        from echolume.gpu import level_set

        return level_set


CPU = Backend()
CUDA = _CudaBackend()


def get_backend(name: str, *, prefer_gpu: bool = True) -> Backend:
    """Return the back end of this name. "auto" is the GPU if it is preferred and works.

    Asking for "cuda" without a working GPU raises `BackendError`.
    """
    if name not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, not {name!r}")
    if name == "cpu" or (name == "auto" and not prefer_gpu):
        return CPU
    gpu = probe_gpu()
    if name == "cuda" and not gpu.works:
        raise BackendError(f"the cuda backend cannot run: {gpu.problem} {gpu.remedy}")
    return CUDA if gpu.works else CPU


def backend_of(array: object) -> Backend:
    """Return the back end whose memory holds the array."""
    return CUDA if is_device_array(array) else CPU


def cuda_has_started() -> bool:
    """Tell whether CuPy is loaded. Loading it takes a second or two, which a small job would not repay."""
    return "cupy" in sys.modules


def is_device_array(array: object) -> bool:
    """Tell whether this is a CuPy array, without importing CuPy."""
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def on_host(array: Array) -> np.ndarray:
    """Download a CuPy array. Anything else is returned as it is."""
    return array.get() if is_device_array(array) else array  # type: ignore[attr-defined]
