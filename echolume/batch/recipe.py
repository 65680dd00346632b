"""What to do to a clip, how an output records it, and whether an output is up to date."""

import json
from dataclasses import dataclass
from importlib import metadata

from echolume.formats.clip_output import Excerpt, Record
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import settings_to_json


@dataclass(frozen=True)
class Recipe:
    """What to do to a clip. Without `filtered`, pixels are unchanged, and the settings only serve `crop`."""

    settings: SpeckleSettings
    backend: str = "auto"
    crop: bool = False
    filtered: bool = True

    def to_text(self) -> str:
        """Return all that decides the result, except the back end: those agree within two grey levels."""
        document = json.loads(settings_to_json(self.settings))
        # Version 1 has no such settings, and its finished files must still count as finished.
        if self.settings.method == "gradient" and not self.settings.sharpen:
            for name in ("method", "sharpen", "weights"):
                del document["settings"][name]
        return json.dumps([_software(), json.dumps(document), self.crop, self.filtered])

    def record(self, excerpt: Excerpt, fingerprint: str) -> Record:
        document = json.loads(settings_to_json(self.settings))
        used = {name: value for name, value in document["settings"].items() if self.settings.uses(name)}
        short = [f"{name}={value}" for name, value in used.items() if len(str(value)) < 64]
        summary = f"Speckle reduced by {_software()} ({', '.join(short)})."
        if not self.filtered:
            document, summary = None, f"Saved unfiltered by {_software()}."
        if excerpt.is_cropped:
            summary += " Cropped to columns {0} to {2} and rows {1} to {3}.".format(*excerpt.box)
        return Record(_software(), summary, document, list(excerpt.box), fingerprint)


def _software() -> str:
    return f"Echolume {metadata.version('echolume')}"
