"""Measuring a few frames for the filter: the scan region, tint, speckle size and limits for overlays."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip, Region
from echolume.tissue.grain import Grain, InkLimits, measure_grain, measure_ink_limits
from echolume.tissue.levels import Levels, levels_of
from echolume.tissue.scan_region import ScanRegion, region_of
from echolume.tissue.tint import NEUTRAL, Tint, find_tint
from echolume.tissue.user_masks import Mask, Outline, PixelMask

_FRAMES = 8
_PIXELS = 32 << 20  # Fewer frames are looked at if they are huge.
_PAST_KEYFRAME = 64
_FEWEST_GRAINS = 64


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
    from echolume.tissue import bits, first_use, region_search, samples  # They load Numba.

    greys = [frame.grey for frame in frames]
    if not isinstance(mask, str) and mask.shape != greys[0].shape:
        sizes = (f"{columns} × {rows}" for rows, columns in (mask.shape, greys[0].shape))
        raise InputError("the mask is for frames of {} pixels, not {}".format(*sizes))
    with first_use.shared_compiling():
        if isinstance(mask, PixelMask):
            pixels = mask.pixels()
            lit = whole = region_of(pixels)
            inside = bits.Bits.of(pixels)
        else:
            drawn = mask.pixels() if isinstance(mask, Outline) else None
            lit, whole, inside = region_search.find_scan_region(greys, regions, drawn, only_lit=mask == "off")
        area, ends, _, columns = inside.extent()
        tint = NEUTRAL if frames[0].colour is None else find_tint(samples.sample_colours(frames, lit, area))
        crosses = samples.sample_crosses(frames, lit, area, tint)
    widest = math.inf
    if isinstance(mask, str) and area < lit.margin.size:
        # In a small, smooth scan, anatomy would pass for coarse speckle.
        widest = max(3.0, len(ends.rows) / _FEWEST_GRAINS, len(columns) / _FEWEST_GRAINS)
    grain = measure_grain(crosses, widest)
    ink = measure_ink_limits(crosses)
    if isinstance(mask, Outline):  # Stored settings with an outline must go on giving the same pixels.
        ink = ink._replace(certain_ridge=0)
    return TissueAnalysis(whole, tint, grain, ink)
