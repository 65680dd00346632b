"""All the launches that filter one frame, in order."""

from typing import Any

import numpy as np

from echolume.gpu.diffusion import Diffusion
from echolume.gpu.launch import PIXEL_BLOCK, Launch, grid_over, load_kernel
from echolume.gpu.mask import Masker
from echolume.gpu.memory import Pitched
from echolume.gpu.nulls import NullFiller
from echolume.gpu.persistence import Persistence
from echolume.gpu.sharpening import Sharpener
from echolume.gpu.steered import SteeredDiffusion
from echolume.network import Network

_NULL = np.uint64(0)


class Stages:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._height, self._width, channels = shape
        self._real = real
        self._types: dict[str, Any] = {"REAL": real, "PIXEL": pixel, "CHANNELS": channels}
        self._diffusion: Diffusion | None = None
        self._steered: SteeredDiffusion | None = None
        self.masker: Masker | None = None
        self.persistence: Persistence | None = None

    def configure(
        self,
        *,
        levels: tuple[float, ...],
        diffusion: dict[str, Any] | None,
        steering: dict[str, Any] | None,
        mask: dict[str, Any] | None,
        nulls: dict[str, Any] | None,
        sharpening: dict[str, Any] | None,
        persistence: dict[str, Any] | None,
    ) -> None:
        types = self._types | {"MASKED": mask is not None}
        self._levels = tuple(np.array(levels, self._real))
        self.masker = Masker(types, **mask) if mask else None
        self._filler = NullFiller(self._height, self._width, types, **nulls) if nulls else None
        if diffusion:
            self._steered = None
            self._diffusion = self._diffusion or Diffusion(self._height, self._width, self._real)
            self._diffusion.configure(types, **diffusion)
            self._solved = self._diffusion.solved
        if steering:
            self._diffusion = None
            self._solved = self._configure_steering(types, **steering).solved
        self._sharpener = Sharpener(self._solved, types, **sharpening) if sharpening else None
        self._store = load_kernel("pixels", "store_result", **types)
        if persistence:
            self.persistence = self.persistence or Persistence(self._height, self._width, self._real)
            self.persistence.configure(types, **persistence)
        else:
            self.persistence = None

    def _configure_steering(
        self, types: dict[str, Any], *, network: Network, box: tuple[slice, slice], gain: float
    ) -> SteeredDiffusion:
        if not self._steered or (self._steered.network, self._steered.box) != (network, box):
            self._steered = None  # Free the old buffers first.
            self._steered = SteeredDiffusion(network, box, (self._height, self._width), self._real)
        self._steered.configure(types, gain)
        return self._steered

    def launch(self, frame: Pitched, mask: Any, result: Any) -> None:
        """Queue them on the current stream. Nothing is allocated, so they can be captured."""
        levels, solved = self._levels, self._solved
        if self.masker:
            self.masker.launch(frame, levels, mask)
        if self._diffusion:
            self._diffusion.launch(frame, mask, levels, self._filler)
        if self._steered:
            self._steered.launch(frame, mask, levels)
        if self._sharpener:
            self._sharpener.launch(mask)
            solved = self._sharpener.solved
        if self.persistence:
            self.persistence.launch(frame, mask, levels, solved)
        tint = self.masker.tint if self.masker and self.masker.tinted else _NULL
        storing = (frame.padded, frame.pitch, *solved, *levels, mask, tint, result)
        Launch(grid_over(self._width, self._height), PIXEL_BLOCK).chain(self._store, *storing)
