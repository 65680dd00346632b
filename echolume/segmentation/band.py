"""A level set in a box of the volume. The box widens as the surface nears its faces."""

import dataclasses
import math

import numpy as np

from echolume.array_types import Array, FloatArray
from echolume.backends import Backend, on_host
from echolume.contract.level_set import BLOCK, HELD, NEAR, SUM_COUNT, Field, Motion
from echolume.formats.volume import Box
from echolume.segmentation.boxes import box_between
from echolume.segmentation.noise import gaussian_weights, stabilised
from echolume.segmentation.seeds import Voxel
from echolume.segmentation.survey import Survey

BAND = 3.5  # Voxels to each side of the surface that know their distance from it.
_FIRST_MARGIN = 2  # Blocks around the seeds.
_BYTES_PER_VOXEL = 36  # The field, and what is held while it is made.
_REMEMBERED = 4  # Rounds.


class Surface:
    """`sums` has the kernels' sums for each block of the box, and `awake` marks those to be stepped next."""

    def __init__(
        self,
        data: np.ndarray,
        forbidden: np.ndarray | None,
        survey: Survey,
        blur: FloatArray,
        backend: Backend,
        balls: list[tuple[Voxel, FloatArray]],
    ) -> None:
        """Start as `balls`, each a centre and its radii along the axes. These and `blur` are in voxels."""
        self._data = data
        self._forbidden = forbidden
        self._survey = survey
        self._weights = [gaussian_weights(width) for width in blur]
        self._backend = backend
        self._kernels = backend.level_set()
        self._blocks_in_volume = -(-np.array(data.shape) // BLOCK)
        low = np.min([centre - radii for centre, radii in balls], axis=0) // BLOCK
        high = np.max([centre + radii for centre, radii in balls], axis=0) // BLOCK + 1
        margin = _FIRST_MARGIN + (high - low) // 5
        self._load((low - margin).astype(int), (high + margin).astype(int))
        for centre, radii in balls:
            self._add_ball(np.array(centre) - self.origin, radii)
        self.field.spare[...] = self.field.distance

    @property
    def origin(self) -> np.ndarray:
        """The box's first voxel in the volume."""
        return self._low * BLOCK

    @property
    def box(self) -> Box:
        return box_between(self.origin, self.origin + self.field.distance.shape)

    def move(self, motion: Motion, pairs: int, still: float) -> None:
        """Step the blocks that are awake, and their neighbours.

        A block whose content changes by no more than `still` voxels is then left alone.
        """
        in_band = (self.sums[..., NEAR] > 0) | self.awake
        blocks = np.argwhere(_dilated(self.awake) & _dilated(in_band))
        if not len(blocks):
            return
        listed = np.ascontiguousarray(blocks, np.int32)
        where = tuple(blocks.T)
        # The surface is a band's width from the other blocks, so they need only the last steps.
        self._kernels.move(self.field, listed[in_band[where]], motion, pairs - 1)
        self._kernels.move(self.field, listed, motion, 1)
        sums = self._kernels.measure(self.field, listed, motion)
        self.sums[where] = sums
        # Comparing with several rounds also stops a part that only swings to and fro.
        history = self._history[where]
        self.awake[where] = np.abs(history - sums[:, HELD, None]).min(axis=1) > still
        self._history[where] = np.column_stack([sums[:, HELD], history[:, :-1]])

    def wake(self) -> None:
        """Have the whole surface move again."""
        self.awake = self.sums[..., NEAR] > 0
        self._history[...] = self.sums[..., HELD, None]

    def set_blur(self, blur: FloatArray) -> None:
        self._weights = [gaussian_weights(width) for width in blur]
        self.field.blurred[...] = self._blurred(self.field.values)[0]
        self.wake()

    def widen_band(self, motion: Motion, band: float) -> None:
        """Find distances further from the surface, without moving it. It cannot be moved afterwards."""
        self.make_room(1)
        distance = self.field.distance
        distance[distance >= BAND] = band
        distance[distance <= -BAND] = -band
        self.field.spare[...] = distance
        blocks = np.ascontiguousarray(np.argwhere(_dilated(self.sums[..., NEAR] > 0)), np.int32)
        still = dataclasses.replace(motion, pace=0.0, band=band)
        self._kernels.move(self.field, blocks, still, math.ceil(0.8 * (band - BAND)))
        self.sums[tuple(blocks.T)] = self._kernels.measure(self.field, blocks, still)

    def make_room(self, spare_blocks: int = 0) -> None:
        """Widen the box if the band has entered one of its outermost blocks, or is `spare_blocks` from it."""
        used = self._used_blocks(NEAR)
        if used is None:
            return
        size = self._high - self._low
        extra = np.maximum(size // 3, 2)
        room_below = np.where(self._low > 0, used[0], np.inf)
        room_above = np.where(self._high < self._blocks_in_volume, size - used[1], np.inf)
        if min(room_below.min(), room_above.min()) > spare_blocks:
            return
        old_low = self._low
        distance = self.field.distance
        by_block = self.sums, self.awake, self._history
        del self.field
        # Sides that will soon be reached move too, since each widening reads the whole box again.
        below = np.maximum(extra - room_below, 0).astype(int)
        above = np.maximum(extra - room_above, 0).astype(int)
        self._load(self._low - below, self._high + above)
        shift = old_low - self._low
        self.field.distance[box_between(shift * BLOCK, shift * BLOCK + distance.shape)] = distance
        self.field.spare[...] = self.field.distance
        for new, old in zip((self.sums, self.awake, self._history), by_block, strict=True):
            new[box_between(shift, shift + size)] = old

    def extent(self, column: int = HELD) -> Box:
        """The part of the field whose blocks have some of this sum."""
        used = self._used_blocks(column)
        if used is None:
            return box_between(np.zeros(3, int), np.zeros(3, int))
        return box_between(used[0] * BLOCK, np.minimum(used[1] * BLOCK, self.field.distance.shape))

    def depths(self, part: Box) -> FloatArray:
        """The distances in a part of the field, on the host. NaN where the segment cannot be."""
        xp = self._backend.xp
        field = self.field
        allowed = (field.passable[part] != 0) & ~xp.isnan(field.values[part])
        return on_host(xp.where(allowed, field.distance[part], np.float32(np.nan)))

    def smooth(self, part: Box, widths: FloatArray) -> None:
        """Blur the distances, which is a short flow by curvature alone. It cannot be moved afterwards."""
        distance = self._backend.xp.ascontiguousarray(self.field.distance[part])
        self.field.distance[part] = self._blur(distance, [gaussian_weights(width) for width in widths])

    def _used_blocks(self, column: int) -> tuple[np.ndarray, np.ndarray] | None:
        used = np.argwhere(self.sums[..., column] > 0)
        return (used.min(axis=0), used.max(axis=0) + 1) if len(used) else None

    def _add_ball(self, centre: np.ndarray, radii: FloatArray) -> None:
        reach = np.ceil(radii + BAND).astype(int)
        low = np.maximum(centre - reach, 0)
        high = np.minimum(centre + reach + 1, self.field.distance.shape)
        box = box_between(low, high)
        axes = zip(np.ogrid[box], centre, radii, strict=True)
        z, y, x = (np.square((grid - at) / radius, dtype=np.float32) for grid, at, radius in axes)
        depth = np.clip((1 - np.sqrt(z + y + x)) * float(radii.max()), -BAND, BAND)
        # The ball must not start on the far side of a wall.
        passable = on_host(self.field.passable[box]) != 0
        if not passable.all():
            from scipy import ndimage

            pieces, _ = ndimage.label(passable & (depth > 0))
            reached = (pieces == pieces[tuple(centre - low)]) & passable
            depth = np.where(reached, depth, np.minimum(depth, -0.5))
        xp = self._backend.xp
        self.field.distance[box] = xp.maximum(self.field.distance[box], xp.asarray(depth, np.float32))
        self.awake[box_between(low // BLOCK, -(-high // BLOCK))] = True

    def _load(self, low: np.ndarray, high: np.ndarray) -> None:
        """Make an empty field over these blocks. Its values do not depend on where the box ends."""
        xp = self._backend.xp
        self._low = np.maximum(low, 0)
        self._high = np.minimum(high, self._blocks_in_volume)
        start = self.origin
        stop = np.minimum(self._high * BLOCK, self._data.shape)
        margin = np.array([len(weights) // 2 + 2 for weights in self._weights])
        first = np.maximum(start - margin, 0)
        read = self._data[box_between(first, stop + margin)]
        self._backend.check_fits(read.size * _BYTES_PER_VOXEL, "growing this surface")
        native = np.ascontiguousarray(read, read.dtype.newbyteorder("="))
        values = stabilised(self._backend.asarray(native), self._survey.noise.law, xp)
        if not self._survey.zeros_are_data:
            values[_solid(values == 0)] = np.nan
        values *= np.float32(self._survey.sign)
        blurred, passable = self._blurred(values)
        part = box_between(start - first, stop - first)
        passable = xp.ascontiguousarray(passable[part])
        if self._forbidden is not None:
            passable &= self._backend.asarray(self._forbidden[box_between(start, stop)] == 0)
        self.field = Field(
            distance=xp.full(passable.shape, -BAND, np.float32),
            spare=xp.empty(passable.shape, np.float32),
            values=xp.ascontiguousarray(values[part]),
            blurred=xp.ascontiguousarray(blurred[part]),
            passable=passable.view(np.uint8),
        )
        self.sums = np.zeros((*(self._high - self._low), SUM_COUNT))
        self._history = np.zeros((*self.sums.shape[:3], _REMEMBERED))
        self.awake = np.zeros(self.sums.shape[:3], bool)

    def _blurred(self, values: Array) -> tuple[Array, Array]:
        """Blur over the voxels that have values. The surface may cross scattered ones that have none."""
        xp = self._backend.xp
        known = ~xp.isnan(values)
        if known.all():
            return self._blur(values, self._weights), known
        weight = self._blur(known.astype(np.float32), self._weights)
        total = self._blur(xp.where(known, values, np.float32(0)), self._weights)
        covered = weight > 1e-3
        outside = np.float32(self._survey.inside - self._survey.contrast)
        blurred = xp.where(covered, total / xp.maximum(weight, np.float32(1e-3)), outside)
        return blurred, known | (weight > 0.7)

    def _blur(self, values: Array, by_axis: list[FloatArray]) -> Array:
        for axis, weights in enumerate(by_axis):
            if len(weights) > 1:
                values = self._kernels.blur(values, weights, axis)
        return values


def _dilated(marks: Array) -> Array:
    """Spread marks to their 26 neighbours."""
    for axis in range(3):
        source = marks.swapaxes(0, axis)
        marks = marks.copy()
        target = marks.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return marks


def _solid(marks: Array) -> Array:
    """Keep the marks that belong to a cube of 3 × 3 × 3 of them."""
    return _dilated(~_dilated(~marks)) if marks.any() else marks
