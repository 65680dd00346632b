"""Checking the arrays that users bring."""

import functools
from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.backends import is_device_array
from echolume.errors import InputError
from echolume.formats.array_subclasses import check_unmasked
from echolume.formats.clip import check_frame_size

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
        raise InputError(f"the image must hold integers or floats, not {image.dtype}")
    return image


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
