"""Getting a clip ready to play, and the clips that need no file."""

from collections.abc import Callable

from echolume.formats import Clip, read_clip


def simulated_scanner() -> Clip:
    from echolume.live.simulator import simulated_clip

    return simulated_clip()


def example_cine() -> Clip:
    import pydicom.examples

    return read_clip(pydicom.examples.get_path("ybr_color"))


def ready_to_play(load: Callable[[], Clip]) -> Clip:
    clip = load()
    try:
        _ = clip.value_range  # It may have to read frames, and may find them unusable.
    except BaseException:
        clip.close()
        raise
    return clip
