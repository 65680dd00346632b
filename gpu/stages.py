"""All the launches that filter one frame, in order. The stages are described in `echolume.cpu`.

A lone frame brings a plan of its own. So a stage keeps its buffers when it is configured again, and most
numbers that follow from a frame's analysis lie in device memory, where changing them needs no new graph.
"""

import cupy
import numpy as np

from echolume.contract.speckle import (
    FilterPlan,
    MaskLimits,
    MaskPlan,
    PersistencePlan,
    PixelLevels,
    SharpeningPlan,
    SteeringPlan,
)
from echolume.gpu.diffusion import GradientDiffusion
from echolume.gpu.graphs import GraphCache
from echolume.gpu.launch import PIXEL_BLOCK, TILE, TILE_THREADS, Definitions, Launch, grid_over, load_kernel
from echolume.gpu.memory import Pitched, Solved
from echolume.gpu.steered import SteeredDiffusion

_CELLS_IN_TILE = TILE[0] // TILE[1]
_AGES = 4  # As in persistence.cu.
_GREY_LEVELS = 256
_NULL = np.uint64(0)


class Stages:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._height, self._width, channels = shape
        self._real = real
        self._types: Definitions = {"REAL": real, "PIXEL": pixel, "CHANNELS": channels}
        self._gradient: GradientDiffusion | None = None
        self._steered: SteeredDiffusion | None = None
        self._sharpener: Sharpener | None = None
        self.masker: Masker | None = None
        self.persistence: Persistence | None = None
        self.graphs = GraphCache()
        self._stages_used: object = None

    def configure(self, plan: FilterPlan) -> None:
        height, width, real = self._height, self._width, self._real
        types = self._types | {"MASKED": plan.mask is not None}
        network = plan.diffusion.network if isinstance(plan.diffusion, SteeringPlan) else None
        stages_used = network, plan.mask is None, plan.sharpening is None, plan.persistence is None
        if stages_used != self._stages_used:  # Buffers that the graphs use may be freed.
            self.graphs.clear()
            self._stages_used = stages_used
        self._levels = plan.levels
        if plan.mask:
            self.masker = self.masker or Masker(types, height, width)
            self.masker.configure(plan.mask)
        else:
            self.masker = None
        if isinstance(plan.diffusion, SteeringPlan):
            self._gradient = None
            if not (self._steered and self._steered.network is network):
                self._steered = None  # Free the old buffers first.
                self._steered = SteeredDiffusion(plan.diffusion.network, (height, width), real)
            self._steered.configure(types, plan.diffusion)
            self._solved = self._steered.solved
            diffusion_key = self._steered.launch_key
        else:
            self._steered = None
            self._gradient = self._gradient or GradientDiffusion(height, width, real)
            self._gradient.configure(types, plan.diffusion, plan.nulls)
            self._solved = self._gradient.solved
            diffusion_key = self._gradient.launch_key
        if plan.sharpening:
            self._sharpener = self._sharpener or Sharpener(self._solved)
            self._sharpener.configure(types, plan.sharpening)
        else:
            self._sharpener = None
        self._store = load_kernel("pixels", "store_result", **types)
        if plan.persistence:
            self.persistence = self.persistence or Persistence(height, width, real)
            self.persistence.configure(types, plan.persistence)
        else:
            self.persistence = None
        tinted = bool(self.masker and self.masker.tinted)
        self.graphs.select((plan.levels, tinted, diffusion_key, plan.sharpening, plan.persistence))

    def launch(self, frame: Pitched, mask: cupy.ndarray, result: cupy.ndarray) -> None:
        """Queue the launches on the current stream. Nothing is allocated, so they can be captured."""
        levels = PixelLevels(*np.array(self._levels, self._real))
        solved = self._solved
        if self.masker:
            self.masker.launch(frame, levels, mask)
        if self._gradient:
            self._gradient.launch(frame, mask, levels)
        if self._steered:
            self._steered.launch(frame, mask, levels)
        if self._sharpener:
            self._sharpener.launch(solved, mask)
            solved = self._sharpener.solved
        if self.persistence:
            self.persistence.launch(frame, mask, levels, solved)
        tint = self.masker.tint if self.masker and self.masker.tinted else _NULL
        arguments = (frame.padded, frame.pitch, *solved, *levels, mask, tint, result)
        Launch(grid_over(self._width, self._height), PIXEL_BLOCK).chain(self._store, *arguments)


