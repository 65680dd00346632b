"""The colour that tissue has at each grey level, under a sepia map or a frame grabber."""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import IntArray
from echolume.tissue.percentiles import histogram_percentile, percentile

_BAND = 8  # Grey levels that are judged together.
_GATE = 10  # How far from the curve so far a colour may lie, and still continue it.
_LEAST_TOLERANCE = 8
_FEWEST_SAMPLES = 100
_PALE = 0.12
_ROUNDING = 1.2
_BLURRED_LEVELS = 80
_TAPS = np.hanning(6 * _BAND + 1) / np.hanning(6 * _BAND + 1).sum()


class Tint(NamedTuple):
    """`curve[level]` is (red − green, blue − green). A pixel more than `tolerance` off it is an overlay."""

    curve: np.ndarray
    tolerance: float


NEUTRAL = Tint(np.zeros((256, 2), np.float32), _LEAST_TOLERANCE)


class Colours(NamedTuple):
    """Sampled pixels. Their chroma has two rows: red and blue, less green."""

    grey: IntArray
    chroma: IntArray
    # Three histograms: of the grey, of the grey where the chroma's length is at most 1, and of that length.
    counts: IntArray


def _length(chroma: np.ndarray) -> np.ndarray:
    return np.maximum(*np.abs(chroma))


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Smooth a curve. Coarsely stored colour jumps between levels, which would show as patches."""
    reach = len(_TAPS) // 2
    before, after = 2 * curve[0] - curve[reach:0:-1], 2 * curve[-1] - curve[-2 : -2 - reach : -1]
    return np.convolve(np.concatenate([before, curve, after]), _TAPS, "valid").astype(np.float32)


def find_tint(colours: Colours) -> Tint:
    """The tint of these pixels, which are mostly tissue."""
    grey, chroma, (levels, plain_levels, lengths) = colours
    if len(grey) < _FEWEST_SAMPLES or lengths[0] == len(grey):
        return NEUTRAL
    if _has_plain_grey(levels, plain_levels):
        curve = NEUTRAL.curve
        count = lengths[: _GATE + 1].sum()
        spread = histogram_percentile(lengths[: _GATE + 1], 80, np.arange(_GATE + 1, dtype=np.float32))
    else:
        order = np.argsort(grey, kind="stable")
        curve = _follow_curve(grey[order], chroma.take(order, 1))
        misses = _length(chroma - curve.T.take(grey, 1))
        near = misses[misses <= _GATE]
        count = len(near)
        spread = percentile(near, 80) if count else 0
    if count / len(grey) < 0.3:
        return NEUTRAL  # The colours follow no curve.
    tolerance = max(_LEAST_TOLERANCE, 4 * spread)
    if curve is NEUTRAL.curve or _size_percentile(curve, levels, 95) <= np.float32(tolerance / 6):
        return Tint(NEUTRAL.curve, tolerance)
    if spread > _ROUNDING:  # Compression blurs colour, so a pixel takes the tint of its neighbours' level.
        slopes = np.diff(curve, axis=0).take(np.arange(256), 0, mode="clip")
        tolerance += _BLURRED_LEVELS * _size_percentile(slopes, levels, 75)
    return Tint(curve, tolerance)


def _size_percentile(pairs: np.ndarray, levels: IntArray, percent: float) -> float:
    """Of the sizes of both values in a pair for each level, over pixels with this histogram."""
    sizes = np.abs(pairs).ravel()
    order = sizes.argsort()
    return histogram_percentile(levels.take(order // 2), percent, sizes.take(order))


def _has_plain_grey(levels: IntArray, plain_levels: IntArray) -> bool:
    """Tell whether bright tissue is untinted. Any tint is faint in the dark, and lettering has few levels."""
    bright = math.ceil(min(4 * _BAND, levels.dot(np.arange(256)) / levels.sum()))
    plain = plain_levels[bright:]
    share = plain.sum() / levels[bright:].sum()
    return bool(share > 0.3 or (share > 0.03 and np.count_nonzero(plain > 2) >= 5 * _BAND))


def _medians(values: np.ndarray) -> list[float]:
    ordered = np.sort(values)
    count = ordered.shape[1]
    return ((ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2).tolist()


def _follow_curve(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """Follow the colour of sorted pixels outwards from the palest ones.

    Doppler may outnumber tissue, but it is more vivid, and does not continue the curve.
    """
    from echolume.cpu.tissue import find_median_miss

    vividness = _length(chroma) / (grey + np.float32(2 * _BAND))
    pale = np.flatnonzero(vividness <= np.float32(percentile(vividness, 10)) + _PALE)
    typical = pale[len(pale) * 2 // 5 : len(pale) * 3 // 5 + 1]
    (start,) = _medians(grey[None, typical])
    first_red, first_blue = _medians(chroma.take(typical, 1))
    knots = [(start, first_red, first_blue)]
    red_slope = blue_slope = 0.0
    for stride in (-_BAND, _BAND):
        level, red, blue = start, first_red, first_blue
        red_slope, blue_slope = -red_slope, -blue_slope
        middles = np.arange(start + stride, 256 + _BAND if stride > 0 else -_BAND, stride)
        bands = grey.searchsorted(np.ceil(middles[:, None] + (-_BAND / 2, _BAND / 2)).astype(grey.dtype))
        for middle, band in zip(middles.tolist(), bands.tolist(), strict=True):
            span = abs(middle - level)
            next_red, next_blue = red + red_slope * span, blue + blue_slope * span
            counts = np.zeros((2, 2 * _GATE + 3), np.intp)
            count, red_miss, blue_miss = find_median_miss(chroma, *band, next_red, next_blue, _GATE, counts)
            if count >= 3:
                next_red += red_miss
                next_blue += blue_miss
                red_slope = (red_slope + (next_red - red) / span) / 2
                blue_slope = (blue_slope + (next_blue - blue) / span) / 2
                level, red, blue = middle, next_red, next_blue
            knots.append((middle, next_red, next_blue))
    middles, *curves = np.array(sorted(knots)).T
    return np.stack([_smoothed(np.interp(np.arange(256), middles, values)) for values in curves], 1)
