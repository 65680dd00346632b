"""Bringing the blocks to the first rank a few planes at a time, so that it can write any format."""

from collections.abc import Iterator

import numpy as np

from echolume.cluster.split import Split, overlap, shape_of, within
from echolume.formats.volume import Box
from echolume.ranks import Ranks, finish

_SLAB_VOXELS = 1 << 20


def receive_slabs(ranks: Ranks, split: Split, own: np.ndarray) -> Iterator[np.ndarray]:
    """On the first rank, while the others are in `send_slabs`."""
    boxes = [split.box(rank) for rank in range(ranks.size)]
    for slab in _slabs(split):
        whole = np.empty(shape_of(slab), own.dtype)
        for rank, box in enumerate(boxes):
            if shared := overlap(slab, box):
                piece = np.empty(shape_of(shared), own.dtype) if rank else own[within(shared, box)]
                if rank:
                    finish(ranks.world.Irecv(piece, rank))
                whole[within(shared, slab)] = piece
        yield whole


def send_slabs(ranks: Ranks, split: Split, own: np.ndarray) -> None:
    box = split.box(ranks.rank)
    for slab in _slabs(split):
        if shared := overlap(slab, box):
            # Synchronous, or small pieces would pile up on the first rank.
            finish(ranks.world.Issend(own[within(shared, box)], 0))


def _slabs(split: Split) -> Iterator[Box]:
    depth, rows, columns = split.shape
    planes = max(_SLAB_VOXELS // (rows * columns), 1)
    for first in range(0, depth, planes):
        yield slice(first, min(first + planes, depth)), slice(0, rows), slice(0, columns)
