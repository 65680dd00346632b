"""Finding the PLUS configurations beside a sequence that could calibrate it."""

import contextlib
import re

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.plus.calibration import apply_config
from echolume.formats.plus.config import PlusConfig, configs_in
from echolume.freehand.plus_options import read_options

_COMMON_WORDS = {"config", "configuration", "plus", "device", "server", "recording", "freehand", "phantom"}


def calibrations_beside(clip: Clip) -> list[PlusConfig]:
    """Return those that give the clip poses, and whose clip rectangle lies within its frames."""
    if not clip.files or clip.tracking is None:
        return []
    found = []
    for config in configs_in(clip.files[0].parent):
        with contextlib.suppress(InputError):
            fits = read_options(config).fits(clip.shape)
            if fits and apply_config(clip.borrowed(), config).poses is not None:
                found.append(config)
    return found


def likeliest(configs: list[PlusConfig], clip: Clip) -> PlusConfig | None:
    """Return the one that made its picture; or, if it lacks poses, the one whose name is most like its own.

    None if that is a tie.
    """
    if clip.poses is not None:
        return next((config for config in configs if config.path in clip.files), None)
    shared = [len(_words(config.path.stem) & _words(clip.name)) for config in configs]
    best = [config for config, count in zip(configs, shared, strict=True) if count == max(shared)]
    return best[0] if len(best) == 1 else None


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d{2,}", name)} - _COMMON_WORDS
