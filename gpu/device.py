"""Importing CuPy, and finding out whether there is a GPU that works."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from echolume.compiling import watch_cupy
from echolume.errors import Cancelled
from echolume.folders import check_writable


def import_cupy() -> ModuleType:
    """Import CuPy so that it keeps kernels in memory if its cache on disk cannot be written."""
    folder = Path(os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache")))  # noqa: PTH111
    try:
        # CuPy's own attempt uses `tempfile`, which on Windows would never return from a forbidden folder.
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder)
    except OSError:
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        os.environ["CUPY_CACHE_DIR"] = sys.prefix  # Unused, but the import fails unless it can exist.
    import cupy

    # CuPy's own kernels go through this too, and it has no setting for a disk that fills.
    compiler = cupy.cuda.compiler
    watch_cupy(compiler)
    compiler._compile_module_with_cache = _retried_in_memory(compiler._compile_module_with_cache)
    return cupy


def _retried_in_memory(compile_module: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(compile_module)
    def compile_or_retry(*arguments: object, **options: object) -> object:
        try:
            return compile_module(*arguments, **options)
        except OSError:
            os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
            return compile_module(*arguments, **options)

    return compile_or_retry


_REMEDY = "With an NVIDIA card, `echolume doctor` says what to install."


@dataclass(frozen=True)
class GpuStatus:
    name: str = ""
    problem: str = ""
    remedy: str = ""

    @property
    def works(self) -> bool:
        return not self.problem


@functools.cache
def probe_gpu() -> GpuStatus:
    """Compile and run something on the GPU. Importing CuPy proves nothing, as it needs no driver."""
    if find_spec("cupy") is None:
        return GpuStatus(problem="CuPy is not installed.", remedy=_REMEDY)
    try:
        with warnings.catch_warnings(action="ignore"):
            cupy = import_cupy()
            (cupy.arange(2) + 1).get()
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except Cancelled:  # It says nothing about the GPU, and must not be cached.
        raise
    except Exception as error:  # The driver, the runtime and the compiler each raise their own kinds.
        cause = next((line for line in str(error).splitlines() if line.strip(" =")), type(error).__name__)
        return GpuStatus(problem=f"CUDA does not start ({cause.strip().rstrip('.')}).", remedy=_REMEDY)
    return GpuStatus(name=properties["name"].decode())


def is_hopper_or_later() -> bool:
    """Tell whether the card has clusters of blocks, and can overlap one kernel with the next."""
    from cupy.cuda import Device

    return int(Device().compute_capability) >= 90


def processor_count() -> int:
    """The current device's multiprocessors."""
    from cupy.cuda import runtime

    return runtime.deviceGetAttribute(runtime.cudaDevAttrMultiProcessorCount, runtime.getDevice())
