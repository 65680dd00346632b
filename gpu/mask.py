"""The launch that finds a frame's tissue."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import TILE, TILE_THREADS, grid_over, load_kernel
from echolume.gpu.memory import Pitched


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
        self._kernel = load_kernel("mask", "find_tissue", **types)
        self.tint, self.tinted = cupy.asarray(np.ascontiguousarray(tint)), bool(tint.any())
        height, width = margin.shape
        numbers = np.array([*limits, find_overlays, width, height], np.int32)
        self._rules = (cupy.asarray(np.ascontiguousarray(margin)), self.tint, *numbers)
        self._grid = grid_over(width, height, TILE)

    def launch(self, frame: Pitched, levels: tuple[Any, ...], mask: Any) -> None:
        self._kernel(
            self._grid, (TILE_THREADS,), (frame.padded, frame.pitch, *levels[:2], *self._rules, mask)
        )
