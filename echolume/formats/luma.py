"""The brightness of colours, by BT.601."""

import numpy as np


def luma_of(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Return the luma of float channels. A grey pixel keeps its exact value."""
    return green + 0.299 * (red - green) + 0.114 * (blue - green)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return luma over the last axis, in the pixels' own type."""
    if pixels.shape[-1] < 3:
        return pixels[..., 0]
    grey = luma_of(*(pixels[..., channel].astype(np.float64) for channel in range(3)))
    return (grey if pixels.dtype.kind == "f" else np.rint(grey)).astype(pixels.dtype)
