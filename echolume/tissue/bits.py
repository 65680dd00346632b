"""Masks with a bit for each pixel, on which morphology takes microseconds.

The rows lie end to end in 64-bit words, with a few empty rows above and below them and as many empty bits
after each. Importing this module loads Numba, which is slow.
"""

import functools
from typing import NamedTuple

import numpy as np

from echolume.array_types import BoolArray, ByteArray, IntArray, Size
from echolume.cpu import bit_rows
from echolume.cpu.bit_rows import EMPTY_ROWS
from echolume.cpu.compile import read_only

_USUAL_SPANS = 4096  # A mask with more is searched twice.
_WORD = np.dtype(np.uint64)


class Spans(NamedTuple):
    """In each of `rows`, the columns from its start up to, but without, its stop."""

    rows: IntArray
    starts: IntArray
    stops: IntArray


class Bands(NamedTuple):
    """A level for each pixel. Each read-only row serves `height` rows, and the last all the rest."""

    rows: ByteArray
    height: int

    def pixels(self, height: int) -> ByteArray:
        return self.rows.take(np.arange(height) // self.height, 0, mode="clip")


@functools.lru_cache(maxsize=64)
def _one_level(level: int, width: int) -> Bands:
    return Bands(read_only(np.full((1, width), level, np.uint8)), 1)


@functools.cache
def _strides(reach: int) -> tuple[int, ...]:
    """Steps that add up to `reach`. None may skip a pixel that those before it have not reached."""
    strides: list[int] = []
    while (reached := sum(strides)) < reach:
        strides.append(min(reached + 1, reach - reached, EMPTY_ROWS - 1))
    return tuple(strides)


class _Layout:
    """Where the pixels of one shape lie in the words."""

    def __init__(self, shape: Size) -> None:
        self.shape = shape
        self.pitch = (shape[1] + EMPTY_ROWS + 63) // 64
        self.length = (shape[0] + 2 * EMPTY_ROWS) * self.pitch
        self.inside = self.words_of(np.ones((1, shape[1]), bool))

    def rows_of(self, words: IntArray) -> IntArray:
        return words.reshape(-1, self.pitch)[EMPTY_ROWS:-EMPTY_ROWS]

    def words_of(self, mask: BoolArray) -> IntArray:
        """`mask` has each row, or one for all."""
        packed = np.packbits(mask, 1, "little")
        words = np.zeros(self.length, _WORD)
        self.rows_of(words).view(np.uint8)[:, : packed.shape[1]] = packed
        return words

    def unpacked(self, rows: IntArray) -> BoolArray:
        return np.unpackbits(rows.view(np.uint8), -1, self.shape[1], "little").view(bool)

    def grown(self, words: IntArray, reach: int, within: IntArray, invert: bool = False) -> IntArray:
        for stride in _strides(reach):
            reach -= stride
            source, words = words, np.zeros(self.length, _WORD)
            bit_rows.grow(source, within, self.pitch, stride, invert and not reach, words)
        return words


_layout_of = functools.lru_cache(maxsize=8)(_Layout)


class Extent(NamedTuple):
    area: int
    ends: Spans  # From the first pixel to the last, in each row that has any.
    widths: IntArray  # How many pixels each row has.
    columns: IntArray  # Those that are not empty.


class Bits:
    """A mask that never changes. `a - b` is `a & ~b`. Windows are square, and corners do not connect."""

    _spans: Spans | None = None
    _extent: Extent | None = None

    def __init__(self, words: IntArray, layout: _Layout) -> None:
        self._words = words
        self._layout = layout

    @staticmethod
    def of(mask: BoolArray) -> "Bits":
        layout = _layout_of(mask.shape)
        return Bits(layout.words_of(mask), layout)

    @staticmethod
    def at_least(values: ByteArray, limit: Bands | int) -> "Bits":
        """Where the values reach one limit, or each its own."""
        assert values.dtype == np.uint8
        height, width = values.shape
        limits = _one_level(limit, width) if isinstance(limit, int) else limit
        if width < 64:
            return Bits.of(values >= limits.pixels(height))
        mask = Bits.empty(values.shape)
        bit_rows.compare(read_only(values), *limits, mask.rows())
        return mask

    @staticmethod
    def empty(shape: Size) -> "Bits":
        layout = _layout_of(shape)
        return Bits(np.zeros(layout.length, _WORD), layout)

    @staticmethod
    def full(shape: Size) -> "Bits":
        layout = _layout_of(shape)
        return Bits(layout.inside, layout)

    @staticmethod
    def of_spans(spans: Spans, shape: Size) -> "Bits":
        """The spans must lie within the shape. One that stops before it starts is empty."""
        mask = Bits.empty(shape)
        bit_rows.paint_spans(*spans, mask.rows())
        return mask

    @staticmethod
    def of_box(top: int, left: int, bottom: int, right: int, shape: Size) -> "Bits":
        rows = np.arange(top, bottom)
        return Bits.of_spans(Spans(rows, np.full(len(rows), left), np.full(len(rows), right)), shape)

    @staticmethod
    def of_columns(wanted: BoolArray, shape: Size) -> "Bits":
        layout = _layout_of(shape)
        return Bits(layout.words_of(wanted[None]), layout)

    @property
    def shape(self) -> Size:
        return self._layout.shape

    def __and__(self, other: "Bits") -> "Bits":
        return Bits(self._words & other._words, self._layout)

    def __or__(self, other: "Bits") -> "Bits":
        return Bits(self._words | other._words, self._layout)

    def __sub__(self, other: "Bits") -> "Bits":
        words = ~other._words
        words &= self._words
        return Bits(words, self._layout)

    def __invert__(self) -> "Bits":
        return Bits(self._words ^ self._layout.inside, self._layout)

    def any(self) -> bool:
        return bool(np.count_nonzero(self._words))

    def rows(self) -> IntArray:
        """The words of each row, for kernels."""
        return self._layout.rows_of(self._words)

    def pixels(self) -> BoolArray:
        return self._layout.unpacked(self.rows())

    def column(self, index: int) -> IntArray:
        """For each row, a number that is 0 unless it has a pixel in this column."""
        return self.rows()[:, index // 64] & np.uint64(1 << index % 64)

    def extent(self) -> Extent:
        if self._extent is None:
            found, columns = np.empty((4, self.shape[0]), np.intp), np.zeros(self._layout.pitch, _WORD)
            area, rows = bit_rows.measure_rows(self.rows(), found, columns)
            ends = Spans(found[0, :rows], found[1, :rows], found[2, :rows])
            self._extent = Extent(area, ends, found[3], self._layout.unpacked(columns).nonzero()[0])
        return self._extent

    def spans(self) -> Spans:
        """Each run of pixels along a row, in order."""
        room = _USUAL_SPANS
        while self._spans is None:
            found = np.empty((3, room), np.intp)
            count = bit_rows.find_spans(self.rows(), found)
            if count <= room:
                self._spans = Spans(found[0, :count], found[1, :count], found[2, :count])
            room = count
        return self._spans

    def histogram(self, levels: ByteArray) -> IntArray:
        """How many of the pixels have each level."""
        counts = np.zeros(256, np.intp)
        bit_rows.count_levels(self.rows(), read_only(levels), counts)
        return counts

    def paint(self, canvas: ByteArray, level: Bands | int) -> None:
        """Give these pixels of a contiguous array one level, or each its own."""
        height, width = self.shape
        levels = _one_level(level, width) if isinstance(level, int) else level
        if width < 64:
            np.copyto(canvas, levels.pixels(height), where=self.pixels())
        else:
            bit_rows.paint(self.rows(), *levels, canvas)

    def without_rows(self, rows: IntArray | BoolArray | slice) -> "Bits":
        mask = Bits(self._words.copy(), self._layout)
        mask.rows()[rows] = 0
        return mask

    def flipped(self) -> "Bits":
        """Upside down."""
        return Bits(self._words.reshape(-1, self._layout.pitch)[::-1].flatten(), self._layout)

    def halved(self) -> "Bits":
        """Every other row and column."""
        height, width = self.shape
        half = Bits.empty(((height + 1) // 2, (width + 1) // 2))
        bit_rows.halve(self.rows(), half.rows())
        return half

    def enlarged(self, factor: int, shape: Size) -> "Bits":
        """Each pixel as a square. The last row and column are cut or stretched to fit the shape."""
        height, width = self.shape
        rows, starts, stops = self.spans()
        stops = np.where(stops == width, shape[1], stops * factor)
        wide = Bits.of_spans(Spans(rows, starts * factor, stops), (height, shape[1]))
        large = Bits.empty(shape)
        wide.rows().take(np.arange(shape[0]) // factor, 0, large.rows(), "clip")
        return large

    def dilated(self, reach: int) -> "Bits":
        return Bits(self._layout.grown(self._words, reach, self._layout.inside), self._layout)

    def spread_within(self, limit: "Bits", steps: int) -> "Bits":
        """Dilated a pixel at a time, and never beyond `limit`."""
        words = self._words
        for _ in range(steps):
            words = self._layout.grown(words, 1, limit._words)
        return Bits(words, self._layout)

    def eroded(self, reach: int) -> "Bits":
        """The frame's own border does not erode the mask. `reach` is at least 1."""
        inside = self._layout.inside
        return Bits(self._layout.grown(self._words ^ inside, reach, inside, invert=True), self._layout)

    def opened(self, reach: int) -> "Bits":
        """Without the parts that are narrower than 2 × `reach` + 1."""
        return self.eroded(reach).dilated(reach)

    def convex_hull(self) -> "Bits":
        rows, starts, stops = self.extent().ends
        if not len(rows):
            return self
        spanned = np.arange(rows[0], rows[-1] + 1)
        corners, left, right = np.empty_like(rows), np.empty_like(spanned), np.empty_like(spanned)
        bit_rows.find_convex_side(rows, starts, corners, left)
        bit_rows.find_convex_side(rows, -stops, corners, right)
        return Bits.of_spans(Spans(spanned, left, -right), self.shape)

    def connected_to(self, seeds: "Bits") -> "Bits":
        """The connected components that hold a seed."""
        pieces = Pieces(self)
        held = pieces.holding(seeds)
        return self if np.count_nonzero(held) == pieces.count else pieces.chosen(held)


class Pieces:
    """The connected components of a mask, numbered from 0 in the order of their first pixels."""

    def __init__(self, mask: Bits) -> None:
        self._shape = mask.shape
        self.spans = mask.spans()
        self.numbers = np.empty_like(self.spans.rows)  # The piece of each span.
        found = np.empty((len(self.numbers), 5), np.intp)
        self.count = bit_rows.number_spans(*self.spans, self.numbers, found)
        # A piece's first row and column, and the row and column after its last.
        self.boxes = found[: self.count, :4]
        self.sizes = found[: self.count, 4]

    def holding(self, seeds: Bits) -> BoolArray:
        """For each piece, whether it holds a seed."""
        held = np.zeros(self.count, bool)
        bit_rows.find_held(*self.spans, self.numbers, seeds.rows(), held)
        return held

    def chosen(self, wanted: BoolArray) -> Bits:
        """The mask of the pieces that are true in `wanted`."""
        rows, starts, stops = self.spans
        return Bits.of_spans(Spans(rows, starts, stops * wanted.take(self.numbers)), self._shape)
