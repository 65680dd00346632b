"""Sampling the scan: where to look, the colours there, and how a sample differs from the pixels around it."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from echolume.array_types import ByteArray, IntArray, Size
from echolume.cpu import tissue as kernels
from echolume.cpu.compile import read_only
from echolume.tissue.grain import LAGS, Crosses
from echolume.tissue.levels import Levels
from echolume.tissue.scan_region import ScanRegion
from echolume.tissue.tint import Colours, Tint

_SAMPLES = 5000
_REACH = int(LAGS[-1])
_NO_TISSUE = np.int16(-4096)  # It makes a sum of 16 levels negative.


def sample_colours(frames: Sequence[Levels], region: ScanRegion, area: int) -> Colours:
    """Pixels that stand out from the background, in a region of `area` pixels.

    Bright tissue is rare, so this takes more samples than `sample_crosses` does.
    """
    places = _places_in(region.margin, area, 3 * _SAMPLES // len(frames))
    counts = np.zeros((3, 256), np.intp)
    parts = []
    for frame in frames:
        found = np.empty((3, len(places)), np.int16)
        parts.append(
            found[:, : kernels.take_colours(*_flat(frame), places, region.background, found, counts)]
        )
    found = np.concatenate(parts, 1)
    return Colours(found[0], found[1:], counts)


def sample_crosses(frames: Sequence[Levels], region: ScanRegion, area: int, tint: Tint) -> Crosses:
    """Measure around places in tissue of some brightness, in a region of `area` pixels."""
    places = _places_in(region.margin, area, max(_SAMPLES // len(frames), _SAMPLES // 3))
    crosses = [_crosses_at(_clear_of_colour(places, frame, tint), frame.grey, region) for frame in frames]
    if len(crosses) == 1:
        return crosses[0]
    roots, counts, hardness = zip(*crosses, strict=True)
    return Crosses(np.concatenate(roots, -1), np.sum(counts, 0), np.sum(hardness, 0))


@functools.lru_cache(maxsize=8)
def _spread_places(shape: Size, count: int) -> IntArray:
    """Flat indices spread evenly over a frame, in no pattern that a picture could share."""
    down, across = np.outer((0.7548776662466927, 0.5698402909980532), np.arange(count)) % 1
    return (down * shape[0]).astype(np.intp) * shape[1] + (across * shape[1]).astype(np.intp)


def _places_in(margin: ByteArray, area: int, count: int) -> IntArray:
    """About this many flat indices within a region."""
    tried = min(round(count / max(area / margin.size, 1 / 16)), margin.size)
    places = _spread_places(margin.shape, 1 << tried.bit_length())[:tried]
    if area == margin.size:
        return places
    kept = np.empty_like(places)
    return kept[: kernels.keep_inside(read_only(margin).ravel(), places, kept)]


def _flat(frame: Levels) -> tuple[ByteArray, ByteArray]:
    assert frame.colour is not None
    return read_only(frame.grey).ravel(), read_only(frame.colour).reshape(-1, 3)


def _clear_of_colour(places: IntArray, frame: Levels, tint: Tint) -> IntArray:
    if frame.colour is None:
        return places
    clear = np.empty(len(places), bool)
    kernels.find_clear_of_colour(
        *_flat(frame), frame.grey.shape[1], places, tint.curve, np.float32(tint.tolerance), clear
    )
    return places[clear]


def _crosses_at(places: IntArray, grey: ByteArray, region: ScanRegion) -> Crosses:
    height, width = grey.shape
    pitch = width + _REACH  # The gap after a row is also the one before the next.
    plane = np.empty((height + 2 * _REACH, pitch), np.int16)
    plane[:_REACH] = plane[-_REACH:] = plane[:, width:] = _NO_TISSUE
    levels, tissue = plane.ravel(), plane[_REACH:-_REACH]
    kernels.copy_tissue(
        read_only(grey), read_only(region.margin), np.uint8(region.background), _NO_TISSUE, tissue
    )
    centres = places + (places // width + pitch) * _REACH

    # Where the echoes are too weak for the display, the speckle is squeezed flat.
    sums, near = np.empty(len(centres), np.float32), np.empty((len(centres), 5), np.int16)
    kernels.measure_near(levels, pitch, centres, sums, near)
    known = sums[sums >= 0]
    least = math.ceil(known.sum() / np.float32(max(len(known), 1)) / 2)
    middles, hardness = np.empty(len(centres), np.int16), np.zeros((4, 511), np.intp)
    centres = centres[: kernels.keep_bright(sums, least, near, centres, middles, hardness)]

    offsets = np.concatenate([LAGS * pitch, LAGS])
    roots = np.empty((len(offsets), len(centres)), np.float32)
    counts = np.empty(len(offsets), np.intp)
    kernels.measure_bends(levels, centres, middles, offsets, np.empty_like(middles), roots, counts)
    return Crosses(roots.reshape(2, len(LAGS), -1), counts.reshape(2, -1), hardness)
