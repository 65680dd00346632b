"""Steered diffusion: implicit steps along rows, columns and both diagonals, with the network's links.

Lines are solved LANES at a time, by the elimination of `echolume.cpu.tridiagonal`. A plane has LANES spare
columns on either side, without links, so that a strip of diagonals can enter and leave the frame.
"""

import numpy as np

from echolume.array_types import ByteArray, FloatArray, Size
from echolume.contract.speckle import SteeringPlan
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.mask import TISSUE
from echolume.cpu.network import LinkFinder
from echolume.cpu.simd import BLOCK, CACHE_LINE, LANES, aligned_zeros, load, splat, store, transpose_block
from echolume.cpu.tridiagonal import eliminate, sweep_up, transpose_band
from echolume.network import DIRECTIONS


@kernel(inner=True)
def _solve(
    u: FloatArray,
    links: FloatArray,
    top: int,
    left: int,
    slope: int,
    count: int,
    changes: FloatArray,
    shares: FloatArray,
) -> None:
    """`changes` gets a strip's `count` rows. It may be `u`, and `shares` may be `links`."""
    value, row_sum, rhs = load(u, top, left), splat(u, 1), splat(u, 0)
    for index in range(count - 1):
        y, x = top + index, left + slope * index
        next_value = load(u, y + 1, x + slope)
        own, share, gained, rhs = eliminate(row_sum, rhs, load(links, y, x), next_value - value)
        store(changes, index, 0, own)
        store(shares, index, 0, share)
        row_sum, value = 1 + gained, next_value
    sweep_up(count - 1, rhs / row_sum, changes, shares)


@kernel(inner=True)
def _diffuse_rows(u: FloatArray, links: FloatArray, top: int, width: int, scratch: FloatArray) -> None:
    changes, shares = scratch[0], scratch[1]
    transpose_band(u, top, LANES + width, changes)
    transpose_band(links, top, LANES + width, shares)
    _solve(changes, shares, LANES, 0, 0, width, changes, shares)
    for x in range(width, width + LANES):
        store(changes, x, 0, splat(u, 0))
    for x in range(0, width, LANES):
        for column in range(0, LANES, BLOCK):
            for lane in range(0, LANES, BLOCK):
                transpose_block(changes, x + column, lane, shares, lane, column)
        for y in range(LANES):
            store(u, top + y, LANES + x, load(u, top + y, LANES + x) + load(shares, y, 0))


@kernel(inner=True)
def _diffuse_strip(
    u: FloatArray, links: FloatArray, strip: int, slope: int, size: Size, scratch: FloatArray
) -> None:
    height, width = size
    start, top, bottom = LANES * (strip + 1), 0, height  # The strip's column in row 0, and its rows.
    if slope > 0:
        start -= height - 1
        top, bottom = max(1 - start, 0), min(LANES + width - start, height)
    elif slope < 0:
        top, bottom = max(start - LANES - width + 1, 0), min(start, height)
    _solve(u, links, top, start + slope * top, slope, bottom - top, scratch[0], scratch[1])
    for y in range(top, bottom):
        x = start + slope * y
        store(u, y, x, load(u, y, x) + load(scratch[0], y - top, 0))


@threaded
@kernel(inner=True)
def _run_part(
    part: int, direction: int, u: FloatArray, links: FloatArray, size: Size, scratch: FloatArray
) -> None:
    height, width = size
    down, slope = DIRECTIONS[direction]
    lines = width + abs(slope) * (height - 1) if down else height
    strips, parts = -(-lines // LANES), len(scratch)
    for strip in range(strips * part // parts, strips * (part + 1) // parts):
        if down:
            _diffuse_strip(u, links, strip, slope, size, scratch[part])
        else:
            _diffuse_rows(u, links, strip * LANES, width, scratch[part])


@kernel(allocates=False)
def _diffuse(u: FloatArray, links: FloatArray, size: Size, scratch: FloatArray) -> None:
    for index in range(len(links)):
        _run_part(len(scratch), index % len(DIRECTIONS), u, links[index], size, scratch)


class SteeredDiffusion:
    """The buffers for one network and one box of the frame. `plan` may be replaced by one that fits them."""

    def __init__(self, plan: SteeringPlan, real: np.dtype, parts: int) -> None:
        self.plan = plan
        height, width = (span.stop - span.start for span in plan.box)
        self._size = height, width
        rows, columns = (-(-side // LANES) * LANES for side in self._size)
        # An odd number of cache lines per row keeps a column from falling into a few cache sets.
        shape = (rows + 1, columns + 2 * LANES + CACHE_LINE // real.itemsize)
        self._u = aligned_zeros(shape, real)
        self._tissue = aligned_zeros(shape, real)
        self._links = aligned_zeros((plan.network.sets * len(DIRECTIONS), *shape), real)
        self._scratch = aligned_zeros((parts, 2, max(rows, columns + LANES), LANES), real)
        self._inner = np.s_[:height, LANES : LANES + width]
        self._finder = LinkFinder(plan.network, self._size, parts)

    def apply(self, luma: np.ndarray, mask: ByteArray) -> None:
        """Filter `luma` in place. If nothing is masked, `mask` has no rows."""
        u = self._u
        u[self._inner] = luma[self.plan.box]
        self._tissue[self._inner] = mask[self.plan.box] == TISSUE if len(mask) else 1
        self._finder.find(u, self._tissue, self.plan.gain, self._links)
        _diffuse(u, self._links, self._size, self._scratch)
        luma[self.plan.box] = u[self._inner]
