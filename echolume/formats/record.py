"""The record of how an output was made."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Self

_FORMAT = "echolume-record"
_VERSION = 1
MAX_RECORD_BYTES = 32 << 20
RECORD_OPENING = json.dumps({"format": _FORMAT}).removesuffix("}")


@dataclass(frozen=True)
class Record:
    """How an output was made. Every written format carries it, as JSON.

    Attributes
    ----------
    software : the program and its version.
    summary : a sentence for people.
    settings : what a settings file would hold; None if the pixels are not filtered.
    box : the part of the source that was kept, as (left, top, right, bottom), inclusive.
    fingerprint : a batch's digest of the input's content and of all that decides the result.
    """

    software: str
    summary: str = ""
    settings: dict[str, Any] | None = None
    box: list[int] | None = None
    fingerprint: str = ""

    def to_text(self) -> str:
        return json.dumps({"format": _FORMAT, "version": _VERSION} | dataclasses.asdict(self))

    @classmethod
    def from_text(cls, text: str | bytes) -> Self | None:
        """Parse a record. Return None for any text but a whole record of this version."""
        try:
            fields = dict(json.loads(text))
            if (fields.pop("format"), fields.pop("version")) != (_FORMAT, _VERSION):
                return None
            return cls(**fields)
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
