"""A clip's frames, or a folder's pictures, as the planes of a volume."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.clips.reading import open_clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.luma import to_grey
from echolume.formats.memory import check_fits
from echolume.formats.parsers.metadata import TIME_NOTICE, spacing_assumed
from echolume.formats.parsers.stored_array import Selection
from echolume.formats.volume import Progress, Volume, VolumeHeader, upright_affine
from echolume.formats.volumes.stored import COLOUR_NOTICE, NotAVolume, StoredVolume, check_index


def volume_from_clip(clip: Clip, progress: Progress | None = None) -> Volume:
    """Stack an ultrasound clip's frames, as far apart as its columns are. `progress` gets (done, total)."""
    header = replace(_header_of(clip, is_timed=True), modality="US")
    with errors_prefixed(clip.name):
        check_fits(math.prod(header.shape) * header.dtype.itemsize, f"a stack of {len(clip):,} frames")
    data = np.empty(header.shape, header.dtype)
    for k, frame in enumerate(clip):
        data[k] = _grey(frame)
        if progress:
            progress(k + 1, len(clip))
    return Volume(data, header)


def open_stored(path: Path, index: int) -> StoredVolume:
    check_index(index, 1)
    clip = open_clip(path)
    if len(clip) < 2:
        clip.close()
        raise NotAVolume

    def parts(box: Selection) -> Iterator[tuple[Selection, np.ndarray]]:
        for n, k in enumerate(range(len(clip))[box[0]]):
            yield (slice(n, n + 1),), _grey(clip[k][box[1:]])

    return StoredVolume(_header_of(clip, is_timed=clip.times is not None), parts, clip.close)


def _grey(frame: np.ndarray) -> np.ndarray:
    return to_grey(frame) if frame.ndim == 3 else frame


def _header_of(clip: Clip, *, is_timed: bool) -> VolumeHeader:
    down, across = clip.spacing or (clip.aspect, 1.0)
    notices = list(clip.notices)
    if len(clip.shape) == 3:
        notices.append(COLOUR_NOTICE)
    if is_timed and len(clip) > 1:
        notices.append(TIME_NOTICE)
    elif clip.spacing and len(clip) > 1:
        notices.append(spacing_assumed(across))
    return VolumeHeader(
        name=clip.name,
        shape=(len(clip), clip.shape[0], clip.shape[1]),
        dtype=np.promote_types(clip.dtype, np.float32) if clip.dtype.kind == "f" else clip.dtype,
        affine=upright_affine((across, down, across)),
        calibrated=clip.spacing is not None,
        stored_dtype=clip.dtype,
        notices=tuple(notices),
        path=clip.path,
        files=clip.files,
    )
