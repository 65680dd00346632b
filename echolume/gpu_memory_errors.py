"""Recognising a full GPU. The "auto" back end then falls back to the CPU and warns."""

import functools
import traceback
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

from echolume.errors import BackendError, EcholumeError, GpuMemoryError

MOVED_TO_CPU = "The GPU’s memory ran out, so the CPU has taken over. That is slower, and nothing is lost."

# The runtime, the driver, and libraries such as cuBLAS.
_CUDA_WORDS = ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_ALLOC_FAILED")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _chain(error: BaseException) -> Iterator[BaseException]:
    links = [error]
    for link in links:  # It grows meanwhile.
        yield link
        if (earlier := link.__cause__ or link.__context__) is not None and earlier not in links:
            links.append(earlier)


def is_gpu_full(error: BaseException) -> bool:
    """Whether the error, or one that led to it, means that GPU memory ran out. CuPy is not imported."""
    return any(
        isinstance(link, GpuMemoryError)
        or (
            type(link).__module__.startswith("cupy")
            and (isinstance(link, MemoryError) or any(word in str(link) for word in _CUDA_WORDS))
        )
        for link in _chain(error)
    )


def may_fall_back(backend: str, error: BaseException) -> bool:
    """Tell whether to retry on the CPU. `backend` is the name that the user asked for."""
    return backend == "auto" and is_gpu_full(error)


def clear_tracebacks(error: BaseException) -> None:
    """Drop the variables of the calls that failed, which hold their arrays. The places in the code stay."""
    for link in _chain(error):
        traceback.clear_frames(link.__traceback__)


def explains_full_gpu(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a public function, so that CuPy's out-of-memory errors become a `BackendError`."""

    @functools.wraps(function)
    def explained(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **options)
        except Exception as error:
            if isinstance(error, EcholumeError) or not is_gpu_full(error):
                raise
            raise BackendError('the GPU ran out of memory; free some, or use the "cpu" backend') from error

    return explained


def with_cpu_fallback(work: Callable[[str], Result], backend: str, warn: Callable[[str], object]) -> Result:
    """Call `work` with the back end, and if need be again with "cpu", after warning the user."""
    try:
        return work(backend)
    except Exception as error:
        if not may_fall_back(backend, error):
            raise
    warn(MOVED_TO_CPU)
    return work("cpu")
