"""Messages between the blocks along an axis. They go through the host, so any MPI library will do."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from echolume.cluster.split import Split, overlap, shape_of, within
from echolume.formats.volume import Box
from echolume.ranks import Ranks, finish

DOWN, UP = -1, 1


class Messenger:
    """Counts the `messages` and the `bytes` that this rank sends."""

    def __init__(self, ranks: Ranks, split: Split, messaging: str) -> None:
        self._world, self._paired = ranks.world, messaging == "two-round"
        self._place = split.place(ranks.rank)
        self.neighbours = [
            {way: rank for way in (DOWN, UP) if (rank := split.neighbour(ranks.rank, axis, way)) is not None}
            for axis in range(3)
        ]
        self.messages = self.bytes = 0

    def trade(self, axis: int, outgoing: dict[int, np.ndarray], incoming: dict[int, np.ndarray]) -> None:
        """Send to the neighbours on some sides, and fill arrays from those on some. Both go by side."""
        if self._paired:
            # Blocks (0, 1), (2, 3), … talk first, and then (1, 2), (3, 4), …: no message waits for another.
            for side in (DOWN, UP) if self._place[axis] % 2 else (UP, DOWN):
                finish(*self._receive(axis, side, incoming), *self._send(axis, side, outgoing))
        else:
            for side in (UP, DOWN):
                finish(*self._send(axis, side, outgoing))
                finish(*self._receive(axis, -side, incoming))

    def _send(self, axis: int, side: int, arrays: dict[int, np.ndarray]) -> list[Any]:
        if side not in arrays:
            return []
        self.messages, self.bytes = self.messages + 1, self.bytes + arrays[side].nbytes
        return [self._world.Isend(arrays[side], self.neighbours[axis][side])]

    def _receive(self, axis: int, side: int, arrays: dict[int, np.ndarray]) -> list[Any]:
        return [self._world.Irecv(arrays[side], self.neighbours[axis][side])] if side in arrays else []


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
