"""What de-identifying adds to an export: the blanking, the header's profile, and the frames to read."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from echolume.batch.recipe import Recipe
from echolume.deidentification.blanking import find_blanking
from echolume.deidentification.origin import Origin
from echolume.errors import InputError
from echolume.formats.clip_output import Excerpt

_DERIVED = "It is written as a derived image, without any positions of slices or frames of other data types."


@dataclass(frozen=True)
class Prepared:
    """The excerpt to write, what to do to each of its source's frames, and notices."""

    excerpt: Excerpt
    blank: Callable[[np.ndarray], np.ndarray]
    notices: list[str]


@contextlib.contextmanager
def prepared(
    excerpt: Excerpt, recipe: Recipe, check_cancelled: Callable[[], None], *, as_dicom: bool
) -> Iterator[Prepared]:
    """Prepare to write an excerpt, de-identified if the recipe has a key. Raise if no scan is found."""
    if recipe.key is None:
        yield Prepared(excerpt, lambda frame: frame, [])
        return
    clip = excerpt.source
    with _errors_named(clip.name):
        blanking = find_blanking(clip, recipe.boxes_for(clip), lambda *_: check_cancelled())
    notices = list(blanking.notices)
    if not as_dicom:
        yield Prepared(excerpt, blanking.apply, notices)
        return

    from echolume.deidentification.profile import Profile
    from echolume.deidentification.table import is_removed
    from echolume.formats.dicom.stored_copy import stored_copy

    part = f"{excerpt.indices.start} {excerpt.indices.stop} {clip.spacing}"
    if excerpt.indices.step != 1:
        part += f" {excerpt.indices.step}"
    profile = Profile(recipe.key, Origin.of_clip(clip), clip.identity, recipe.to_text(), part)
    excerpt = replace(excerpt, deidentifier=profile)
    is_copy = not recipe.filtered and excerpt.has_every_frame and not excerpt.is_cropped
    opened = stored_copy(clip, is_removed) if is_copy else contextlib.nullcontext()
    with opened as copy:
        if copy is None:
            if is_copy and clip.identity:
                notices.append(_DERIVED)
            yield Prepared(excerpt, blanking.apply, notices)
            return

        def blank_stored(frame: np.ndarray) -> np.ndarray:
            blanked = frame.copy()
            blanked[blanking.mask] = copy.black
            return blanked

        stored = replace(excerpt, source=copy.frames, stored_header=copy.header)
        yield Prepared(stored, blank_stored, [*notices, *copy.notices])


@contextlib.contextmanager
def _errors_named(name: str) -> Iterator[None]:
    """Start an error with the clip's name, unless it does. Cancelling is no error."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{name}:", f"{name},")):
            raise
        raise type(error)(f"{name}: {error}") from error
