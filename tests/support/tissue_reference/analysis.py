"""Measuring a few frames for the filter: the scan region, tint, speckle size and limits for overlays."""

import functools
from collections.abc import Sequence

import numpy as np

from echolume.formats import Region
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.levels import Levels
from echolume.tissue.user_masks import Mask, Outline, PixelMask
from support.tissue_reference.grain import LAGS, measure_grain, measure_ink_limits
from support.tissue_reference.morphology import distance
from support.tissue_reference.scan_region import OUTSIDE, ScanRegion, find_scan_region, region_of
from support.tissue_reference.tint import NEUTRAL, Tint, find_tint

_SAMPLES = 5000
_FEWEST_GRAINS = 64
_CLEAR_OF_COLOUR = 4  # Pixels.
_OR_NAN = np.array([np.nan, *range(256)], np.float32)  # From a level plus one, or 0 for none.


def levels_of(pixels: np.ndarray, value_range: tuple[float, float]) -> Levels:
    black, white = value_range
    scaled = (pixels[..., :3].astype(np.float64) - black) * (255 / (white - black))
    levels = np.rint(scaled).clip(0, 255).astype(np.uint8)
    if levels.shape[-1] == 1:
        return Levels(levels[..., 0], None)
    return Levels(((levels @ [77, 150, 29] + 128) // 256).astype(np.uint8), levels)


def analyse_tissue(frames: Sequence[Levels], mask: Mask, regions: Sequence[Region] = ()) -> TissueAnalysis:
    greys = [frame.grey for frame in frames]
    if isinstance(mask, PixelMask):
        lit = whole = region_of(mask.pixels())
    else:
        drawn = mask.pixels() if isinstance(mask, Outline) else None
        lit, whole = find_scan_region(greys, regions, drawn, only_lit=mask == "off")
    places = _places(lit, max(_SAMPLES // len(frames), _SAMPLES // 3))
    tint = _tint(frames, lit)
    crosses = np.concatenate([_cross_samples(frame, lit, tint, places) for frame in frames], axis=-1)
    grain = measure_grain(crosses, _widest_grain(lit, mask))
    ink = measure_ink_limits(crosses)
    if isinstance(mask, Outline):  # Stored settings with an outline must go on giving the same pixels.
        ink = ink._replace(certain_ridge=0)
    return TissueAnalysis(whole, tint, grain, ink)


def _widest_grain(region: ScanRegion, mask: Mask) -> float:
    """Cap the grain by the scan's size. In a small, smooth scan, anatomy would pass for coarse speckle."""
    inside = region.margin != OUTSIDE
    if inside.all() or not isinstance(mask, str):
        return np.inf
    return max(3.0, *(np.count_nonzero(inside.any(axis)) / _FEWEST_GRAINS for axis in (0, 1)))


@functools.cache
def _sample_points() -> np.ndarray:
    """Points spread evenly over the unit square, in no pattern that a picture could share."""
    return np.outer((0.7548776662466927, 0.5698402909980532), np.arange(16 * 3 * _SAMPLES)) % 1


def _places(region: ScanRegion, count: int) -> np.ndarray:
    """About this many flat indices within the region."""
    inside = region.margin != OUTSIDE
    height, width = region.margin.shape
    share = max(np.count_nonzero(inside) / inside.size, 1 / 16)
    down, across = _sample_points()[:, : min(round(count / share), inside.size)]
    places = (down * height).astype(np.intp) * width + (across * width).astype(np.intp)
    return places[inside.take(places)]


def _pixels_at(frame: Levels, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    assert frame.colour is not None
    return frame.grey.take(places, mode="clip"), frame.colour.reshape(-1, 3).take(places, 0, mode="clip")


def _tint(frames: Sequence[Levels], region: ScanRegion) -> Tint:
    """Find the tint. Bright tissue is rare, so this takes more samples than the grain does."""
    if frames[0].colour is None:
        return NEUTRAL
    places = _places(region, 3 * _SAMPLES // len(frames))
    grey, colour = map(np.concatenate, zip(*(_pixels_at(frame, places) for frame in frames), strict=True))
    lit = np.flatnonzero(distance(grey, np.uint8(region.background)) > 2)
    return find_tint(grey[lit], colour.take(lit, 0))


def _cross_samples(frame: Levels, region: ScanRegion, tint: Tint, places: np.ndarray) -> np.ndarray:
    """The input of `measure_grain`, from those places that lie in tissue of some brightness."""
    reach = int(LAGS[-1])
    width = frame.grey.shape[1]
    if frame.colour is not None:
        around = np.array([0, -1, 1, -width, width])[:, None] * _CLEAR_OF_COLOUR
        places = places[~tint.rejects(*_pixels_at(frame, places + around)).any(axis=0)]
    counts = (distance(frame.grey, np.uint8(region.background)) >= region.margin) & (region.margin != OUTSIDE)
    padded = np.pad((frame.grey + np.int16(1)) * counts, reach)
    pitch = width + 2 * reach
    centres = places + places // width * 2 * reach + reach * (pitch + 1)
    offsets = np.multiply.outer(np.outer((pitch, 1), (-1, 1)), LAGS)
    arms, centre = (_OR_NAN.take(padded.take(at)) for at in (offsets[..., None] + centres, centres))
    # Where the echoes are too weak for the display, the speckle is squeezed flat.
    brightness = arms[:, :, :4].mean(axis=(0, 1, 2))
    known = np.isfinite(brightness)
    bright = brightness >= (brightness[known].mean() / 2 if known.any() else 0)
    return (centre - arms).compress(bright, -1)
