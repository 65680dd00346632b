"""The launches of steered diffusion, and the planes that they share."""

from collections.abc import Hashable

import cupy
import numpy as np

from echolume.array_types import Size
from echolume.contract.speckle import PixelLevels, SteeringPlan
from echolume.gpu.launch import PIXEL_BLOCK, Definitions, Launch, grid_over, load_kernel
from echolume.gpu.lines import DirectionSolver
from echolume.gpu.memory import Pitched, Solved
from echolume.gpu.network import Layers
from echolume.network import DIRECTIONS, SIZE_MULTIPLE, Network


class SteeredDiffusion:
    """The buffers for one network, with room for any box. Plans with one `launch_key` share their graphs."""

    def __init__(self, network: Network, size: Size, real: np.dtype) -> None:
        self.network = network
        self.launch_key: Hashable = None
        self._real = real
        self._plane = Pitched(*size, real)
        u = self._plane.padded
        self._links = cupy.zeros((network.sets * len(DIRECTIONS), *u.shape), real)
        self._link_planes = tuple(self._links)
        self._layers = Layers(network, *size)
        self._box: tuple[slice, slice] | None = None
        self.solved = Solved(u, u, np.int32(size[1]), np.int32(size[0]), self._plane.pitch)

    def configure(self, types: Definitions, plan: SteeringPlan) -> None:
        self._channels = types["CHANNELS"]
        self._gain = self._real.type(plan.gain)
        self._make_features = load_kernel("links", "make_features", **types)
        self._link = load_kernel("links", "link", **types)
        if plan.box != self._box:
            self._box = None  # Loading a kernel may be cancelled.
            self._u = self._plane.values[plan.box]
            height, width = self._u.shape
            self._solver = DirectionSolver(height, width, int(self._plane.pitch), self._real)
            self._map_size = [-(-side // SIZE_MULTIPLE) * SIZE_MULTIPLE // 2 for side in (height, width)]
            self._plane.padded.fill(0)  # Persistence reads beyond the box.
            self._box = plan.box
        self.launch_key = plan.gain, *((side.start, side.stop) for side in plan.box)

    def launch(self, frame: Pitched, mask: cupy.ndarray, levels: PixelLevels) -> None:
        """Fill `solved`. Nothing is allocated, so this can be captured."""
        assert self._box
        layers = self._layers
        solver = self._solver
        box = self._box
        u = self._u
        rows, columns = self._map_size
        corner = frame.padded[box[0].start :, box[1].start * self._channels :]
        tissue = (mask[box], np.int32(mask.shape[1]))
        pixels = Launch(grid_over(2 * columns, 2 * rows), PIXEL_BLOCK)
        source = (corner, frame.pitch, levels.black, levels.scale, *tissue)
        features = (np.int32(columns), np.int32(rows), layers.features)
        pixels.chain(self._make_features, *source, u, *solver.size, *features)
        layers.launch(rows, columns)
        outputs = (layers.outputs, np.int32(columns), np.int32(self.network.sets), self._gain)
        plane = np.int64(self._plane.padded.size)
        pixels.chain(self._link, *outputs, *tissue, self._links, plane, *solver.size)
        for index, links in enumerate(self._link_planes):
            solver.launch(u, links, index % len(DIRECTIONS), u)
