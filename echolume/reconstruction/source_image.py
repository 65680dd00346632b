"""A frame to reconstruct, and what else is known about it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.reading import reopen
from echolume.formats.luma import to_grey
from echolume.live.frame import Frame
from echolume.reconstruction.progress import silent
from echolume.sparse.engine import Progress

SMALLEST_SIDE = 24
_FRAMES_TO_LEARN_FROM = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceImage:
    """`picture` and `others`, a few more frames of its clip, are float32 greys in the file's units.

    `scan` is where the picture is scored. `dtype` is the file's.
    """

    name: str
    picture: np.ndarray
    scan: np.ndarray
    value_range: tuple[float, float]
    dtype: np.dtype
    aspect: float = 1.0
    others: tuple[np.ndarray, ...] = ()
    index: int = 0
    frames: int = 1
    path: Path | None = None
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()


def source_image_from(clip: Clip, index: int = 0, progress: Progress = silent) -> SourceImage:
    from echolume.speckle.masks import scan_region

    if not 0 <= index < len(clip):
        raise InputError(f"{clip.name}: it has no frame {index + 1:,}, only {len(clip):,}")
    if min(clip.shape[:2]) < SMALLEST_SIDE:
        raise InputError(f"{clip.name}: a picture needs at least {SMALLEST_SIDE} × {SMALLEST_SIDE} pixels")
    frame, others = clip[index], []
    spread = np.linspace(0, len(clip) - 1, _FRAMES_TO_LEARN_FROM).round().astype(int).tolist()
    for done, other in enumerate(sorted(set(spread) - {index})):
        progress(done, _FRAMES_TO_LEARN_FROM)
        if not np.array_equal(pixels := clip[other], frame):  # A repeated frame would give the truth away.
            others.append(_grey(pixels))
    coloured = frame.ndim == 3 and (frame != frame[..., :1]).any(axis=2).mean() > 0.05
    return SourceImage(
        name=clip.name,
        picture=_grey(frame),
        scan=scan_region(clip),
        value_range=clip.value_range,
        dtype=clip.dtype,
        aspect=clip.aspect,
        others=tuple(others),
        index=index,
        frames=len(clip),
        path=clip.path,
        files=clip.files,
        notices=clip.notices + ("Its colours are taken as greys.",) * bool(coloured),
    )


def read_source_image(path: Path, index: int = 0, progress: Progress = silent) -> SourceImage:
    with read_clip(path) as clip:
        return source_image_from(clip, index, progress)


def source_image_at(frame: Frame, progress: Progress = silent) -> SourceImage:
    """The frame that a player or a stream has delivered. A stream's is all that there is of its clip."""
    clip = frame.clip
    if frame.live:
        return source_image_from(
            Clip(clip.name, 1, lambda _: frame.pixels, aspect=clip.aspect, value_range=clip.value_range)
        )
    with reopen(clip) as own:  # The player's is in use, and is closed when another file is opened.
        return source_image_from(own, frame.index, progress)


def example_image(progress: Progress = silent) -> SourceImage:
    """The middle of the simulated scanner's picture."""
    from echolume.live.simulator import simulated_clip

    whole = simulated_clip()
    return source_image_from(
        Clip(whole.name, len(whole), lambda index: whole[index][130:450, 220:580]), 0, progress
    )


def read_missing(path: Path, original: SourceImage) -> np.ndarray:
    """A picture or an array of the scene's size, which is bright or true where a pixel is missing."""
    with read_clip(path) as clip:
        marks = _grey(clip[0])
    if marks.shape != original.picture.shape:
        sizes = (f"{it.shape[1]} × {it.shape[0]}" for it in (marks, original.picture))
        raise InputError("{}: the mask has {} pixels, and the picture has {}".format(path, *sizes))
    if marks.min() == marks.max():
        raise InputError(
            f"{path}: the mask is the same everywhere; make the missing pixels white, and the rest black"
        )
    return marks > (marks.min() + marks.max()) / 2


def _grey(pixels: np.ndarray) -> np.ndarray:
    return (to_grey(pixels) if pixels.ndim == 3 else pixels).astype(np.float32)
