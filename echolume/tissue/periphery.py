"""Widening the well-lit part of a scan to its very edge, and to its dark parts."""

from typing import NamedTuple

import numpy as np

from echolume.tissue.bits import Bits, Pieces
from echolume.tissue.fan import whole_fan
from echolume.tissue.levels import distance
from echolume.tissue.percentiles import percentile

_RIM = 3  # Pixels. The hull was eroded by one, and drawn round a scan without its thin parts.
_FIT = 4  # Pixels by which the fitted fan may be off.
_FAINTEST_ECHO, _FAINTEST_MARK, _BRIGHT_MARK = 3, 32, 128
_LEAST_SPECKLE = 3  # Grey levels, over two pixels.
_SMALLEST_SPECKLED = 32  # Pixels.
_RINGING = 4  # Pixels. Compression leaves ripples this far beyond a mark's border.
_SHARP = 0.45  # A mark rises by this share of its level from one column to the next.


class DarkTissue(NamedTuple):
    enclosed: Bits  # Where the margin is lowered.
    margin: int  # What it is lowered to.
    echoing: Bits  # The pixels of the whole frame that then reach their margin.


def find_dark_tissue(echoing: Bits, deviation: np.ndarray, hull: Bits, noise: int) -> DarkTissue:
    """Lower the margin for dark tissue, where that cannot be the ringing of compression.

    Ringing is broken, lies outside the bright tissue, and is as strong around the hull as anywhere.
    """
    close = hull.dilated(3)
    around = deviation.take((close.dilated(3) - close).places())
    ringing = 4 * int(percentile(around, 90)) if len(around) else 0
    faintest = min(max(ringing, noise + 1), 255)
    faint = Bits.at_least(deviation, faintest)
    enclosed = faint.eroded(2) | echoing.dilated(1).eroded(1)
    return DarkTissue(enclosed, faintest, echoing | enclosed & faint)


def add_periphery(
    inner: Bits, scan: Bits, hull: Bits, deviation: np.ndarray, least: np.ndarray, echoing: Bits
) -> tuple[Bits, Bits]:
    """The whole scan, and the part of it in which black is tissue rather than background.

    `inner` is `hull` without the probe's face, `scan` is the lit tissue, and `deviation` and `least` are each
    pixel's greatest and least distance from the background. `echoing` is where the first reaches the margin.
    """
    near = scan.dilated(2)
    could_be_drawn = Bits.at_least(deviation, _FAINTEST_MARK)
    marks = _marks(could_be_drawn - near, deviation, near).dilated(2)
    by_marks = marks.dilated(_RINGING)
    deep = inner.eroded(_RIM)
    echoes = ((echoing - by_marks) & Bits.at_least(deviation, _FAINTEST_ECHO)).opened(1)
    fan = whole_fan(scan, echoes)
    rim = inner.dilated(_RIM) - inner
    core = fan.eroded(_FIT)
    beyond = fan - hull
    drawn = marks | _frame_lines(deviation, rim & could_be_drawn, inner)
    # Where tissue shows the edge, it does so more exactly than the fitted fan.
    lit = ((rim | beyond) & echoing) - drawn
    whole = inner
    for _ in range(_FIT):
        whole |= whole.dilated(1) & lit
    whole |= (beyond & (core | ~scan.dilated(_FIT))) - drawn
    if marks.any():
        # A mark may reach into the rim. One that goes deeper is found in each frame, like any other ink.
        bright = by_marks & Bits.at_least(deviation, _BRIGHT_MARK)
        whole -= (bright - (bright & deep).dilated(2 * _RIM)).dilated(1) - deep
    if not _is_one_scan(fan, scan) or _has_changed_shape((fan & scan) - core, deviation, least):
        return whole, Bits.empty(fan.shape)
    # Where the scan reaches its outline, that may be its true edge, across which nothing must spread.
    return whole, core - marks - ((scan - deep).dilated(2 * _FIT) - deep)


def _is_one_scan(fan: Bits, scan: Bits) -> bool:
    """A fan that is fitted round two scans side by side starts with the gap between them."""
    columns = fan.columns()
    if not len(columns):
        return False
    middle = (columns[0] + columns[-1]) // 2
    (rows,) = fan.column(middle).nonzero()
    ends = rows[: len(rows) // 6], rows[::-1][: len(rows) // 6]
    widths = fan.widths()
    narrower = min(ends, key=lambda end: widths[end].sum())
    return bool(scan.column(middle)[narrower].any())


def _has_changed_shape(edge: Bits, deviation: np.ndarray, least: np.ndarray) -> bool:
    """Where much of a bright edge vanishes in some frame, the scan has changed its shape."""
    if least is deviation:  # There is only one frame.
        return False
    places = edge.places()
    brightest, darkest = deviation.take(places), least.take(places)
    vanishing = (brightest >= 2 * _FAINTEST_MARK) & (darkest < brightest // 16)
    return bool(np.count_nonzero(vanishing) > len(brightest) / 4)


def _marks(lit: Bits, deviation: np.ndarray, near: Bits) -> Bits:
    """Lettering, ticks and symbols beside the scan: pieces with sharp sides, and with no speckle in them."""
    if not lit.any():
        return lit
    pieces = Pieces(lit)
    places, numbers = lit.places(), pieces.of_pixels()
    levels = deviation.take(places)
    peaks = np.zeros(pieces.count, np.uint8)
    np.maximum.at(peaks, numbers, levels)

    def count(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, minlength=pieces.count)

    def step(places: np.ndarray, offset: int) -> np.ndarray:
        return distance(deviation.take(places), deviation.take(places + offset, mode="clip"))

    # A bright piece that stands apart may be half as sharp, since a mark may have been enlarged.
    apart = (peaks >= _BRIGHT_MARK) & ~pieces.holding(near.dilated(1))
    sharp = np.maximum(np.where(apart, _SHARP / 2, _SHARP) * peaks, _FAINTEST_MARK).astype(np.uint8)
    sharp_sides = count(numbers[np.maximum(step(places, -1), step(places, 1)) > sharp[numbers]])
    # A run that goes on from the end of the row before, or of the frame, is not counted again.
    runs = count(numbers[places - np.concatenate([places[-1:] - deviation.size, places[:-1]]) != 1])
    thick = lit.eroded(2).places()
    rough = thick[np.minimum(step(thick, 2), step(thick, 2 * lit.shape[1])) >= _LEAST_SPECKLE]
    speckled = count(numbers[places.searchsorted(rough)]) > np.maximum(
        pieces.sizes() / 10, _SMALLEST_SPECKLED
    )
    return pieces.chosen((sharp_sides > 0.6 * runs) & ~speckled)


def _frame_lines(deviation: np.ndarray, rim: Bits, inner: Bits) -> Bits:
    """The rows and columns in which the rim is a line of one level, such as a ruler's."""
    height, width = rim.shape
    rows, columns = rim.coordinates()
    places = rows * width + columns
    levels = deviation.take(places)
    along_rows = np.bincount(rows[(levels == deviation.take(places - 1)) & (columns > 0)], minlength=height)
    along_columns = np.bincount(
        columns[(levels == deviation.take(places - width)) & (rows > 0)], minlength=width
    )
    lines = Bits.empty(rim.shape)
    if (level_rows := along_rows > 0.7 * len(inner.columns())).any():
        lines |= Bits.of_rows(level_rows.nonzero()[0], rim.shape)
    if (level_columns := along_columns > 0.7 * np.count_nonzero(inner.widths())).any():
        lines |= Bits.of_columns(level_columns, rim.shape)
    return lines
