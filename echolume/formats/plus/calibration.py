"""The probe's calibration in a PLUS configuration, and giving a clip its poses."""

import dataclasses
import os

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.plus.config import PlusConfig, read_config
from echolume.formats.plus.scale import AGREEMENT, spacing_of_poses
from echolume.formats.plus.sequence import IMAGE_FRAME, REFERENCE_FRAME
from echolume.formats.tracking import IMAGE, Calibration, Tracking
from echolume.formats.transforms import is_usable, parse_matrix

Config = str | os.PathLike[str] | PlusConfig | Calibration


def read_calibration(config: Config) -> Calibration:
    """Return a configuration's CoordinateDefinitions, and the frames that its VolumeReconstruction names."""
    if isinstance(config, Calibration):
        return config
    config = read_config(config)
    settings = next(iter(config.elements("VolumeReconstruction")), {})
    image = settings.get(IMAGE_FRAME.lower(), "").strip()
    transforms = {}
    for element in config.elements("Transform"):
        source, target = (element.get(end, "").strip() for end in ("from", "to"))
        if source and target:
            name = f"{source}To{target[0].upper()}{target[1:]}"
            transforms[name] = parse_matrix(element.get("matrix", ""))
            if not is_usable(transforms[name], may_be_flat=source.lower() == (image or IMAGE).lower()):
                raise InputError(
                    f"{config.path}: its transform {name[:60]!r} must be 16 numbers, row by row, "
                    "that end in 0 0 0 1 and can be inverted"
                )
    return Calibration(transforms, image, settings.get(REFERENCE_FRAME.lower(), "").strip())


def apply_config(clip: Clip, config: Config) -> Clip:
    """Give a tracked clip the poses and scale that follow from a PLUS configuration, and return it.

    The clip itself is changed. If its `poses` are still None, `why_no_poses` gives the reason.
    """
    calibration = read_calibration(config)
    if clip.tracking:
        set_tracking(clip, dataclasses.replace(clip.tracking, applied=calibration))
    return clip


def why_no_poses(clip: Clip) -> str:
    """Return a clause for a message, such as "its frames are not tracked"; "" if the clip has poses."""
    return "" if clip.poses is not None else (clip.tracking or Tracking(len(clip))).problem


def set_tracking(clip: Clip, tracking: Tracking | None) -> Clip:
    """Give a clip its tracking, with the poses, the scale and the notices that follow; and return it."""
    earlier_spacing, earlier_notices = _scale_and_notices(clip, None)
    if earlier_spacing and clip.spacing == earlier_spacing:  # It came from the poses that are replaced.
        clip.spacing = clip.tracking.spacing if clip.tracking else None
    stale = {*earlier_notices, *_scale_and_notices(clip, clip.spacing)[1]}
    clip.tracking = tracking
    clip.poses = tracking.poses(clip.shape) if tracking else None
    clip.spacing, notices = _scale_and_notices(clip, clip.spacing)
    if clip.spacing or earlier_spacing:
        clip.aspect = clip.spacing[0] / clip.spacing[1] if clip.spacing else 1.0
    clip.notices = tuple(dict.fromkeys([*(it for it in clip.notices if it not in stale), *notices]))
    return clip


def _scale_and_notices(
    clip: Clip, stated: tuple[float, float] | None
) -> tuple[tuple[float, float] | None, list[str]]:
    if clip.poses is None or clip.tracking is None:
        return stated, []
    spacing, notices = spacing_of_poses(clip.poses)
    if stated and spacing and not np.allclose(stated, spacing, rtol=AGREEMENT, atol=0):
        notices = ["Its poses give another scale than the one it states. Calipers use the stated one."]
    elif stated:
        notices = []
    if clip.tracking.overrides_own:
        own = dataclasses.replace(clip.tracking, applied=Calibration()).poses(clip.shape)
        if own is not None and not np.allclose(own, clip.poses, atol=1e-3, equal_nan=True):
            notices.append("The configuration's calibration is used in place of the sequence's own.")
    return stated or spacing, notices
