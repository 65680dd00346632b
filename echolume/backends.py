"""Choosing between the CPU and the GPU."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from echolume.errors import BackendError, InputError
from echolume.gpu.device import probe_gpu

BACKENDS = ("auto", "cpu", "cuda")


def resolve_backend(backend: str) -> str:
    """Return "cpu" or "cuda". Asking for a GPU that does not work is an error."""
    if backend not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    if backend == "cpu":
        return "cpu"
    gpu = probe_gpu()
    if gpu.works:
        return "cuda"
    if backend == "cuda":
        raise BackendError(f"the cuda backend cannot run: {gpu.problem} {gpu.remedy}")
    return "cpu"


def cuda_has_started() -> bool:
    """Starting takes a second or two, which a small job would not repay."""
    return "cupy" in sys.modules


def choose_backend(backend: str, *, gpu_wins: bool) -> str:
    """Like `resolve_backend`, but "auto" leaves the GPU alone for work that the CPU would finish first."""
    return resolve_backend("cpu" if backend == "auto" and not gpu_wins else backend)


@functools.cache
def backend_module(backend: str, name: str) -> ModuleType:
    """Import one of a pair of twin modules. Numba and CuPy load only when they are needed."""
    return importlib.import_module(f"echolume.{'gpu' if backend == 'cuda' else 'cpu'}.{name}")


@functools.cache
def array_module(backend: str) -> ModuleType:
    """NumPy or CuPy, for a resolved backend."""
    return importlib.import_module("cupy" if backend == "cuda" else "numpy")


def device_name(backend: str) -> str:
    """Name the hardware behind a resolved backend."""
    if backend == "cuda":
        return probe_gpu().name
    from echolume.cpu.compile import thread_count

    threads = thread_count()
    return f"CPU, {threads} thread{'s' * (threads > 1)}"


def is_device_array(array: Any) -> bool:
    """Tell whether this is a CuPy array, without importing CuPy."""
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def on_host(array: Any) -> Any:
    return array.get() if is_device_array(array) else array
