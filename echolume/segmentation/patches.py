"""Changes to a label map, stored compactly so that they can be undone."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from echolume.formats.segmentation import bounding_box
from echolume.formats.volume import Box
from echolume.formats.volumes.parallel import map_in_threads
from echolume.segmentation.boxes import enclosing, placed_in, shape_of, slabs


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


def toggle_all(labels: np.ndarray, patches: Sequence[Patch]) -> None:
    """Toggle each patch. The slabs of a large edit do not overlap, and are shared among the cores."""
    planes = [patch.box[0] for patch in patches]
    if len(patches) > 1 and all(one.stop <= other.start for one, other in itertools.pairwise(planes)):
        with map_in_threads(lambda patch: patch.toggle(labels), patches) as toggled:
            list(toggled)
    else:
        for patch in patches:
            patch.toggle(labels)


def copy_labels(labels: np.ndarray) -> np.ndarray:
    """Return a copy, made on several cores."""
    copied = np.empty(labels.shape, labels.dtype)
    with map_in_threads(lambda slab: np.copyto(copied[slab], labels[slab]), slabs(labels.shape)) as parts:
        list(parts)
    return copied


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
        yield from _packed(place, label, changed)


def _packed(box: Box, label: int, changed: np.ndarray) -> Iterator[Patch]:
    if tight := bounding_box(changed):
        yield Patch(placed_in(box, tight), label, zlib.compress(np.packbits(changed[tight]).tobytes(), 1))


class ChangingMask:
    """A mask that is added to a segment while it still grows and shrinks."""

    def __init__(self) -> None:
        self._free: np.ndarray | None = None
        self._shown: np.ndarray
        self._box: Box | None = None
        self._label = 0

    def start(self, labels: np.ndarray, label: int) -> None:
        """Note which voxels are free. Later calls do nothing, so that another attempt can take over."""
        if self._free is None:
            self._free = labels == 0
            self._shown = np.zeros(labels.shape, bool)
            self._label = label

    def change_to(self, box: Box, mask: np.ndarray) -> list[Patch]:
        """Return the difference from the last mask. This one fills `box`."""
        assert self._free is not None
        self._box = enclosing([box, self._box or box])
        before = self._shown[self._box].copy()
        self._shown[self._box] = False
        self._shown[box] = mask & self._free[box]
        before ^= self._shown[self._box]
        return [
            patch
            for slab in slabs(before.shape)
            for patch in _packed(placed_in(self._box, slab), self._label, before[slab])
        ]
