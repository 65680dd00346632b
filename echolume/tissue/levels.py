"""A frame as whole grey levels, which is all that the analysis and the mask kernels look at."""

from typing import NamedTuple

import numpy as np

from echolume.formats.luma import to_8_bits


class Levels(NamedTuple):
    """`grey` is luma from 0 to 255. `colour` is RGB on the same scale, or None if there is none."""

    grey: np.ndarray
    colour: np.ndarray | None


def levels_of(pixels: np.ndarray, value_range: tuple[float, float]) -> Levels:
    """`pixels` has channels on its last axis."""
    pixels = to_8_bits(pixels[..., :3], value_range)
    if pixels.shape[-1] == 1:
        return Levels(pixels[..., 0], None)
    from echolume.cpu.compile import read_only
    from echolume.cpu.tissue import mix_luma

    colour = pixels
    if not pixels.flags.c_contiguous:
        colour = np.empty((*pixels.shape[:-1], 3), np.uint8)
        for channel in range(3):  # NumPy is slow at copying three values at a time.
            colour[..., channel] = pixels[..., channel]
    grey = np.empty(colour.shape[:-1], np.uint8)
    mix_luma(read_only(colour).ravel(), grey.ravel())
    return Levels(grey, colour)


def distance(first: np.ndarray, second: np.ndarray | np.uint8) -> np.ndarray:
    """The absolute difference of unsigned levels."""
    if not isinstance(second, np.ndarray):
        second = np.full_like(first, second)  # NumPy's `maximum` is ten times slower with a scalar.
    larger = np.maximum(first, second)
    larger -= np.minimum(first, second)
    return larger


def deviation_of(grey: np.ndarray, background: int) -> np.ndarray:
    """The distance from the background. It may be `grey` itself."""
    return distance(grey, np.uint8(background)) if background else grey
