"""Boxes of voxels. An edit works within one, so that its cost follows its size and not the volume's."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from echolume.formats.volume import Box

_SLAB_VOXELS = 1 << 22


def box_between(starts: ArrayLike, stops: ArrayLike) -> Box:
    k, j, i = map(slice, np.asarray(starts, int).tolist(), np.asarray(stops, int).tolist())
    return k, j, i


def whole_box(shape: Sequence[int]) -> Box:
    return box_between((0, 0, 0), shape)


def starts_of(box: Box) -> np.ndarray:
    return np.array([side.start for side in box])


def stops_of(box: Box) -> np.ndarray:
    return np.array([side.stop for side in box])


def shape_of(box: Box) -> tuple[int, int, int]:
    k, j, i = (side.stop - side.start for side in box)
    return k, j, i


def holds(box: Box, voxel: Sequence[int]) -> bool:
    return all(side.start <= index < side.stop for side, index in zip(box, voxel, strict=True))


def placed_in(outer: Box, inner: Box) -> Box:
    """Return where `inner`, which counts from the corner of `outer`, lies in the volume."""
    return box_between(starts_of(outer) + starts_of(inner), starts_of(outer) + stops_of(inner))


def enclosing(boxes: Iterable[Box]) -> Box:
    ends = np.array([(starts_of(box), stops_of(box)) for box in boxes])
    return box_between(ends[:, 0].min(axis=0), ends[:, 1].max(axis=0))


def slabs(shape: Sequence[int]) -> Iterator[Box]:
    """Divide a grid into runs of whole planes, of a few million voxels each."""
    planes = max(1, _SLAB_VOXELS // max(1, shape[1] * shape[2]))
    for first in range(0, shape[0], planes):
        yield box_between((first, 0, 0), (min(first + planes, shape[0]), shape[1], shape[2]))
