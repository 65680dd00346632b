"""All the launches that filter one frame, in order."""

from typing import Any

import numpy as np

from echolume.gpu.chain import Launch
from echolume.gpu.compile import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.diffusion import Diffusion
from echolume.gpu.mask import Masker
from echolume.gpu.memory import Pitched
from echolume.gpu.nulls import NullFiller
from echolume.gpu.persistence import Persistence

_NULL = np.uint64(0)


class Stages:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._height, self._width, channels = shape
        self._real = real
        self._types: dict[str, Any] = {"REAL": real, "PIXEL": pixel, "CHANNELS": channels}
        self._diffusion = Diffusion(self._height, self._width, real)
        self.masker: Masker | None = None
        self.persistence: Persistence | None = None

    def configure(
        self,
        *,
        levels: tuple[float, ...],
        diffusion: dict[str, Any],
        mask: dict[str, Any] | None,
        nulls: dict[str, Any] | None,
        persistence: dict[str, Any] | None,
    ) -> None:
        types = self._types | {"MASKED": mask is not None}
        self._levels = tuple(np.array(levels, self._real))
        self.masker = Masker(types, **mask) if mask else None
        self._filler = NullFiller(self._height, self._width, types, **nulls) if nulls else None
        self._diffusion.configure(types, **diffusion)
        self._store = load_kernel("pixels", "store_result", **types)
        if persistence:
            self.persistence = self.persistence or Persistence(self._height, self._width, self._real)
            self.persistence.configure(types, **persistence)
        else:
            self.persistence = None

    def launch(self, frame: Pitched, mask: Any, result: Any) -> None:
        """Queue them on the current stream. Nothing is allocated, so they can be captured."""
        levels, solved = self._levels, self._diffusion.solved
        if self.masker:
            self.masker.launch(frame, levels, mask)
        self._diffusion.launch(frame, mask, levels, self._filler)
        if self.persistence:
            self.persistence.launch(frame, mask, levels, solved)
        tint = self.masker.tint if self.masker and self.masker.tinted else _NULL
        storing = (frame.padded, frame.pitch, *solved, *levels, mask, tint, result)
        Launch(grid_over(self._width, self._height), PIXEL_BLOCK).chain(self._store, *storing)
