"""An array in a file, which is read in parts, and the rescaling of its values to real units."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.streams import RawStream, Stream

_PART_BYTES = 1 << 20
_WORTH_SEEKING = 1 << 16
MAX_SIDE = 1 << 20
# The roles of an array's axes, beside "i", "j" and "k".
COLOUR = "colour"
TIME_POINT = "Time point"
VOLUME_INDEX = "Volume"  # An axis of volumes that may or may not be time.
NO_RESCALE = (1.0, 0.0)
Selection = tuple[slice, ...]
# For a selection, yields parts that cover it: where each lies within the selection, and its values.
Parts = Callable[[Selection], Iterator[tuple[Selection, np.ndarray]]]


@dataclass(frozen=True)
class StoredArray:
    """A file's array with all its axes, slowest first. `parts` never splits a last axis of colour."""

    shape: tuple[int, ...]
    dtype: np.dtype
    parts: Parts


def check_shape(shape: Sequence[int]) -> None:
    size = " × ".join(map(str, shape[::-1]))
    if min(shape, default=0) < 1:
        raise InputError(f"a volume of {size or 0} voxels is empty")
    if max(shape) > MAX_SIDE:
        raise InputError(f"a volume of {size} voxels is past the limit of {MAX_SIDE:,} a side")


def real_type(stored: np.dtype, rescales: Sequence[tuple[float, float]], bits: int = 0) -> np.dtype:
    """Return the smallest type that holds every stored value of so many bits, once it is rescaled."""
    if all(rescale == NO_RESCALE for rescale in rescales):
        plain = {"b1": "u1", "f2": "f4"}.get(stored.str[1:], stored.str[1:])
        return np.dtype(plain if stored.itemsize <= 8 else "f8")
    if stored.kind == "f":
        return np.dtype(np.float32 if stored.itemsize <= 4 else np.float64)
    levels = 2 ** (bits or 8 * stored.itemsize)
    first = -levels // 2 if stored.kind == "i" else 0
    ends = [slope * value + shift for slope, shift in rescales for value in (first, first + levels - 1)]
    if all(float(number).is_integer() for rescale in rescales for number in rescale):
        for whole in ("u1", "i2", "u2", "i4"):
            if np.iinfo(whole).min <= min(ends) and max(ends) <= np.iinfo(whole).max:
                return np.dtype(whole)
    # float32 will do if it separates neighbouring levels well.
    fine = all(
        1e-30 < abs(slope) < 1e30 and levels + abs(shift / slope) <= 2**20 for slope, shift in rescales
    )
    return np.dtype(np.float32 if fine else np.float64)


def rescaled(values: np.ndarray, rescale: tuple[float, float], dtype: np.dtype) -> np.ndarray:
    """Rescale values for the `dtype` from `real_type`. Floats stay double, for the caller to round once."""
    if rescale == NO_RESCALE:
        return values
    if dtype.kind != "f":  # Integers may wrap round on the way, because the result is known to fit.
        slope, intercept = np.array(rescale, np.int64).astype(dtype)
        return values.astype(dtype) * slope + intercept
    real = np.multiply(values, rescale[0], dtype=np.float64)
    real += rescale[1]
    return real


def raw_array(path: Path, offset: int, shape: Sequence[int], dtype: np.dtype) -> StoredArray:
    """Return the uncompressed array that starts at this offset in a file."""
    check_shape(shape)
    return packed_array(RawStream(path, offset, math.prod(shape) * dtype.itemsize), shape, dtype)


def packed_array(stream: Stream, shape: Sequence[int], dtype: np.dtype) -> StoredArray:
    """Return the array whose values follow each other in a stream. Parts are read in the stream's order."""

    def parts(selection: Selection, start: int = 0, axis: int = 0) -> Iterator[tuple[Selection, np.ndarray]]:
        span = selection[axis]
        inner = selection[axis + 1 :]
        item = math.prod(shape[axis + 1 :]) * dtype.itemsize
        lengths = tuple(part.stop - part.start for part in inner)
        whole = lengths == tuple(shape[axis + 1 :])
        if item > (_PART_BYTES if whole else _WORTH_SEEKING):
            for n in range(span.stop - span.start):
                for where, values in parts(selection, start + (span.start + n) * item, axis + 1):
                    yield (slice(n, n + 1), *where), values[None]
            return
        for first in range(span.start, span.stop, _PART_BYTES // item):
            count = min(_PART_BYTES // item, span.stop - first)
            values = np.frombuffer(stream.read(start + first * item, count * item), dtype)
            where = (slice(first - span.start, first - span.start + count), *(slice(0, n) for n in lengths))
            yield where, values.reshape(count, *shape[axis + 1 :])[:, *inner]

    return StoredArray(tuple(shape), dtype, parts)
