"""Lengths, as headers spell them."""

import re
import unicodedata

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


def millimetres_in(unit: object) -> float | None:
    word = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    return next((mm for pattern, mm in _MM_PER_UNIT.items() if re.fullmatch(pattern, word)), None)
