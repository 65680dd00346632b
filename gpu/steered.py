"""The launches of steered diffusion, and the planes that they share."""

import cupy
import numpy as np

from echolume.array_types import Size
from echolume.contract.speckle import PixelLevels, SteeringPlan
from echolume.gpu.launch import PIXEL_BLOCK, Definitions, Launch, grid_over, load_kernel
from echolume.gpu.lines import DirectionSolver
from echolume.gpu.memory import Pitched, Solved
from echolume.gpu.network import Layers
from echolume.network import DIRECTIONS


class SteeredDiffusion:
    """The buffers for one network and one box of the frame."""

    def __init__(self, plan: SteeringPlan, size: Size, real: np.dtype) -> None:
        self.plan = plan
        self._plane = Pitched(*size, real)
        height, width = self._plane.values[plan.box].shape
        pitch = int(self._plane.pitch)
        self._links = cupy.zeros((plan.network.sets, len(DIRECTIONS), height, pitch), real)
        self._layers = Layers(plan.network, height, width)
        self._solver = DirectionSolver(height, width, pitch, real)
        u = self._plane.padded
        self.solved = Solved(u, u, np.int32(size[1]), np.int32(size[0]), self._plane.pitch)

    def configure(self, types: Definitions, plan: SteeringPlan) -> None:
        self.plan = plan
        self._channels = types["CHANNELS"]
        self._make_features = load_kernel("links", "make_features", **types)
        self._link = load_kernel("links", "link", **types)

    def launch(self, frame: Pitched, mask: cupy.ndarray, levels: PixelLevels) -> None:
        """Fill `solved`. Nothing is allocated, so this can be captured."""
        layers = self._layers
        solver = self._solver
        box = self.plan.box
        u = self._plane.padded[box]
        rows, columns = np.array(layers.features.shape[:2], np.int32)
        corner = frame.padded[box[0].start :, box[1].start * self._channels :]
        tissue = (mask[box], np.int32(mask.shape[1]))
        pixels = Launch(grid_over(2 * int(columns), 2 * int(rows)), PIXEL_BLOCK)
        source = (corner, frame.pitch, levels.black, levels.scale, *tissue)
        pixels.chain(self._make_features, *source, u, *solver.size, columns, rows, layers.features)
        layers.launch()
        outputs = (layers.outputs, columns, np.int32(self.plan.network.sets), u.dtype.type(self.plan.gain))
        plane = np.int64(self._links[0, 0].size)
        pixels.chain(self._link, *outputs, *tissue, self._links, plane, *solver.size)
        for links in self._links:
            for direction, along in enumerate(links):
                solver.launch(u, along, direction, u)
