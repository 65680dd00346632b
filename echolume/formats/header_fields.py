"""Lengths and times, as headers spell them."""

import re
import unicodedata

import numpy as np

from echolume.formats.clip import positive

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

SECONDS_ASSUMED = "Its times have no unit, and are taken as seconds."


def _size_of(unit: object, sizes: dict[str, float]) -> float | None:
    word = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    return next((size for pattern, size in sizes.items() if re.fullmatch(pattern, word)), None)


def millimetres_in(unit: object) -> float | None:
    return _size_of(unit, _MM_PER_UNIT)


def seconds_in(unit: object) -> float | None:
    return _size_of(unit, _SECONDS_PER_UNIT)


def even_times(count: int, interval: object, unit: str) -> tuple[np.ndarray | None, list[str]]:
    """The frames' times in seconds, and notices. Without a unit, 1 is a placeholder and more is unclear."""
    step = positive(interval)
    if step and (seconds := seconds_in(unit)):
        return np.arange(count) * step * seconds, []
    if unit or step in (None, 1):
        return None, []
    if step and step < 1:
        return np.arange(count) * step, [SECONDS_ASSUMED]
    return None, [f"Its frame interval of {step:g} has no unit, and is not used."]
