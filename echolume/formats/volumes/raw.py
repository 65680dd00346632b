"""Raw voxels without a header, whose layout the user gives."""

import math
import operator
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.parsers.metadata import upright_grid
from echolume.formats.parsers.stored_array import check_shape, raw_array
from echolume.formats.signatures import SIZES_IN_NAME
from echolume.formats.volumes.stored import StoredVolume, volume_from_array

RAW_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_USUAL_TYPES = {1: "uint8", 2: "uint16", 4: "float32", 8: "float64"}
_TYPE_IN_NAME = re.compile(r"(?<![a-z])(u?int|float|[uif])(8|16|32|64)(?!\d)")
_SAMPLE_VOXELS = 1 << 16


@dataclass(frozen=True)
class RawLayout:
    """How to read a file of raw voxels.

    Attributes
    ----------
    shape : voxels along (k, j, i), which is (z, y, x): the last changes fastest in the file.
    dtype : such as "uint16", or ">u2" for big endian.
    offset : the bytes to skip first.
    spacing : millimetres along (k, j, i), if known.
    """

    shape: tuple[int, int, int]
    dtype: Any
    offset: int = 0
    spacing: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        try:
            shape = tuple(map(operator.index, self.shape))
            offset = operator.index(self.offset)
            spacing = None if self.spacing is None else tuple(map(positive, self.spacing))
        except TypeError:
            raise InputError("a raw shape is three whole numbers, and an offset is one") from None
        try:
            dtype = np.dtype(object if self.dtype is None else self.dtype)
        except (TypeError, ValueError, SyntaxError):
            dtype = np.dtype(object)
        if dtype.kind not in "uif":
            raise InputError(f"the raw type must be one of {', '.join(RAW_TYPES)}, not {self.dtype!r}")
        if len(shape) != 3 or offset < 0:
            raise InputError("a raw shape is three whole numbers, and an offset is not negative")
        check_shape(shape)
        if spacing is not None and (len(spacing) != 3 or not all(spacing)):
            raise InputError("a raw spacing is three lengths above zero")
        for name, value in (("shape", shape), ("dtype", dtype), ("offset", offset), ("spacing", spacing)):
            object.__setattr__(self, name, value)

    @property
    def file_size(self) -> int:
        """The bytes of a file with just this layout."""
        return self.offset + math.prod(self.shape) * self.dtype.itemsize


class LayoutNeeded(InputError):
    """A file has no header, and may be raw. `size` is its length in bytes; `guess` fits that, or is None."""

    def __init__(self, message: str, size: int = 0, guess: RawLayout | None = None) -> None:
        super().__init__(message)
        self.size = size
        self.guess = guess


def open_raw(path: Path, index: int, layout: RawLayout) -> StoredVolume:
    size = path.stat().st_size
    if size < layout.file_size:
        raise InputError(f"that layout needs {layout.file_size:,} bytes, and the file has {size:,}")
    array = raw_array(path, layout.offset, layout.shape, layout.dtype)
    metadata = upright_grid(layout.spacing[::-1] if layout.spacing else ())
    if spare := size - layout.file_size:
        notice = f"The layout leaves {spare:,} bytes of the file unread; check it."
        metadata = replace(metadata, notices=(notice,))
    return volume_from_array(array, "kji", index, metadata)


def guess_layout(path: Path) -> RawLayout | None:
    """Guess from a name such as foot_256x256x256_uint8.raw, or else try a cube or square slices."""
    size = path.stat().st_size
    name = path.name.lower()
    types = list(_USUAL_TYPES.values())
    if named := _TYPE_IN_NAME.search(name):
        kind = {"u": "uint", "i": "int", "f": "float"}[named[1][0]] + named[2]
        types = [kind] if kind in RAW_TYPES else types
    found = SIZES_IN_NAME.search(name) or re.search(r"(?<!\d)(\d{1,7})[_-](\d{1,7})[_-](\d{1,7})(?!\d)", name)
    counts = {dtype: size // np.dtype(dtype).itemsize for dtype in types}
    stated = [((int(found[3]), int(found[2]), int(found[1])), dtype) for dtype in types] if found else []
    cubes = [((round(count ** (1 / 3)),) * 3, dtype) for dtype, count in counts.items()]
    squares = [((counts[dtype] // side**2, side, side), dtype) for side in (512, 256, 128) for dtype in types]
    for shape, dtype in stated + cubes + squares:
        if 1 < min(shape) <= max(shape) < 10_000 and math.prod(shape) * np.dtype(dtype).itemsize == size:
            return guess_byte_order(path, RawLayout(shape, dtype))
    return None


def guess_byte_order(path: Path, layout: RawLayout) -> RawLayout:
    little = layout.dtype.newbyteorder("<")
    start = layout.offset + max(math.prod(layout.shape) - _SAMPLE_VOXELS, 0) // 2 * little.itemsize
    sample = np.fromfile(path, little, _SAMPLE_VOXELS, offset=start)
    is_big = _roughness(sample.byteswap()) < 0.95 * _roughness(sample)
    return replace(layout, dtype=little.newbyteorder(">" if is_big else "<"))


def _roughness(values: np.ndarray) -> float:
    """Return a score that is higher in the wrong byte order: extreme floats, or integers that jump."""
    if values.dtype.kind != "f":
        return np.log1p(np.abs(np.diff(values.astype(float)))).sum()
    with np.errstate(invalid="ignore"):
        return np.abs(np.frexp(values)[1]).sum(dtype=float)
