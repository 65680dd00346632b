"""The fields of headers: numbers, units of length and time, types, and misspelt names."""

import difflib
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

_MM_PER_UNIT = {
    r"m|met(er|re)s?": 1e3,
    r"cm|centimet(er|re)s?": 10.0,
    r"mm|millimet(er|re)s?": 1.0,
    r"(u|μ|\\u00b5)m|microns?|micromet(er|re)s?": 1e-3,
    r"nm|nanomet(er|re)s?": 1e-6,
    r"a|å|\\u00c5|\\u212b|[aå]ngstr[oö]ms?": 1e-7,
    r"pm": 1e-9,
    r"in|inch(es)?": 25.4,
}
_SECONDS_PER_UNIT = {
    r"h|hrs?|hours?": 3600.0,
    r"mins?|minutes?": 60.0,
    r"s|secs?|seconds?": 1.0,
    r"ms|msecs?|millisec(ond)?s?": 1e-3,
    r"(u|μ|\\u00b5)s(ec)?|microsec(ond)?s?": 1e-6,
    r"ns|nsecs?|nanosec(ond)?s?": 1e-9,
}
METAIMAGE_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}

SECONDS_ASSUMED = "Its times have no unit, and are taken as seconds."
_MOST_KEYS = 200
_LONGEST_KEY = 40
_LEAST_SIMILARITY = 0.85


def positive(value: Any) -> float | None:
    """Return the value as a float if it is finite and above zero. Headers hold many placeholders."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 < number < math.inf else None


def _size_of(unit: object, sizes: dict[str, float]) -> float | None:
    word = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    return next((size for pattern, size in sizes.items() if re.fullmatch(pattern, word)), None)


def millimetres_in(unit: object) -> float | None:
    return _size_of(unit, _MM_PER_UNIT)


def header_unit_seconds(unit: object) -> float | None:
    """Return the seconds in a header's unit of time, or None. Here "m" is a length, not a minute."""
    return _size_of(unit, _SECONDS_PER_UNIT)


def even_times(count: int, interval: object, unit: str) -> tuple[np.ndarray | None, list[str]]:
    """Return evenly spaced times in seconds, and notices. Without a unit, only a step under 1 is used."""
    step = positive(interval)
    if step and (seconds := header_unit_seconds(unit)):
        return np.arange(count) * step * seconds, []
    if unit or step in (None, 1):
        return None, []
    if step and step < 1:
        return np.arange(count) * step, [SECONDS_ASSUMED]
    return None, [f"Its frame interval of {step:g} has no unit, and is not used."]


def misspelling_notices(unknown: Iterable[str], absent: Iterable[str]) -> list[str]:
    """Return a notice for each `absent` field that one of the `unknown` keys nearly spells."""
    fields = {_letters(name): name for name in absent}
    keys = [_letters(key[:_LONGEST_KEY]) for key in itertools.islice(unknown, _MOST_KEYS)]
    close = (near for key in keys for near in difflib.get_close_matches(key, fields, 1, _LEAST_SIMILARITY))
    meant = [fields[near] for near in dict.fromkeys(close)]
    return [f"A line of the header seems meant as {name!r}, but is not read." for name in meant]


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
