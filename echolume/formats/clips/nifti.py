"""NIfTI as a clip. Its frames run along the third axis, or along the fourth if that is time."""

from pathlib import Path

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_from_array, frame_axes
from echolume.formats.header_fields import even_times
from echolume.formats.parsers.nifti import read_contents
from echolume.formats.parsers.plus import spacing_from_steps
from echolume.formats.parsers.stored_array import COLOUR, VOLUME_INDEX

_ROLES = {"i": SPACE, "j": SPACE, "k": SPACE, COLOUR: CHANNEL, "Component": CHANNEL}
_TIME_BITS = 0x38
_TIME_UNITS = {0: "", 8: "s", 16: "ms", 24: "us"}


def open_clip(path: Path) -> Clip:
    found = read_contents(path)
    roles = [_ROLES.get(role, TIME) for role in found.roles]
    if found.data.array.dtype != np.uint8:  # A vector of other numbers is no colour.
        roles = [TIME if role == CHANNEL else role for role in roles]
    axes = frame_axes(found.data.array.shape[::-1], roles)
    steps = dict(zip("ijk", np.linalg.norm(found.metadata.affine[:3, :3], axis=0), strict=True))
    # Seven digits are what the header's float32 holds.
    in_plane = [f"{steps.get(found.roles[axis], 0):.7g}" for axis in (axes.across, axes.down)]
    times = None
    notices: list[str] = []
    along = None if axes.frames is None else found.roles[axes.frames]
    if along == VOLUME_INDEX:
        unit = _TIME_UNITS.get(int(found.header["xyzt_units"]) & _TIME_BITS, "other")
        times, notices = even_times(axes.frame_count, f"{found.header['pixdim'][4]:.7g}", unit)
    elif along not in (None, "k"):
        notices.append("Its frames are the components of each pixel, and may not follow each other in time.")
    return clip_from_array(
        path,
        found.data,
        axes,
        rescale=found.rescale,
        notices=[*found.metadata.notices, *notices],
        times=times,
        spacing=spacing_from_steps(in_plane) if found.metadata.calibrated else None,
    )
