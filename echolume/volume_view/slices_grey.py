"""A slice's values as pixels."""

import math

import numpy as np

DIFFERENCE_GAIN = 4
_OPAQUE, _GREY = np.uint32(0xFF000000), np.uint32(0x010101)
_GAP = 0xFF1B2A4A  # A dark blue, which no value has.


def windowed(values: np.ndarray, level: float, width: float) -> np.ndarray:
    """0xAARRGGBB for each value: black half a width below the level, and white as far above."""
    with np.errstate(over="ignore", invalid="ignore"):
        greys = np.subtract(values, level, dtype=np.float64, order="C")
        greys *= 255 / width
        greys += 128  # The middle, and a half for rounding.
        pixels = greys.clip(0, 255, out=greys).astype(np.uint32) * _GREY | _OPAQUE
    if values.dtype.kind == "f":
        pixels[np.isnan(values)] = _GAP
    return pixels


def windowed_difference(original: np.ndarray, smoothed: np.ndarray, width: float) -> np.ndarray:
    """What smoothing has removed, amplified. Mid-grey is no change."""
    with np.errstate(invalid="ignore"):
        return windowed(np.subtract(original, smoothed, dtype=np.float64), 0, width / DIFFERENCE_GAIN)


def rounded_window(level: float, width: float) -> tuple[float, float]:
    """To four figures of the width, which is finer than a grey."""
    decimals = 3 - math.floor(math.log10(width))
    return round(level, decimals), round(width, decimals)


def round_length(most: float) -> float:
    """The longest of 1, 2, 5, 10, 20 and so on that fits, for a scale bar."""
    decade = 10.0 ** math.floor(math.log10(most))
    return max((factor * decade for factor in (2, 5) if factor * decade <= most), default=decade)
