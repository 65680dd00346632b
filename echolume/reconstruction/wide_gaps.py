"""Filling gaps smoothly where no known pixel is near. Arrays may be on the GPU."""

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of

_SMOOTHING_SWEEPS = 30


def far_from(marked: Array, reach: int) -> Array:
    """Return which pixels have no marked one within `reach`, along either axis."""
    side = 2 * reach + 1
    padded = backend_of(marked).xp.pad(marked, ((reach + 1, reach),) * 2)
    sums = padded.cumsum(0, np.int32).cumsum(1, np.int32)
    return sums[side:, side:] + sums[:-side, :-side] == sums[side:, :-side] + sums[:-side, side:]


def fill_wide_gaps(picture: Array, known: Array, reach: int) -> tuple[Array, Array]:
    """Give the pixels that have no known one within `reach` a smooth value, and count them as known."""
    xp = backend_of(picture).xp
    far = far_from(known, reach)
    if not far.any():
        return picture, known
    return xp.where(far, harmonic_fill(picture, known), picture), known | far


def harmonic_fill(picture: Array, known: Array) -> Array:
    """Approximate the harmonic function through the known pixels, coarse to fine. The others must be 0."""
    if known.all():
        return picture
    xp = backend_of(picture).xp
    rows, columns = picture.shape
    padded = (xp.pad(plane, ((0, rows % 2), (0, columns % 2))) for plane in (picture, known))
    sums, counts = (plane.reshape(len(plane) // 2, 2, -1, 2).sum((1, 3), np.float32) for plane in padded)
    coarse = harmonic_fill(sums / xp.maximum(counts, 1), counts > 0)
    filled = xp.where(known, picture, coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns])
    for _ in range(_SMOOTHING_SWEEPS):
        wide = xp.pad(filled, 1, mode="edge")
        mean = (filled + wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 5
        filled = xp.where(known, picture, mean)
    return filled
