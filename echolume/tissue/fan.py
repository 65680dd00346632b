"""The whole fan, trapezoid or rectangle, from the part of it that has echoes.

The sides are straight and meet at an apex, and the ends are arcs about that apex unless they are flat.
"""

import functools
import math
from typing import NamedTuple, TypeVar

import numpy as np

from echolume.tissue.bits import Bits, Spans

_TRIED_ROWS = 24
_ON_LINE = 1.25  # Pixels.
_SHORTEST_SIDE, _SHORTEST_INVERTED_SIDE = 0.08, 0.35  # Shares of the scan's height.
_PARALLEL, _LEANING = 0.02, 0.2  # Slopes.
_LINE_LIMITS = np.float32(_ON_LINE), np.float32(-_PARALLEL), np.float32(_LEANING)
_SIMPLE_FRACTION = 1000  # Its denominator.
_GAP = 0.04  # The share of the depth after which a faint echo no longer continues the scan.

Rows = TypeVar("Rows", float, np.ndarray)


class _Side(NamedTuple):
    """The line column = `start` + `slope` × row, and the length over which the scan ends on it."""

    start: float
    slope: float
    support: float

    def column(self, row: Rows) -> Rows:
        return self.start + self.slope * row


def whole_fan(scan: Bits, echoes: Bits) -> Bits:
    """The shape that `scan` is part of, as deep as fainter `echoes` go on. Empty if it shows no two sides."""
    rows, starts, stops = scan.row_ends()
    left, right = _left_side(rows, starts), _right_side(rows, stops - 1)
    support = min(left.support, right.support)

    # Pieces of an upright fan's arc can pass for short sides of an inverted one.
    needed = max(1.5 * support, _SHORTEST_INVERTED_SIDE * len(rows))
    flipped_rows = scan.shape[0] - 1 - rows[::-1]
    flipped_left = _left_side(flipped_rows, starts[::-1])
    if -flipped_left.slope > _LEANING and flipped_left.support > needed:
        flipped_right = _right_side(flipped_rows, stops[::-1] - 1)
        if flipped_right.slope > _LEANING and flipped_right.support > needed:
            return _between(flipped_left, flipped_right, scan.flipped(), echoes.flipped()).flipped()
    if support > max(_SHORTEST_SIDE * len(rows), 8):
        return _between(left, right, scan, echoes)
    return Bits.empty(scan.shape)


@functools.lru_cache(maxsize=64)
def _tried_rows(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, _TRIED_ROWS).astype(np.intp))


def _left_side(rows: np.ndarray, ends: np.ndarray) -> _Side:
    mirrored = _right_side(rows, -ends)
    return _Side(-mirrored.start, -mirrored.slope, mirrored.support)


def _right_side(rows: np.ndarray, ends: np.ndarray) -> _Side:
    """The line, upright or leaning outwards, on which most rows end and beyond which few do."""
    from echolume.cpu.tissue import find_lines

    y, x = rows.astype(np.float32), ends.astype(np.float32)
    best = np.full((2, 4), -np.inf, np.float32)
    find_lines(y, x, _tried_rows(len(rows)), *_LINE_LIMITS, best)
    any_line, leaning = best.tolist()
    # Where the screen cuts a wide fan, the upright cut may be longer than the side.
    score, row, end, slope = leaning if leaning[0] > _SHORTEST_SIDE * len(rows) else any_line
    if score == -np.inf:
        return _Side(0, 0, 0)
    close = np.abs(x - end - slope * (y - row)) <= _ON_LINE
    start, slope = _fitted_line(rows[close], ends[close])
    closer = np.abs(ends - start - slope * rows) <= _ON_LINE
    if np.count_nonzero(closer != close) and np.count_nonzero(closer) > 1:
        start, slope = _fitted_line(rows[closer], ends[closer])
    return _Side(start, slope, score * math.hypot(1, slope))


def _fitted_line(rows: np.ndarray, ends: np.ndarray) -> tuple[float, float]:
    """The start and the slope, by least squares. Sums of whole numbers are much quicker than `polyfit`."""
    count, row_sum, end_sum = len(rows), int(rows.sum()), int(ends.sum())
    rise = count * int(rows.dot(ends)) - row_sum * end_sum
    run = count * int(rows.dot(rows)) - row_sum**2
    slope = rise / run
    start = (end_sum - slope * row_sum) / count
    # A simple fraction may fall exactly on a limit. The released results rest on how `polyfit` rounds it.
    if run // math.gcd(rise, run) <= _SIMPLE_FRACTION and not (slope.is_integer() and start.is_integer()):
        slope, start = np.polyfit(rows, ends, 1).tolist()
    return start, slope


