"""The launches that average a frame with those before it, and the planes that remember them."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.memory import Pitched

_AGES = 4  # As in the kernels.


class Persistence:
    def __init__(self, height: int, width: int, real: np.dtype) -> None:
        self._guides, self._pictures = (cupy.zeros((_AGES, height, width), real) for _ in range(2))
        self._grid = grid_over(width, height)
        self.forget()

    def configure(
        self, types: dict[str, Any], *, weight: float, limit: float, reach: tuple[int, int]
    ) -> None:
        self._note, self._persist = (
            load_kernel("persistence", name, **types) for name in ("note_frame", "persist")
        )
        self._setup = (*np.array([weight, 1 / limit], self._guides.dtype), *np.array(reach, np.int32))

    def forget(self) -> None:
        self._guides.fill(np.inf)

    def launch(self, frame: Pitched, mask: Any, levels: tuple[Any, ...], solved: tuple[Any, ...]) -> None:
        """`solved` is the two solves, and their width, height and pitch."""
        memory, (black, scale, *_, blend) = (self._guides, self._pictures), levels
        self._note(
            self._grid, PIXEL_BLOCK, (frame.padded, frame.pitch, mask, black, scale, blend, *solved, *memory)
        )
        self._persist(self._grid, PIXEL_BLOCK, (*memory, *self._setup, *solved))
