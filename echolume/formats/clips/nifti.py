"""NIfTI as a clip. Its frames run along the third axis, or along the fourth if that is time."""

from pathlib import Path

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_in, frame_axes
from echolume.formats.header_fields import even_times
from echolume.formats.parsers.plus import calibration
from echolume.formats.volumes.nifti import read_contents
from echolume.formats.volumes.stored import COLOUR

_ROLES = {"i": SPACE, "j": SPACE, "k": SPACE, COLOUR: CHANNEL, "Component": CHANNEL}
_TIME_BITS = 0x38
_TIME_UNITS = {0: "", 8: "s", 16: "ms", 24: "us"}


def open_clip(path: Path) -> Clip:
    found = read_contents(path)
    array, roles = found.data.array, [_ROLES.get(role, TIME) for role in found.roles]
    if array.dtype != np.uint8:  # A vector of other numbers is no colour.
        roles = [TIME if role == CHANNEL else role for role in roles]
    axes = frame_axes(array.shape[::-1], roles)
    steps = dict(zip("ijk", np.linalg.norm(found.fields["affine"][:3, :3], axis=0), strict=True))
    # Seven digits are what the header's float32 holds.
    in_plane = [f"{steps.get(found.roles[axis], 0):.7g}" for axis in (axes.across, axes.down)]
    times, notices = None, list[str]()
    along = None if axes.frames is None else found.roles[axes.frames]
    if along == "Volume":
        unit = _TIME_UNITS.get(int(found.header["xyzt_units"]) & _TIME_BITS, "other")
        times, notices = even_times(axes.frame_count, f"{found.header['pixdim'][4]:.7g}", unit)
    elif along not in (None, "k"):
        notices.append("Its frames are the components of each pixel, and may not follow each other in time.")
    return clip_in(
        path,
        found.data,
        axes,
        rescale=found.rescale,
        notices=[*found.fields.get("notices", ()), *notices],
        times=times,
        spacing=calibration(in_plane) if found.fields["calibrated"] else None,
    )
