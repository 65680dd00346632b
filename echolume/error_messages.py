"""The message for an exception, in a command, a batch or the window."""

import errno

from echolume.error_log import log_exception
from echolume.errors import EcholumeError
from echolume.formats.file_errors import one_line
from echolume.gpu_memory_errors import is_gpu_full

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GPU_ADVICE = "close other programs that use the GPU, or choose the cpu backend"
_WINDOW_GPU_ADVICE = (
    "close other programs that use the GPU and try again, or start Echolume with --backend cpu"
)


def is_foreseen(error: BaseException) -> bool:
    """Return whether the input or the machine is the cause, and not a bug."""
    return (
        isinstance(error, EcholumeError)
        or is_gpu_full(error)
        or _is_memory_full(error)
        or _is_disk_full(error)
    )


def explain(error: BaseException, *, window: bool = False) -> str:
    """Return one line that says what happened and what to do. An unforeseen exception is also logged.

    A command gets clauses, to follow a prefix. The `window` gets sentences.
    """
    if is_gpu_full(error):
        advice = _WINDOW_GPU_ADVICE if window else _GPU_ADVICE
        if not isinstance(error, EcholumeError):
            return _join(["the GPU's memory ran out", advice], window)
        cause = str(error).rstrip(".")  # It may start with a file name, so it gets no capital.
        return f"{cause}. {_capitalised(advice)}." if window else f"{cause}; {advice}"
    if isinstance(error, EcholumeError):
        return str(error)
    if _is_memory_full(error):
        detail = f" ({_detail(str(error))})" if str(error) else ""
        return _join(
            [f"the memory ran out{detail}", "close other programs, or work on less at a time"], window
        )
    if isinstance(error, OSError) and _is_disk_full(error):
        return f"{error.filename or 'the output'}: it cannot be written: {error.strerror}"
    clauses = [f"something went wrong ({_detail(f'{type(error).__name__}: {error}')})"]
    if window:
        clauses.append("what is open stays open")
    if log := log_exception(error):
        clauses.append(f"it is logged, without patient details, in {log}")
        return _join(clauses, window).removesuffix(".")  # A full stop would be copied with the path.
    return _join([*clauses, "the log could not be written"], window)


def _is_memory_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError):  # A thread's stack is the first thing to fail under a cap on memory.
        return "can't start new thread" in str(error)
    return isinstance(error, MemoryError)


def _is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _DISK_FULL


def _join(clauses: list[str], as_sentences: bool) -> str:
    if as_sentences:
        return " ".join(f"{_capitalised(clause)}." for clause in clauses)
    return "; ".join(clauses)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _detail(text: str) -> str:
    return one_line(" ".join(text.split())).rstrip(":.")
