"""The colours of missing pixels, once their brightness is known. Arrays may be on the GPU.

A pursuit of each channel rings beside a coloured edge, and so tints the grey there. A mean of the known
pixels nearby cannot.
"""

import itertools

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of
from echolume.formats.luma import luma_of
from echolume.reconstruction.wide_gaps import far_from, harmonic_fill

_REACH = 3
_ALIKE = 0.04  # A neighbour whose brightness differs by this share of the range counts half.


def brightness(picture: Array) -> Array:
    """Return the luma of a float picture, or a grey one as it is."""
    return picture if picture.ndim == 2 else luma_of(picture[..., 0], picture[..., 1], picture[..., 2])


def from_differences(luma: np.ndarray, red: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Return RGB from the brightness, and from red and blue minus that."""
    none = np.zeros_like(luma)
    green = -luma_of(red, none, blue) / luma_of(none, none + 1, none)
    return luma[..., None] + np.dstack([red, green, blue])


def fill_colours(picture: Array, known: Array, luma: Array, span: float) -> Array:
    """Give each gap its `luma`, and the tint of known pixels that are near and about as bright.

    `picture` is float32 RGB, and 0 in the gaps. `span` is the range of its known values.
    """
    xp = backend_of(picture).xp
    tints = picture - brightness(picture)[..., None]
    tinted = (tints[..., 0] != 0) | (tints[..., 2] != 0)
    if tinted.any():
        rows, columns = xp.nonzero(~known & ~far_from(tinted, _REACH))
        near = _mean_tints(tints, known, luma / np.float32(_ALIKE * span), rows, columns)
        if (far := far_from(known, _REACH)).any():
            for channel in range(3):
                tints[..., channel][far] = harmonic_fill(tints[..., channel], known)[far]
        tints[rows, columns] = near
    return xp.where(known[..., None], picture, luma[..., None] + tints)


def _mean_tints(tints: Array, known: Array, levels: Array, rows: Array, columns: Array) -> Array:
    xp = backend_of(tints).xp
    width = known.shape[1] + 2 * _REACH
    places = (rows + _REACH) * width + columns + _REACH
    planes = xp.stack([*xp.moveaxis(tints, 2, 0), known.astype(np.float32), levels])
    planes = xp.pad(planes, ((0, 0), (_REACH, _REACH), (_REACH, _REACH))).reshape(5, -1)
    own_levels = levels[rows, columns]
    sums = xp.zeros((4, len(places)), np.float32)
    for down, right in itertools.product(range(-_REACH, _REACH + 1), repeat=2):
        if down or right:
            others = planes.take(places + (down * width + right), axis=1)
            sums += others[:4] / ((down**2 + right**2) ** 2 * (1 + (others[4] - own_levels) ** 2))
    return (sums[:3] / sums[3]).T
