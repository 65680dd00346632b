"""One line for whatever stopped a command or a file of a batch."""

import errno

from echolume.error_log import log_exception
from echolume.errors import EcholumeError
from echolume.formats.causes import one_line
from echolume.gpu_memory_errors import is_gpu_full

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GPU_ADVICE = "close other programs that use the GPU, or choose the cpu backend"


def is_foreseen(error: BaseException) -> bool:
    """Whether the input or the machine is the cause, and no fault of the program."""
    return isinstance(error, EcholumeError) or _shortage(error) is not None


def explain(error: BaseException) -> str:
    """An exception that nobody foresaw is also logged."""
    if isinstance(error, EcholumeError):
        return f"{str(error).rstrip('.')}; {_GPU_ADVICE}" if is_gpu_full(error) else str(error)
    if shortage := _shortage(error):
        return shortage
    log = log_exception(error)
    where = f"it is logged, without patient details, in {log}" if log else "the log could not be written"
    return f"something went wrong ({_detail(f'{type(error).__name__}: {error}')}); {where}"


def _shortage(error: BaseException) -> str | None:
    if is_gpu_full(error):
        return f"the GPU's memory ran out; {_GPU_ADVICE}"
    number = error.errno if isinstance(error, OSError) else None
    # A thread's stack is the first thing to fail under a cap on memory.
    no_thread = isinstance(error, RuntimeError) and "can't start new thread" in str(error)
    if isinstance(error, MemoryError) or number == errno.ENOMEM or no_thread:
        detail = f" ({_detail(str(error))})" if str(error) else ""
        return f"the memory ran out{detail}; close other programs, or work on less at a time"
    if isinstance(error, OSError) and number in _NO_ROOM:
        return f"{error.filename or 'the output'}: it cannot be written: {error.strerror}"
    return None


def _detail(text: str) -> str:
    return one_line(" ".join(text.split())).rstrip(":.")
