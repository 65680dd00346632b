"""3 × 3 convolutions by Winograd's F(4 × 4, 3 × 3), which needs a quarter of the multiplications.

A tile of 4 × 4 outputs comes from 6 × 6 inputs. Transformed, each of the 36 points is a matrix product over
the channels. A map is (rows, columns × channels), with a border of zeros: one position above and to the
left, and up to a whole tile and one more below and to the right.
"""

import numpy as np

from echolume.array_types import FloatArray, Size
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.simd import SHORT_LANES, Vector, aligned_zeros, larger, load_short, smaller, store

TILE = 4
_SIDE, _POINTS = 6, 36
_GROUP = 6  # Tiles whose sums fit in the registers.
_BATCH = 4 * _GROUP  # Tiles whose transforms fit in the second cache.
_WEIGHT_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def new_map(rows: int, columns: int, channels: int) -> np.ndarray:
    padded_rows, padded_columns = (-(-side // TILE) * TILE + 2 for side in (rows, columns))
    return aligned_zeros((padded_rows, padded_columns * channels), np.float32)


def new_scratch(parts: int, channels: int) -> np.ndarray:
    """For layers up to this wide. An odd number of cache lines keeps the points in different cache sets."""
    return aligned_zeros((parts, 3, _POINTS, _BATCH * channels + SHORT_LANES), np.float32)


def transformed_weights(weights: np.ndarray) -> np.ndarray:
    """From (3, 3, in, out) to a row for each point and vector of outputs, in the order of their use."""
    inputs = weights.shape[2]
    points = np.einsum("ay,bx,yxio->abio", _WEIGHT_TRANSFORM, _WEIGHT_TRANSFORM, weights, optimize=True)
    rows = points.reshape(_POINTS, inputs, -1, SHORT_LANES).swapaxes(1, 2).reshape(-1, inputs * SHORT_LANES)
    packed = aligned_zeros(rows.shape, np.float32)
    packed[...] = rows
    return packed


@kernel(inner=True, inline=True)
def _load_six(array: FloatArray, row: int, column: int, down: int, across: int) -> tuple[Vector, ...]:
    return (
        load_short(array, row, column),
        load_short(array, row + down, column + across),
        load_short(array, row + 2 * down, column + 2 * across),
        load_short(array, row + 3 * down, column + 3 * across),
        load_short(array, row + 4 * down, column + 4 * across),
        load_short(array, row + 5 * down, column + 5 * across),
    )


@kernel(inner=True, inline=True)
def _store_points(inputs: tuple[Vector, ...], array: FloatArray, row: int, column: int, down: int) -> None:
    a, b, c, d, e, f = inputs
    store(array, row, column, 4 * a + (e - 5 * c))
    store(array, row + 5 * down, column, 4 * b + (f - 5 * d))
    even, odd = e - 4 * c, d - 4 * b
    store(array, row + down, column, even + odd)
    store(array, row + 2 * down, column, even - odd)
    even, odd = e - c, d - b
    store(array, row + 3 * down, column, even + 2 * odd)
    store(array, row + 4 * down, column, even - 2 * odd)


@kernel(inner=True, inline=True)
def _outputs_of(points: tuple[Vector, ...]) -> tuple[Vector, ...]:
    a, b, c, d, e, f = points
    near_sum, near_step, far_sum, far_step = b + c, b - c, d + e, d - e
    return (
        a + near_sum + far_sum,
        near_step + 2 * far_step,
        near_sum + 4 * far_sum,
        near_step + 8 * far_step + f,
    )


@kernel(inner=True, inline=True)
def _transform_tile(
    source: FloatArray, top: int, left: int, channels: int, half: FloatArray, points: FloatArray, at: int
) -> None:
    for channel in range(0, channels, SHORT_LANES):
        for x in range(_SIDE):
            _store_points(_load_six(source, top, (left + x) * channels + channel, 1, 0), half, x, 0, _SIDE)
        for y in range(0, _POINTS, _SIDE):
            _store_points(_load_six(half, y, 0, 1, 0), points, y, at + channel, 1)


@kernel(inner=True)
def _multiply(points: FloatArray, weights: FloatArray, tiles: int, products: FloatArray) -> None:
    inputs, vectors = weights.shape[1] // SHORT_LANES, len(weights) // _POINTS
    outputs = vectors * SHORT_LANES
    for point in range(_POINTS):
        for vector in range(vectors):
            row = point * vectors + vector
            for tile in range(0, tiles, _GROUP):
                values = points[point, tile * inputs :]
                one, two, three = values, values[inputs:], values[2 * inputs :]
                four, five, six = values[3 * inputs :], values[4 * inputs :], values[5 * inputs :]
                w = load_short(weights, row, 0)
                a, b, c, d, e, f = w * one[0], w * two[0], w * three[0], w * four[0], w * five[0], w * six[0]
                for i in range(1, inputs):
                    w = load_short(weights, row, i * SHORT_LANES)
                    a, b, c = a + w * one[i], b + w * two[i], c + w * three[i]
                    d, e, f = d + w * four[i], e + w * five[i], f + w * six[i]
                at = tile * outputs + vector * SHORT_LANES
                store(products, point, at, a)
                store(products, point, at + outputs, b)
                store(products, point, at + 2 * outputs, c)
                store(products, point, at + 3 * outputs, d)
                store(products, point, at + 4 * outputs, e)
                store(products, point, at + 5 * outputs, f)


@kernel(inner=True, inline=True)
def _activated(value: Vector, least: np.float32) -> Vector:
    """The hard swish. With a `least` of 1, the value passes unchanged."""
    return value * larger(smaller(value * (1 / 6) + 0.5, 1), least)


@kernel(inner=True, inline=True)
def _finish_tile(
    products: FloatArray,
    at: int,
    bias: FloatArray,
    least: np.float32,
    half: FloatArray,
    target: FloatArray,
    top: int,
    left: int,
) -> None:
    channels = bias.shape[1]
    for channel in range(0, channels, SHORT_LANES):
        for x in range(_SIDE):
            a, b, c, d = _outputs_of(_load_six(products, x, at + channel, _SIDE, 0))
            store(half, x, 0, a)
            store(half, x + _SIDE, 0, b)
            store(half, x + 2 * _SIDE, 0, c)
            store(half, x + 3 * _SIDE, 0, d)
        offset, column = load_short(bias, 0, channel), (left + 1) * channels + channel
        for y in range(TILE):
            a, b, c, d = _outputs_of(_load_six(half, y * _SIDE, 0, 1, 0))
            store(target, top + y + 1, column, _activated(a + offset, least))
            store(target, top + y + 1, column + channels, _activated(b + offset, least))
            store(target, top + y + 1, column + 2 * channels, _activated(c + offset, least))
            store(target, top + y + 1, column + 3 * channels, _activated(d + offset, least))


@threaded
@kernel(inner=True)
def _convolve_tiles(
    part: int,
    tiles: int,
    source: FloatArray,
    weights: FloatArray,
    bias: FloatArray,
    least: np.float32,
    scratch: FloatArray,
    target: FloatArray,
) -> None:
    inputs, outputs = weights.shape[1] // SHORT_LANES, bias.shape[1]
    points, products, half = scratch[part, 0], scratch[part, 1], scratch[part, 2]
    first, stop = tiles * part // len(scratch), tiles * (part + 1) // len(scratch)
    across = (source.shape[1] // inputs - 2) // TILE
    for start in range(first, stop, _BATCH):
        count = min(_BATCH, stop - start)
        for index in range(count):
            row, column = divmod(start + index, across)
            _transform_tile(source, row * TILE, column * TILE, inputs, half, points, index * inputs)
        _multiply(points, weights, count, products)
        for index in range(count):
            row, column = divmod(start + index, across)
            _finish_tile(products, index * outputs, bias, least, half, target, row * TILE, column * TILE)


@kernel(allocates=False)
def convolve(
    source: FloatArray,
    weights: FloatArray,
    bias: FloatArray,
    least: np.float32,
    size: Size,
    scratch: FloatArray,
    target: FloatArray,
) -> None:
    """`target` becomes the activation of the convolution plus `bias`, a row. `size` is unpadded."""
    (rows, columns), parts = size, len(scratch)
    tiles = -(-rows // TILE) * -(-columns // TILE)
    _convolve_tiles(parts, tiles, source, weights, bias, least, scratch, target)
    _clear_border(target, rows, columns * bias.shape[1] + bias.shape[1])


@kernel(inner=True)
def _clear_border(target: FloatArray, rows: int, end: int) -> None:
    """The last tiles reach past the map."""
    for y in range(1, len(target)):
        for x in range(end if y <= rows else 0, target.shape[1]):
            target[y, x] = 0
