"""The whole fan, trapezoid or rectangle, from the part of it that has echoes.

The sides are straight and meet at an apex, and the ends are arcs about that apex unless they are flat.
"""

import functools
import math
from typing import NamedTuple, TypeVar

import numpy as np

from echolume.array_types import BoolArray, FloatArray, IntArray
from echolume.cpu.fan import (
    LEANING,
    PARALLEL,
    cut_to_disc,
    find_depth_range,
    find_lines,
    list_depths_beyond,
    sum_near_line,
)
from echolume.tissue.bits import Bits, Spans

_TRIED_ROWS = 24
_SHORTEST_SIDE, _SHORTEST_INVERTED_SIDE = 0.08, 0.35  # Shares of the scan's height.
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
    ends = scan.extent().ends
    rows, firsts, lasts = (values.astype(np.float32) for values in (ends.rows, ends.starts, ends.stops - 1))
    left, right = _left_side(rows, firsts), _right_side(rows, lasts)
    support = min(left.support, right.support)

    # Pieces of an upright fan's arc can pass for short sides of an inverted one.
    needed = max(1.5 * support, _SHORTEST_INVERTED_SIDE * len(rows))
    flipped_rows = scan.shape[0] - 1 - rows[::-1]
    flipped_left = _left_side(flipped_rows, firsts[::-1])
    if -flipped_left.slope > LEANING and flipped_left.support > needed:
        flipped_right = _right_side(flipped_rows, lasts[::-1].copy())
        if flipped_right.slope > LEANING and flipped_right.support > needed:
            return _between(flipped_left, flipped_right, scan.flipped(), echoes.flipped()).flipped()
    if support > max(_SHORTEST_SIDE * len(rows), 8):
        return _between(left, right, scan, echoes)
    return Bits.empty(scan.shape)


@functools.lru_cache(maxsize=256)
def _tried_rows(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, _TRIED_ROWS).astype(np.intp))


def _left_side(rows: FloatArray, ends: FloatArray) -> _Side:
    mirrored = _right_side(rows, 0 - ends)
    return _Side(-mirrored.start, -mirrored.slope, mirrored.support)


def _right_side(rows: FloatArray, ends: FloatArray) -> _Side:
    """The line, upright or leaning outwards, on which most rows end and beyond which few do."""
    best = np.array([[-np.inf, 0, 0, 0]] * 2, np.float32)
    find_lines(rows, ends, _tried_rows(len(rows)), best)
    any_line, leaning = best.tolist()
    # Where the screen cuts a wide fan, the upright cut may be longer than the side.
    score, row, end, slope = leaning if leaning[0] > _SHORTEST_SIDE * len(rows) else any_line
    if score == -np.inf:
        return _Side(0, 0, 0)
    near = np.empty(len(rows), bool)
    sums = sum_near_line(rows, ends, row, end, slope, True, near)
    start, slope = _fitted_line(rows, ends, near, sums)
    new_sums = sum_near_line(rows, ends, 0.0, start, slope, False, near)
    if new_sums != sums and new_sums[0] > 1:
        start, slope = _fitted_line(rows, ends, near, new_sums)
    return _Side(start, slope, score * math.hypot(1, slope))


def _fitted_line(
    rows: FloatArray, ends: FloatArray, near: BoolArray, sums: tuple[int, ...]
) -> tuple[float, float]:
    """The start and the slope, by least squares. Sums of whole numbers are much quicker than `polyfit`."""
    count, row_sum, end_sum, products, squares = sums
    rise = count * products - row_sum * end_sum
    run = count * squares - row_sum**2
    slope = rise / run
    start = (end_sum - slope * row_sum) / count
    # A simple fraction may fall exactly on a limit. The released results rest on how `polyfit` rounds it.
    if run // math.gcd(rise, run) <= _SIMPLE_FRACTION and not (slope.is_integer() and start.is_integer()):
        slope, start = np.polyfit(rows[near].astype(np.intp), ends[near].astype(np.intp), 1).tolist()
    return start, slope


