"""Choosing voxels by their values, and the islands that they form.

An island is a set of voxels that are joined by their faces. A NumPy array gives a NumPy mask, and a CuPy
array a CuPy one.
"""

import math
from collections.abc import Sequence
from numbers import Integral

from echolume.array_types import Array
from echolume.backends import backend_of
from echolume.errors import InputError
from echolume.formats.segmentation import bounding_box
from echolume.formats.volume import Volume
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.segmentation.boxes import slabs, starts_of, whole_box

_BYTES_PER_VOXEL = 6  # An island's number, and the masks.


@explains_full_gpu
def threshold(
    volume: Volume | Array,
    low: float | None = None,
    high: float | None = None,
    *,
    seed: Sequence[int] | None = None,
) -> Array:
    """Return a mask of the voxels whose values lie in a range.

    Parameters
    ----------
    volume : a `Volume`, or a 3D NumPy or CuPy array.
    low, high : the ends of the range, both included. None leaves that end open. NaN is in no range.
    seed : a voxel (k, j, i). If it is given, only the island that holds it is taken.

    Examples
    --------
    >>> import numpy as np
    >>> threshold(np.array([[[500, 400, 0, 900]]]), 300, seed=(0, 0, 0))
    array([[[ True,  True, False, False]]])
    """
    values = _checked(volume.data if isinstance(volume, Volume) else volume)
    low = -math.inf if low is None else float(low)
    high = math.inf if high is None else float(high)
    if not low <= high:
        raise InputError(f"a threshold is two numbers, the lower first, not {low:g} and {high:g}")
    if seed is not None:
        k, j, i = _checked_voxel(seed, values.shape)
        voxel = values[k, j, i : i + 1]
        if not in_range(voxel, low, high).all():
            raise InputError(f"the value there, {voxel.item():g}, is outside the range {low:g} to {high:g}")
    mask = backend_of(values).xp.empty(values.shape, bool)
    for slab in slabs(values.shape):
        mask[slab] = in_range(values[slab], low, high)
    return mask if seed is None else island_at(mask, seed)


def in_range(values: Array, low: float, high: float) -> Array:
    """Compare in double precision, so that both back ends agree on values at the very ends."""
    double = backend_of(values).xp.float64
    return (values >= double(low)) & (values <= double(high))


@explains_full_gpu
def island_at(mask: Array, voxel: Sequence[int]) -> Array:
    """Return the island of a mask that holds the voxel (k, j, i). It is empty if the mask lacks the voxel."""
    place = _checked_voxel(voxel, _checked(mask).shape)
    if not mask[place]:
        return backend_of(mask).xp.zeros(mask.shape, bool)
    islands = _Islands(mask)
    number = int(islands.numbers[tuple((place - starts_of(islands.box)).tolist())])
    return islands.mask_of(islands.xp.arange(islands.count + 1) == number)


@explains_full_gpu
def largest_island(mask: Array) -> Array:
    """Return the island of a mask that has the most voxels."""
    islands = _Islands(mask)
    return islands.mask_of(islands.xp.arange(islands.count + 1) == islands.sizes().argmax())


@explains_full_gpu
def remove_small_islands(mask: Array, least: float) -> Array:
    """Return a mask without its islands of fewer than `least` voxels."""
    islands = _Islands(mask)
    return islands.mask_of(islands.sizes() >= least)


class _Islands:
    """The islands of a mask, numbered from 1 within their bounding box."""

    def __init__(self, mask: Array) -> None:
        backend = backend_of(_checked(mask))
        if backend.is_gpu:
            from cupyx.scipy.ndimage import label
        else:
            from scipy.ndimage import label
        self.xp = backend.xp
        self.shape = mask.shape
        self.box = whole_box(mask.shape)
        if not backend.is_gpu:  # A full GPU raises by itself, and the window then falls back to the CPU.
            self.box = bounding_box(mask) or whole_box((1, 1, 1))
            backend.check_fits(mask[self.box].size * _BYTES_PER_VOXEL, "finding the islands")
        self.numbers, self.count = label(self.xp.ascontiguousarray(mask[self.box], bool))

    def sizes(self) -> Array:
        sizes = self.xp.zeros(self.count + 1, "int64")
        for slab in slabs(self.numbers.shape):  # Counting all at once would take 8 more bytes a voxel.
            part = self.numbers[slab]
            if len(found := part[part > 0]):
                sizes += self.xp.bincount(found, minlength=self.count + 1)
        return sizes

    def mask_of(self, chosen: Array) -> Array:
        """Return the islands whose numbers are true in `chosen`."""
        chosen[0] = False
        mask = self.xp.zeros(self.shape, bool)
        for slab in slabs(self.numbers.shape):
            mask[self.box][slab] = chosen[self.numbers[slab]]
        return mask


def _checked(values: Array) -> Array:
    if getattr(values, "ndim", 0) != 3 or not values.size or values.dtype.kind not in "uifb":
        raise InputError("a volume or a mask is a 3D array of real numbers")
    return values


def _checked_voxel(voxel: Sequence[int], shape: Sequence[int]) -> tuple[int, int, int]:
    if len(voxel) != 3 or not all(isinstance(index, Integral) for index in voxel):
        raise InputError(f"a voxel is three whole numbers, not {tuple(voxel)}")
    k, j, i = map(int, voxel)
    if not all(0 <= index < side for index, side in zip((k, j, i), shape, strict=True)):
        size = " × ".join(map(str, shape[::-1]))
        raise InputError(f"the voxel i {i}, j {j}, k {k} is outside the volume, which is {size}")
    return k, j, i
