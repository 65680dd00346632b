"""Brightness: of colours, by BT.601, and of any values as 8-bit levels."""

import numpy as np


def luma_of(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Return the luma of float channels. A grey pixel keeps its exact value."""
    return green + 0.299 * (red - green) + 0.114 * (blue - green)


def to_8_bits(values: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    """Return levels in which the range's black is 0 and its white 255. They may be `values` itself."""
    black, white = value_range
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    scaled = np.subtract(values, black, dtype=np.float64)
    scaled *= 255 / (white - black)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return luma over the last axis, in the pixels' own type."""
    if pixels.shape[-1] < 3:
        return pixels[..., 0]
    grey = luma_of(*(pixels[..., channel].astype(np.float64) for channel in range(3)))
    return (grey if pixels.dtype.kind == "f" else np.rint(grey)).astype(pixels.dtype)
