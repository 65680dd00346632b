"""Echolume's own JSON files, which name their format and its version."""

import json
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.staging import staged

_MAX_BYTES = 16 << 20  # Room for a mask of the largest frame.

Content = TypeVar("Content")


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=_number)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"it is not JSON, or is cut short ({error})") from error


def parse_document(
    text: str | bytes, format_name: str, version: int, holds: str, entries: Collection[str]
) -> dict[str, Any]:
    """Parse and check a document. `holds` names it in messages; `entries` are its allowed keys."""
    document = parse_json(text)
    if not isinstance(document, dict) or document.get("format") != format_name:
        raise InputError(f'it holds no {holds}: "format" must be "{format_name}"')
    if (stated := document.get("version")) != version:
        hint = "; write numbers without quotes" if stated == str(version) else ""
        raise InputError(f"its version is {stated!r}, and this Echolume reads {version}{hint}")
    if unknown := document.keys() - {"format", "version", *entries}:
        hint = 'settings belong under "settings"' if "settings" in entries else f"it has {', '.join(entries)}"
        raise InputError(f"unknown entry {min(unknown)!r}; {hint}")
    if not isinstance(document.get("settings", {}), dict):
        raise InputError('"settings" must map names to values')
    return document


def _number(text: str) -> float:
    """Parse a JSON number, as an int if it is whole. Other programs write a count as 4.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    entries: dict[str, object] = {}
    for name, value in pairs:
        if name in entries and entries[name] != value:
            raise InputError(f"{name!r} is given twice, with different values")
        entries[name] = value
    return entries


def load_document(path: str | os.PathLike[str], parse: Callable[[bytes], Content]) -> Content:
    with errors_prefixed(os.fspath(path)), Path(path).open("rb") as file:
        text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise InputError(f"a settings file is at most {_MAX_BYTES >> 20} MiB")
        return parse(text)


def save_document(text: str, path: str | os.PathLike[str]) -> None:
    with staged([Path(path)]) as (temporary,):
        temporary.write_text(text + "\n", encoding="utf-8")
