"""The visible segments as a smooth field, in which the 3D view finds their surfaces."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from echolume.formats.volume import Box
from echolume.formats.volumes.parallel import map_in_threads
from echolume.volume_view.packing import BRICK

_TILE = 6 * BRICK  # The side of what is smoothed at a time. Its arrays fit the processor's cache.
_PASSES = 3  # Of a mean over three voxels, along each axis. That is close to a Gaussian of 1.4 voxels.
_REACH = 2 * _PASSES  # How far a label affects the field. With one voxel more, it must fit in a brick.
_TINY = 1e-4
_FAINT = 0.4  # An inside voxel below this is raised, or a speck beside something large would vanish.


def _blurred(values: np.ndarray) -> np.ndarray:
    """Blur a contiguous block, which is overwritten. The result lacks `_PASSES` voxels at each side."""
    flat = values.ravel()
    spare = np.empty_like(flat)
    for stride in np.repeat(values.strides, _PASSES) // values.itemsize:
        sums = spare[: len(flat) - 2 * stride]
        np.add(flat[: -2 * stride], flat[2 * stride :], out=sums)
        sums += flat[stride:-stride]
        spare = flat
        flat = sums
    shape = [side - 2 * _PASSES for side in values.shape]
    return np.ndarray(shape, values.dtype, flat, strides=values.strides) * np.float32(27.0**-_PASSES)


def smooth_field(mask: np.ndarray) -> np.ndarray:
    """Return a field from 0 to 255 that is above half inside a mask, less `_REACH` voxels at each side.

    The half level of a blurred mask would lose whatever is thin. So the blurred mask is stretched, to run
    from its mean over the outside voxels nearby to its mean over the inside ones.
    """
    core = (slice(_PASSES, -_PASSES),) * 3
    wide = _blurred(mask.astype(np.uint16, order="C"))
    blurred = wide[core].copy()
    inside_sum = _blurred(wide * mask[core])
    outside_sum = _blurred(wide) - inside_sum
    high = (inside_sum + _TINY) / (blurred + _TINY)
    low = outside_sum / (1 + _TINY - blurred)
    field = (blurred - low) / np.maximum(high - low, 100 * _TINY)
    gain = np.clip(7 - 10 * blurred, 1, 3)  # Up to `_FAINT` beside a thin gap, and past it for a speck.
    field += gain * mask[core][core] * np.maximum(_FAINT - field, 0)
    return (255 * field + 0.5).clip(0, 255).astype(np.uint8)


def _brick_extremes(values: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """Reduce whole bricks, with the voxels that touch them. `values` has a margin of one voxel."""
    for _ in range(3):
        count = len(values) - 2
        own = extreme.reduce(values[1:-1].reshape(-1, BRICK, *values.shape[1:]), axis=1)
        touching = extreme(values[:count:BRICK], values[BRICK + 1 :: BRICK])
        values = np.ascontiguousarray(np.moveaxis(extreme(own, touching), 0, -1))
    return values


def _pooled(values: np.ndarray, factors: tuple[int, ...]) -> np.ndarray:
    """Return the greatest value in each block. Those at the far ends may be partial."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            along = np.moveaxis(values, axis, 0)
            greatest = along[::factor].copy(order="K")
            for offset in range(1, factor):
                part = along[offset::factor]
                np.maximum(greatest[: len(part)], part, out=greatest[: len(part)])
            values = np.moveaxis(greatest, 0, axis)
    return values


def _box(first: np.ndarray, end: np.ndarray) -> Box:
    k, j, i = map(slice, first.tolist(), end.tolist())
    return k, j, i


