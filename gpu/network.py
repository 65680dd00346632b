"""The launches that run the network's layers, and the maps between them."""

import cupy
import numpy as np

from echolume.gpu.launch import Launch, grid_over, load_kernel
from echolume.network import Network, Step

_TILE, _THREADS, _GROUP = (16, 8), 128, 16  # As in the kernel.
_BUSY_BLOCKS = 512  # With fewer tiles, a layer's outputs are shared out too, to fill the card.
_SINGLE = np.dtype(np.float32)
NEWEST_CARD = 800  # The newest generation for which the kernel has its own code. Tests lower it.


def _mma_layout(weights: np.ndarray) -> np.ndarray:
    """Lay (down, across, in, out) out as operands of PTX's `mma`, 16 bytes to a lane."""
    # An input is (slice, operand, lane % 4, pair), and an output (group, lane // 8, half, lane // 4 % 2).
    split = weights.reshape(3, 3, -1, 2, 4, 2, weights.shape[3] // _GROUP, 4, 2, 2)
    return np.ascontiguousarray(np.einsum("dasolpgqhr->gasdqrlhop", split), np.float16)


class Layers:
    """For frames of one size. Fill `features`, call `launch`, and read `outputs`."""

    def __init__(self, network: Network, height: int, width: int) -> None:
        self._maps = {
            name: cupy.zeros((*sides, name.channels), np.float16)
            for name, sides in network.map_sizes(height, width).items()
        }
        self.features = self._maps[network.steps[0].source]
        self.outputs = self._maps[network.steps[-1].target]
        self._launches = [self._plan(step, last=step is network.steps[-1]) for step in network.steps]

    def _plan(self, step: Step, *, last: bool) -> tuple[Launch, tuple[object, ...]]:
        """A launch, and its kernel and arguments."""
        source, target = self._maps[step.source], self._maps[step.target]
        rows, columns, channels = target.shape
        size = np.array([columns, rows], np.int32)
        if step.layer is None:
            name = "halve" if step.target.level > step.source.level else "add_doubled"
            pieces = channels // 8
            kernel = load_kernel("resampling", name, REAL=_SINGLE)
            launch = Launch((-(-rows * columns * pieces // _THREADS),), (_THREADS,))
            return launch, (kernel, source, np.int32(pieces), *size, target)
        definitions = {"INPUTS": step.source.channels, "NEWEST_CARD": NEWEST_CARD}
        kernel = load_kernel("convolution", "convolve", REAL=_SINGLE, **definitions)
        across, down = grid_over(columns, rows, _TILE)
        groups = channels // _GROUP
        launch = Launch((across, down, groups if across * down < _BUSY_BLOCKS else 1), (_THREADS,))
        weights = cupy.asarray(_mma_layout(step.layer.weights))
        bias = cupy.asarray(step.layer.bias.astype(np.float32))
        return launch, (kernel, source, weights, bias, np.float32(last), np.int32(groups), *size, target)

    def launch(self) -> None:
        for launch, arguments in self._launches:
            launch.chain(*arguments)
