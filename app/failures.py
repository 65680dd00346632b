"""What the window says about an exception."""

from echolume.error_log import log_exception
from echolume.errors import EcholumeError
from echolume.gpu_memory_errors import is_gpu_full

_MOST_LETTERS = 200
_GPU_ADVICE = "Close other programs that use the GPU and try again, or start Echolume with --backend cpu."
_NO_MEMORY = "The computer’s memory ran out. Close other programs and try again, or work on less at a time."


def explain(error: BaseException) -> str:
    """An exception that nobody foresaw is also logged."""
    foreseen = isinstance(error, EcholumeError)
    if is_gpu_full(error):
        return f"{str(error).rstrip('.') if foreseen else 'The GPU’s memory ran out'}. {_GPU_ADVICE}"
    if foreseen:
        return str(error)
    if isinstance(error, MemoryError):
        return _NO_MEMORY
    log = log_exception(error)
    detail = " ".join(f"{type(error).__name__}: {error}".split())[:_MOST_LETTERS].rstrip(":.")
    where = f"It is logged, without patient details, in {log}" if log else "The log could not be written."
    return f"Something went wrong ({detail}). What is open stays open. {where}"
