"""Loops over masks that have a bit for each pixel. `echolume.tissue.bits` describes their layout."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from echolume.array_types import IntArray
from echolume.cpu.compile import kernel

_ONE, _LAST, _ALL = np.uint64(1), np.uint64(63), ~np.uint64(0)


@kernel()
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


@kernel()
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


@kernel()
def paint_spans(rows: IntArray, starts: IntArray, stops: IntArray, pitch: int, words: IntArray) -> None:
    for span in range(len(rows)):
        start, stop = starts[span], stops[span]
        while start < stop:
            bits = _ALL << np.uint64(start & 63)
            if stop >> 6 == start >> 6:
                bits &= ~(_ALL << np.uint64(stop & 63))
            words[np.uintp((rows[span] + 1) * pitch + (start >> 6))] |= bits
            start = (start | 63) + 1


@kernel()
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
