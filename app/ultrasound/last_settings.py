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
    """A drawn mask and a value range belong to the file that they were made for."""
    return settings.changed(
        mask=settings.mask if isinstance(settings.mask, str) else "auto", value_range=None
    )


def remember_settings(preferences: Preferences, settings: SpeckleSettings) -> None:
    """A preset is kept by name and the newest weights are left unnamed, so that both follow an update."""
    settings = _for_any_file(settings)
    document = json.loads(settings_to_json(settings))
    if preset := matching_preset(settings):
        document |= {
            "preset": preset,
            "settings": {"mask": settings.mask, "persistence": settings.persistence},
        }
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
