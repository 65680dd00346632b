"""The loops of `echolume.tissue.fan`. A pixel's depth is the root of `above[row] + beside[column]`.

`words` is a mask, as in `echolume.cpu.bit_rows`.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from echolume.array_types import BoolArray, FloatArray, IntArray
from echolume.cpu.compile import kernel

PARALLEL, LEANING = 0.02, 0.2  # Slopes.
_ON_LINE = np.float32(1.25)  # Pixels.


@kernel(allocates=False, exact=True)
def find_lines(rows: FloatArray, ends: FloatArray, tried: IntArray, best: FloatArray) -> None:
    """Try the lines through two of the `tried` ends, which score the ends near them less those well beyond.

    `best` starts at minus infinity. Its rows get the score, row, end and slope of the best line, and of the
    best one that is LEANING.
    """
    for first in range(len(tried)):
        row, end = rows[tried[first]], ends[tried[first]]
        for second in range(first + 1, len(tried)):
            slope = (ends[tried[second]] - end) / (rows[tried[second]] - row)
            if slope <= np.float32(-PARALLEL):
                continue
            score = np.int32(0)
            for at in range(len(rows)):
                beyond = ends[at] - end - slope * (rows[at] - row)
                score = np.int32(score + (abs(beyond) <= _ON_LINE) - (beyond > _ON_LINE + _ON_LINE))
            for kind in range(1 + (slope > np.float32(LEANING))):
                if score > best[kind, 0]:
                    best[kind, 0], best[kind, 1], best[kind, 2], best[kind, 3] = score, row, end, slope


@kernel(allocates=False, exact=True)
def sum_near_line(
    rows: FloatArray, ends: FloatArray, row: float, end: float, slope: float, single: bool, near: BoolArray
) -> tuple[int, int, int, int, int]:
    """Mark the ends near a line. Return their count, and sums of row, end, row × end and row × row.

    With `single`, the distances are rounded as in `find_lines`.
    """
    count = row_sum = end_sum = products = squares = at = 0
    while at < len(rows):
        if single:
            beyond = ends[at] - np.float32(end) - np.float32(slope) * (rows[at] - np.float32(row))
        else:
            beyond = ends[at] - end - slope * (rows[at] - row)
        near[at] = abs(beyond) <= _ON_LINE
        if near[at]:
            y, x = int(rows[at]), int(ends[at])
            count += 1
            row_sum += y
            end_sum += x
            products += y * x
            squares += y * y
        at += 1
    return count, row_sum, end_sum, products, squares


@kernel(allocates=False, exact=True)
def find_depth_range(
    words: IntArray, rows: IntArray, starts: IntArray, stops: IntArray, above: FloatArray, beside: FloatArray
) -> tuple[float, float]:
    """The least and greatest depth of a mask's pixels. The spans go from end to end of its rows."""
    least, most = np.float32(np.inf), np.float32(0)
    for span in range(len(rows)):
        y = rows[span]
        most = max(most, above[y] + max(beside[starts[span]], beside[stops[span] - 1]))
        if above[y] < least:
            for x in range(starts[span], stops[span]):
                if words[y, x >> 6] >> np.uint64(x & 63) & np.uint64(1) and above[y] + beside[x] < least:
                    least = above[y] + beside[x]
    return math.sqrt(least), math.sqrt(most)


@kernel(allocates=False, exact=True)
def list_depths_beyond(
    words: IntArray, above: FloatArray, beside: FloatArray, nearest: float, farthest: float, found: FloatArray
) -> int:
    """Store and count those depths of a mask's pixels that lie outside a range."""
    count = 0
    for y in range(len(words)):
        for across in range(words.shape[1]):
            bits = words[y, across]
            while bits:
                depth = math.sqrt(above[y] + beside[np.uint64(64 * across) + trailing_zeros(bits)])
                if depth < nearest or depth > farthest:
                    found[count] = depth
                    count += 1
                bits &= bits - np.uint64(1)
    return count


@kernel(allocates=False, exact=True)
def cut_to_disc(
    above: FloatArray, beside: FloatArray, axis: int, square: np.float32, starts: IntArray, stops: IntArray
) -> None:
    """Cut each row's span to the pixels whose depth has at most this square. `beside` is least at `axis`."""
    left = right = axis  # The disc's own span, which changes little from row to row.
    for y in range(len(above)):
        while left > 0 and above[y] + beside[left - 1] <= square:
            left -= 1
        while left < axis and above[y] + beside[left] > square:
            left += 1
        while right < len(beside) and above[y] + beside[right] <= square:
            right += 1
        while right > axis and above[y] + beside[right - 1] > square:
            right -= 1
        starts[y], stops[y] = max(starts[y], left), min(stops[y], right)
