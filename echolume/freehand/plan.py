"""Deciding where a clip's frames go, before any is decoded."""

from dataclasses import dataclass, replace

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.plus.calibration import why_no_poses
from echolume.formats.rf_evidence import RAW_ADVICE
from echolume.formats.tracking import TRACKING_ERROR
from echolume.formats.volume import assumed_length_notice
from echolume.freehand.grid import Grid, GridTooLarge, Rectangle
from echolume.freehand.layout import Layout
from echolume.freehand.plus_options import PlusOptions
from echolume.freehand.settings import DEFAULT_GAP, SweepSettings
from echolume.freehand.track import is_stray, is_usable, name_frames, straight_poses


@dataclass(frozen=True, eq=False)
class SweepPlan:
    layout: Layout
    grid: Grid
    indices: np.ndarray  # The frames to place.
    poses: np.ndarray  # Theirs.
    notices: tuple[str, ...]
    record: dict[str, object]  # Additions to the builder's.


def plan_sweep(clip: Clip, settings: SweepSettings, options: PlusOptions) -> SweepPlan:
    if clip.tracking and clip.tracking.holds_lines:
        raise InputError(f"it holds raw scan lines, not pictures; {RAW_ADVICE}")
    layout = Layout(clip.shape, settings, options, clip.tracking.orientation if clip.tracking else "MF")
    return (
        _plan_tracked(clip, layout)
        if settings.length is None
        else _plan_straight(clip, layout, settings.length)
    )


def _plan_tracked(clip: Clip, layout: Layout) -> SweepPlan:
    if clip.poses is None:
        if clip.tracking and clip.tracking.is_tracked:
            raise InputError(f"{why_no_poses(clip)}; give the PLUS configuration that it was recorded with")
        raise InputError(f"{why_no_poses(clip)}; give the length of the sweep")
    if layout.settings.pixel_size is not None:
        raise InputError("its poses give the pixel size; a typed one goes only with a typed length")
    poses = np.asarray(clip.poses, float)
    if poses.shape != (len(clip), 4, 4):
        raise InputError(f"its poses must be one 4 × 4 matrix for each frame, not {poses.shape}")
    indices = np.flatnonzero(is_usable(poses))
    if not len(indices):
        failed = clip.tracking.never_valid() if clip.tracking else []
        cause = f", as {failed[0]} is never OK" if failed else ""
        raise InputError(f"none of its frames has a valid pose{cause}; give the length of the sweep instead")
    rectangle = layout.rectangle
    stray = is_stray(poses[indices], rectangle)
    notices = []
    if stray.all():
        raise InputError("its poses are scattered, and do not follow a path")
    if stray.any():
        notices.append(f"The tracker put {name_frames(indices[stray].tolist())} far from the others.")
    indices = indices[~stray]
    poses = poses[indices]
    if np.allclose(np.linalg.norm(poses[:, :3, :2], axis=1), 1, atol=TRACKING_ERROR):
        notices.append("By its poses a pixel is exactly 1 mm wide, so they may lack the probe’s calibration.")
    _check_scale(poses, layout)
    try:
        grid = layout.options.fixed_grid(layout.spacing) or Grid.around(
            rectangle.corners(poses), layout.spacing
        )
    except GridTooLarge as error:
        raise GridTooLarge(f"{error}{_longest_jump(poses, indices, rectangle)}") from None
    return SweepPlan(layout, grid, indices, poses, tuple(notices), {})


def _check_scale(poses: np.ndarray, layout: Layout) -> None:
    corners = layout.rectangle.corners(poses[:1])[0]
    if (diagonal := np.linalg.norm(corners[3] - corners[0])) < 2 * layout.spacing.min():
        raise InputError(
            f"a frame is only {diagonal:.2g} mm across; check its scale, or choose smaller voxels"
        )


def _longest_jump(poses: np.ndarray, indices: np.ndarray, rectangle: Rectangle) -> str:
    """Name a jump that may be why the volume is too large."""
    corners = rectangle.corners(poses)
    jumps = np.linalg.norm(np.diff(corners, axis=0), axis=2).max(axis=1)
    if jumps.max(initial=0) < np.linalg.norm(corners[:, 3] - corners[:, 0], axis=1).min():
        return ""
    return f", or check the jump of {jumps.max():,.0f} mm at frame {indices[jumps.argmax() + 1] + 1}"


def _plan_straight(clip: Clip, layout: Layout, length: float) -> SweepPlan:
    settings = layout.settings
    if len(clip) < 2:
        raise InputError("it holds one frame, and a sweep needs at least two")
    pixel = (settings.pixel_size * clip.aspect, settings.pixel_size) if settings.pixel_size else clip.spacing
    if pixel is None:
        raise InputError("it is not calibrated; give the size of a pixel as well as the length")
    step = length / (len(clip) - 1)
    if settings.largest_gap is None and step > DEFAULT_GAP:  # Even steps are no gaps, however long.
        layout = replace(layout, settings=replace(settings, largest_gap=min(step, 100)))
    layout = replace(layout, options=replace(layout.options, bounds=None))  # They are the tracker's.
    poses = straight_poses(len(clip), length, pixel)
    _check_scale(poses, layout)
    grid = Grid.around(layout.rectangle.corners(poses), layout.spacing)
    notices = [assumed_length_notice(length)]
    if clip.poses is not None or (clip.tracking and clip.tracking.is_tracked):
        notices.append("Its tracking is not used.")
    if settings.pixel_size:
        notices.append(f"A pixel is taken to be {settings.pixel_size:g} mm wide.")
    record: dict[str, object] = {"poses": "assumed", "length": length, "pixel_size": settings.pixel_size}
    return SweepPlan(layout, grid, np.arange(len(clip)), poses, tuple(notices), record)
