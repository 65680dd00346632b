"""The twin of cpu/omp_single.py."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from echolume.gpu.compile import load_kernel
from echolume.gpu.device import processor_count

_THREADS = 1024
_STEPS_A_LAUNCH = 256  # A card that also draws the screen must not be held for long.


class Pursuit:
    """`atoms` are rows of unit length."""

    def __init__(self, atoms: Any) -> None:
        n, m = atoms.shape
        self._words = -(-m // 512) * 128
        sizes = tuple(map(np.int32, (n, m, self._words)))
        coded = cupy.empty((n, self._words), np.uint32), cupy.empty(n, np.float32), cupy.empty(n, np.float32)
        load_kernel("omp_single", "quantise", REAL=atoms.dtype)(
            (-(-n // 8),), (256,), (atoms, *sizes, *coded)
        )
        self._dictionary: tuple[Any, ...] = atoms, *coded, *sizes

    def run(
        self, weights: Any, signal: Any, tolerance: Any, code: Any, report: Callable[[int], object] | None
    ) -> None:
        """`signal`, `tolerance` and `code` are a batch's first row. `report` gets the steps done."""
        atoms, limit = self._dictionary[0], code.support.shape[1]
        (n, m), blocks = atoms.shape, processor_count()
        floats = cupy.empty(n, np.float32), cupy.empty(m), cupy.zeros(4 * self._words, np.float32)
        doubles = (
            cupy.empty(size) for size in (limit * (limit + 1) // 2, 2 * limit, 4 * limit + 4, 4 * blocks)
        )
        work, state = (weights.copy(), *floats, *doubles), cupy.zeros(2, np.int32)
        # The function under the RawKernel takes a cooperative launch without the device runtime's library.
        launch = load_kernel("omp_single", "pursue", REAL=atoms.dtype).kernel
        for stop in range(_STEPS_A_LAUNCH, limit + _STEPS_A_LAUNCH, _STEPS_A_LAUNCH):
            problem = *self._dictionary, signal, tolerance, np.int32(limit), np.int32(stop)
            arguments = *problem, *work, cupy.zeros(2, np.uint32), state, *code
            launch((blocks,), (_THREADS,), arguments, enable_cooperative_groups=True)
            if report:
                report(int(state[0]))
