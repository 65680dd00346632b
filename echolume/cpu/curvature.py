"""The mean-curvature speed H from B-spline coefficients. `volume.spline.stencil_for` has the formulas.

The stencils are tensor products, so they are applied an axis at a time, to rows that stay in the cache.
"""

from collections.abc import Sequence

import numpy as np

from echolume.array_types import FloatArray
from echolume.contract.volume import SplineBlock, Update
from echolume.cpu.compile import kernel, thread_count, threaded
from echolume.cpu.simd import LANES, Vector, load, store

_BAND = 32  # Rows that go through all planes together.
_MARGIN = 16  # Before a row, for its mirror image. It keeps vectors aligned.

# The rows of the scratch space. First come five rows each that are smoothed, and differentiated once and
# twice, along z. Then those that are done along y too.
_RING = 5
_SMOOTH, _Y, _YY, _Z, _YZ, _ZZ, _SPEED = range(3 * _RING, 3 * _RING + 7)


def add_curvature(block: SplineBlock, stencil: FloatArray, updates: Sequence[Update]) -> None:
    storage = block.storage
    first, last = (one._replace(weight=storage.dtype.type(one.weight)) for one in (updates[0], updates[-1]))
    rows = storage.reshape(-1, storage.shape[2])
    layout = storage.shape[1], block.extent, block.corner
    threads = thread_count()
    _add_curvature(threads, rows, *layout, stencil, first, last, len(updates) == 2, threads)


