"""Settings as versioned JSON, for the window, `--settings` and Python alike."""

import json
import os
from pathlib import Path
from typing import Any

from echolume.errors import InputError
from echolume.formats.clip import blamed_on
from echolume.formats.staging import staged
from echolume.parameters import parameters_of
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings

FORMAT = "echolume-speckle-settings"
VERSION = 1
_MAX_BYTES = 16 << 20  # Room for a mask of the largest frame.


def settings_to_json(settings: SpeckleSettings, *, indent: int | None = None) -> str:
    """Every field is written, so that the text keeps its meaning if a preset changes."""
    fields = {name: getattr(settings, name) for name in parameters_of(settings)}
    document = {"format": FORMAT, "version": VERSION, "settings": fields}
    return json.dumps(document, indent=indent, default=lambda value: value.to_json())


def settings_from_json(text: str | bytes) -> SpeckleSettings:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_number)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'it holds no speckle settings: "format" must be "{FORMAT}"')
    if document.get("version") != VERSION:
        raise InputError(f"its version is {document.get('version')!r}, and this Echolume reads {VERSION}")
    if unknown := document.keys() - {"format", "version", "preset", "settings"}:
        raise InputError(f'unknown entry {min(unknown)!r}; settings belong under "settings"')
    fields = document.get("settings", {})
    if not isinstance(fields, dict):
        raise InputError('"settings" must map names to values')
    return SpeckleSettings.from_preset(document.get("preset", DEFAULT_PRESET)).changed(**fields)


def _number(text: str) -> float:
    """JSON has one kind of number, and other programs write a count as 4.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if name in entries and entries[name] != value:
            raise InputError(f"{name!r} is given twice, with different values")
        entries[name] = value
    return entries


def load_settings(path: str | os.PathLike[str]) -> SpeckleSettings:
    """Read a settings file. Pass the result wherever a preset's name goes."""
    with blamed_on(os.fspath(path)), Path(path).open("rb") as file:
        text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise InputError(f"a settings file is at most {_MAX_BYTES >> 20} MiB")
        return settings_from_json(text)


def save_settings(settings: SpeckleSettings, path: str | os.PathLike[str]) -> None:
    """Write a settings file. It appears whole or not at all."""
    with staged([Path(path)]) as (temporary,):
        temporary.write_text(settings_to_json(settings, indent=2) + "\n", encoding="utf-8")
