"""Made-up frames."""

import numpy as np


def speckled(shape, dtype=np.uint8, seed=0):
    """Rayleigh speckle over bright and dark patches, spanning most of the type's range."""
    rows, columns = np.indices(shape[:2])
    anatomy = np.where(np.sin(rows / 17 + seed) * np.cos(columns / 23) > 0.3, 0.4, 0.15)
    noise = np.random.default_rng(seed).rayleigh(0.8, shape)
    values = np.clip(noise * anatomy.reshape(anatomy.shape + (1,) * (len(shape) - 2)), 0, 1)
    if np.dtype(dtype).kind == "f":
        return (values * 255).astype(dtype)
    limits = np.iinfo(dtype)
    low, high = max(limits.min, -(2**20)), min(limits.max, 2**20)
    return np.rint(low + values * (high - low)).astype(dtype)


def stack(count, shape=(24, 34), dtype=np.uint8):
    return np.stack([speckled(shape, dtype, seed) for seed in range(count)])
