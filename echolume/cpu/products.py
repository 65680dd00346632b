"""Products of small matrices. BLAS would wake its own threads, which go on spinning while Numba's work.

The right-hand matrix is in panels: each holds LANES columns of every row.
"""

import numpy as np

from echolume.array_types import FloatArray
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.simd import LANES, load, padded, splat, store

RUN = 24  # Rows of a product that share their trips through the panels.


def panels_of_transpose(matrix: np.ndarray) -> np.ndarray:
    """The matrix has whole vectors of rows."""
    panels = padded(np.zeros((len(matrix) // LANES, 0)), LANES * matrix.shape[1], matrix.dtype)
    panels.reshape(-1, matrix.shape[1], LANES)[:] = matrix.reshape(-1, LANES, matrix.shape[1]).swapaxes(1, 2)
    return panels


def multiply(left: FloatArray, panels: FloatArray, product: FloatArray) -> None:
    _multiply_run(-(-len(left) // RUN), left, panels, product)


@threaded
@kernel(inner=True)
def _multiply_run(run: int, left: FloatArray, panels: FloatArray, product: FloatArray) -> None:
    first = run * RUN
    multiply_rows(left[first : first + RUN], panels, product[first:])


@kernel(inner=True)
def multiply_rows(left: FloatArray, panels: FloatArray, product: FloatArray) -> None:
    """Two rows at a time: a third would not fit the registers of AVX2."""
    for panel in range(len(panels)):
        for first in range(0, len(left), 2):
            second = min(first + 1, len(left) - 1)
            p, q = left[first], left[second]
            a = b = splat(panels, 0)
            for term in range(len(p)):
                values = load(panels, panel, term * LANES)
                a, b = a + values * p[term], b + values * q[term]
            store(product, first, panel * LANES, a)
            store(product, second, panel * LANES, b)
