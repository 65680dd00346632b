"""Fields of a typed header that would be passed over because they are misspelt."""

import difflib
import itertools
import re
from collections.abc import Iterable

_MOST_KEYS, _LONGEST_KEY = 200, 40
_LIKENESS = 0.85


def misspelling_notices(unknown: Iterable[str], absent: Iterable[str]) -> list[str]:
    """For each `absent` field that one of the `unknown` keys nearly spells."""
    fields = {_letters(name): name for name in absent}
    keys = [_letters(key[:_LONGEST_KEY]) for key in itertools.islice(unknown, _MOST_KEYS)]
    meant = (fields[near] for key in keys for near in difflib.get_close_matches(key, fields, 1, _LIKENESS))
    return [
        f"A line of the header seems meant as {name!r}, but is not read." for name in dict.fromkeys(meant)
    ]


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
