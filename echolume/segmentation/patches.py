"""Changes to a label map, stored compactly so that they can be undone."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from echolume.formats.volume import Box
from echolume.segmentation.boxes import bounding_box, placed_in, shape_of, slabs


@dataclass(frozen=True)
class Patch:
    """Voxels in a box that change between 0 and `label`, in either direction. `bits` says which."""

    box: Box
    label: int
    bits: bytes

    def toggle(self, labels: np.ndarray) -> None:
        """Make the change, or undo it if it is made."""
        shape = shape_of(self.box)
        packed = np.frombuffer(zlib.decompress(self.bits), np.uint8)
        changed = np.unpackbits(packed, count=math.prod(shape)).reshape(shape)
        changed *= np.uint8(self.label)
        labels[self.box] ^= changed


def patches_adding(labels: np.ndarray, label: int, box: Box, mask: np.ndarray) -> list[Patch]:
    """Return what gives a segment the voxels of a mask that fills `box`. Other segments keep theirs."""
    return list(_patches(labels, label, box, mask, 0))


def patches_removing(labels: np.ndarray, label: int, box: Box, mask: np.ndarray) -> list[Patch]:
    """Return what takes the voxels of a mask that fills `box` from a segment."""
    return list(_patches(labels, label, box, mask, label))


def _patches(labels: np.ndarray, label: int, box: Box, mask: np.ndarray, old: int) -> Iterator[Patch]:
    for slab in slabs(mask.shape):
        place = placed_in(box, slab)
        changed = labels[place] == old
        changed &= mask[slab]
        if tight := bounding_box(changed):
            bits = zlib.compress(np.packbits(changed[tight]).tobytes(), 1)
            yield Patch(placed_in(place, tight), label, bits)
