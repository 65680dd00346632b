"""A volume to try things on."""

import numpy as np

from echolume.formats.volume import Volume, VolumeHeader

_NOISE = 14.0


def clean_phantom(side: int) -> np.ndarray:
    """A ring, a ball, a block and beads of falling size in an egg. No mirror or turn leaves it the same."""
    z, y, x = np.ix_(*[np.linspace(-1, 1, side, dtype=np.float32)] * 3)

    def ball(right: float, front: float, up: float, radius: float) -> np.ndarray:
        return np.sqrt((x - right) ** 2 + (y - front) ** 2 + (z - up) ** 2) - radius

    def inside(distance: np.ndarray) -> np.ndarray:
        return np.clip(0.5 - distance * side / 3, 0, 1)  # Edges are a voxel and a half wide.

    egg = np.sqrt(x**2 + (y / 0.85) ** 2 + z**2) - 0.93
    ring = np.hypot(np.hypot(x, 0.6 * y + 0.8 * z) - 0.55, 0.8 * y - 0.6 * z) - 0.1
    block = np.maximum(np.maximum(abs(x + 0.05), abs(y + 0.05)), abs(z + 0.05)) - 0.17
    beads = [ball(-0.5 + 0.22 * n, 0.35, -0.35, 0.1 - 0.018 * n) for n in range(5)]
    volume = 60 * inside(egg)
    for level, distances in ((200, [ring]), (160, [block, ball(0.3, -0.35, 0.4, 0.18)]), (230, beads)):
        for distance in distances:
            volume = np.maximum(volume, level * inside(distance))
    return volume


def noisy_phantom(side: int = 128) -> Volume:
    data = clean_phantom(side)
    data += _NOISE * np.random.default_rng(0).standard_normal(data.shape, np.float32)
    header = VolumeHeader(name="Noisy phantom", shape=(side, side, side), dtype=data.dtype, calibrated=True)
    return Volume(data, header)
