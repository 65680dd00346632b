"""Moving a level set on the CPU, block by block. See `echolume.contract.level_set`."""

import math

import numpy as np

from echolume.array_types import Array, FloatArray, IntArray
from echolume.contract import level_set as contract
from echolume.contract.level_set import BLOCK, CORE, SHELL, STABLE, Field, Motion
from echolume.cpu.compile import kernel, threaded

Shape = tuple[int, ...]

_RESCALING = 0.3  # The share of its error as a distance that a voxel beside the surface loses in a step.
_RELAXATION = 0.7  # The same for the others. At 1, alternate voxels could hold two different surfaces.


def blur(values: Array, weights: FloatArray, axis: int) -> Array:
    result = np.empty_like(values)
    length = values.shape[axis]
    sources = np.pad(np.arange(length), len(weights) // 2, "symmetric")
    if axis == 2:
        _blur_rows(values.reshape(-1, length), weights, sources, result.reshape(-1, length))
    else:
        shape = math.prod(values.shape[:axis]), length, -1
        _blur_across_rows(values.reshape(shape), weights, sources, result.reshape(shape))
    return result


def move(field: Field, blocks: IntArray, motion: Motion, pairs: int) -> None:
    numbers = motion.numbers()
    for _ in range(pairs):
        _step(field.distance, field.spare, field.blurred, field.passable, blocks, numbers)
        _step(field.spare, field.distance, field.blurred, field.passable, blocks, numbers)


def measure(field: Field, blocks: IntArray, motion: Motion) -> FloatArray:
    sums = np.zeros((len(blocks), contract.SUM_COUNT))
    _measure(field.distance, field.spare, field.values, field.blurred, blocks, motion.numbers(), sums)
    return sums


@kernel()
def _blur_rows(rows: Array, weights: Array, sources: Array, result: Array) -> None:
    padded = np.empty(len(sources))
    total = np.empty(rows.shape[1])
    for row in range(len(rows)):
        for i in range(len(sources)):
            padded[i] = rows[row, sources[i]]
        for i in range(len(total)):
            total[i] = 0
        for tap in range(len(weights)):
            shifted = padded[tap:]
            for i in range(len(total)):
                total[i] += weights[tap] * shifted[i]
        for i in range(len(total)):
            result[row, i] = total[i]


@kernel()
def _blur_across_rows(planes: Array, weights: Array, sources: Array, result: Array) -> None:
    total = np.empty(planes.shape[2])
    for plane in range(planes.shape[0]):
        for row in range(planes.shape[1]):
            for i in range(len(total)):
                total[i] = 0
            for tap in range(len(weights)):
                source = sources[row + tap]
                for i in range(len(total)):
                    total[i] += weights[tap] * planes[plane, source, i]
            for i in range(len(total)):
                result[plane, row, i] = total[i]


@kernel(inner=True, inline=True)
def _at(flat: Array, index: int) -> float:
    return np.float64(flat[np.uint64(index)])  # An unsigned index is not tested for being negative.


@kernel(inner=True, inline=True)
def _between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


@kernel(inner=True, inline=True)
def _force_at(blurred: Array, shape: Shape, k: float, j: float, i: float, numbers: Array) -> float:
    """Interpolate between voxels, so that the surface can rest between them."""
    depth, rows, columns = shape
    k = min(max(k, 0.0), depth - 1.0)
    j = min(max(j, 0.0), rows - 1.0)
    i = min(max(i, 0.0), columns - 1.0)
    z, y, x = int(k), int(j), int(i)
    at = (z * rows + y) * columns + x
    front = rows * columns if z < depth - 1 else 0
    down = columns if y < rows - 1 else 0
    right = 1 if x < columns - 1 else 0
    top = _between(_at(blurred, at), _at(blurred, at + right), i - x)
    bottom = _between(_at(blurred, at + down), _at(blurred, at + down + right), i - x)
    near = _between(top, bottom, j - y)
    at += front
    top = _between(_at(blurred, at), _at(blurred, at + right), i - x)
    bottom = _between(_at(blurred, at + down), _at(blurred, at + down + right), i - x)
    value = _between(near, _between(top, bottom, j - y), k - z)
    value -= numbers[3] * k + numbers[4] * j + numbers[5] * i
    return min(max(min(value - numbers[0], numbers[1] - value) * numbers[2], -1.0), 1.0)


@kernel(inner=True, inline=True)
def _distance_from(a: float, b: float, c: float) -> float:
    """Solve |∇φ| = 1 upwind, given the nearer neighbour's distance along each axis."""
    least = min(a, b, c)
    most = max(a, b, c)
    middle = a + b + c - least - most
    # A neighbour that is further than the result has no say. Capping it so needs no branch.
    middle = min(middle, least + 1)
    most = min(most, (least + middle + math.sqrt(2 - (middle - least) ** 2)) / 2)
    total = least + middle + most
    squares = least * least + middle * middle + most * most
    return (total + math.sqrt(max(total * total - 3 * (squares - 1), 0.0))) * (1 / 3)


@kernel(inner=True)
def _step_block(
    old: Array, new: Array, blurred: Array, passable: Array, shape: Shape, block: Array, numbers: Array
) -> None:
    """The arrays are flat. Past the field's faces, a voxel is its own neighbour."""
    depth, rows, columns = shape
    per_z, per_y, per_x = numbers[6], numbers[7], numbers[8]
    stiffness, pace, band = numbers[9], numbers[10], numbers[11]
    for k in range(block[0] * BLOCK, min((block[0] + 1) * BLOCK, depth)):
        back = -rows * columns if k > 0 else 0
        front = rows * columns if k < depth - 1 else 0
        for j in range(block[1] * BLOCK, min((block[1] + 1) * BLOCK, rows)):
            up = -columns if j > 0 else 0
            down = columns if j < rows - 1 else 0
            for i in range(block[2] * BLOCK, min((block[2] + 1) * BLOCK, columns)):
                left = -1 if i > 0 else 0
                right = 1 if i < columns - 1 else 0
                at = (k * rows + j) * columns + i
                here = _at(old, at)
                z0, z1 = _at(old, at + back), _at(old, at + front)
                y0, y1 = _at(old, at + up), _at(old, at + down)
                x0, x1 = _at(old, at + left), _at(old, at + right)
                if abs((here + z0) + (z1 + y0) + (y1 + x0) + x1) == 7 * band:
                    new[np.uint64(at)] = here
                    continue
                side = 1.0 if here > 0 else -1.0
                near_z = min(side * z0, side * z1)
                near_y = min(side * y0, side * y1)
                near_x = min(side * x0, side * x1)
                own = side * here
                if min(near_z, near_y, near_x) > 0:
                    own += _RELAXATION * (_distance_from(near_z, near_y, near_x) - own)
                    new[np.uint64(at)] = side * min(own, band)
                    continue
                if not passable[np.uint64(at)]:
                    new[np.uint64(at)] = -0.5
                    continue

                # The force is read at the nearest point of the surface, so both sides move together.
                dz, dy, dx = (z1 - z0) / 2, (y1 - y0) / 2, (x1 - x0) / 2
                reach = here / max(dz * dz + dy * dy + dx * dx, 0.5)
                force = _force_at(blurred, shape, k - reach * dz, j - reach * dy, i - reach * dx, numbers)

                dz, dy, dx = dz * per_z, dy * per_y, dx * per_x
                dzz = (z0 + z1 - 2 * here) * per_z * per_z
                dyy = (y0 + y1 - 2 * here) * per_y * per_y
                dxx = (x0 + x1 - 2 * here) * per_x * per_x
                dzy = _at(old, at + front + down) + _at(old, at + back + up)
                dzy -= _at(old, at + front + up) + _at(old, at + back + down)
                dzx = _at(old, at + front + right) + _at(old, at + back + left)
                dzx -= _at(old, at + front + left) + _at(old, at + back + right)
                dyx = _at(old, at + down + right) + _at(old, at + up + left)
                dyx -= _at(old, at + down + left) + _at(old, at + up + right)
                mixed = dz * dy * dzy * per_z * per_y + dz * dx * dzx * per_z * per_x
                mixed += dy * dx * dyx * per_y * per_x
                bending = dzz * (dy * dy + dx * dx) + dyy * (dz * dz + dx * dx) + dxx * (dz * dz + dy * dy)
                squared = dz * dz + dy * dy + dx * dx + 1e-6
                gradient = max(math.sqrt(squared), 0.5 * min(per_z, per_y, per_x))
                curvature = (mixed / 2 - bending) / (squared * gradient)

                steepness = max(own - near_z, 0.0) ** 2 + max(own - near_y, 0.0) ** 2
                steepness = math.sqrt(steepness + max(own - near_x, 0.0) ** 2 + 1e-12)
                moved = here + _RESCALING * (here / steepness - here)
                moved += (
                    pace
                    * gradient
                    / (gradient + pace * stiffness * (1 / STABLE))
                    * (force - stiffness * curvature)
                )
                new[np.uint64(at)] = min(max(moved, -1.0), 1.0)


def _step(old: Array, new: Array, blurred: Array, passable: Array, blocks: Array, numbers: Array) -> None:
    flat = (array.reshape(-1) for array in (old, new, blurred, passable))
    _step_listed(len(blocks), *flat, old.shape, blocks, numbers)


@threaded
@kernel(inner=True)
def _step_listed(
    number: int,
    old: Array,
    new: Array,
    blurred: Array,
    passable: Array,
    shape: Shape,
    blocks: Array,
    numbers: Array,
) -> None:
    _step_block(old, new, blurred, passable, shape, blocks[number], numbers)


@kernel()
def _measure(
    distance: Array, spare: Array, values: Array, blurred: Array, blocks: Array, numbers: Array, sums: Array
) -> None:
    depth, rows, columns = distance.shape
    band = numbers[11]
    for number in range(len(blocks)):
        block = blocks[number]
        for k in range(block[0] * BLOCK, min((block[0] + 1) * BLOCK, depth)):
            for j in range(block[1] * BLOCK, min((block[1] + 1) * BLOCK, rows)):
                for i in range(block[2] * BLOCK, min((block[2] + 1) * BLOCK, columns)):
                    here = np.float64(distance[k, j, i])
                    spare[k, j, i] = here
                    if here <= -band:
                        continue
                    sums[number, contract.HELD] += min(max(here + 0.5, 0.0), 1.0)
                    sums[number, contract.NEAR] += here < band
                    value = values[k, j, i]
                    if math.isnan(value):
                        continue
                    if here > 0:
                        sums[number, contract.INSIDE_COUNT] += 1
                        sums[number, contract.INSIDE_SUM] += value
                        if here >= CORE:
                            sums[number, contract.CORE_COUNT] += 1
                            sums[number, contract.CORE_SUM] += value
                    elif here <= -SHELL:
                        sums[number, contract.SHELL_COUNT] += 1
                        level = blurred[k, j, i] - (numbers[3] * k + numbers[4] * j + numbers[5] * i)
                        if level < numbers[0]:
                            sums[number, contract.OUTSIDE_COUNT] += 1
                            sums[number, contract.OUTSIDE_SUM] += value
