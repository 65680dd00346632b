"""Running the network: from a frame's tissue to the links between its pixels.

`tissue` is 1 at the pixels that are filtered and 0 elsewhere. It and the other planes are padded as in
`echolume.cpu.steered`.
"""

import functools

import numpy as np

from echolume.array_types import FloatArray
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.convolution import convolve, new_map, new_scratch, transformed_weights
from echolume.cpu.simd import LANES, SHORT_LANES, Vector, load_short, store
from echolume.network import DIRECTIONS, HIGHEST_CONDUCTANCE, INPUT_CHANNELS, Layer, Network


@kernel(inner=True)
def _make_features_row(levels: FloatArray, tissue: FloatArray, features: FloatArray) -> None:
    single = np.float32
    for x in range(len(levels)):
        level, inside = min(max(single(levels[x]), single(0)), single(255)), single(tissue[x])
        centred, at = level / single(64) - single(1.5), x // 2 * INPUT_CHANNELS + x % 2 * 4
        features[at] = inside
        features[at + 1] = inside * centred
        features[at + 2] = inside * centred * centred / single(2)
        features[at + 3] = inside * (np.sqrt(level) / single(4) - single(2))


@threaded
@kernel(inner=True)
def _make_features(y: int, u: FloatArray, tissue: FloatArray, width: int, features: FloatArray) -> None:
    inner = slice(LANES, LANES + width)
    _make_features_row(u[y, inner], tissue[y, inner], features[y // 2 + 1, INPUT_CHANNELS + y % 2 * 8 :])


@kernel(inner=True, inline=True)
def _weigh_down(source: FloatArray, top: int, at: int) -> Vector:
    ends = load_short(source, top, at) + load_short(source, top + 3, at)
    return ends + 3 * (load_short(source, top + 1, at) + load_short(source, top + 2, at))


@threaded
@kernel(inner=True)
def _halve(y: int, source: FloatArray, width: int, channels: int, target: FloatArray) -> None:
    """Weights of (1, 3, 3, 1) / 8 along each axis. `width` is the smaller map's."""
    for x in range(width):
        for channel in range(0, channels, SHORT_LANES):
            at = 2 * x * channels + channel
            ends = _weigh_down(source, 2 * y, at) + _weigh_down(source, 2 * y, at + 3 * channels)
            middle = _weigh_down(source, 2 * y, at + channels) + _weigh_down(source, 2 * y, at + 2 * channels)
            store(target, y + 1, (x + 1) * channels + channel, (ends + 3 * middle) * (1 / 64))


@threaded
@kernel(inner=True)
def _add_doubled(y: int, source: FloatArray, width: int, channels: int, target: FloatArray) -> None:
    """Bilinear interpolation. `width` is the larger map's."""
    near_y, far_y = y // 2 + 1, y // 2 + 2 * (y % 2)
    for x in range(width):
        near_x, far_x = (x // 2 + 1) * channels, (x // 2 + 2 * (x % 2)) * channels
        for channel in range(0, channels, SHORT_LANES):
            near = 3 * load_short(source, near_y, near_x + channel) + load_short(
                source, far_y, near_x + channel
            )
            far = 3 * load_short(source, near_y, far_x + channel) + load_short(source, far_y, far_x + channel)
            at = (x + 1) * channels + channel
            store(target, y + 1, at, load_short(target, y + 1, at) + (3 * near + far) * (1 / 16))


@kernel(inner=True)
def _link_row(
    outputs: FloatArray, channels: int, own: FloatArray, other: FloatArray, gain: float, links: FloatArray
) -> None:
    real, apart = links.dtype.type, channels // 4
    for x in range(0, len(links) - 1, 2):  # Gathering has a loop of its own, so that the next one vectorises.
        at = np.uintp(x // 2 * channels)
        links[np.uintp(x)] = outputs[at]
        links[np.uintp(x + 1)] = outputs[at + np.uintp(apart)]
    for x in range(len(links)):
        power = min(max(real(1) + links[x] / real(16), real(0.25)), real(16))
        for _ in range(4):
            power *= power
        links[x] = gain * own[x] * other[x] * power / (real(1) + power / real(HIGHEST_CONDUCTANCE))


@threaded
@kernel(inner=True)
def _link(
    y: int, outputs: FloatArray, tissue: FloatArray, width: int, gain: float, links: FloatArray
) -> None:
    count, stop = len(links), LANES + width + width % 2
    for index in range(count):
        down, across = DIRECTIONS[index % len(DIRECTIONS)]
        _link_row(
            outputs[y // 2 + 1, (4 + y % 2 * 2) * count + index :],
            4 * count,
            tissue[y, LANES:stop],
            tissue[y + down, LANES + across : stop + across],
            gain,
            links[index, y, LANES:stop],
        )


@functools.lru_cache(maxsize=64)
def _prepared(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    return transformed_weights(layer.weights), layer.bias.astype(np.float32)[None]


class LinkFinder:
    """Holds the maps for frames of one size."""

    def __init__(self, network: Network, size: tuple[int, int], parts: int) -> None:
        self._steps = network.steps
        self._size = size
        self._sizes = network.map_sizes(*size)
        self._maps = {name: new_map(*sides, name.channels) for name, sides in self._sizes.items()}
        self._scratch = new_scratch(parts, max(name.channels for name in self._maps))

    def find(self, u: np.ndarray, tissue: np.ndarray, gain: float, links: np.ndarray) -> None:
        """`links` gets a plane for each set and direction, multiplied by `gain`."""
        first, last = self._steps[0], self._steps[-1]
        height, width = self._size
        _make_features(height, u, tissue, width, self._maps[first.source])
        for step in self._steps:
            source, target, size = self._maps[step.source], self._maps[step.target], self._sizes[step.target]
            if step.layer:
                convolve(
                    source, *_prepared(step.layer), np.float32(step is last), size, self._scratch, target
                )
            else:
                resample = _halve if step.target.level > step.source.level else _add_doubled
                resample(size[0], source, size[1], step.source.channels, target)
        _link(height, self._maps[last.target], tissue, width, links.dtype.type(gain), links)
