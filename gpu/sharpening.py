"""The launch that steepens edges, and the plane for its result."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, Launch, grid_over, load_kernel


class Sharpener:
    def __init__(
        self, solved: tuple[Any, ...], types: dict[str, Any], *, amount: float, reach: tuple[int, int]
    ) -> None:
        """`solved` is two solves, and their width, height and pitch. So is the attribute, for the result."""
        self._source, self._plane = solved, cupy.zeros_like(solved[0])
        self._kernel = load_kernel("sharpening", "sharpen", REAL=types["REAL"], MASKED=types["MASKED"])
        self._setup = (self._plane.dtype.type(amount), *np.array(reach, np.int32))
        self._pixels = Launch(grid_over(int(solved[2]), int(solved[3])), PIXEL_BLOCK)
        self.solved = (self._plane, self._plane, *solved[2:])

    def launch(self, mask: Any) -> None:
        self._pixels.chain(self._kernel, *self._source, mask, *self._setup, self._plane)
