"""Finding the PLUS configurations beside a sequence that could calibrate it."""

import contextlib
import itertools
import re

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.plus.calibration import apply_config
from echolume.formats.plus.config import PlusConfig, read_config
from echolume.freehand.plus_options import read_options

_MOST_FILES = 200
_COMMON_WORDS = {"config", "configuration", "plus", "device", "server", "recording", "freehand", "phantom"}


def configs_beside(clip: Clip) -> list[PlusConfig]:
    """Return those that give the clip poses, and whose clip rectangle lies within its frames."""
    if clip.path is None or clip.tracking is None:
        return []
    found = []
    with contextlib.suppress(OSError):
        paths = (
            path for path in clip.path.parent.iterdir() if path.suffix.lower() == ".xml" and path.is_file()
        )
        for path in sorted(itertools.islice(paths, _MOST_FILES)):
            with contextlib.suppress(InputError):
                config = read_config(path)
                wanted = read_options(config).clip
                # PLUS's own configurations are often a pixel too generous.
                fits = wanted is None or (wanted.right <= clip.shape[1] and wanted.bottom <= clip.shape[0])
                if fits and apply_config(clip.borrowed(), config).poses is not None:
                    found.append(config)
    return found


def likeliest(configs: list[PlusConfig], name: str) -> PlusConfig | None:
    """Return the only one, or the one whose name shares most with the sequence's; None if that is a tie."""
    shared = [len(_words(config.path.stem) & _words(name)) for config in configs]
    best = [config for config, count in zip(configs, shared, strict=True) if count == max(shared)]
    return best[0] if len(best) == 1 else None


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d{2,}", name)} - _COMMON_WORDS
