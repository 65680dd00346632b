"""The network that steers the diffusion, as both back ends and the training see it.

It is a U-Net of 3 × 3 convolutions, described in docs/reference/steered.md. A map at level `n` has one
position for each square of 2 ** (n + 1) pixels, and its channels last.
"""

import functools
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# (down, across) from a pixel to its neighbour. Link `d` of a pixel joins it to that neighbour.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
INPUT_CHANNELS = 16  # Four features for each of a position's four pixels.
SIZE_MULTIPLE = 16  # The side in pixels of a position at the deepest level.
HIGHEST_CONDUCTANCE = 256.0


@dataclass(frozen=True, eq=False)
class Layer:
    """`weights` is (3, 3, channels in, channels out). Both numbers of channels are multiples of 16."""

    level: int
    weights: np.ndarray
    bias: np.ndarray


class Map(NamedTuple):
    """Names a buffer. Layers of one width take turns between two copies."""

    level: int
    channels: int
    copy: int = 0


class Step(NamedTuple):
    """Without a layer, a step halves the map into a deeper one, or doubles it and adds it to the target."""

    source: Map
    target: Map
    layer: Layer | None = None


@dataclass(frozen=True, eq=False)
class Network:
    """The last layer gives each pixel `sets` sets of four links. Each link serves one solve."""

    layers: tuple[Layer, ...]

    @property
    def sets(self) -> int:
        return len(self.layers[-1].bias) // (4 * len(DIRECTIONS))

    @functools.cached_property
    def steps(self) -> tuple[Step, ...]:
        steps = []
        skipped = []
        current = Map(0, INPUT_CHANNELS)
        for layer in self.layers:
            if layer.level > current.level:
                skipped.append(current)
                steps.append(Step(current, Map(layer.level, current.channels)))
            elif layer.level < current.level:
                steps.append(Step(current, skipped.pop()))
            source = steps[-1].target if steps else current
            copy = 1 - source.copy if source.channels == len(layer.bias) else 0
            current = Map(layer.level, len(layer.bias), copy)
            steps.append(Step(source, current, layer))
        return tuple(steps)

    def map_sizes(self, height: int, width: int) -> dict[Map, tuple[int, int]]:
        """The rows and columns of every map, for a frame of this size."""
        rows, columns = (-(-side // SIZE_MULTIPLE) * SIZE_MULTIPLE // 2 for side in (height, width))
        maps = [self.steps[0].source, *(step.target for step in self.steps)]
        return {name: (rows >> name.level, columns >> name.level) for name in maps}


def read_network(path: Path) -> Network:
    with np.load(path) as stored:
        layers = (
            Layer(int(level), stored[f"weights{index}"], stored[f"bias{index}"])
            for index, level in enumerate(stored["levels"])
        )
        return Network(tuple(layers))


def write_network(network: Network, folder: Path) -> Path:
    """The file's name is the start of its SHA-256."""
    arrays: dict[str, Any] = {"version": 1}
    arrays["levels"] = [layer.level for layer in network.layers]
    for index, layer in enumerate(network.layers):
        arrays[f"weights{index}"] = layer.weights.astype(np.float16)
        arrays[f"bias{index}"] = layer.bias.astype(np.float32)
    content = io.BytesIO()
    np.savez(content, **arrays)
    path = folder / f"{hashlib.sha256(content.getvalue()).hexdigest()[:8]}.npz"
    path.write_bytes(content.getvalue())
    return path
