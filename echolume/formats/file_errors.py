"""The errors of reading and writing files, each as one line for the user."""

import contextlib
import errno
import importlib
import os
import re
import struct
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

from echolume.errors import BackendError, Cancelled, GpuMemoryError, InputError

_LONGEST = 320
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian and of India's languages.
_NOT_A_NUMBER = re.compile(r"(?:invalid literal for int\(\).*?|could not convert string to float): b?(.*)")
# The texts of these describe the code that failed, and not the file.
_INTERNAL_ERRORS = (TypeError, LookupError, AttributeError, ArithmeticError, AssertionError, struct.error)
_JARGON = re.compile(r"values to unpack|zip\(\) argument|cannot convert float|integer string conversion")
# In a DICOM file, the bytes that these quote may be a patient's name.
_QUOTES_BYTES = re.compile(r"Expected total bytes|Unknown Value Representation|\bb['\"]")


def printable(text: str) -> str:
    """Escape line breaks, terminal codes and undecodable bytes, which a name or a header may hold."""
    return "".join(letter if _is_printable(letter) else ascii(letter)[1:-1] for letter in text)


def _is_printable(letter: str) -> bool:
    return letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def one_line(text: str) -> str:
    """Make a text printable and short. Its middle is cut, since that is where it quotes the input."""
    half = _LONGEST // 2
    text = printable(text) if len(text) <= _LONGEST else printable(text[:half] + "…" + text[-half:])
    return text if len(text) <= _LONGEST + 1 else f"{text[:half]}…{text[-half:]}"


def cause_of(error: Exception) -> str:
    """Return why a file cannot be read, from an exception that was not written for the user."""
    if isinstance(error, FileNotFoundError):  # Windows words it differently from call to call.
        return os.strerror(errno.ENOENT)
    if isinstance(error, OSError) and error.strerror and not type(error).__module__.startswith("av."):
        return error.strerror
    detail = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
    if word := _NOT_A_NUMBER.fullmatch(detail):
        return f"it is damaged: {word[1][:40]} stands where a number belongs"
    if isinstance(error, _INTERNAL_ERRORS) or _JARGON.search(detail) or _QUOTES_BYTES.search(detail):
        return "it is damaged or cut short: a field is missing, or holds a value that it cannot have"
    return f"it is damaged or cut short ({one_line(detail)})"


@contextlib.contextmanager
def errors_prefixed(subject: str) -> Iterator[None]:
    """Turn any error in reading into one line that starts with the subject."""
    try:
        yield
    except InputError as error:
        kind = GpuMemoryError if isinstance(error, GpuMemoryError) else InputError
        raise kind(f"{subject}: {one_line(str(error))}") from error.__cause__
    except (BackendError, Cancelled, MemoryError):
        raise
    except ImportError as error:
        raise BackendError(f"{subject}: a library that reads it is missing ({error})") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged data.
        raise InputError(f"{subject}: {cause_of(error)}") from error


def check_length(present: int, needed: int) -> None:
    """Raise `InputError` if a file has fewer bytes than it needs."""
    if present < needed:
        raise InputError(f"the file is cut short: it has {present:,} bytes and needs at least {needed:,}")


def check_not_empty(path: Path) -> None:
    if path.stat().st_size == 0:
        raise InputError("the file is empty")


def check_is_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not {type(path).__name__}")


@contextlib.contextmanager
def closed_on_error(close: Callable[[], object]) -> Iterator[None]:
    """Call `close` if the block raises. Otherwise what the block returns owns the file."""
    try:
        yield
    except BaseException:
        close()
        raise


def import_writer(module: str, label: str) -> ModuleType:
    """Import a module of `echolume.formats`. Raise `BackendError` if the library that it needs is missing."""
    try:
        return importlib.import_module(f"echolume.formats.{module}")
    except ImportError as error:
        raise BackendError(f"a library that writes {label} is missing ({error})") from error
