"""The scale that a header's steps, a scanner's own fields or a frame's poses give."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from echolume.formats.frame_scale import Spacing, plausible_spacing
from echolume.formats.header_fields import positive
from echolume.formats.tracking import TRACKING_ERROR, step_lengths

SCALE_FIELDS = ("micronsperpixel", "spacingx", "spacingy", "elementspacing")
AGREEMENT = 0.02  # A calibration with a tracker and a scanner's own figure agree to about this.
_CHANGES = "Its scale changes from frame to frame, so it counts as uncalibrated."
_MOST_SKEW = math.sin(math.radians(5))


def same_spacing(one: Spacing, other: Spacing) -> bool:
    """Whether they differ by no more than tracking can explain. A step of depth or zoom is far larger."""
    return all(math.isclose(a, b, rel_tol=TRACKING_ERROR) for a, b in zip(one, other, strict=True))


def spacing_from_steps(steps: Sequence[object]) -> Spacing | None:
    """Return (row, column) spacing from a header's (x, y) steps. Writers put 1 where they do not know."""
    across, down = (positive(step) for step in [*steps, None, None][:2])
    return plausible_spacing((down, across)) if across and down and (across, down) != (1, 1) else None


def stated_spacing(fields: Mapping[str, str]) -> Spacing | None:
    """Return the scale in one frame's fields, whose keys are in lower case and depend on the device."""
    microns, across, down, steps = (fields.get(name, "").replace(",", ".") for name in SCALE_FIELDS)
    if step := positive(microns):  # Clarius.
        return plausible_spacing((step / 1000, step / 1000))
    return spacing_from_steps([across, down]) or spacing_from_steps(steps.replace(". ", " ").split())


def shared_spacing(fields: Mapping[str, np.ndarray]) -> tuple[Spacing | None, list[str]]:
    """Return the spacing that all frames' fields state, and notices."""
    columns = {name.lower(): texts for name, texts in fields.items() if name.lower() in SCALE_FIELDS}
    rows = set(zip(*columns.values(), strict=True))
    spacings = {stated_spacing(dict(zip(columns, row, strict=True))) for row in rows} - {None}
    if len(spacings) > 1:
        return None, [_CHANGES]
    return next(iter(spacings), None), []


def spacing_of_poses(poses: np.ndarray) -> tuple[Spacing | None, list[str]]:
    """Return the spacing that the valid poses share, if it can be trusted, and notices."""
    steps = step_lengths(poses)
    if not len(steps):
        return None, []
    middle = np.median(steps, axis=0)
    if not np.allclose(steps, middle, rtol=2 * TRACKING_ERROR, atol=0):
        return None, [_CHANGES]
    spacing = plausible_spacing((float(f"{middle[0]:.6g}"), float(f"{middle[1]:.6g}")))
    if spacing is None or same_spacing(spacing, (1, 1)):
        return None, []
    skew = abs(np.nanmedian((poses[:, :3, 0] * poses[:, :3, 1]).sum(axis=1))) / middle.prod()
    if skew > _MOST_SKEW:
        return None, ["Its calibration is skewed by more than 5°, so it gives no scale for measuring."]
    if skew / 2 > 0.01:
        return spacing, [
            f"Its calibration is skewed: a diagonal caliper on a frame may be {skew / 2:.0%} off."
        ]
    return spacing, []
