"""Loops over masks that have a bit for each pixel. `echolume.tissue.bits` describes their layout.

`words` has a row for each row of pixels, except in `grow`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from echolume.array_types import BoolArray, ByteArray, IntArray
from echolume.cpu.compile import kernel
from echolume.cpu.lowering import item_pointer

EMPTY_ROWS = 4  # Above and below a mask. There are at least as many empty bits after each row.
_ONE, _LAST, _BITS, _ALL = np.uint64(1), np.uint64(63), np.uint64(64), ~np.uint64(0)
_Generated = tuple[Signature, Callable[..., ir.Value]]


def _bytes_64(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, row: ir.Value, start: ir.Value
) -> ir.Value:
    pointer = item_pointer(context, builder, kind, row, [start])
    return builder.bitcast(pointer, ir.VectorType(ir.IntType(8), 64).as_pointer())


@intrinsic
def _compare_64(_: object, values: types.Type, limits: types.Type, start: types.Type) -> _Generated:
    """A bit for each of 64 bytes that reaches its limit. LLVM's vectoriser does not find this instruction."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: object, args: Sequence[ir.Value]
    ) -> ir.Value:
        left = builder.load(_bytes_64(context, builder, values, args[0], args[2]), align=1)
        right = builder.load(_bytes_64(context, builder, limits, args[1], args[2]), align=1)
        return builder.bitcast(builder.icmp_unsigned(">=", left, right), ir.IntType(64))

    return types.uint64(values, limits, types.intp), generate


@intrinsic
def _copy_64(
    _: object, source: types.Type, target: types.Type, start: types.Type, bits: types.Type
) -> _Generated:
    """Copy those of 64 bytes that have a bit."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: object, args: Sequence[ir.Value]) -> None:
        new = builder.load(_bytes_64(context, builder, source, args[0], args[2]), align=1)
        pointer = _bytes_64(context, builder, target, args[1], args[2])
        wanted = builder.bitcast(args[3], ir.VectorType(ir.IntType(1), 64))
        builder.store(builder.select(wanted, new, builder.load(pointer, align=1)), pointer, align=1)

    return types.void(source, target, types.intp, types.uint64), generate


@intrinsic
def _count_bits(_: object, word: types.Type) -> _Generated:
    return types.intp(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@kernel(allocates=False)
def compare(values: ByteArray, limits: ByteArray, band: int, words: IntArray) -> None:
    """Set the bits of the values that reach their limits. Both have the same width, of at least 64.

    Each row of `limits` serves `band` rows, and the last serves all that are left.
    """
    last = values.shape[1] - 64
    for y in range(len(values)):
        row, least = values[y], limits[y // band if y < band * len(limits) else -1]
        for across in range((last + 63) >> 6):
            words[y, across] = _compare_64(row, least, 64 * across)
        words[y, (last + 63) >> 6] = _compare_64(row, least, last) >> np.uint64(-last & 63)


@kernel(allocates=False)
def paint(words: IntArray, levels: ByteArray, band: int, canvas: ByteArray) -> None:
    """Copy the levels, which are like the limits of `compare`, to the pixels that have a bit."""
    last = canvas.shape[1] - 64
    for y in range(len(canvas)):
        source = levels[y // band if y < band * len(levels) else -1]
        for across in range((last + 127) >> 6):
            bits = words[y, across]
            if bits:
                start = 64 * across if 64 * across < last else last  # Stay within the row.
                _copy_64(source, canvas[y], start, bits << np.uint64(64 * across - start))


@kernel(allocates=False)
def grow(words: IntArray, within: IntArray, pitch: int, stride: int, invert: bool, grown: IntArray) -> None:
    """Join each pixel with the eight that lie `stride` away. The arrays are flat, with their empty rows.

    The result, or its inverse, is limited to `within`. `pitch` is a row's words.
    """
    shift, flip = np.uint64(stride), _ALL * invert
    for step in range(len(words) - 2 * EMPTY_ROWS * pitch):
        at = np.uintp(step + EMPTY_ROWS * pitch)  # An unsigned index lets the loop vectorise.
        up, down = at - np.uintp(stride * pitch), at + np.uintp(stride * pitch)
        left = words[up - _ONE] | words[at - _ONE] | words[down - _ONE]
        word = words[up] | words[at] | words[down]
        right = words[up + _ONE] | words[at + _ONE] | words[down + _ONE]
        word |= word << shift | word >> shift | left >> (_BITS - shift) | right << (_BITS - shift)
        grown[at] = (word ^ flip) & within[at]


@kernel(allocates=False)
def halve(words: IntArray, halves: IntArray) -> None:
    """Take every other bit of every other row. `halves` starts as zeros."""
    for y in range(len(halves)):
        for across in range(words.shape[1]):
            bits = words[2 * y, across] & np.uint64(0x5555555555555555)
            if bits:
                bits = (bits | bits >> np.uint64(1)) & np.uint64(0x3333333333333333)
                bits = (bits | bits >> np.uint64(2)) & np.uint64(0x0F0F0F0F0F0F0F0F)
                bits = (bits | bits >> np.uint64(4)) & np.uint64(0x00FF00FF00FF00FF)
                bits = (bits | bits >> np.uint64(8)) & np.uint64(0x0000FFFF0000FFFF)
                halves[y, across >> 1] |= np.uint32(bits | bits >> np.uint64(16)) << np.uint64(
                    across % 2 * 32
                )


@kernel(allocates=False)
def measure_rows(words: IntArray, found: IntArray, columns: IntArray) -> tuple[int, int]:
    """Count the pixels, and the rows that have any. `columns` starts as zeros, and gets the rows' union.

    `found` gets the number of each such row, its first column, and the one after its last. Its fourth row
    gets every row's count.
    """
    total = rows = 0
    for y in range(len(words)):
        count = 0
        for across in range(words.shape[1]):
            bits = words[y, across]
            if bits:
                if not count:
                    found[1, rows] = 64 * across + np.intp(trailing_zeros(bits))
                found[2, rows] = 64 * across + 64 - np.intp(leading_zeros(bits))
                columns[across] |= bits
                count += _count_bits(bits)
        found[0, rows] = y
        found[3, y] = count
        rows += count > 0
        total += count
    return total, rows


@kernel(allocates=False)
def count_levels(words: IntArray, levels: ByteArray, counts: IntArray) -> None:
    """Add the pixels that have a bit to a histogram."""
    for y in range(len(words)):
        for across in range(words.shape[1]):
            bits = words[y, across]
            while bits:
                counts[levels[y, np.uint64(64 * across) + trailing_zeros(bits)]] += 1
                bits &= bits - _ONE


@kernel(allocates=False)
def find_spans(words: IntArray, found: IntArray) -> int:
    """Count the spans, and store the row, start and stop of as many as fit in `found`'s three rows."""
    count = 0
    for y in range(len(words)):
        carried = np.uint64(0)
        for across in range(words.shape[1]):
            word = words[y, across]
            changes = word ^ (word << _ONE | carried)
            carried = word >> _LAST
            while changes:
                if count >> 1 < found.shape[1]:
                    found[0, count >> 1] = y
                    found[1 + (count & 1), count >> 1] = 64 * across + np.intp(trailing_zeros(changes))
                count += 1
                changes &= changes - _ONE
    return count >> 1


