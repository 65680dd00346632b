"""The values that are measured: a picture's own greys, or the luma of its colours."""

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.luma import luma_of
from echolume.speckle.inputs import as_pixels, frame_shape


def as_frame(image: ArrayLike) -> np.ndarray:
    """Return a (rows, columns, channels) view of one frame."""
    pixels = on_host(as_pixels(image))
    return pixels.reshape(frame_shape(pixels.shape))


def as_values(values: ArrayLike) -> np.ndarray:
    values = on_host(as_pixels(values)).astype(np.float64, copy=False)
    if not np.isfinite(values).all():
        raise InputError("the image holds NaN or infinite values")
    return values


def luma(pixels: np.ndarray) -> np.ndarray:
    """Return the BT.601 luma over the last axis, as in the filter. A grey pixel keeps its exact value."""
    if pixels.shape[-1] == 1:
        return as_values(pixels[..., 0])
    return luma_of(*(as_values(pixels[..., channel]) for channel in range(3)))
