"""Settings as versioned JSON, for the window, `--settings` and Python alike."""

import json
import os

from echolume.formats.json_files import load_document, parse_document, save_document
from echolume.parameters import parameters_of
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings

FORMAT = "echolume-speckle-settings"
VERSION = 1


def settings_to_json(settings: SpeckleSettings, *, indent: int | None = None) -> str:
    """Every field is written, so that the text keeps its meaning if a preset changes."""
    fields = {name: getattr(settings, name) for name in parameters_of(settings)}
    document = {"format": FORMAT, "version": VERSION, "settings": fields}
    return json.dumps(document, indent=indent, default=lambda value: value.to_json())


def settings_from_json(text: str | bytes) -> SpeckleSettings:
    document = parse_document(text, FORMAT, VERSION, "speckle settings", ("preset", "settings"))
    start = SpeckleSettings.from_preset(document.get("preset", DEFAULT_PRESET))
    return start.changed(**document.get("settings", {}))


def load_settings(path: str | os.PathLike[str]) -> SpeckleSettings:
    """Read a settings file. Pass the result wherever a preset's name goes."""
    return load_document(path, settings_from_json)


def save_settings(settings: SpeckleSettings, path: str | os.PathLike[str]) -> None:
    """Write a settings file. It appears whole or not at all."""
    save_document(settings_to_json(settings, indent=2), path)
