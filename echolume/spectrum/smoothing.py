"""Moving averages whose width varies."""

import numpy as np


def mean_around(counts: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The mean of the last axis over the whole channels that span each width."""
    size = counts.shape[-1]
    low = np.clip(np.round(centres - widths / 2), 0, size - 1).astype(int)
    high = np.clip(np.round(centres + widths / 2) + 1, low + 1, size).astype(int)
    sums = np.cumsum(np.insert(counts, 0, 0, axis=-1), axis=-1)
    return (sums[..., high] - sums[..., low]) / (high - low)
