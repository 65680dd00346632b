"""Checking the arrays that users bring. Missing values outside the mask count as black, and are kept."""

import functools
from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of, is_device_array, on_host
from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_size
from echolume.formats.missing_values import (
    HOW_TO_REPLACE,
    KINDS,
    MissingValues,
    check_unmasked,
    extremes,
    is_missing,
)
from echolume.formats.rf_evidence import looks_raw
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.scan_region import OUTSIDE
from echolume.tissue.user_masks import Outline, PixelMask


def known_range(pixels: Array) -> tuple[tuple[float, float], bool]:
    """The extremes of the values that are present, and whether any is missing."""
    try:
        return extremes(pixels), False
    except MissingValues:
        frames = (pixels[place] for place in np.ndindex(pixels.shape[:-3]))  # One at a time, to save memory.
        present = (frame[~is_missing(frame)] for frame in frames)
        ends = [end for values in present if values.size for end in extremes(values)]
    if not ends:
        raise InputError(f"the image holds nothing but {KINDS}")
    return (min(ends), max(ends)), True


def blackened(pixels: Array, black: float) -> Array:
    """A copy in which the missing values are black."""
    return backend_of(pixels).xp.where(is_missing(pixels), pixels.dtype.type(black), pixels)


def check_outside_mask(gaps: Array, settings: SpeckleSettings, analysis: TissueAnalysis | None) -> None:
    """Raise `MissingValues` if a pixel that is true in `gaps` would be filtered."""
    from scipy import ndimage

    gaps = inside = on_host(gaps)
    if analysis is not None and settings.mask != "off":
        outside = gaps & (analysis.region.margin == OUTSIDE)
        if settings.mask == "auto":  # The region that is found overlaps the surround a little.
            outside = ndimage.binary_propagation(outside, np.ones((3, 3)), gaps)
        inside = gaps & ~outside
    if inside.any():
        row, column = np.unravel_index(inside.argmax(), inside.shape)
        raise MissingValues(
            f"the image holds {KINDS} among the pixels to filter, first at row {row}, column {column}; "
            f"{HOW_TO_REPLACE}; or give a mask of (rows, columns) that is false at all of them, "
            "such as mask=numpy.isfinite(image) for one grey frame"
        )


def without_masked_pixels(settings: SpeckleSettings, masked: np.ndarray) -> SpeckleSettings:
    """Leave a masked array's masked pixels out of the mask. `masked` is (..., rows, columns, channels)."""
    frames = masked.any(-1).reshape(-1, *masked.shape[-3:-1])
    if (frames != frames[0]).any():
        raise InputError("the frames of a masked array must have the same mask; filter them one at a time")
    wanted = ~frames[0]
    if isinstance(settings.mask, Outline | PixelMask):
        if not settings.suits(wanted.shape):
            return settings  # The analysis reports the two sizes.
        wanted &= settings.mask.pixels()
    return settings.changed(mask=wanted)


_NATIVE = {np.dtype(name) for name in ("uint8", "uint16", "int16", "float32", "float64")}


def as_pixels(image: Any) -> Array:
    """Return a NumPy or CuPy array of real numbers."""
    if type(image) is not np.ndarray and not is_device_array(image):
        check_unmasked(image, "the image", "pass its data, and the pixels that count as a mask")
        try:
            image = np.asarray(image)
        except (TypeError, ValueError) as error:
            raise InputError(f"the image is not an array: {error}") from error
    if image.dtype.kind not in "uif":
        advice = (
            "; if it is IQ, make a picture of it with `echolume.bmode`" if image.dtype.kind == "c" else ""
        )
        raise InputError(f"the image must hold integers or floats, not {image.dtype}{advice}")
    return image


def is_raw_rf(frames: Array, value_range: tuple[float, float]) -> bool:
    """Whether the first of (..., rows, columns, channels) looks like RF. Most pictures cost nothing."""
    low, high = value_range
    if frames.shape[-1] != 1 or not 0 < high / 4 < -low < 4 * high:
        return False
    return looks_raw(on_host(frames[(0,) * (frames.ndim - 3)])[..., 0])


@functools.lru_cache(maxsize=16)
def frame_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Check the shape of one frame, and return it as (rows, columns, channels)."""
    if len(shape) != 2 and not (len(shape) == 3 and shape[2] in (1, 3, 4)):
        raise InputError(
            f"a frame must be (rows, columns), or (rows, columns, 3 or 4) in colour, not {shape}"
        )
    check_frame_size(shape[0], shape[1])
    return shape[0], shape[1], shape[2] if len(shape) == 3 else 1


@functools.cache
def kernel_type(dtype: np.dtype) -> np.dtype:
    """The pixel type that the kernels take in place of this one."""
    native = dtype.newbyteorder("=")
    if native in _NATIVE:
        return native
    return np.dtype({"int8": np.int16, "float16": np.float32}.get(native.name, np.float64))
