"""The filter's settings from one run of the window to the next."""

import json

from echolume.app.preferences import Preferences
from echolume.errors import InputError
from echolume.speckle.settings import SpeckleSettings, matching_preset, newest_weights
from echolume.speckle.settings_file import settings_from_json, settings_to_json

FIRST_PRESET = "natural"

_KEY = "ultrasound/filter"
_UNUSABLE = f"The filter’s last settings could not be used, so it starts with the {FIRST_PRESET} preset."


def _for_any_file(settings: SpeckleSettings) -> SpeckleSettings:
    """Drop a drawn mask and a value range, which belong to the file that they were made for."""
    mask = settings.mask if isinstance(settings.mask, str) else "auto"
    return settings.changed(mask=mask, value_range=None)


def remember_settings(preferences: Preferences, settings: SpeckleSettings) -> None:
    """Store the settings. A preset is stored by name and the newest weights by none, to follow updates."""
    settings = _for_any_file(settings)
    document = json.loads(settings_to_json(settings))
    if preset := matching_preset(settings):
        document["preset"] = preset
        document["settings"] = {"mask": settings.mask, "persistence": settings.persistence}
    elif settings.weights == newest_weights():
        del document["settings"]["weights"]
    preferences.set(_KEY, json.dumps(document))


def recall_settings(preferences: Preferences) -> SpeckleSettings:
    if text := preferences.get(_KEY, ""):
        try:
            return _for_any_file(settings_from_json(text))
        except InputError:
            preferences.report_damage(_KEY, _UNUSABLE)
    return SpeckleSettings.from_preset(FIRST_PRESET)
