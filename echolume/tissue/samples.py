"""Sampling the scan: where to look, and how each sample differs from the pixels in a cross around it."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.array_types import BoolArray, FloatArray, IntArray, Size
from echolume.tissue.scan_region import ScanRegion

LAGS = np.array([1, 2, 3, 4, 6, 8, 11, 16, 23, 32])
_REACH = int(LAGS[-1])
_NO_TISSUE = np.int16(-4096)  # It makes a sum of 16 levels negative.


class Crosses(NamedTuple):
    """The axes are (y, x). A difference needs all of its pixels to be tissue."""

    roots: FloatArray  # (axis, lag, sample): the root of the second difference's size, or 0 without one.
    counts: IntArray  # (axis, lag): how many second differences there are.
    steps: IntArray  # (axis, sample): the size of the step from the pixel before.
    ridges: IntArray  # (axis, sample): how far the sample rises above both pixels that lie two away.


def joined(crosses: Sequence[Crosses]) -> Crosses:
    """The samples of several frames, as one set."""
    if len(crosses) == 1:
        return crosses[0]
    roots, counts, steps, ridges = zip(*crosses, strict=True)
    return Crosses(np.concatenate(roots, -1), np.sum(counts, 0), np.hstack(steps), np.hstack(ridges))


@functools.lru_cache(maxsize=8)
def _spread_places(shape: Size, count: int) -> IntArray:
    """Flat indices spread evenly over a frame, in no pattern that a picture could share."""
    down, across = np.outer((0.7548776662466927, 0.5698402909980532), np.arange(count)) % 1
    return (down * shape[0]).astype(np.intp) * shape[1] + (across * shape[1]).astype(np.intp)


def places_in(inside: BoolArray, count: int) -> IntArray:
    """About this many flat indices within a mask."""
    share = max(np.count_nonzero(inside) / inside.size, 1 / 16)
    tried = min(round(count / share), inside.size)
    places = _spread_places(inside.shape, 1 << tried.bit_length())[:tried]
    return places.compress(inside.take(places))


def sample_crosses(grey: np.ndarray, region: ScanRegion, places: IntArray) -> Crosses:
    """Measure around those places that lie in tissue of some brightness."""
    from echolume.cpu.compile import read_only
    from echolume.cpu.tissue import copy_tissue, measure_bends, measure_near

    height, width = grey.shape
    pitch = width + _REACH  # The gap after a row is also the one before the next.
    plane = np.empty((height + 2 * _REACH, pitch), np.int16)
    plane[:_REACH] = plane[-_REACH:] = plane[:, width:] = _NO_TISSUE
    levels, tissue = plane.ravel(), plane[_REACH:-_REACH]
    copy_tissue(read_only(grey), read_only(region.margin), np.uint8(region.background), _NO_TISSUE, tissue)
    centres = places + (places // width + pitch) * _REACH

    near = np.empty((5, len(centres)), np.int32)
    measure_near(levels, centres, pitch, near)
    # Where the echoes are too weak for the display, the speckle is squeezed flat.
    bright = near[0] >= 0
    if len(sums := near[0][bright]):
        mean = sums.astype(np.float32).sum() / np.float32(len(sums))
        bright = near[0] >= math.ceil(mean / 2)
    hardness = near[1:].compress(bright & (near[1] >= 0), 1)

    centres = centres[bright]
    offsets = np.concatenate([LAGS * pitch, LAGS])
    bends = np.empty((len(offsets), len(centres)), np.float32)
    counts = np.zeros(len(offsets), np.intp)
    measure_bends(levels, centres, offsets, bends, counts)
    roots = np.sqrt(bends, out=bends).reshape(2, len(LAGS), -1)
    return Crosses(roots, counts.reshape(2, -1), hardness[:2], hardness[2:])
