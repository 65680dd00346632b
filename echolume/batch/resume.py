"""Telling whether an output needs to be made again. The output itself holds the evidence."""

import hashlib
from pathlib import Path

from echolume.batch.export import JobControl
from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.writing import read_record
from echolume.formats.file_errors import errors_prefixed

_CHUNK_BYTES = 1 << 20


def fingerprint(clip: Clip, recipe: Recipe, control: JobControl) -> str:
    """By content, because copying a file changes its date and editing one need not."""
    digest = hashlib.sha256(recipe.to_text().encode())
    for path in clip.files:
        with errors_prefixed(str(path)), path.open("rb") as file:
            while not control.cancel.is_set() and (chunk := file.read(_CHUNK_BYTES)):
                digest.update(chunk)
    control.check()
    return digest.hexdigest()


def is_done(paths: list[Path], frames: int, wanted: str) -> bool:
    """Each file must carry the fingerprint and be whole: reading refuses one that is cut short."""
    try:
        for path in paths:
            record = read_record(path)
            if record is None or record.fingerprint != wanted:
                return False
            with read_clip(path) as written:
                if len(written) * len(paths) != frames:
                    return False
    except InputError:
        return False
    return True
