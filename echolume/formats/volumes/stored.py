"""What each format's module hands to the reader, and the steps that they share."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.luma import to_grey
from echolume.formats.volume import Box, VolumeHeader, spaced, spans_space

MAX_SIDE = 1 << 20
MAX_CHOICES = 100_000
COLOUR = "colour"
NO_RESCALE = (1.0, 0.0)
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
COLOUR_NOTICE = "Colour was turned into its brightness."
TIME_NOTICE = "The third axis is time: the frames are stacked, and their distance is not a length."

Selection = tuple[slice, ...]
# For a selection, yields parts that cover it: where each lies within the selection, and its values.
Parts = Callable[[Any], Iterator[tuple[Selection, np.ndarray]]]


@dataclass(frozen=True)
class StoredVolume:
    """`parts` takes a box with plain bounds. Its values are in real units, in any type or layout."""

    header: VolumeHeader
    parts: Parts
    close: Callable[[], object] = lambda: None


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


def check_index(index: int, count: int) -> None:
    if count > MAX_CHOICES:
        raise InputError(f"{count:,} volumes are past the limit of {MAX_CHOICES:,}")
    if not 0 <= index < count:
        held = "one volume, whose index is 0" if count == 1 else f"{count} volumes, from 0 to {count - 1}"
        raise InputError(f"there is no volume {index}: it holds {held}")


class OnlyAPicture(InputError):
    def __init__(self) -> None:
        super().__init__("it holds one flat picture, not a volume; for a stack of files, open their folder")


def real_type(stored: np.dtype, rescales: Sequence[tuple[float, float]], bits: int = 0) -> np.dtype:
    """The smallest type that holds every stored value of so many bits, once it is rescaled."""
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
    # float32 will do if it tells neighbouring levels well apart.
    fine = all(
        1e-30 < abs(slope) < 1e30 and levels + abs(shift / slope) <= 2**20 for slope, shift in rescales
    )
    return np.dtype(np.float32 if fine else np.float64)


def rescaled(values: np.ndarray, rescale: tuple[float, float], dtype: np.dtype) -> np.ndarray:
    """`dtype` is what `real_type` gave. Floats are left in double precision, for the caller to round once."""
    if rescale == NO_RESCALE:
        return values
    if dtype.kind != "f":  # Integers may wrap round on the way, because the result is known to fit.
        slope, intercept = np.array(rescale, np.int64).astype(dtype)
        return values.astype(dtype) * slope + intercept
    real = np.multiply(values, rescale[0], dtype=np.float64)
    real += rescale[1]
    return real


def spacing_assumed(millimetres: float) -> str:
    return f"The spacing along an axis is not given; {millimetres:g} mm is assumed."


def grid_of(steps: Sequence[Any]) -> dict[str, Any]:
    """The header's fields for an upright grid with steps along (i, j, k), some of which may be unknown."""
    known = [positive(step) for step in [*steps, None, None, None][:3]]
    fallback = next(filter(None, known), 1.0)
    affine = spaced([step or fallback for step in known[::-1]])
    if not any(known) or not spans_space(affine):
        return {"affine": np.eye(4), "calibrated": False}
    notices = () if all(known) else (spacing_assumed(fallback),)
    return {"affine": affine, "calibrated": True, "notices": notices}


def volume_in(
    array: StoredArray,
    roles: Sequence[str],
    index: int,
    *,
    rescale: tuple[float, float] = NO_RESCALE,
    notices: Sequence[str] = (),
    **fields: Any,
) -> StoredVolume:
    """One volume of an array.

    Each axis has a role: "k", "j", "i", COLOUR for the last, or else a word such as "Channel" for its
    choices. `fields` go to the header.
    """
    if array.dtype.kind not in "uifbc":
        raise InputError(f"it holds {array.dtype}, not integers or floats")
    grid = [roles.index(role) for role in "kji"]
    others = [axis for axis, role in enumerate(roles) if role not in ("k", "j", "i", COLOUR)]
    counts = [array.shape[axis] for axis in others]
    check_index(index, math.prod(counts))
    chosen = dict(zip(others, map(int, np.unravel_index(index, counts or 1)), strict=False))
    colour, is_complex = roles[-1] == COLOUR, array.dtype.kind == "c"
    stored = np.empty(0, array.dtype).real.dtype.newbyteorder("=")
    dtype = real_type(stored, [rescale])

    def parts(box: Box) -> Iterator[tuple[Selection, np.ndarray]]:
        selection = [slice(0, size) for size in array.shape]
        for axis, span in zip(grid, box, strict=True):
            selection[axis] = span
        for axis, at in chosen.items():
            selection[axis] = slice(at, at + 1)
        for where, values in array.parts(tuple(selection)):
            values = abs(values) if is_complex else to_grey(values) if colour else values
            values = rescaled(values, rescale, dtype)
            yield tuple(where[axis] for axis in grid), values.transpose(others + grid)[(0,) * len(others)]

    labels = [[f"{roles[a]} {n + 1}" for n in range(array.shape[a])] for a in others if array.shape[a] > 1]
    depth, rows, columns = (array.shape[axis] for axis in grid)
    header = VolumeHeader(
        name="",
        shape=(depth, rows, columns),
        dtype=dtype,
        stored_dtype=stored,
        rescale=rescale,
        choices=tuple(", ".join(words).capitalize() for words in itertools.product(*labels))
        if labels
        else (),
        notices=(
            *notices,
            *[COLOUR_NOTICE] * (colour and array.shape[-1] > 2),
            *["Complex values were turned into their magnitude."] * is_complex,
        ),
        **fields,
    )
    return StoredVolume(header, parts)
