"""Growing a volume's known voxels into its gaps."""

from typing import Any

import numpy as np

from echolume.gpu.compile import load_kernel

_THREADS = 256


def grow(source: Any, target: Any) -> None:
    kernel = load_kernel("gaps", "grow", REAL=source.dtype)
    kernel((-(-source.size // _THREADS),), (_THREADS,), (source, target, *map(np.int64, source.shape)))
