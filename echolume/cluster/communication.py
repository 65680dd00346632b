"""The messages between ranks. They go through the host, so any MPI library will do."""

from collections.abc import Iterator

import numpy as np

from echolume.cluster.split import DOWN, UP, Split, overlap, shape_of, within
from echolume.formats.volume import Box
from echolume.ranks import Ranks, finish

_SLAB_VOXELS = 1 << 20


class HaloExchange:
    """Exchanges boundary planes with neighbouring blocks, and counts the `messages` and `bytes` sent."""

    def __init__(self, ranks: Ranks, split: Split, messaging: str) -> None:
        self._world = ranks.world
        self._paired = messaging == "two-round"
        self._position = split.position(ranks.rank)
        self.neighbours = [split.neighbours(ranks.rank, axis) for axis in range(3)]
        self.messages = self.bytes = 0

    def exchange(self, axis: int, outgoing: dict[int, np.ndarray], incoming: dict[int, np.ndarray]) -> None:
        """Send `outgoing` to the neighbours along an axis, and fill `incoming`. Both are keyed by side."""
        if self._paired:
            # Blocks (0, 1), (2, 3), … go first, and then (1, 2), (3, 4), …: no message waits for another.
            for side in (DOWN, UP) if self._position[axis] % 2 else (UP, DOWN):
                finish(*self._receive(axis, side, incoming), *self._send(axis, side, outgoing))
        else:
            for side in (UP, DOWN):
                finish(*self._send(axis, side, outgoing))
                finish(*self._receive(axis, -side, incoming))

    def _send(self, axis: int, side: int, arrays: dict[int, np.ndarray]) -> list[object]:
        if side not in arrays:
            return []
        self.messages += 1
        self.bytes += arrays[side].nbytes
        return [self._world.Isend(arrays[side], self.neighbours[axis][side])]

    def _receive(self, axis: int, side: int, arrays: dict[int, np.ndarray]) -> list[object]:
        return [self._world.Irecv(arrays[side], self.neighbours[axis][side])] if side in arrays else []


def receive_slabs(ranks: Ranks, split: Split, own: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the volume a few planes at a time on the first rank, while the others call `send_slabs`."""
    boxes = [split.box(rank) for rank in range(ranks.size)]
    for slab in _slabs(split):
        whole = np.empty(shape_of(slab), own.dtype)
        for rank, box in enumerate(boxes):
            if shared := overlap(slab, box):
                if rank == 0:
                    piece = own[within(shared, box)]
                else:
                    piece = np.empty(shape_of(shared), own.dtype)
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
