"""Telling whether an output needs to be made again. The output itself holds the evidence."""

import hashlib
import threading
from pathlib import Path

from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.writing import read_record
from echolume.formats.file_errors import errors_prefixed

_CHUNK_BYTES = 1 << 20


def fingerprint(clip: Clip, recipe: Recipe, cancel: threading.Event) -> str:
    """Hash the recipe and the input's content, until cancelled. A file's date can mislead either way."""
    digest = hashlib.sha256(recipe.to_text().encode())
    for path in clip.files:
        with errors_prefixed(str(path)), path.open("rb") as file:
            while not cancel.is_set() and (chunk := file.read(_CHUNK_BYTES)):
                digest.update(chunk)
    return digest.hexdigest()


def is_done(paths: list[Path], frames: int, expected: str) -> bool:
    """Return whether every file has the fingerprint and is complete. Reading refuses a truncated one."""
    try:
        for path in paths:
            record = read_record(path)
            if record is None or record.fingerprint != expected:
                return False
            with read_clip(path) as written:
                if len(written) * len(paths) != frames:
                    return False
    except InputError:
        return False
    return True
