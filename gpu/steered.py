"""The launches of steered diffusion, and the planes that they share."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, Launch, grid_over, load_kernel
from echolume.gpu.lines import DirectionSolver
from echolume.gpu.memory import Pitched
from echolume.gpu.network import Layers
from echolume.network import DIRECTIONS, Network


class SteeredDiffusion:
    """Holds the buffers for one box of the frame: its rows and columns, as slices."""

    def __init__(
        self, network: Network, box: tuple[slice, slice], size: tuple[int, int], real: np.dtype
    ) -> None:
        self.network, self.box = network, box
        self._real = real
        self._plane = Pitched(*size, real)
        height, width = self._plane.values[box].shape
        pitch = int(self._plane.pitch)
        self._links = cupy.zeros((network.sets, len(DIRECTIONS), height, pitch), real)
        self._layers = Layers(network, height, width)
        self._solver = DirectionSolver(height, width, pitch, real)
        # Later stages take the mean of two solves.
        self.solved = (self._plane.padded, self._plane.padded, *np.array([*size[::-1], pitch], np.int32))

    def configure(self, types: dict[str, Any], gain: float) -> None:
        self._channels = types["CHANNELS"]
        self._gain = self._real.type(gain)
        self._describe, self._link = (load_kernel("links", name, **types) for name in ("describe", "link"))

    def launch(self, frame: Pitched, mask: Any, levels: tuple[Any, ...]) -> None:
        """Nothing is allocated, so this can be captured."""
        layers, solver, u = self._layers, self._solver, self._plane.padded[self.box]
        rows, columns = np.array(layers.features.shape[:2], np.int32)
        corner = frame.padded[self.box[0].start :, self.box[1].start * self._channels :]
        tissue = (mask[self.box], np.int32(mask.shape[1]))
        pixels = Launch(grid_over(2 * int(columns), 2 * int(rows)), PIXEL_BLOCK)
        describing = (
            corner,
            frame.pitch,
            *levels[:2],
            *tissue,
            u,
            *solver.size,
            columns,
            rows,
            layers.features,
        )
        pixels.chain(self._describe, *describing)
        layers.launch()
        outputs = (layers.outputs, columns, np.int32(self.network.sets), self._gain)
        plane = np.int64(self._links[0, 0].size)
        pixels.chain(self._link, *outputs, *tissue, self._links, plane, *solver.size)
        for links in self._links:
            for direction, along in enumerate(links):
                solver.launch(u, along, direction, u)