class SegmentField:
    """Arrays of bytes on the grid of the volume's texture, which has `factors` voxels to a texel.

    Attributes
    ----------
    labels : the label of each texel, or 0 where no visible segment has a voxel in it.
    field : see `smooth_field`.
    ranges : (k, j, i, 2), the least and greatest of the field in and around each brick.
    """

    def __init__(self, shape: tuple[int, ...], factors: tuple[int, int, int]) -> None:
        self.factors = factors
        self._source_shape = shape
        self._shape = -(-np.array(shape) // factors)
        self.labels = np.zeros(self._shape, np.uint8)
        self.field = np.zeros(self._shape, np.uint8)
        self.ranges = np.zeros((*-(-self._shape // BRICK), 2), np.uint8)

    def update(
        self,
        labels: np.ndarray,
        hidden: Collection[int] = (),
        within: Iterable[Box | None] = (None,),
        check: Callable[[], object] = lambda: None,
    ) -> list[Box]:
        """Follow the labels within some boxes (None is all), and return the boxes of texels that changed.

        Only the surroundings of what differs are smoothed. If `check` raises, the field is unusable.
        """
        changed = np.zeros(self.ranges.shape[:3], bool)
        for slab in itertools.chain.from_iterable(map(self._slabs, within)):
            check()
            self._copy_labels(labels, hidden, slab, changed)
        for axis in range(3):
            along = np.moveaxis(changed, axis, 0)
            along[1:] |= along[:-1]
            along[:-1] |= along[1:]
        step = _TILE // BRICK

        def smooth_tile(corner: np.ndarray) -> Box:
            check()
            bricks = np.argwhere(changed[_box(corner, corner + step)]) + corner
            return self._smooth(bricks.min(axis=0), bricks.max(axis=0) + 1)

        with map_in_threads(smooth_tile, step * np.argwhere(_pooled(changed, (step,) * 3))) as boxes:
            return list(boxes)

    def _slabs(self, box: Box | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the first and the end brick of each layer of the bricks that a box of voxels touches."""
        parts = zip(box or (slice(None),) * 3, self._source_shape, strict=True)
        starts, stops, _ = np.array([part.indices(side) for part, side in parts]).T
        size = BRICK * np.array(self.factors)
        first = starts // size
        end = -(-stops // size)
        if (stops > starts).all():
            for layer in range(first[0], end[0]):
                yield np.array([layer, *first[1:]]), np.array([layer + 1, *end[1:]])

    def _copy_labels(
        self,
        labels: np.ndarray,
        hidden: Collection[int],
        bricks: tuple[np.ndarray, np.ndarray],
        changed: np.ndarray,
    ) -> None:
        """Copy a layer of bricks, and mark those that differ."""
        first, end = (BRICK * corner for corner in bricks)
        new = labels[_box(first * self.factors, end * self.factors)].copy()
        for label in hidden:
            new *= new != label
        new = _pooled(new, self.factors)
        old = self.labels[_box(first, end)]
        differs = (new != old).any(axis=0, keepdims=True)
        if differs.any():
            changed[_box(*bricks)] |= _pooled(differs, (1, BRICK, BRICK))
            old[...] = new

    def _smooth(self, first_brick: np.ndarray, end_brick: np.ndarray) -> Box:
        first = BRICK * first_brick
        end = BRICK * end_brick
        low = first - _REACH - 1
        high = end + _REACH + 1
        mask = self.labels[_box(np.maximum(low, 0), high)] != 0
        texels = _box(first, np.minimum(end, self._shape))
        ranges = self.ranges[_box(first_brick, end_brick)]
        if mask.all() or not mask.any():
            self.field[texels] = ranges[...] = 255 if mask.any() else 0
            return texels
        beyond = np.maximum([-low, high - self._shape], 0).T
        field = smooth_field(np.pad(mask, beyond, mode="edge") if beyond.any() else mask)
        ranges[..., 0] = _brick_extremes(field, np.minimum)
        ranges[..., 1] = _brick_extremes(field, np.maximum)
        depth, rows, columns = self.field[texels].shape
        self.field[texels] = field[1 : depth + 1, 1 : rows + 1, 1 : columns + 1]
        return texels
