"""Telling clips apart by their content, whatever their files are called and wherever they lie."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.measure.worksheet import Worksheet
from echolume.scanlines.clip import BmodeClip

# Kept work and reports are found by the fingerprint, so a change to any of these needs a new prefix.
_PREFIX = "clip1-"
_MOST_BYTES = 32 << 20
_FEWEST_FRAMES = 4
_MOST_FRAMES = 512


class StandIn(Clip):
    """A clip that is gone, or a stream, whose fingerprint is "". Its measurements bring their own frames."""

    def __init__(self, like: Clip, fingerprint: str, frame_count: int) -> None:
        vars(self).update(vars(like.borrowed()))
        self.fingerprint = fingerprint
        self.frame_count = frame_count


def measured_clip(worksheet: Worksheet) -> Clip:
    """Return the clip that a report names. A stream's `source` only holds its last seconds."""
    return worksheet.clip if isinstance(worksheet.clip, StandIn) else worksheet.source or worksheet.clip


def fingerprint_of(clip: Clip, check: Callable[[], None] = lambda: None) -> str:
    """Return a hash of the patient, the instance UID, the number of frames and the frames' pixels.

    Of a long clip it reads 32 MiB of evenly spaced frames, with the first and the last.
    `check` is called before each frame, and may raise to cancel.
    """
    if isinstance(clip, StandIn | BmodeClip):
        return clip.fingerprint
    parts: list[object] = [len(clip)]
    if who := clip.identity:
        parts += [who.patient_id, who.patient_name.rstrip("^= "), who.instance_uid]
    for index in _sampled_frames(clip):
        check()
        try:
            parts.append(frame_fingerprint(clip[index]))
        except InputError:
            clip[0]  # This raises if the file is gone or closed. Otherwise only that frame is damaged.
            parts.append("damaged")
    return _PREFIX + hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def frame_fingerprint(pixels: np.ndarray) -> str:
    digest = hashlib.sha256(f"{pixels.shape} {pixels.dtype.name}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return "frame1-" + digest.hexdigest()[:16]


def _sampled_frames(clip: Clip) -> list[int]:
    frame_bytes = math.prod(clip.shape) * clip.dtype.itemsize
    count = min(max(_MOST_BYTES // frame_bytes, _FEWEST_FRAMES), _MOST_FRAMES)
    if clip.path is None:  # The simulated scanner computes each frame, and is opened at every start.
        count = _FEWEST_FRAMES
    if len(clip) <= count:
        return list(range(len(clip)))
    # A video's other frames would each need all those since the last keyframe.
    choices = range(len(clip)) if clip.keyframes is None else [*clip.keyframes, len(clip) - 1]
    return sorted({int(choices[step * (len(choices) - 1) // (count - 1)]) for step in range(count)})
