"""What de-identification would make of a frame. It runs off the GUI thread."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.array_types import ByteArray
from echolume.deidentification.blanking import Blanking, find_blanking
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.reading import reopen
from echolume.tissue.levels import levels_of

_TINT = np.array([64, 14, 20], np.uint8)


@dataclass(frozen=True, eq=False)
class Source:
    """A clip to check. `open` returns a clip that the caller closes. A stream has no `path`."""

    name: str
    path: Path | None
    open: Callable[[], Clip]

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        return cls(path.name, path, functools.partial(read_clip, path))

    @classmethod
    def of_clip(cls, clip: Clip) -> "Source":
        return cls(clip.name, clip.path, functools.partial(reopen, clip))


@dataclass(frozen=True)
class Preview:
    """One frame in RGB: as it would be written, and as it is with the blanked part tinted."""

    source: Source
    result: ByteArray
    tinted: ByteArray
    aspect: float
    frames: int
    blanking: Blanking


@dataclass(frozen=True)
class Refusal:
    source: Source
    cause: str


def make_preview(
    source: Source, index: int, blanking: Blanking | None, progress: Callable[[int, int], object]
) -> Preview | Refusal:
    """Pass an earlier preview's `blanking`, because finding it reads every frame."""
    try:
        with source.open() as clip:
            blanking = blanking or find_blanking(clip, progress=progress)
            frame = clip[min(index, len(clip) - 1)]
            result = _as_rgb(blanking.apply(frame), clip)
            tinted = _as_rgb(frame, clip)
    except InputError as error:
        cause = explain(error).removeprefix(str(source.path)).removeprefix(source.name).lstrip(":, ")
        return Refusal(source, cause)
    tinted[blanking.mask] = tinted[blanking.mask] * 0.74 + _TINT
    return Preview(source, result, tinted, clip.aspect, len(clip), blanking)


def _as_rgb(frame: np.ndarray, clip: Clip) -> ByteArray:
    grey, colour = levels_of(np.atleast_3d(frame), clip.value_range)
    return np.dstack([grey] * 3) if colour is None else colour.copy()
