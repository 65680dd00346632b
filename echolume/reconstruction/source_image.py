"""Reading the frame that is to be restored, and a mask of its missing pixels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.reading import reopen
from echolume.formats.luma import to_grey
from echolume.live.frame import Frame
from echolume.reconstruction.progress import no_progress
from echolume.sparse.engine import Progress

_MIN_SIDE = 24
_FRAMES_TO_LEARN_FROM = 6
_FAINTEST_TINT = 0.02  # Of the range. Compression leaves a grey picture with fainter ones.


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceImage:
    name: str
    picture: np.ndarray  # float32 grey or RGB, in the file's units.
    scan: np.ndarray  # Where the picture is scored.
    value_range: tuple[float, float]
    dtype: np.dtype  # The file's.
    aspect: float = 1.0
    other_frames: tuple[np.ndarray, ...] = ()  # A few more of its clip in grey, to learn atoms from.
    index: int = 0
    frame_count: int = 1
    path: Path | None = None
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.picture.shape[0], self.picture.shape[1]

    def in_grey(self) -> "SourceImage":
        return replace(self, picture=_grey(self.picture))


def image_from_clip(clip: Clip, index: int = 0, progress: Progress = no_progress) -> SourceImage:
    from echolume.speckle.masks import scan_region

    if not 0 <= index < len(clip):
        raise InputError(f"{clip.name}: it has no frame {index + 1:,}, only {len(clip):,}")
    if min(clip.shape[:2]) < _MIN_SIDE:
        raise InputError(f"{clip.name}: a picture needs at least {_MIN_SIDE} × {_MIN_SIDE} pixels")
    frame = clip[index]
    others = []
    spread = np.linspace(0, len(clip) - 1, _FRAMES_TO_LEARN_FROM).round().astype(int).tolist()
    for done, other in enumerate(sorted(set(spread) - {index})):
        progress(done, _FRAMES_TO_LEARN_FROM)
        if not np.array_equal(pixels := clip[other], frame):  # A repeated frame would leak the truth.
            others.append(_grey(pixels))
    black, white = clip.value_range
    picture = frame.astype(np.float32)
    in_colour = frame.shape[2:] == (3,) and np.ptp(picture, axis=2).max() > _FAINTEST_TINT * (white - black)
    return SourceImage(
        name=clip.name,
        picture=picture if in_colour else _grey(frame),
        scan=scan_region(clip),
        value_range=clip.value_range,
        dtype=clip.dtype,
        aspect=clip.aspect,
        other_frames=tuple(others),
        index=index,
        frame_count=len(clip),
        path=clip.path,
        files=clip.files,
        notices=clip.notices,
    )


def read_image(path: Path, index: int = 0, progress: Progress = no_progress) -> SourceImage:
    with read_clip(path) as clip:
        return image_from_clip(clip, index, progress)


def image_from_frame(frame: Frame, progress: Progress = no_progress) -> SourceImage:
    """Return the frame that a player or a stream has delivered. A stream has no other frames."""
    clip = frame.clip
    if frame.live:
        still = Clip(clip.name, 1, lambda _: frame.pixels, aspect=clip.aspect, value_range=clip.value_range)
        return image_from_clip(still)
    with reopen(clip) as copy:  # The player's clip is in use, and is closed when another file is opened.
        return image_from_clip(copy, frame.index, progress)


def example_image(progress: Progress = no_progress) -> SourceImage:
    """Return the middle of the simulated scanner's picture."""
    from echolume.live.simulator import simulated_clip

    whole = simulated_clip()
    middle = Clip(whole.name, len(whole), lambda index: whole[index][130:450, 220:580])
    return image_from_clip(middle, 0, progress)


def read_mask(path: Path, original: SourceImage) -> np.ndarray:
    """Read a picture or an array of the original's size, which is bright or true where a pixel is missing."""
    with read_clip(path) as clip:
        marks = _grey(clip[0])
    if marks.shape != original.size:
        found, wanted = (f"{columns} × {rows}" for rows, columns in (marks.shape, original.size))
        raise InputError(f"{path}: the mask has {found} pixels, and the picture has {wanted}")
    if marks.min() == marks.max():
        raise InputError(f"{path}: the mask is uniform; make the missing pixels white and the rest black")
    return marks > (marks.min() + marks.max()) / 2


def _grey(pixels: np.ndarray) -> np.ndarray:
    return (to_grey(pixels) if pixels.ndim == 3 else pixels).astype(np.float32)
