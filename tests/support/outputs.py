"""What outputs should hold, and what they do."""

import numpy as np

from echolume import Clip, Despeckler, read_clip


def frames_of(path):
    with read_clip(path) as clip:
        return np.stack(list(clip))


def filtered(path, settings="balanced", backend="auto"):
    with read_clip(path) as clip:
        return np.stack(list(Despeckler(settings, backend=backend).filter_clip(clip)))


def tree(folder):
    """Every file, hidden ones too."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def in_memory(frames, **details):
    return Clip("buffer", len(frames), frames.__getitem__, **details)
