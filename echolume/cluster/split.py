"""Cutting a volume into a grid of blocks, one for each rank."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from echolume.errors import InputError
from echolume.formats.volume import Box
from echolume.volume.spline import GHOSTS, Triple

DOWN, UP = -1, 1  # The sides of a block along an axis.


@dataclass(frozen=True)
class Split:
    """`parts` blocks along (k, j, i) of a volume of `shape`. They share no voxel."""

    shape: Triple
    parts: Triple

    def position(self, rank: int) -> Triple:
        return cast(Triple, tuple(map(int, np.unravel_index(rank, self.parts))))

    def box(self, rank: int) -> Box:
        axes = zip(self.shape, self.parts, self.position(rank), strict=True)
        return cast(Box, tuple(slice(size * n // parts, size * (n + 1) // parts) for size, parts, n in axes))

    def neighbours(self, rank: int, axis: int) -> dict[int, int]:
        """Return the rank on each side that has one."""
        index = self.position(rank)[axis]
        stride = math.prod(self.parts[axis + 1 :])
        return {side: rank + side * stride for side in (DOWN, UP) if 0 <= index + side < self.parts[axis]}

    def cut_area(self) -> int:
        """Return the total area of the cuts, in voxels."""
        voxels = math.prod(self.shape)
        return sum((parts - 1) * voxels // size for size, parts in zip(self.shape, self.parts, strict=True))

    def fits(self, width: int) -> bool:
        limits = _max_parts(self.shape, width)
        return all(parts <= most for parts, most in zip(self.parts, limits, strict=True))


def choose_split(shape: Triple, ranks: int, width: int, parts: Triple | None = None) -> Split:
    """Return the grid with the least data to exchange. A tie goes to the one that keeps rows whole."""
    size = " × ".join(map(str, shape[::-1]))
    thinnest = max(width, GHOSTS)
    if parts is not None:
        named = " × ".join(map(str, parts[::-1]))
        if min(parts) < 1 or math.prod(parts) != ranks:
            raise InputError(f"a split of {named} blocks does not give one to each of {ranks} ranks")
        if not Split(shape, parts).fits(width):
            raise InputError(f"a split of {named} cuts {size} voxels into blocks thinner than {thinnest}")
        return Split(shape, parts)
    if choices := list(_splits(shape, ranks, width)):
        return min(choices, key=lambda split: (split.cut_area(), split.parts[::-1]))
    most = min(ranks, math.prod(_max_parts(shape, width)))
    fewer = next(count for count in range(most, 0, -1) if any(_splits(shape, count, width)))
    alternative = " or a smaller --width" if width > GHOSTS else ""
    raise InputError(
        f"{ranks} ranks are too many for {size} voxels, or do not divide them: each block must be at least "
        f"{thinnest} voxels thick. Use {fewer}{alternative}"
    )


def shape_of(box: Box) -> Triple:
    return cast(Triple, tuple(span.stop - span.start for span in box))


def overlap(first: Box, second: Box) -> Box | None:
    spans = [slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)]
    return cast(Box, tuple(spans)) if all(span.start < span.stop for span in spans) else None


def within(part: Box, box: Box) -> Box:
    """Return the index that selects `part` from an array that holds `box`."""
    pairs = zip(part, box, strict=True)
    return cast(Box, tuple(slice(span.start - outer.start, span.stop - outer.start) for span, outer in pairs))


def _max_parts(shape: Triple, width: int) -> list[int]:
    return [max(size // max(width, GHOSTS), 1) for size in shape]


def _splits(shape: Triple, ranks: int, width: int) -> Iterator[Split]:
    divisors = [number for number in range(1, ranks + 1) if ranks % number == 0]
    grids = ((k, j, ranks // (k * j)) for k in divisors for j in divisors if ranks % (k * j) == 0)
    return (split for grid in grids if (split := Split(shape, grid)).fits(width))
