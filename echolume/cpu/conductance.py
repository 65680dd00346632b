"""How freely each pixel diffuses: window average, gradient, table look-up.

Under a mask, `u` is 0 outside the tissue, and the average is taken over the tissue alone. `cover` is one over
the window's share of tissue, negated outside the tissue; without a mask it has no rows. A pixel outside gets
a conductance so far below zero that no link to it is positive.
"""

import functools
from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray, Size
from echolume.cpu.compile import kernel, read_only
from echolume.cpu.simd import (
    GRADIENT_SNAP,
    LANES,
    Vector,
    clamp,
    larger,
    load,
    look_up,
    nearest,
    signed_like,
    splat,
    store,
)

TABLE_SIDE = 511
# A scratch row starts this far into its array, which leaves room for its mirrored end.
MARGIN = 16
_SUMS = 3  # The scratch row for column sums. The three before it are a ring of averaged rows.
_LEAST_COVER = 1e-6
_WALL = 2


class Planes(NamedTuple):
    u: FloatArray  # The luma.
    g_y: FloatArray  # The conductances.
    g_x: FloatArray
    cover: FloatArray


class Setup(NamedTuple):
    """The window's taps and the gradient's gains."""

    taps_y: FloatArray
    taps_x: FloatArray
    gain_y: float
    gain_x: float
    table: FloatArray
    per_axis: bool


@functools.lru_cache(maxsize=2)
def diffusivity_table(diffusivity: str, threshold: float, cross_weight: float, real: np.dtype) -> np.ndarray:
    """The conductance for every rounded gradient (across, along), flattened."""
    squares = np.arange(256.0) ** 2
    q = (cross_weight * squares[:, None] + squares) / 4 / threshold**2
    with np.errstate(divide="ignore", under="ignore"):
        quadrant = {
            "rational": lambda: 1 / (1 + q),
            "coherence": lambda: 1 / (1 + q * q),
            "exponential": lambda: np.exp(-q),
            "squared": lambda: 1 / (1 + q) ** 2,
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
def _average_row(
    u: FloatArray, y: int, size: Size, setup: Setup, cover: FloatArray, rows: FloatArray, slot: int
) -> None:
    """Put row `y` of the window average in `rows[slot]`, with a mirrored value at each end."""
    height, width = size
    down, across = setup.taps_y, setup.taps_x
    radius = len(down) // 2
    near_border = y < radius or y + radius >= height
    for x in range(0, width, LANES):
        total = splat(u, 0)
        for tap in range(len(down)):
            source = y - radius + tap
            total += down[tap] * load(u, _mirror(source, height) if near_border else source, x)
        store(rows, _SUMS, MARGIN + x, total)
    radius = len(across) // 2
    for beyond in range(radius):
        rows[_SUMS, MARGIN - 1 - beyond] = rows[_SUMS, MARGIN + _mirror(-1 - beyond, width)]
        rows[_SUMS, MARGIN + width + beyond] = rows[_SUMS, MARGIN + _mirror(width + beyond, width)]
    for x in range(MARGIN, MARGIN + width, LANES):
        total = splat(u, 0)
        for tap in range(len(across)):
            total += across[tap] * load(rows, _SUMS, x - radius + tap)
        if len(cover):
            inverse = load(cover, y, x - MARGIN)
            total = total * signed_like(inverse, inverse)
        store(rows, slot, x, total)
    rows[slot, MARGIN - 1] = rows[slot, MARGIN]
    rows[slot, MARGIN + width] = rows[slot, MARGIN + width - 1]


@kernel(inner=True)
def cover_rows(
    tissue: FloatArray, cover: FloatArray, top: int, bottom: int, size: Size, setup: Setup, rows: FloatArray
) -> None:
    """Fill rows of `cover` from a plane that is 1 in tissue and 0 elsewhere."""
    for y in range(top, bottom):
        _average_row(tissue, y, size, setup, cover[:0], rows, 0)
        for x in range(0, size[1], LANES):
            inverse = 1 / larger(load(rows, 0, MARGIN + x), _LEAST_COVER)
            store(cover, y, x, signed_like(inverse, load(tissue, y, x)))


@kernel(inner=True, inline=True)
def _conductance(
    table: FloatArray, along: Vector, across: Vector, cover: FloatArray, y: int, x: int
) -> Vector:
    g = look_up(table, (across + 255) * TABLE_SIDE + (along + 255))
    if len(cover):
        wall = signed_like(splat(table, _WALL), load(cover, y, x))
        g = g + (wall - _WALL)
    return g


@kernel(inner=True)
def conductance_rows(
    planes: Planes, top: int, bottom: int, size: Size, setup: Setup, rows: FloatArray
) -> None:
    """Fill rows `top` to `bottom` of the conductances. `rows` is four rows of scratch."""
    u, g_y, g_x, cover = planes
    height, width = size
    for y in range(top - 2, bottom):
        above, level, below = (y + 2) % 3, (y + 3) % 3, (y + 4) % 3
        _average_row(u, _mirror(y + 1, height), size, setup, cover, rows, below)
        if y < top:
            continue
        for x in range(0, width, LANES):
            at = MARGIN + x
            dx = setup.gain_x * (load(rows, level, at + 1) - load(rows, level, at - 1))
            dy = setup.gain_y * (load(rows, below, at) - load(rows, above, at))
            dx, dy = clamp(nearest(dx, GRADIENT_SNAP), 255), clamp(nearest(dy, GRADIENT_SNAP), 255)
            store(g_x, y, x, _conductance(setup.table, dx, dy, cover, y, x))
            if setup.per_axis:
                store(g_y, y, x, _conductance(setup.table, dy, dx, cover, y, x))
