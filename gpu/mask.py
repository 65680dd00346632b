"""The launches that find a frame's tissue."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import TILE, TILE_THREADS, Launch, grid_over, load_kernel
from echolume.gpu.memory import Pitched

_GAP = 6  # Its place in `limits`, which `echolume.cpu.mask` describes.
_CELLS_IN_TILE = TILE[0] // TILE[1]


class Masker:
    def __init__(
        self,
        types: dict[str, Any],
        *,
        margin: np.ndarray,
        limits: tuple[int, ...],
        tint: np.ndarray,
        find_overlays: bool,
    ) -> None:
        self._judge = load_kernel("mask", "judge_pixels", **types)
        self._settle = load_kernel("mask", "settle_mask", **types)
        self.tint, self.tinted = cupy.asarray(np.ascontiguousarray(tint)), bool(tint.any())
        height, width = margin.shape
        numbers = np.array([*limits, find_overlays, width, height], np.int32)
        self._rules = (cupy.asarray(np.ascontiguousarray(margin)), self.tint, *numbers)
        self._settling = tuple(np.array([limits[_GAP], width, height], np.int32))
        self._grid = across, down = grid_over(width, height, TILE)
        self._judged = cupy.empty(margin.shape, np.uint32)
        self._cells = cupy.zeros((down + 2, across * _CELLS_IN_TILE + 2), np.uint8)

    def launch(self, frame: Pitched, levels: tuple[Any, ...], mask: Any) -> None:
        found = self._judged, self._cells
        judging = (frame.padded, frame.pitch, *levels[:2], *self._rules, *found)
        self._judge(self._grid, (TILE_THREADS,), judging)
        Launch(self._grid, (TILE_THREADS,)).chain(self._settle, *found, *self._settling, mask)
