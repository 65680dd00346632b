"""Getting a clip ready to play, and the clips that need no file."""

from collections.abc import Callable

from echolume.formats import Clip


def _load_and_check(load: Callable[[], Clip]) -> Clip:
    clip = load()
    try:
        _ = clip.value_range  # It may have to read frames, and may find them unusable.
    except BaseException:
        clip.close()
        raise
    return clip
