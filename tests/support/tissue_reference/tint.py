"""The colour that tissue has at each grey level, under a sepia map or a frame grabber."""

from typing import NamedTuple

import numpy as np

_BAND = 8  # Grey levels that are judged together.
_GATE = 10  # How far from the curve so far a colour may lie, and still continue it.
_LEAST_TOLERANCE = 8
_FEWEST_SAMPLES = 100
_PALE = 0.12
_ROUNDING = 1.2
_BLURRED_LEVELS = 80


class Tint(NamedTuple):
    """`curve[level]` is (red − green, blue − green). A pixel more than `tolerance` off it is an overlay."""

    curve: np.ndarray
    tolerance: float

    def rejects(self, grey: np.ndarray, colour: np.ndarray) -> np.ndarray:
        return _length(chroma_of(colour) - self.curve.take(grey, 0)) > self.tolerance


NEUTRAL = Tint(np.zeros((256, 2), np.float32), _LEAST_TOLERANCE)


def chroma_of(colour: np.ndarray) -> np.ndarray:
    green = colour[..., 1].astype(np.int16)
    return np.stack([colour[..., 0] - green, colour[..., 2] - green], -1)


def _length(chroma: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(chroma[..., 0]), np.abs(chroma[..., 1]))


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Smooth a curve. Coarsely stored colour jumps between levels, which would show as patches."""
    taps = np.hanning(6 * _BAND + 1)
    extended = np.pad(curve, 3 * _BAND, "reflect", reflect_type="odd")
    return np.convolve(extended, taps / taps.sum(), "valid").astype(np.float32)


def find_tint(grey: np.ndarray, colour: np.ndarray) -> Tint:
    """The tint of these pixels, which are mostly tissue."""
    chroma = chroma_of(colour)
    if len(grey) < _FEWEST_SAMPLES:
        return NEUTRAL
    curve = NEUTRAL.curve
    if not _has_plain_grey(grey, chroma):
        order = np.argsort(grey, kind="stable")
        curve = _follow_curve(grey[order], chroma[order])
    misses = _length(chroma - curve.take(grey, 0))
    if np.mean(misses <= _GATE) < 0.3:
        return NEUTRAL  # The colours follow no curve.
    spread = float(np.percentile(misses[misses <= _GATE], 80))
    tolerance = max(_LEAST_TOLERANCE, 4 * spread)
    if np.percentile(np.abs(curve[grey]), 95) <= tolerance / 6:
        return Tint(NEUTRAL.curve, tolerance)
    if spread > _ROUNDING:  # Compression blurs colour, so a pixel takes the tint of its neighbours' level.
        slope = np.percentile(np.abs(np.diff(curve, axis=0))[grey.clip(0, 254)], 75)
        tolerance += _BLURRED_LEVELS * float(slope)
    return Tint(curve, tolerance)


def _has_plain_grey(grey: np.ndarray, chroma: np.ndarray) -> bool:
    """Tell whether bright tissue is untinted. Any tint is faint in the dark, and lettering has few levels."""
    bright = grey >= min(4 * _BAND, grey.mean())
    plain = grey[bright & (_length(chroma) <= 1)]
    share = len(plain) / np.count_nonzero(bright)
    return bool(share > 0.3 or (share > 0.03 and np.count_nonzero(np.bincount(plain) > 2) >= 5 * _BAND))


def _follow_curve(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """Follow the colour of sorted pixels outwards from the palest ones.

    Doppler may outnumber tissue, but it is more vivid, and does not continue the curve.
    """
    vividness = _length(chroma) / (grey + np.float32(2 * _BAND))
    pale = np.flatnonzero(vividness <= np.percentile(vividness, 10) + _PALE)
    typical = pale[len(pale) * 2 // 5 : len(pale) * 3 // 5 + 1]
    start = float(np.median(grey[typical]))
    first = np.median(chroma[typical], axis=0)
    knots = [(start, *first)]
    slope = np.zeros(2)
    for stride in (-_BAND, _BAND):
        level, value, slope = start, first, -slope
        for middle in np.arange(start + stride, 256 + _BAND if stride > 0 else -_BAND, stride):
            band = slice(*np.searchsorted(grey, (middle - _BAND / 2, middle + _BAND / 2)))
            guess = value + slope * abs(middle - level)
            misses = chroma[band] - guess
            near = misses[_length(misses) <= _GATE]
            if len(near) >= 3:
                guess = guess + np.median(near, axis=0)
                level, value, slope = middle, guess, (slope + (guess - value) / abs(middle - level)) / 2
            knots.append((middle, *guess))
    levels, *curves = np.array(sorted(knots)).T
    return np.stack([_smoothed(np.interp(np.arange(256), levels, values)) for values in curves], 1)
