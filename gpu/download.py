"""Reading a finished array while the GPU is busy with other work."""

import functools
from typing import Any

import cupy
import numpy as np


@functools.cache
def _side_stream() -> Any:
    return cupy.cuda.Stream(non_blocking=True)


def download_aside(array: Any) -> np.ndarray:
    """It waits for no other stream, so the work that wrote the array must have ended."""
    with _side_stream():
        return cupy.ascontiguousarray(array).get()
