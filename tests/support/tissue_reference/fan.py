"""The whole fan, trapezoid or rectangle, from the part of it that has echoes.

The sides are straight and meet at an apex, and the ends are arcs about that apex unless they are flat.
"""

from typing import NamedTuple, TypeVar

import numpy as np

_TRIED_ROWS = 24
_ON_LINE = 1.25  # Pixels.
_SHORTEST_SIDE, _SHORTEST_INVERTED_SIDE = 0.08, 0.35  # Shares of the scan's height.
_PARALLEL, _LEANING = 0.02, 0.2  # Slopes.
_GAP = 0.04  # The share of the depth after which a faint echo no longer continues the scan.

Rows = TypeVar("Rows", float, np.ndarray)


class _Side(NamedTuple):
    """The line column = `start` + `slope` × row, and the length over which the scan ends on it."""

    start: float
    slope: float
    support: float

    def column(self, row: Rows) -> Rows:
        return self.start + self.slope * row


def whole_fan(scan: np.ndarray, echoes: np.ndarray) -> np.ndarray:
    """The shape that `scan` is part of, as deep as fainter `echoes` go on. Empty if it shows no two sides."""
    height = np.count_nonzero(scan.any(axis=1))
    upright, inverted = _sides(scan), _sides(scan[::-1])
    support, inverted_support = (min(side.support for side in sides) for sides in (upright, inverted))
    # Pieces of an upright fan's arc can pass for short sides of an inverted one.
    leans = min(-inverted[0].slope, inverted[1].slope) > _LEANING
    if leans and inverted_support > max(1.5 * support, _SHORTEST_INVERTED_SIDE * height):
        return _between(*inverted, scan[::-1], echoes[::-1])[::-1]
    if support > max(_SHORTEST_SIDE * height, 8):
        return _between(*upright, scan, echoes)
    return np.zeros_like(scan)


def _sides(scan: np.ndarray) -> tuple[_Side, _Side]:
    rows = np.flatnonzero(scan.any(axis=1))
    left = _right_side(rows, -scan[rows].argmax(axis=1))
    right = _right_side(rows, scan.shape[1] - 1 - scan[rows, ::-1].argmax(axis=1))
    return _Side(-left.start, -left.slope, left.support), right


def _right_side(rows: np.ndarray, ends: np.ndarray) -> _Side:
    """The line, upright or leaning outwards, on which most rows end and beyond which few do."""
    rows, ends = rows.astype(np.float32), ends.astype(np.float32)
    tried = np.unique(np.linspace(0, len(rows) - 1, _TRIED_ROWS).astype(int))
    first, second = (tried[pick] for pick in np.triu_indices(len(tried), 1))
    slopes = (ends[second] - ends[first]) / (rows[second] - rows[first])
    first, slopes = first[slopes > -_PARALLEL], slopes[slopes > -_PARALLEL]
    if not len(slopes):
        return _Side(0, 0, 0)
    beyond = ends - ends[first, None] - slopes[:, None] * (rows - rows[first, None])
    on_line = np.abs(beyond) <= _ON_LINE
    scores = on_line.sum(axis=1) - (beyond > 2 * _ON_LINE).sum(axis=1)
    # Where the screen cuts a wide fan, the upright cut may be longer than the side.
    leaning = scores * (slopes > _LEANING)
    best = (leaning if leaning.max() > _SHORTEST_SIDE * len(rows) else scores).argmax()
    close = on_line[best]
    for _ in range(2):
        slope, start = np.polyfit(rows[close], ends[close], 1)
        close = np.abs(ends - start - slope * rows) <= _ON_LINE
    return _Side(float(start), float(slope), float(scores[best] * np.hypot(1, slope)))


def _between(left: _Side, right: _Side, scan: np.ndarray, echoes: np.ndarray) -> np.ndarray:
    rows, columns = (np.arange(size, dtype=np.float32) for size in scan.shape)
    rows = rows[:, None]
    spread = right.slope - left.slope
    within = (columns > left.column(rows) - 0.5) & (columns < right.column(rows) + 0.5)
    if spread < 2 * _PARALLEL:
        return _as_deep_as(np.broadcast_to(rows**2, scan.shape), within, scan, echoes)

    apex = (left.start - right.start) / spread
    down, across = rows - apex, np.abs(columns - left.column(apex))
    if spread > _LEANING:  # The steeper side may be the edge of a shadow, which points at the apex too.
        within = across < max(right.slope, -left.slope) * down + 0.5
    fan = _as_deep_as(down**2 + across**2, within, scan, echoes)

    # An end is flat, as in a trapezoid or where the screen cuts the fan, if it is straighter than an arc.
    widths, heights = scan.sum(axis=1, dtype=np.uint16), scan.sum(axis=0, dtype=np.uint16)
    top, bottom = np.flatnonzero(widths)[[0, -1]]
    if widths[top : top + 3].max() > spread * (top - apex) / 2:
        fan[: top + 1] &= echoes[: top + 1].any(axis=1, keepdims=True)
    if widths[bottom - 1] > 6 * np.sqrt(abs(bottom - apex)):
        fan[bottom + 1 :] = False
    widest = across[heights > 0].max()
    if heights[across > widest - 2].max() > _SHORTEST_SIDE * (bottom - top):
        fan &= across <= _reach(widest, np.broadcast_to(across, fan.shape)[fan & echoes], _GAP * widest)
    return fan


def _as_deep_as(squares: np.ndarray, within: np.ndarray, scan: np.ndarray, echoes: np.ndarray) -> np.ndarray:
    """The part of `within` that spans the scan's depths, and those of the echoes that follow closely.

    `squares` holds the square of each pixel's depth.
    """
    known = squares[scan]
    nearest, farthest = np.sqrt([known.min(), known.max()])
    faint = np.sqrt(squares[echoes & within & ~scan])
    gap = _GAP * (farthest - nearest)
    nearest, farthest = -_reach(-nearest, -faint, gap), _reach(farthest, faint, gap)
    return within & (squares >= nearest**2) & (squares <= farthest**2)


def _reach(start: float, depths: np.ndarray, gap: float) -> float:
    """How far the depths go on from `start` without a gap."""
    onwards = np.append(start, np.sort(depths[depths > start]))
    return float(onwards[np.argmax(np.diff(onwards, append=np.inf) > gap)])
