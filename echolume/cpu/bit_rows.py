"""Loops over masks that have a bit for each pixel. `echolume.tissue.bits` describes their layout."""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from echolume.array_types import ByteArray, IntArray
from echolume.cpu.compile import kernel

_ONE, _LAST, _ALL = np.uint64(1), np.uint64(63), ~np.uint64(0)


@intrinsic
def _compare_64(
    typing_context: object,
    values: types.Type,
    start: types.Type,
    limits: types.Type,
    limits_start: types.Type,
) -> tuple[Signature, Callable[..., ir.Value]]:
    """A bit for each of 64 bytes that reaches its limit. LLVM's vectoriser does not find this instruction."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        vectors = []
        for at in (0, 2):
            data = context.make_array(signature.args[at])(context, builder, args[at]).data
            address = builder.bitcast(
                builder.gep(data, [args[at + 1]]), ir.VectorType(ir.IntType(8), 64).as_pointer()
            )
            vectors.append(builder.load(address, align=1))
        return builder.bitcast(builder.icmp_unsigned(">=", *vectors), ir.IntType(64))

    return types.uint64(values, types.intp, limits, types.intp), generate


@kernel(allocates=False)
def compare(values: ByteArray, limits: ByteArray, pitch: int, words: IntArray) -> None:
    """Set the bits of the values that reach their limits. Both have the same width, of at least 64.

    `limits` has as many rows as `values`, or one for all.
    """
    width = values.shape[1]
    for row in range(len(values)):
        limits_row = row if len(limits) > 1 else 0
        for across in range((width + 63) >> 6):
            start = 64 * across if 64 * across < width - 64 else width - 64  # Stay within the row.
            bits = _compare_64(values, row * width + start, limits, limits_row * width + start)
            words[np.uintp((row + 1) * pitch + across)] = bits >> np.uint64(64 * across - start)


@kernel(allocates=False)
def grow(words: IntArray, inside: IntArray, pitch: int, reach: int, spare: IntArray) -> None:
    """Dilate in place, a pixel at a time. `pitch` is a row's words, and `spare` starts as zeros."""
    for _ in range(reach):
        for at in range(len(words) - 2 * pitch):
            middle = np.uintp(at + pitch)  # An unsigned index lets the loop vectorise.
            spare[middle] = words[at] | words[middle] | words[np.uintp(at + 2 * pitch)]
        for at in range(len(words) - 2):
            word = spare[at + 1]
            carried = spare[at] >> _LAST | spare[at + 2] << _LAST
            words[at + 1] = (word | word << _ONE | word >> _ONE | carried) & inside[at + 1]


@kernel(allocates=False)
def find_bits(words: IntArray, pitch: int, as_spans: int, found: IntArray) -> int:
    """Count the pixels, and store the row and column of as many as fit in `found`'s first two rows.

    If `as_spans` is 1, do so for the starts of the spans, and store their stops in the third.
    """
    count = 0
    for row in range(len(words) // pitch - 2):
        for across in range(pitch):
            at = (row + 1) * pitch + across
            bits = words[at]
            if as_spans:
                bits ^= bits << _ONE | words[at - 1] >> _LAST
            while bits:
                slot = count >> as_spans
                if slot < found.shape[1]:
                    found[0, slot] = row
                    found[1 + (count & as_spans), slot] = 64 * across + np.intp(trailing_zeros(bits))
                count += 1
                bits &= bits - _ONE
    return count >> as_spans


@kernel(allocates=False)
def paint_spans(rows: IntArray, starts: IntArray, stops: IntArray, pitch: int, words: IntArray) -> None:
    for span in range(len(rows)):
        start, stop = starts[span], stops[span]
        while start < stop:
            bits = _ALL << np.uint64(start & 63)
            if stop >> 6 == start >> 6:
                bits &= ~(_ALL << np.uint64(stop & 63))
            words[np.uintp((rows[span] + 1) * pitch + (start >> 6))] |= bits
            start = (start | 63) + 1


@kernel(allocates=False)
def find_corners(rows: IntArray, ends: IntArray, corners: IntArray) -> int:
    """Store which of the rows' left ends are corners of their convex hull, and return how many are."""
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
    return count


@kernel(allocates=False)
def number_spans(rows: IntArray, starts: IntArray, stops: IntArray, numbers: IntArray) -> int:
    """Give each span its connected component's number, in order of appearance. Return how many there are."""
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
        if numbers[span] == span:
            numbers[span] = count
            count += 1
        else:
            numbers[span] = numbers[numbers[span]]
    return count
