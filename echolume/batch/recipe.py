"""What to do to a clip, how an output records it, and whether an output is up to date."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from echolume.deidentification.blanking import Box
from echolume.deidentification.key import Key
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import read_record
from echolume.formats.file_errors import errors_prefixed
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import settings_to_json
from echolume.version import __version__

_CHUNK_BYTES = 1 << 20
_COMPRESSED = " compressed"
_SOFTWARE = f"Echolume {__version__}"
# Raise this when the same settings give other pixels. `--resume` then makes older outputs again.
_SAME_PIXELS_SINCE = "Echolume 0.1.0"


@dataclass(frozen=True)
class Recipe:
    """What to do to a clip. Without `filtered`, pixels are unchanged, and the settings only serve `crop`.

    With a `key`, outputs are de-identified. `boxes` are then blanked too: they are listed by the source's
    path, or under None for every source. `compress` is lossless, and applies to DICOM, TIFF and
    sequences. `frames` is the slice of each clip that is to be exported.
    """

    settings: SpeckleSettings
    backend: str = "auto"
    crop: bool = False
    filtered: bool = True
    key: Key | None = None
    boxes: Mapping[Path | None, Sequence[Box]] = field(default_factory=dict)
    compress: bool = True
    frames: slice | None = None

    def boxes_for(self, clip: Clip) -> list[Box]:
        """Return the boxes to blank in a clip, however its path is spelt."""
        own = clip.path and os.path.realpath(clip.path)
        listed = (
            boxes for path, boxes in self.boxes.items() if path is None or os.path.realpath(path) == own
        )
        return [box for boxes in listed for box in boxes]

    def to_text(self) -> str:
        """Return all that decides the filtered pixels, except the back end: those agree within two levels."""
        document = json.loads(settings_to_json(self.settings))
        # Version 1 has no such settings, and its finished files must still count as finished.
        if self.settings.method == "gradient" and not self.settings.sharpen:
            for name in ("method", "sharpen", "weights"):
                del document["settings"][name]
        frames = [str(self.frames)] if self.frames else []
        return json.dumps([_SAME_PIXELS_SINCE, json.dumps(document), self.crop, self.filtered, *frames])

    def record(self, excerpt: Excerpt, fingerprint: str) -> Record:
        document = json.loads(settings_to_json(self.settings))
        used = {name: value for name, value in document["settings"].items() if self.settings.uses(name)}
        short = [f"{name}={value}" for name, value in used.items() if len(str(value)) < 64]
        summary = f"Speckle reduced by {_SOFTWARE} ({', '.join(short)})."
        if not self.filtered:
            document = None
            summary = f"Saved unfiltered by {_SOFTWARE}."
        if excerpt.is_cropped:
            summary += " Cropped to columns {0} to {2} and rows {1} to {3}.".format(*excerpt.box)
        if self.key:
            summary += " De-identified."
        return Record(_SOFTWARE, summary, document, list(excerpt.box), fingerprint)


def fingerprint(clip: Clip, recipe: Recipe, cancel: threading.Event) -> str:
    """Hash the recipe and the input's content, until cancelled. A file's date can mislead either way."""
    digest = hashlib.sha256(recipe.to_text().encode())
    for path in clip.files:
        with errors_prefixed(str(path)), path.open("rb") as file:
            while not cancel.is_set() and (chunk := file.read(_CHUNK_BYTES)):
                digest.update(chunk)
    result = digest.hexdigest()
    if recipe.key:  # Without the key, someone who has the source cannot confirm that an output came from it.
        boxes = [[int(side) for side in box] for box in recipe.boxes_for(clip)]
        result = recipe.key.digest("fingerprint", result, str(boxes)).hex()
    return result + _COMPRESSED if recipe.compress else result


def is_done(paths: list[Path], frames: int, expected: str) -> bool:
    """Return whether every file has the fingerprint and is complete. Reading refuses a truncated one."""
    # A plain file will do for a compressed one, as earlier versions wrote no other. The reverse will not.
    accepted = (expected, expected.removesuffix(_COMPRESSED))
    try:
        for path in paths:
            record = read_record(path)
            if record is None or record.fingerprint not in accepted:
                return False
            with read_clip(path) as written:
                if len(written) * len(paths) != frames:
                    return False
    except InputError:
        return False
    return True
