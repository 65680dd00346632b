"""Packing a frame and its result for display, without leaving the GPU."""

from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.speckle import Job


def new_layers(shape: tuple[int, ...], texel: np.dtype) -> Any:
    layers = cupy.zeros(shape, texel)
    cupy.cuda.get_current_stream().synchronize()  # It is filled on another stream.
    return layers


def pack_picture(job: Job, value_range: tuple[float, float], layers: Any) -> None:
    """Add the packing to the job: `layers` is complete when the job is."""
    height, width, channels = job.result.shape
    kernel = load_kernel(
        "picture",
        "pack_picture",
        REAL=np.dtype(np.float64),
        PIXEL=job.result.dtype,
        CHANNELS=channels,
        TEXEL=layers.dtype,
    )
    black, white = np.array(value_range, np.float64)
    size = np.int32(width), np.int32(height)
    frames = (job.source.padded, job.source.pitch, job.result)
    arguments = (*frames, *size, black, 1 / (white - black), job.kinds, layers)
    with job.stream:
        kernel((*grid_over(width, height), len(layers)), PIXEL_BLOCK, arguments)
        job.mark_end()
