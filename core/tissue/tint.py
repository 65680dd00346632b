"""The colour that tissue has at each grey level, under a sepia map or a frame grabber."""

from typing import NamedTuple

import numpy as np

_BAND = 8  # Grey levels that are judged together.
_GATE = 10  # How far from the curve so far a colour may lie, and still continue it.
_LEAST_TOLERANCE = 8
_FEWEST_SAMPLES = 100


class Tint(NamedTuple):
    """`curve[level]` is (red − green, blue − green). A pixel more than `tolerance` off it is an overlay."""

    curve: np.ndarray
    tolerance: float

    def rejects(self, grey: np.ndarray, colour: np.ndarray) -> np.ndarray:
        return np.abs(chroma_of(colour) - self.curve[grey]).max(axis=-1) > self.tolerance


NEUTRAL = Tint(np.zeros((256, 2), np.float32), _LEAST_TOLERANCE)


def chroma_of(colour: np.ndarray) -> np.ndarray:
    return colour[..., ::2].astype(np.int16) - colour[..., 1:2]


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Coarsely stored colour wavers from one level to the next. Filtered, that would show as patches."""
    taps = np.hanning(6 * _BAND + 1)
    extended = np.pad(curve, 3 * _BAND, "reflect", reflect_type="odd")
    return np.convolve(extended, taps / taps.sum(), "valid").astype(np.float32)


def find_tint(grey: np.ndarray, colour: np.ndarray) -> Tint:
    """Follow the colour of these pixels from dark to bright.

    Doppler may outnumber tissue among the bright pixels, but it does not continue the curve.
    """
    chroma = chroma_of(colour)
    if len(grey) < _FEWEST_SAMPLES or np.mean(np.abs(chroma).max(axis=1) <= 1) > 0.6:
        return NEUTRAL
    order = np.argsort(grey, kind="stable")
    grey, chroma = grey[order], chroma[order]
    darkest = slice(len(grey) // 50, len(grey) // 5 + 1)
    expected, slope = np.median(chroma[darkest], axis=0), np.zeros(2)
    start = float(np.median(grey[darkest]))
    knots, strays = [(start, *expected)], []
    for direction in (-1, 1):
        level, value, slope = start, expected, -slope
        for middle in np.arange(
            start + direction * _BAND, 128 + direction * (128 + _BAND), direction * _BAND
        ):
            band = slice(*np.searchsorted(grey, (middle - _BAND / 2, middle + _BAND / 2)))
            guess = value + slope * abs(middle - level)
            misses = chroma[band] - guess
            near = misses[np.abs(misses).max(axis=1) <= _GATE]
            if len(near) >= 3:
                offset = np.median(near, axis=0)
                strays.append(np.abs(near - offset).max(axis=1))
                guess = guess + offset
                level, value, slope = middle, guess, (slope + (guess - value) / abs(middle - level)) / 2
            knots.append((middle, *guess))
    if sum(map(len, strays)) < 0.3 * len(grey):
        return NEUTRAL  # The colours follow no curve.
    levels, *curves = np.array(sorted(knots)).T
    curve = np.stack([_smoothed(np.interp(np.arange(256), levels, values)) for values in curves], 1)
    tolerance = max(_LEAST_TOLERANCE, 3 * float(np.percentile(np.concatenate(strays), 80)))
    return Tint(curve if np.percentile(np.abs(curve[grey]), 95) > tolerance / 5 else NEUTRAL.curve, tolerance)
