"""A frame as whole grey levels, which is all that the analysis and the mask kernels look at."""

from typing import NamedTuple

import numpy as np


class Levels(NamedTuple):
    """`grey` is luma from 0 to 255. `colour` is RGB on the same scale, or None if there is none."""

    grey: np.ndarray
    colour: np.ndarray | None


def levels_of(pixels: np.ndarray, value_range: tuple[float, float]) -> Levels:
    """`pixels` has channels on its last axis."""
    black, white = value_range
    if pixels.dtype != np.uint8 or value_range != (0, 255):
        scaled = (pixels[..., :3].astype(np.float64) - black) * (255 / (white - black))
        pixels = np.rint(scaled).clip(0, 255).astype(np.uint8)
    if pixels.shape[-1] == 1:
        return Levels(pixels[..., 0], None)
    red, green, blue = (pixels[..., channel].astype(np.uint16) for channel in range(3))
    return Levels(((77 * red + 150 * green + 29 * blue + 128) >> 8).astype(np.uint8), pixels[..., :3])


def distance(first: np.ndarray, second: np.ndarray | np.uint8) -> np.ndarray:
    """The absolute difference of unsigned levels."""
    return np.maximum(first, second) - np.minimum(first, second)
