"""Putting what a library raised, or what a file held, into one line for the user."""

import errno
import os
import re
import struct
import unicodedata

_LONGEST = 320
_JOINERS = "\u200c\u200d"  # Part of the spelling of Persian and of India's languages.
_NOT_A_NUMBER = re.compile(r"(?:invalid literal for int\(\).*?|could not convert string to float): b?(.*)")
# These speak of the code that tripped over a field, and not of the file.
_OF_THE_CODE = (TypeError, LookupError, AttributeError, ArithmeticError, AssertionError, struct.error)
_CODES_WORDS = re.compile(r"values to unpack|zip\(\) argument|cannot convert float|integer string conversion")


def printable(text: str) -> str:
    """A name or a header may hold line breaks, a terminal's codes or bytes that are not text."""
    return "".join(letter if _is_shown(letter) else ascii(letter)[1:-1] for letter in text)


def _is_shown(letter: str) -> bool:
    return letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"


def one_line(text: str) -> str:
    """The middle of a long text is left out, since that is where it quotes the input."""
    half = _LONGEST // 2
    text = printable(text) if len(text) <= _LONGEST else printable(text[:half] + "…" + text[-half:])
    return text if len(text) <= _LONGEST + 1 else f"{text[:half]}…{text[-half:]}"


def cause_of(error: Exception) -> str:
    """Why a file cannot be read, from an exception that was not written for the user."""
    if isinstance(error, FileNotFoundError):  # Windows words it differently from call to call.
        return os.strerror(errno.ENOENT)
    if isinstance(error, OSError) and error.strerror and not type(error).__module__.startswith("av."):
        return error.strerror
    detail = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
    if word := _NOT_A_NUMBER.fullmatch(detail):
        return f"it is damaged: {word[1][:40]} stands where a number belongs"
    if isinstance(error, _OF_THE_CODE) or _CODES_WORDS.search(detail):
        return "it is damaged or cut short: a field is missing, or holds a value that it cannot have"
    return f"it is damaged or cut short ({one_line(detail)})"