class Masker:
    def __init__(self, types: Definitions, height: int, width: int) -> None:
        self._classify = load_kernel("mask", "classify_pixels", **types)
        self._finish = load_kernel("mask", "finish_mask", **types)
        self._margin = cupy.empty((height, width), np.uint8)
        self._rules = cupy.empty(len(MaskLimits._fields) + 1, np.int32)
        self.tint = cupy.zeros((_GREY_LEVELS, 2), np.float32)
        self.tinted = False
        self._size = (np.int32(width), np.int32(height))
        self._grid = grid_over(width, height, TILE)
        across, down = self._grid
        self._classes = cupy.empty((height, width), np.uint32)
        self._cells = cupy.zeros((down + 2, across * _CELLS_IN_TILE + 2), np.uint8)

    def configure(self, plan: MaskPlan) -> None:
        self._margin.set(plan.margin)
        self._rules.set(np.array([*plan.limits, plan.find_overlays], np.int32))
        tinted = bool(np.count_nonzero(plan.tint))
        if tinted or self.tinted:
            self.tint.set(plan.tint.astype(np.float32, copy=False))
        self.tinted = tinted

    def launch(self, frame: Pitched, levels: PixelLevels, mask: cupy.ndarray) -> None:
        found = self._classes, self._cells
        rules = self._rules, *self._size
        source = frame.padded, frame.pitch, levels.black, levels.scale
        arguments = (*source, self._margin, self.tint, *rules, *found)
        self._classify(self._grid, (TILE_THREADS,), arguments)
        Launch(self._grid, (TILE_THREADS,)).chain(self._finish, *found, *rules, mask)


class Sharpener:
    """Leaves its result in `solved`."""

    def __init__(self, like: Solved) -> None:
        self._plane = cupy.zeros_like(like.first)
        self._pixels = Launch(grid_over(int(like.width), int(like.height)), PIXEL_BLOCK)
        self.solved = like._replace(first=self._plane, second=self._plane)

    def configure(self, types: Definitions, plan: SharpeningPlan) -> None:
        self._kernel = load_kernel("sharpening", "sharpen", REAL=types["REAL"], MASKED=types["MASKED"])
        self._setup = (self._plane.dtype.type(plan.amount), *map(np.int32, plan.reach))

    def launch(self, source: Solved, mask: cupy.ndarray) -> None:
        self._pixels.chain(self._kernel, *source, mask, *self._setup, self._plane)


class Persistence:
    def __init__(self, height: int, width: int, real: np.dtype) -> None:
        self._guides = cupy.zeros((_AGES, height, width), real)
        self._pictures = cupy.zeros_like(self._guides)
        self._grid = grid_over(width, height)
        self.forget()

    def configure(self, types: Definitions, plan: PersistencePlan) -> None:
        self._save = load_kernel("persistence", "save_frame", **types)
        self._persist = load_kernel("persistence", "persist", **types)
        numbers = np.array([plan.weight, 1 / plan.limit], self._guides.dtype)
        self._setup = (*numbers, *np.array(plan.reach, np.int32))

    def forget(self) -> None:
        self._guides.fill(np.inf)

    def launch(self, frame: Pitched, mask: cupy.ndarray, levels: PixelLevels, solved: Solved) -> None:
        memory = self._guides, self._pictures
        original = frame.padded, frame.pitch, mask, levels.black, levels.scale, levels.blend
        self._save(self._grid, PIXEL_BLOCK, (*original, *solved, *memory))
        self._persist(self._grid, PIXEL_BLOCK, (*memory, *self._setup, *solved))
