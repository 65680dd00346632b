"""Compiling kernels, once per process and set of types. CuPy keeps the machine code on disk."""

import functools
from typing import Any

import cupy
import numpy as np

from echolume.gpu.sources import kernel_source

PIXEL_BLOCK = (32, 8)
TILE, TILE_THREADS = (32, 16), 256  # As in the kernels that work in shared memory.


@functools.cache
def load_kernel(file: str, function: str, **definitions: np.dtype | int) -> Any:
    """Compile now: doing it at the first launch would break a graph capture."""
    kernel = cupy.RawKernel(kernel_source(file, **definitions), function, options=("--std=c++17",))
    kernel.compile()
    return kernel


def grid_over(width: int, height: int, block: tuple[int, int] = PIXEL_BLOCK) -> tuple[int, int]:
    return -(-width // block[0]), -(-height // block[1])