class _Grid(NamedTuple):
    """How far each row lies below the apex, and each column to the right of it."""

    down: np.ndarray
    across: np.ndarray

    def squares(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The square of these pixels' depths."""
        return self.down.take(rows) ** 2 + self.across.take(columns) ** 2

    def discs(self, squares: np.ndarray) -> list[Bits]:
        """For each of these squares of a depth, the pixels that are no deeper."""
        reaches = np.concatenate([np.array([-1], np.float32), np.sort(np.abs(self.across))])
        above, beside = self.down**2, reaches * np.abs(reaches)
        limits = squares[:, None]
        # The sum is rounded, so start from a reach that is no less than the true one, and go back.
        last = beside[1:].searchsorted(limits.astype(np.float64) * (1 + 2**-23) - above, "right")
        while (too_far := (above + beside[last] > limits) & (last > 0)).any():
            last[too_far] = beside[1:].searchsorted(beside[last[too_far]])
        starts = self.across.searchsorted(-reaches[last])
        stops = self.across.searchsorted(reaches[last], "right")
        return [self.between(*sides) for sides in zip(starts, stops, strict=True)]

    def between(self, starts: np.ndarray, stops: np.ndarray) -> Bits:
        return Bits.of_spans(Spans(np.arange(len(starts)), starts, stops), (len(self.down), len(self.across)))


def _between(left: _Side, right: _Side, scan: Bits, echoes: Bits) -> Bits:
    rows, columns = (np.arange(size, dtype=np.float32) for size in scan.shape)
    spread = right.slope - left.slope
    if spread < 2 * _PARALLEL:
        apex, grid = 0.0, _Grid(rows, np.zeros_like(columns))
    else:
        apex = (left.start - right.start) / spread
        grid = _Grid(rows - apex, columns - left.column(apex))
    if spread > _LEANING:  # The steeper side may be the edge of a shadow, which points at the apex too.
        reaches = max(right.slope, -left.slope) * grid.down + 0.5
        sides = grid.across.searchsorted(-reaches, "right"), grid.across.searchsorted(reaches)
    else:
        sides = (
            columns.searchsorted(left.column(rows) - 0.5, "right"),
            columns.searchsorted(right.column(rows) + 0.5),
        )
    fan = _as_deep_as(grid, grid.between(*sides), scan, echoes)
    if spread < 2 * _PARALLEL:
        return fan

    # An end is flat, as in a trapezoid or where the screen cuts the fan, if it is straighter than an arc.
    spans, widths = scan.spans(), scan.widths()
    top, bottom = int(spans.rows[0]), int(spans.rows[-1])
    if widths[top : top + 3].max() > spread * (top - apex) / 2:
        fan -= Bits.of_rows((echoes.widths()[: top + 1] == 0).nonzero()[0], scan.shape)
    if widths[bottom - 1] > 6 * math.sqrt(abs(bottom - apex)):
        fan -= Bits.of_box(bottom + 1, 0, *scan.shape, scan.shape)
    begun, ended = (np.bincount(side, minlength=len(columns) + 1) for side in (spans.starts, spans.stops))
    heights = (begun - ended).cumsum()[:-1]
    aside = np.abs(grid.across)
    widest = aside[heights > 0].max()
    if heights[aside > widest - 2].max() > _SHORTEST_SIDE * (bottom - top):
        reach = _reach(widest, aside[(fan & echoes).columns()], _GAP * widest)
        fan &= Bits.of_columns(aside <= reach, scan.shape)
    return fan


def _as_deep_as(grid: _Grid, within: Bits, scan: Bits, echoes: Bits) -> Bits:
    """The part of `within` that spans the scan's depths, and those of the echoes that follow closely."""
    rows, starts, stops = scan.spans()
    # A span is deepest at one of its ends, and least deep where it is closest to the axis.
    closest = np.minimum(np.maximum(starts, np.abs(grid.across).argmin()), stops - 1)
    known = grid.squares(rows, np.array([starts, closest, stops - 1]))
    nearest, farthest = np.sqrt([known.min(), known.max()])
    faint = np.sqrt(grid.squares(*((echoes & within) - scan).coordinates()))
    gap = _GAP * (farthest - nearest)
    nearest, farthest = -_reach(-nearest, -faint, gap), _reach(farthest, faint, gap)
    short_of_nearest = np.nextafter(np.float32(nearest**2), np.float32(-1))
    too_near, near_enough = grid.discs(np.array([short_of_nearest, farthest**2], np.float32))
    return (within & near_enough) - too_near


def _reach(start: float, depths: np.ndarray, gap: float) -> float:
    """How far the depths go on from `start` without a gap."""
    onwards = np.concatenate([[start], np.sort(depths[depths > start]), [np.inf]])
    return float(onwards[(onwards[1:] - onwards[:-1] > gap).argmax()])