def _between(left: _Side, right: _Side, scan: Bits, echoes: Bits) -> Bits:
    rows, columns = (np.arange(size, dtype=np.float32) for size in scan.shape)
    spread = right.slope - left.slope
    if spread < 2 * PARALLEL:
        apex, down, across = 0.0, rows, np.zeros_like(columns)
    else:
        apex = (left.start - right.start) / spread
        down, across = rows - apex, columns - left.column(apex)
    if spread > LEANING:  # The steeper side may be the edge of a shadow, which points at the apex too.
        reaches = max(right.slope, -left.slope) * down + 0.5
        sides = across.searchsorted(-reaches, "right"), across.searchsorted(reaches)
    else:
        sides = (
            columns.searchsorted(left.column(rows) - 0.5, "right"),
            columns.searchsorted(right.column(rows) + 0.5),
        )
    fan = _as_deep_as(down * down, across * across, *sides, scan, echoes)
    return fan if spread < 2 * PARALLEL else _with_flat_ends(fan, scan, echoes, apex, spread, np.abs(across))


def _with_flat_ends(
    fan: Bits, scan: Bits, echoes: Bits, apex: float, spread: float, aside: FloatArray
) -> Bits:
    """An end is flat, as in a trapezoid or where the screen cuts the fan, if it is straighter than an arc.

    `aside` is each column's distance from the apex.
    """
    _, ends, widths, columns = scan.extent()
    top, bottom = int(ends.rows[0]), int(ends.rows[-1])
    if max(widths[top : top + 3].tolist()) > spread * (top - apex) / 2:
        fan = fan.without_rows(np.flatnonzero(~echoes.rows()[: top + 1].any(axis=1)))
    if int(widths[bottom - 1]) > 6 * math.sqrt(abs(bottom - apex)):
        fan = fan.without_rows(slice(bottom + 1, None))
    widest = max(aside[columns[0]], aside[columns[-1]])
    outermost = columns[aside[columns] > widest - 2].tolist()
    if any(np.count_nonzero(scan.column(column)) > _SHORTEST_SIDE * (bottom - top) for column in outermost):
        reach = _reach(widest, aside[(fan & echoes).extent().columns], _GAP * widest)
        fan &= Bits.of_columns(aside <= reach, scan.shape)
    return fan


def _as_deep_as(
    above: FloatArray, beside: FloatArray, starts: IntArray, stops: IntArray, scan: Bits, echoes: Bits
) -> Bits:
    """The part between two sides that spans the scan's depths, and those of the echoes that follow closely.

    `above` and `beside` are the squares of each row's and column's distance from the apex.
    """
    sides = Spans(np.arange(len(starts)), starts, stops)
    nearest, farthest = find_depth_range(scan.rows(), *scan.extent().ends, above, beside)
    faint = (echoes & Bits.of_spans(sides, scan.shape)) - scan
    depths = np.empty(len(above) * len(beside), np.float32)  # Few of them are ever touched.
    if count := list_depths_beyond(faint.rows(), above, beside, nearest, farthest, depths):
        gap = float(_GAP * (np.float32(farthest) - np.float32(nearest)))
        nearest, farthest = -_reach(-nearest, -depths[:count], gap), _reach(farthest, depths[:count], gap)
    axis = int(beside.argmin())
    cut_to_disc(above, beside, axis, np.float32(farthest**2), starts, stops)
    near_enough = Bits.of_spans(sides, scan.shape)
    cut_to_disc(above, beside, axis, np.nextafter(np.float32(nearest**2), np.float32(-1)), starts, stops)
    return near_enough - Bits.of_spans(sides, scan.shape)


def _reach(start: float, depths: FloatArray, gap: float) -> float:
    """How far the depths go on from `start` without a gap."""
    further = depths[depths > start]
    if not len(further):
        return float(start)
    further.sort()
    onwards = np.concatenate([[start], further, [np.inf]])
    return float(onwards[(onwards[1:] - onwards[:-1] > gap).argmax()])
