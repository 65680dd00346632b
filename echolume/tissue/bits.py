"""Masks with a bit for each pixel, on which morphology takes microseconds.

The rows lie end to end in 64-bit words, with an empty row above and below them and at least one empty bit
after each. The kernels are imported on first use, because Numba is slow to load.
"""

import functools
from typing import NamedTuple

import numpy as np

from echolume.array_types import BoolArray, ByteArray, IntArray, Size

_USUAL_COUNT = 8192  # Of spans or pixels. A mask with more is searched twice.


class Spans(NamedTuple):
    """In each of `rows`, the columns from its start up to, but without, its stop."""

    rows: IntArray
    starts: IntArray
    stops: IntArray


class _Layout:
    """Where the pixels of one shape lie in the words."""

    def __init__(self, shape: Size) -> None:
        from echolume.cpu import bit_rows

        self.grow = bit_rows.grow  # It is called too often to import it each time.
        self.shape = shape
        self.pitch = shape[1] // 64 + 1
        self.length = (shape[0] + 2) * self.pitch
        self.inside = self.words_of(np.packbits(np.ones((1, shape[1]), bool), 1, "little"))

    def rows_of(self, words: IntArray) -> IntArray:
        return words.reshape(-1, self.pitch)[1:-1]

    def words_of(self, packed: np.ndarray) -> IntArray:
        """`packed` has bytes for each row, or for all rows alike."""
        words = np.zeros(self.length, np.uint64)
        self.rows_of(words).view(np.uint8)[:, : packed.shape[1]] = packed
        return words

    def unpacked(self, rows: IntArray) -> BoolArray:
        return np.unpackbits(rows.view(np.uint8), -1, self.shape[1], "little").view(bool)

    def dilate(self, words: IntArray, reach: int) -> None:
        self.grow(words, self.inside, self.pitch, reach, np.zeros(self.length, np.uint64))


_layout_of = functools.lru_cache(maxsize=8)(_Layout)


@functools.cache
def _even_bits() -> IntArray:
    """For each 16 bits, the byte of every other one."""
    bits = np.unpackbits(np.arange(1 << 16, dtype=np.uint16).view(np.uint8), bitorder="little")
    return np.packbits(bits[::2], bitorder="little")


