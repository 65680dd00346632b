"""Measuring a few frames for the filter: the scan region, tint, speckle size and limits for overlays."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, Region
from echolume.tissue.grain import Grain, InkLimits, measure_grain, measure_ink_limits
from echolume.tissue.levels import Levels, levels_of
from echolume.tissue.samples import joined, places_in, sample_crosses
from echolume.tissue.scan_region import OUTSIDE, ScanRegion, find_scan_region, region_of
from echolume.tissue.tint import NEUTRAL, Tint, colours_at, find_tint
from echolume.tissue.user_masks import Mask, Outline, PixelMask

_FRAMES = 8
_PIXELS = 32 << 20  # Fewer frames are looked at if they are huge.
_SAMPLES = 5000
_PAST_KEYFRAME = 64
_FEWEST_GRAINS = 64
_CLEAR_OF_COLOUR = 4  # Pixels.


@dataclass(frozen=True, eq=False)
class TissueAnalysis:
    region: ScanRegion
    tint: Tint
    grain: Grain
    ink: InkLimits
    may_have_overlays: bool = True


def analysed_indices(count: int, shape: tuple[int, ...]) -> list[int]:
    wanted = min(count, _FRAMES, max(1, _PIXELS // (shape[0] * shape[1])))
    if wanted == 1:
        return [0]
    return [int(index) for index in np.linspace(0, count - 1, wanted).round()]


def analyse_clip(
    clip: Clip, value_range: tuple[float, float] | None, mask: Mask, fallback: np.ndarray | None = None
) -> TissueAnalysis:
    """Analyse some of a clip's frames, or `fallback` if none can be read, as when it has just been closed."""
    indices = np.array(analysed_indices(len(clip), clip.shape))
    if clip.keyframes is not None:  # Far from a keyframe, a frame takes long to reach.
        keyframes = np.array(clip.keyframes)
        starts = keyframes[np.searchsorted(keyframes, indices, "right") - 1]
        indices = np.unique(starts + (indices - starts) % _PAST_KEYFRAME)
    frames = []
    for index in indices:
        with contextlib.suppress(InputError):  # Damage is reported when the frame's turn comes.
            frames.append(clip[index])
    frames = frames or [clip[0] if fallback is None else fallback]
    value_range = value_range or clip.value_range
    levels = [levels_of(np.atleast_3d(frame), value_range) for frame in frames]
    mask = "auto" if mask == "off" else mask  # A crop needs the whole scan.
    if clip.scan_mask is not None:
        known = PixelMask.of(clip.scan_mask) if mask == "auto" else mask
        return dataclasses.replace(analyse_tissue(levels, known), may_have_overlays=False)
    return analyse_tissue(levels, mask, clip.regions)


def analyse_tissue(frames: Sequence[Levels], mask: Mask, regions: Sequence[Region] = ()) -> TissueAnalysis:
    greys = [frame.grey for frame in frames]
    if not isinstance(mask, str) and mask.shape != greys[0].shape:
        sizes = (f"{columns} × {rows}" for rows, columns in (mask.shape, greys[0].shape))
        raise InputError("the mask is for frames of {} pixels, not {}".format(*sizes))
    if isinstance(mask, PixelMask):
        lit = whole = region_of(mask.pixels())
    else:
        drawn = mask.pixels() if isinstance(mask, Outline) else None
        lit, whole = find_scan_region(greys, regions, drawn, only_lit=mask == "off")
    inside = lit.margin != OUTSIDE
    places = places_in(inside, max(_SAMPLES // len(frames), _SAMPLES // 3))
    tint = _tint(frames, inside, lit.background)
    crosses = joined(
        [sample_crosses(frame.grey, lit, _clear_of_colour(frame, tint, places)) for frame in frames]
    )
    grain = measure_grain(crosses, _widest_grain(inside, mask))
    ink = measure_ink_limits(crosses)
    if isinstance(mask, Outline):  # Stored settings with an outline must go on giving the same pixels.
        ink = ink._replace(certain_ridge=0)
    return TissueAnalysis(whole, tint, grain, ink)


def _widest_grain(inside: np.ndarray, mask: Mask) -> float:
    """Cap the grain by the scan's size. In a small, smooth scan, anatomy would pass for coarse speckle."""
    if not isinstance(mask, str) or inside.all():
        return np.inf
    return max(3.0, *(np.count_nonzero(inside.any(axis)) / _FEWEST_GRAINS for axis in (0, 1)))


def _tint(frames: Sequence[Levels], inside: np.ndarray, background: int) -> Tint:
    """Find the tint. Bright tissue is rare, so this takes more samples than the grain does."""
    if frames[0].colour is None:
        return NEUTRAL
    places = places_in(inside, 3 * _SAMPLES // len(frames))
    colours = np.hstack([colours_at(frame, places) for frame in frames])
    lit = colours.compress(np.abs(colours[0] - background) > 2, 1)
    return find_tint(lit[0], lit[1:])


def _clear_of_colour(frame: Levels, tint: Tint, places: np.ndarray) -> np.ndarray:
    if frame.colour is None:
        return places
    width = frame.grey.shape[1]
    around = np.array([0, -1, 1, -width, width])[:, None] * _CLEAR_OF_COLOUR
    colours = colours_at(frame, (places + around).ravel())
    return places[~tint.rejects(colours[0], colours[1:]).reshape(len(around), -1).any(axis=0)]
