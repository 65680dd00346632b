"""How freely each pixel diffuses: window average, gradient, table look-up."""

import functools
from typing import Any

import numpy as np

from echolume.cpu.compile import kernel, read_only
from echolume.cpu.rounding import GRADIENT_SNAP, nearest
from echolume.cpu.simd import LANES, clamp, load, look_up, splat, store

TABLE_SIDE = 511
# A scratch row starts this far into its array, which leaves room for its mirrored end.
MARGIN = 16
_SUMS = 3  # The scratch row for column sums. The three before it are a ring of averaged rows.


@functools.lru_cache(maxsize=2)
def diffusivity_table(diffusivity: str, threshold: float, real: np.dtype) -> np.ndarray:
    """The conductance for every rounded gradient (dy, dx), flattened."""
    squares = np.arange(256.0) ** 2
    q = (squares[:, None] + squares) / 4 / threshold**2
    with np.errstate(divide="ignore", under="ignore"):
        quadrant = {
            "rational": lambda: 1 / (1 + q),
            "coherence": lambda: 1 / (1 + q * q),
            "exponential": lambda: np.exp(-q),
            "weickert": lambda: -np.expm1(-3.31488 / (q * q) ** 2),
        }[diffusivity]()
    quadrant[quadrant < 1e-18] = 0  # Smaller values would lead to slow subnormal arithmetic.
    return read_only(np.pad(quadrant.astype(real), (255, 0), mode="reflect").ravel())


@kernel(inner=True)
def _mirror(index: int, size: int) -> int:
    while not 0 <= index < size:
        index = -1 - index if index < 0 else 2 * size - 1 - index
    return index


@kernel(inner=True)
def _average_row(u: Any, y: int, height: int, width: int, weights: Any, rows: Any, slot: int) -> None:
    """Put row `y` of the window average in `rows[slot]`, with a mirrored value at each end."""
    radius = len(weights) // 2
    near_border = y < radius or y + radius >= height
    for x in range(0, width, LANES):
        total = splat(u, 0)
        for tap in range(len(weights)):
            source = y - radius + tap
            total += weights[tap] * load(u, _mirror(source, height) if near_border else source, x)
        store(rows, _SUMS, MARGIN + x, total)
    for beyond in range(radius):
        rows[_SUMS, MARGIN - 1 - beyond] = rows[_SUMS, MARGIN + _mirror(-1 - beyond, width)]
        rows[_SUMS, MARGIN + width + beyond] = rows[_SUMS, MARGIN + _mirror(width + beyond, width)]
    for x in range(MARGIN, MARGIN + width, LANES):
        total = splat(u, 0)
        for tap in range(len(weights)):
            total += weights[tap] * load(rows, _SUMS, x - radius + tap)
        store(rows, slot, x, total)
    rows[slot, MARGIN - 1] = rows[slot, MARGIN]
    rows[slot, MARGIN + width] = rows[slot, MARGIN + width - 1]


@kernel(inner=True)
def conductance_rows(
    u: Any, g: Any, top: int, bottom: int, height: int, width: int, weights: Any, table: Any, rows: Any
) -> None:
    """Fill rows `top` to `bottom` of `g`. `rows` is four rows of scratch."""
    for y in range(top - 2, bottom):
        above, level, below = (y + 2) % 3, (y + 3) % 3, (y + 4) % 3
        _average_row(u, _mirror(y + 1, height), height, width, weights, rows, below)
        if y < top:
            continue
        for x in range(0, width, LANES):
            at = MARGIN + x
            dx = clamp(nearest(load(rows, level, at + 1) - load(rows, level, at - 1), GRADIENT_SNAP), 255)
            dy = clamp(nearest(load(rows, below, at) - load(rows, above, at), GRADIENT_SNAP), 255)
            store(g, y, x, look_up(table, (dy + 255) * TABLE_SIDE + (dx + 255)))