class Bits:
    """A mask that never changes. `a - b` is `a & ~b`. Windows are square, and corners do not connect."""

    __slots__ = ("_layout", "_spans", "_words")

    def __init__(self, words: IntArray, layout: _Layout) -> None:
        self._words = words
        self._layout = layout
        self._spans: Spans | None = None

    @staticmethod
    def of(mask: BoolArray) -> "Bits":
        layout = _layout_of(mask.shape)
        return Bits(layout.words_of(np.packbits(mask, 1, "little")), layout)

    @staticmethod
    def at_least(values: ByteArray, limit: ByteArray | int) -> "Bits":
        """Where the values reach one limit, or each its own."""
        from echolume.cpu.bit_rows import compare
        from echolume.cpu.compile import read_only

        assert values.dtype == np.uint8
        width = values.shape[1]
        if width < 64:
            return Bits.of(values >= limit)
        limits = np.full((1, width), limit, np.uint8) if isinstance(limit, int) else limit
        mask = Bits.empty(values.shape)
        compare(read_only(values), read_only(limits), mask._layout.pitch, mask._words)
        return mask

    @staticmethod
    def empty(shape: Size) -> "Bits":
        layout = _layout_of(shape)
        return Bits(np.zeros(layout.length, np.uint64), layout)

    @staticmethod
    def of_spans(spans: Spans, shape: Size) -> "Bits":
        """The spans must lie within the shape. One that stops before it starts is empty."""
        from echolume.cpu.bit_rows import paint_spans

        mask = Bits.empty(shape)
        paint_spans(*spans, mask._layout.pitch, mask._words)
        return mask

    @staticmethod
    def of_box(top: int, left: int, bottom: int, right: int, shape: Size) -> "Bits":
        rows = np.arange(top, bottom)
        return Bits.of_spans(Spans(rows, np.full(len(rows), left), np.full(len(rows), right)), shape)

    @staticmethod
    def of_rows(rows: IntArray, shape: Size) -> "Bits":
        return Bits.of_spans(Spans(rows, np.zeros_like(rows), np.full_like(rows, shape[1])), shape)

    @staticmethod
    def of_columns(wanted: BoolArray, shape: Size) -> "Bits":
        layout = _layout_of(shape)
        return Bits(layout.words_of(np.packbits(wanted[None], 1, "little")), layout)

    @property
    def shape(self) -> Size:
        return self._layout.shape

    def __and__(self, other: "Bits") -> "Bits":
        return Bits(self._words & other._words, self._layout)

    def __or__(self, other: "Bits") -> "Bits":
        return Bits(self._words | other._words, self._layout)

    def __sub__(self, other: "Bits") -> "Bits":
        return Bits(self._words & ~other._words, self._layout)

    def __invert__(self) -> "Bits":
        return Bits(self._words ^ self._layout.inside, self._layout)

    def any(self) -> bool:
        return bool(np.count_nonzero(self._words))

    def count(self) -> int:
        return int(np.bitwise_count(self._words).sum())

    def pixels(self) -> BoolArray:
        return self._layout.unpacked(self._rows())

    def column(self, index: int) -> BoolArray:
        return self._rows()[:, index // 64] & np.uint64(1 << int(index) % 64) != 0

    def columns(self) -> IntArray:
        """The columns that are not empty."""
        return self._layout.unpacked(np.bitwise_or.reduce(self._rows().T.copy(), axis=1)).nonzero()[0]

    def widths(self) -> IntArray:
        """How many pixels each row has."""
        return np.bitwise_count(self._rows()).T.copy().sum(axis=0, dtype=np.uint16)

    def coordinates(self) -> IntArray:
        """The pixels' rows and their columns, in order."""
        return self._find(as_spans=False)

    def places(self) -> IntArray:
        """The pixels' flat indices, in order."""
        found = self.coordinates()
        return found[0] * self.shape[1] + found[1]

    def spans(self) -> Spans:
        """Each run of pixels along a row, in order."""
        if self._spans is None:
            found = self._find(as_spans=True)
            self._spans = Spans(found[0], found[1], found[2])
        return self._spans

    def row_ends(self) -> Spans:
        """A span from the first pixel to the last of each row. The mask must not be empty."""
        rows, starts, stops = self.spans()
        changes = np.concatenate(([True], rows[1:] != rows[:-1], [True])).nonzero()[0]
        return Spans(rows[changes[:-1]], starts[changes[:-1]], stops[changes[1:] - 1])

    def flipped(self) -> "Bits":
        """Upside down."""
        return Bits(self._words.reshape(-1, self._layout.pitch)[::-1].flatten(), self._layout)

    def halved(self) -> "Bits":
        """Every other row and column."""
        height, width = self.shape
        layout = _layout_of(((height + 1) // 2, (width + 1) // 2))
        return Bits(layout.words_of(_even_bits().take(self._rows()[::2].view(np.uint16))), layout)

    def enlarged(self, factor: int, shape: Size) -> "Bits":
        """Each pixel as a square. The last row and column are cut or stretched to fit the shape."""
        height, width = self.shape
        rows, starts, stops = self.spans()
        stops = np.where(stops == width, shape[1], stops * factor)
        wide = Bits.of_spans(Spans(rows, starts * factor, stops), (height, shape[1]))
        large = Bits.empty(shape)
        wide._rows().take(np.arange(shape[0]) // factor, 0, large._rows(), "clip")
        return large

    def dilated(self, reach: int) -> "Bits":
        words = self._words.copy()
        self._layout.dilate(words, reach)
        return Bits(words, self._layout)

    def eroded(self, reach: int) -> "Bits":
        """The frame's own border does not erode the mask."""
        words = self._words ^ self._layout.inside
        self._layout.dilate(words, reach)
        words ^= self._layout.inside
        return Bits(words, self._layout)

    def opened(self, reach: int) -> "Bits":
        """Without the parts that are narrower than 2 × `reach` + 1."""
        return self.eroded(reach).dilated(reach)

    def convex_hull(self) -> "Bits":
        if not self.any():
            return self
        rows, starts, stops = self.row_ends()
        spanned = np.arange(rows[0], rows[-1] + 1)
        sides = _convex_side(rows, starts, spanned), -_convex_side(rows, -stops, spanned)
        return Bits.of_spans(Spans(spanned, *sides), self.shape)

    def connected_to(self, seeds: "Bits") -> "Bits":
        """The connected components that hold a seed."""
        pieces = Pieces(self)
        if pieces.count == 1 and (self & seeds).any():
            return self
        return pieces.chosen(pieces.holding(seeds))

    def _rows(self) -> IntArray:
        return self._layout.rows_of(self._words)

    def _find(self, *, as_spans: bool) -> IntArray:
        from echolume.cpu.bit_rows import find_bits

        count = _USUAL_COUNT
        while True:
            found = np.empty((2 + as_spans, count), np.intp)
            count = find_bits(self._words, self._layout.pitch, int(as_spans), found)
            if count <= found.shape[1]:
                return found[:, :count]


def _convex_side(rows: IntArray, starts: IntArray, spanned: IntArray) -> IntArray:
    """The first column of the convex hull in each of the `spanned` rows."""
    from echolume.cpu.bit_rows import find_corners

    corners = np.empty_like(rows)
    corners = corners[: find_corners(rows, starts, corners)]
    return np.ceil(np.interp(spanned, rows[corners], starts[corners]) - 1e-6).astype(np.intp)


class Pieces:
    """The connected components of a mask, numbered from 0 in the order of their first pixels."""

    def __init__(self, mask: Bits) -> None:
        from echolume.cpu.bit_rows import number_spans

        self._mask = mask
        self._spans = mask.spans()
        self._numbers = np.empty_like(self._spans.rows)
        self.count = number_spans(*self._spans, self._numbers)

    def sizes(self) -> np.ndarray:
        return np.bincount(self._numbers, self._spans.stops - self._spans.starts)

    def boxes(self) -> IntArray:
        """Four rows: each piece's first row and column, and the row and column after its last."""
        rows, starts, stops = self._spans
        boxes = np.full((4, self.count), max(self._mask.shape))
        for side, values in enumerate((rows, starts, -1 - rows, -stops)):
            np.minimum.at(boxes[side], self._numbers, values)
        return np.abs(boxes)

    def of_pixels(self) -> IntArray:
        """The piece of each of the mask's `places`."""
        return self._numbers.repeat(self._spans.stops - self._spans.starts)

    def holding(self, seeds: Bits) -> BoolArray:
        """For each piece, whether it holds a seed."""
        width = self._mask.shape[1]
        rows, starts, _ = (seeds & self._mask).spans()
        ends = self._spans.rows * width + self._spans.stops
        held = np.zeros(self.count, bool)
        held[self._numbers[ends.searchsorted(rows * width + starts, "right")]] = True
        return held

    def chosen(self, wanted: BoolArray) -> Bits:
        """The mask of the pieces that are true in `wanted`."""
        rows, starts, stops = self._spans
        return Bits.of_spans(Spans(rows, starts, stops * wanted[self._numbers]), self._mask.shape)