@kernel(allocates=False)
def paint_spans(rows: IntArray, starts: IntArray, stops: IntArray, words: IntArray) -> None:
    for span in range(len(rows)):
        row, start, stop = words[rows[span]], starts[span], stops[span]
        if start < stop:
            across, bits = np.uintp(start >> 6), _ALL << np.uint64(start & 63)
            while across < np.uintp(stop >> 6):
                row[across] |= bits
                across, bits = across + _ONE, _ALL
            row[across] |= bits & ~(_ALL << np.uint64(stop & 63))


@kernel(allocates=False)
def find_convex_side(rows: IntArray, ends: IntArray, corners: IntArray, side: IntArray) -> None:
    """From the rows' left ends, find where their convex hull starts in each row that it spans."""
    count = 0
    for point in range(len(rows)):
        while count >= 2:
            first, last = corners[count - 2], corners[count - 1]
            reached = (ends[last] - ends[first]) * (rows[point] - rows[first])
            if reached < (ends[point] - ends[first]) * (rows[last] - rows[first]):
                break
            count -= 1
        corners[count] = point
        count += 1
    side[0] = ends[0]
    corner = 0
    for at in range(1, len(side)):
        corner += rows[0] + at > rows[corners[corner]]
        first, last = corners[corner - 1], corners[corner]
        rise = (ends[last] - ends[first]) * (rows[0] + at - rows[first])
        side[at] = ends[first] + math.ceil(rise / (rows[last] - rows[first]))


@kernel(allocates=False)
def number_spans(
    rows: IntArray, starts: IntArray, stops: IntArray, numbers: IntArray, found: IntArray
) -> int:
    """Give each span its connected component's number, in order of appearance. Return how many there are.

    `found` gets a row for each: its top, left, bottom and right, and its size.
    """
    above = 0
    for span in range(len(rows)):  # At first, a span's number is an earlier span that it is joined to.
        root = numbers[span] = span
        row = rows[span] - 1
        while rows[above] < row or (rows[above] == row and stops[above] <= starts[span]):
            above += 1
        touched = above
        while rows[touched] == row and starts[touched] < stops[span]:
            other = touched
            while numbers[other] != other:
                other = numbers[other]
            if other < root:
                root, other = other, root
            numbers[other] = numbers[touched] = numbers[span] = root
            touched += 1
    count = 0
    for span in range(len(rows)):
        start, stop = starts[span], stops[span]
        is_new = numbers[span] == span
        number = numbers[span] = count if is_new else numbers[numbers[span]]
        piece = found[number]
        if is_new:
            piece[0], piece[1], piece[3], piece[4] = rows[span], start, stop, 0
            count += 1
        piece[1] = min(piece[1], start)
        piece[2] = rows[span] + 1
        piece[3] = max(piece[3], stop)
        piece[4] += stop - start
    return count


@kernel(allocates=False)
def find_held(
    rows: IntArray, starts: IntArray, stops: IntArray, numbers: IntArray, words: IntArray, held: BoolArray
) -> None:
    """Set `held` at the number of each span that has a bit in `words`."""
    for span in range(len(rows)):
        start, stop = starts[span], stops[span]
        while start < stop and not held[numbers[span]]:
            bits = words[rows[span], start >> 6] >> np.uint64(start & 63)
            held[numbers[span]] = (bits != 0) & (start + np.intp(trailing_zeros(bits | _ONE << _LAST)) < stop)
            start = (start | 63) + 1
