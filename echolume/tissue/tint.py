"""The colour that tissue has at each grey level, under a sepia map or a frame grabber."""

import math
from typing import NamedTuple

import numpy as np

from echolume.tissue.levels import Levels
from echolume.tissue.percentiles import percentile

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

    def rejects(self, grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
        return _misses(grey, chroma, self.curve) > np.float32(self.tolerance)


NEUTRAL = Tint(np.zeros((256, 2), np.float32), _LEAST_TOLERANCE)


def colours_at(frame: Levels, places: np.ndarray) -> np.ndarray:
    """Three rows: the grey at these flat indices, then the chroma, which is red and blue less green."""
    from echolume.cpu.compile import read_only
    from echolume.cpu.tissue import take_chroma

    assert frame.colour is not None
    found = np.empty((3, len(places)), np.int16)
    take_chroma(read_only(frame.grey).ravel(), read_only(frame.colour).reshape(-1, 3), places, found)
    return found


def _length(chroma: np.ndarray) -> np.ndarray:
    return np.maximum(*np.abs(chroma))


def _misses(grey: np.ndarray, chroma: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """How far each colour lies from the curve."""
    if curve is NEUTRAL.curve:
        return _length(chroma).astype(np.float32)
    return _length(chroma - curve.T.take(grey, 1))


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Smooth a curve. Coarsely stored colour jumps between levels, which would show as patches."""
    taps = np.hanning(6 * _BAND + 1)
    extended = np.pad(curve, 3 * _BAND, "reflect", reflect_type="odd")
    return np.convolve(extended, taps / taps.sum(), "valid").astype(np.float32)


def find_tint(grey: np.ndarray, chroma: np.ndarray) -> Tint:
    """The tint of these pixels, which are mostly tissue."""
    if len(grey) < _FEWEST_SAMPLES or not chroma.any():
        return NEUTRAL
    curve = NEUTRAL.curve
    if not _has_plain_grey(grey, chroma):
        order = np.argsort(grey, kind="stable")
        curve = _follow_curve(grey[order], chroma.take(order, 1))
    misses = _misses(grey, chroma, curve)
    near = misses[misses <= _GATE]
    if len(near) / len(misses) < 0.3:
        return NEUTRAL  # The colours follow no curve.
    spread = percentile(near, 80)
    tolerance = max(_LEAST_TOLERANCE, 4 * spread)
    if curve is NEUTRAL.curve or percentile(np.abs(curve).take(grey, 0), 95) <= np.float32(tolerance / 6):
        return Tint(NEUTRAL.curve, tolerance)
    if spread > _ROUNDING:  # Compression blurs colour, so a pixel takes the tint of its neighbours' level.
        slope = percentile(np.abs(np.diff(curve, axis=0)).take(grey, 0, mode="clip"), 75)
        tolerance += _BLURRED_LEVELS * slope
    return Tint(curve, tolerance)


def _has_plain_grey(grey: np.ndarray, chroma: np.ndarray) -> bool:
    """Tell whether bright tissue is untinted. Any tint is faint in the dark, and lettering has few levels."""
    bright = grey >= math.ceil(min(4 * _BAND, grey.mean()))
    plain = grey[bright & (_length(chroma) <= 1)]
    share = len(plain) / np.count_nonzero(bright)
    return bool(share > 0.3 or (share > 0.03 and np.count_nonzero(np.bincount(plain) > 2) >= 5 * _BAND))


def _medians(chroma: np.ndarray) -> np.ndarray:
    ordered = np.sort(chroma)
    count = ordered.shape[1]
    return (ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2


def _follow_curve(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """Follow the colour of sorted pixels outwards from the palest ones.

    Doppler may outnumber tissue, but it is more vivid, and does not continue the curve.
    """
    vividness = _length(chroma) / (grey + np.float32(2 * _BAND))
    pale = np.flatnonzero(vividness <= np.float32(percentile(vividness, 10)) + _PALE)
    typical = pale[len(pale) * 2 // 5 : len(pale) * 3 // 5 + 1]
    start = float(np.median(grey[typical]))
    first = _medians(chroma.take(typical, 1))
    knots = [(start, *first)]
    slope = np.zeros(2)
    levels = grey.astype(np.float64)
    for stride in (-_BAND, _BAND):
        level, value, slope = start, first, -slope
        for middle in np.arange(start + stride, 256 + _BAND if stride > 0 else -_BAND, stride):
            band = slice(*levels.searchsorted((middle - _BAND / 2, middle + _BAND / 2)))
            guess = value + slope * abs(middle - level)
            misses = chroma[:, band] - guess[:, None]
            near = misses.compress(_length(misses) <= _GATE, 1)
            if near.shape[1] >= 3:
                guess = guess + _medians(near)
                level, value, slope = middle, guess, (slope + (guess - value) / abs(middle - level)) / 2
            knots.append((middle, *guess))
    middles, *curves = np.array(sorted(knots)).T
    return np.stack([_smoothed(np.interp(np.arange(256), middles, values)) for values in curves], 1)