@threaded
@kernel()
def _add_curvature(
    thread: int,
    spline: FloatArray,
    plane_rows: int,
    extent: tuple[int, ...],
    corner: tuple[int, ...],
    stencil: FloatArray,
    first: Update,
    second: Update,
    has_second: bool,
    threads: int,
) -> None:
    depth, rows, columns = first.target.shape
    tasks = (rows + _BAND - 1) // _BAND * depth
    pitch = (extent[2] // LANES + 3) * LANES + _MARGIN
    scratch = _aligned_zeros(_SPEED + 1, pitch, spline)
    speed = scratch[_SPEED]
    for task in range(tasks * thread // threads, tasks * (thread + 1) // threads):
        k, top = task % depth, task // depth * _BAND
        for turn in range(min(_BAND, rows - top) + 4):
            row = _mirrored(corner[1] + top + turn - 2, extent[1])
            _along_z(spline, plane_rows, extent, corner[0] + k, row, stencil[6], scratch, turn % _RING)
            if turn < 4:
                continue
            _along_y(scratch, turn - 4, extent[2], stencil[6])
            _along_x(scratch, corner[2], columns, stencil)
            j = top + turn - 4
            if has_second:
                _add(second.target[k, j], second.base[k, j], second.weight, speed)
            _add(first.target[k, j], first.base[k, j], first.weight, speed)


@kernel()
def _aligned_zeros(rows: int, pitch: int, like: FloatArray) -> FloatArray:
    flat = np.zeros(rows * pitch + _MARGIN, like.dtype)
    skipped = -np.intp(flat.ctypes.data) % 64 // flat.itemsize
    return flat[skipped : skipped + rows * pitch].reshape(rows, pitch)


@kernel(inner=True, inline=True)
def _mirrored(index: int, length: int) -> int:
    return min(max(min(max(index, -1 - index), 2 * length - 1 - index), 0), length - 1)


@kernel(inner=True, inline=True)
def _smooth(before: Vector, here: Vector, after: Vector) -> Vector:
    return (before + after) + 4 * here


@kernel(inner=True, inline=True)
def _second(
    far_before: Vector, before: Vector, here: Vector, after: Vector, far_after: Vector, wide: float
) -> Vector:
    return ((before + after) - 2 * here) + wide * ((far_before + far_after) - 2 * here)


@kernel(inner=True)
def _along_z(
    spline: FloatArray,
    plane_rows: int,
    extent: tuple[int, ...],
    k: int,
    j: int,
    wide: float,
    scratch: FloatArray,
    slot: int,
) -> None:
    depth = extent[0]
    ka, kb = _mirrored(k - 2, depth) * plane_rows + j, _mirrored(k - 1, depth) * plane_rows + j
    kd, ke = _mirrored(k + 1, depth) * plane_rows + j, _mirrored(k + 2, depth) * plane_rows + j
    for i in range(0, extent[2], LANES):
        b, c, d = load(spline, kb, i), load(spline, k * plane_rows + j, i), load(spline, kd, i)
        store(scratch, slot, i, _smooth(b, c, d))
        store(scratch, _RING + slot, i, d - b)
        store(scratch, 2 * _RING + slot, i, _second(load(spline, ka, i), b, c, d, load(spline, ke, i), wide))


@kernel(inner=True)
def _along_y(scratch: FloatArray, oldest: int, width: int, wide: float) -> None:
    ja, jb, jc = oldest % _RING, (oldest + 1) % _RING, (oldest + 2) % _RING
    jd, je = (oldest + 3) % _RING, (oldest + 4) % _RING
    for i in range(0, width, LANES):
        at = _MARGIN + i
        b, c, d = load(scratch, jb, i), load(scratch, jc, i), load(scratch, jd, i)
        store(scratch, _SMOOTH, at, _smooth(b, c, d))
        store(scratch, _Y, at, d - b)
        store(scratch, _YY, at, _second(load(scratch, ja, i), b, c, d, load(scratch, je, i), wide))
        b, c, d = load(scratch, _RING + jb, i), load(scratch, _RING + jc, i), load(scratch, _RING + jd, i)
        store(scratch, _Z, at, _smooth(b, c, d))
        store(scratch, _YZ, at, d - b)
        b, d = load(scratch, 2 * _RING + jb, i), load(scratch, 2 * _RING + jd, i)
        store(scratch, _ZZ, at, _smooth(b, load(scratch, 2 * _RING + jc, i), d))
    for row in range(_SMOOTH, _SPEED):
        for outside in (-2, -1, width, width + 1):
            scratch[row, _MARGIN + outside] = scratch[row, _MARGIN + _mirrored(outside, width)]


@kernel(inner=True, inline=True)
def _smooth_x(scratch: FloatArray, row: int, at: int) -> Vector:
    return _smooth(load(scratch, row, at - 1), load(scratch, row, at), load(scratch, row, at + 1))


@kernel(inner=True, inline=True)
def _first_x(scratch: FloatArray, row: int, at: int) -> Vector:
    return load(scratch, row, at + 1) - load(scratch, row, at - 1)


@kernel(inner=True)
def _along_x(scratch: FloatArray, left: int, columns: int, stencil: FloatArray) -> None:
    first_z, first_y, first_x = stencil[0], stencil[1], stencil[2]
    second_z, second_y, second_x = stencil[3], stencil[4], stencil[5]
    wide, floor = stencil[6], stencil[7]
    even = floor * 2 / 3
    for i in range(0, columns, LANES):
        at = _MARGIN + left + i
        x, y, z = _first_x(scratch, _SMOOTH, at), _smooth_x(scratch, _Y, at), _smooth_x(scratch, _Z, at)
        ax, ay, az = first_x * x, first_y * y, first_z * z
        x, y, z = ax * x, ay * y, az * z  # The squares of the gradient's parts.
        mixed = ax * (_first_x(scratch, _Y, at) * ay + _first_x(scratch, _Z, at) * az)
        mixed += _smooth_x(scratch, _YZ, at) * (ay * az)
        a, b, c = load(scratch, _SMOOTH, at - 2), load(scratch, _SMOOTH, at - 1), load(scratch, _SMOOTH, at)
        xx = _second(a, b, c, load(scratch, _SMOOTH, at + 1), load(scratch, _SMOOTH, at + 2), wide)
        total = second_x * xx * (y + z + even) - 2 * mixed
        total += second_y * _smooth_x(scratch, _YY, at) * (x + z + even)
        total += second_z * _smooth_x(scratch, _ZZ, at) * (x + y + even)
        store(scratch, _SPEED, i, total / (x + y + z + floor))


@kernel(inner=True)
def _add(target: FloatArray, base: FloatArray, weight: float, speed: FloatArray) -> None:
    if target.ctypes.data == base.ctypes.data:  # LLVM would find an overlap, and go one by one.
        for i in range(len(target)):
            target[i] += weight * speed[i]
    else:
        for i in range(len(target)):
            target[i] = base[i] + weight * speed[i]
