"""The launches that run the network's layers, and the maps between them."""

import cupy
import numpy as np

from echolume.gpu.launch import Launch, grid_over, load_kernel
from echolume.network import Map, Network, Step

_TILE, _THREADS, _GROUP = (16, 8), 128, 16  # As in the kernel.
_BUSY_BLOCKS = 512  # With fewer tiles, a layer's outputs are shared out too, to fill the card.
_SINGLE = np.dtype(np.float32)
NEWEST_CARD = 800  # The newest generation for which the kernel has its own code. Tests lower it.


def _mma_layout(weights: np.ndarray) -> np.ndarray:
    """Lay (down, across, in, out) out as operands of PTX's `mma`, 16 bytes to a lane."""
    # An input is (slice, operand, lane % 4, pair), and an output (group, lane // 8, half, lane // 4 % 2).
    split = weights.reshape(3, 3, -1, 2, 4, 2, weights.shape[3] // _GROUP, 4, 2, 2)
    return np.ascontiguousarray(np.einsum("dasolpgqhr->gasdqrlhop", split), np.float16)


class _Step:
    """A step's kernel and weights, for maps of any size."""

    def __init__(self, step: Step, maps: dict[Map, cupy.ndarray], *, last: bool) -> None:
        self._level = step.target.level
        self._target = maps[step.target]
        self._convolves = step.layer is not None
        self._inputs: tuple[object, ...]
        if step.layer is None:
            name = "halve" if step.target.level > step.source.level else "add_doubled"
            self._parts = step.target.channels // 8
            self._kernel = load_kernel("resampling", name, REAL=_SINGLE)
            self._inputs = maps[step.source], np.int32(self._parts)
            return
        definitions = {"INPUTS": step.source.channels, "NEWEST_CARD": NEWEST_CARD}
        self._kernel = load_kernel("convolution", "convolve", REAL=_SINGLE, **definitions)
        self._parts = step.target.channels // _GROUP
        weights = cupy.asarray(_mma_layout(step.layer.weights))
        bias = cupy.asarray(step.layer.bias.astype(np.float32))
        self._inputs = maps[step.source], weights, bias, np.float32(last), np.int32(self._parts)

    def launch(self, rows: int, columns: int) -> None:
        """The sizes are those of the first level's maps."""
        rows >>= self._level
        columns >>= self._level
        grid: tuple[int, ...]
        if self._convolves:
            across, down = grid_over(columns, rows, _TILE)
            grid = across, down, self._parts if across * down < _BUSY_BLOCKS else 1
        else:
            grid = (-(-rows * columns * self._parts // _THREADS),)
        size = np.int32(columns), np.int32(rows)
        Launch(grid, (_THREADS,)).chain(self._kernel, *self._inputs, *size, self._target)


class Layers:
    """Fill `features`, call `launch`, and read `outputs`.

    The maps have room for a frame of this size. A smaller one fills them from the start, without gaps.
    """

    def __init__(self, network: Network, height: int, width: int) -> None:
        maps = {
            name: cupy.zeros((*sides, name.channels), np.float16)
            for name, sides in network.map_sizes(height, width).items()
        }
        self.features = maps[network.steps[0].source]
        self.outputs = maps[network.steps[-1].target]
        self._steps = [_Step(step, maps, last=step is network.steps[-1]) for step in network.steps]

    def launch(self, rows: int, columns: int) -> None:
        """The features have this many rows and columns."""
        for step in self._steps:
            step.launch(rows, columns)
