"""Packing a frame and its result for display."""

from typing import Any

import numpy as np

from echolume.cpu.compile import kernel, read_only
from echolume.cpu.mask import KEPT
from echolume.cpu.speckle import Job


def new_layers(shape: tuple[int, ...], texel: np.dtype) -> np.ndarray:
    return np.zeros(shape, texel)


@kernel()
def _spread_colour(pixels: Any, texels: Any) -> None:
    for index in range(len(texels) // 4):
        for channel in range(3):
            texels[4 * index + channel] = pixels[3 * index + channel]


def pack_picture(job: Job, value_range: tuple[float, float], layers: np.ndarray) -> None:
    """Fill the layers. Bytes are copied; anything else becomes a float from 0 (black) to 1 (white).

    A third layer is black in its first channel where the mask keeps the original, and white elsewhere.
    """
    if len(layers) > 2:
        layers[2, ..., 0] = (job.mask != KEPT) * layers.dtype.type(255 if layers.dtype == np.uint8 else 1)
    black, white = value_range
    for pixels, layer in zip((job.source, job.result), layers[:2], strict=True):
        if layer.dtype != np.uint8:
            pixels = ((pixels.astype(np.float64) - black) / (white - black)).astype(layer.dtype)
        if pixels.shape[2] == 3:  # NumPy is slow at copying three values at a time.
            _spread_colour(read_only(pixels).ravel(), layer.ravel())
        else:
            layer[...] = pixels
