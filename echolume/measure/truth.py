"""Reading the picture that a clip's frames would be without speckle."""

import os

from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.npz import ClipWithTruth
from echolume.formats.file_errors import errors_prefixed
from echolume.measure.quality import check_same_size


def read_truth(path: str | os.PathLike[str], clip: Clip) -> Clip:
    """Read a still of the clip's size, or a phantom's array `truth`. The result needs no closing."""
    with read_clip(path) as source, errors_prefixed(os.fspath(path)):
        check_same_size(clip.shape, source.shape)
        if isinstance(source, ClipWithTruth):
            picture = source.truth
        elif len(source) == 1:
            picture = source[0]
        else:
            raise InputError(f"the truth must be one picture, and this has {len(source)} frames")
    return Clip(source.name, 1, lambda _: picture)
