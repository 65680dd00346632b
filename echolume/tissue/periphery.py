"""Widening the well-lit part of a scan to its very edge, and to its dark parts."""

from typing import NamedTuple

import numpy as np

from echolume.cpu.compile import read_only
from echolume.cpu.screen import BRIGHT_MARK, FAINTEST_MARK, count_repeats, find_marks
from echolume.tissue.bits import Bands, Bits, Pieces
from echolume.tissue.fan import whole_fan
from echolume.tissue.percentiles import histogram_percentile

_RIM = 3  # Pixels. The hull was eroded by one, and drawn round a scan without its thin parts.
_FIT = 4  # Pixels by which the fitted fan may be off.
_FAINTEST_ECHO = 3
_SMALLEST_SPECKLED = 32  # Pixels.
_RINGING = 4  # Pixels. Compression leaves ripples this far beyond a mark's border.


class DarkTissue(NamedTuple):
    enclosed: Bits  # Where the margin is lowered.
    margin: int  # What it is lowered to.
    echoing: Bits  # The pixels of the whole frame that then reach their margin.


def find_dark_tissue(echoing: Bits, deviation: np.ndarray, hull: Bits, noise: int) -> DarkTissue:
    """Lower the margin for dark tissue, where that cannot be the ringing of compression.

    Ringing is broken, lies outside the bright tissue, and is as strong around the hull as anywhere.
    """
    close = hull.dilated(3)
    ringing = 4 * int(histogram_percentile((close.dilated(3) - close).histogram(deviation), 90))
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
    close = near.dilated(1)
    could_be_drawn = Bits.at_least(deviation, FAINTEST_MARK)
    marks = _marks(could_be_drawn - near, deviation, close).dilated(2)
    by_marks = marks.dilated(_RINGING)
    deep = inner.eroded(_RIM)
    echoes = ((echoing - by_marks) & Bits.at_least(deviation, _FAINTEST_ECHO)).opened(1)
    fan = whole_fan(scan, echoes)
    rim = inner.dilated(_RIM) - inner
    core = fan.eroded(_FIT)
    beyond = fan - hull
    free = _without_frame_lines(~marks, deviation, rim & could_be_drawn, inner)
    # Where tissue shows the edge, it does so more exactly than the fitted fan.
    whole = inner.spread_within(inner | (rim | beyond) & echoing & free, _FIT)
    whole |= beyond & (core | ~close.dilated(_FIT - 3)) & free
    if marks.any():
        # A mark may reach into the rim. One that goes deeper is found in each frame, like any other ink.
        bright = by_marks & Bits.at_least(deviation, BRIGHT_MARK)
        whole -= (bright - (bright & deep).dilated(2 * _RIM)).dilated(1) - deep
    is_one_frame = least is deviation
    if not _is_one_scan(fan, scan) or not (
        is_one_frame or _keeps_shape((fan & scan) - core, deviation, least)
    ):
        return whole, Bits.empty(fan.shape)
    # Where the scan reaches its outline, that may be its true edge, across which nothing must spread.
    shallow = ~deep
    return whole, core - (marks | (scan & shallow).dilated(2 * _FIT) & shallow)


def _is_one_scan(fan: Bits, scan: Bits) -> bool:
    """A fan that is fitted round two scans side by side starts with the gap between them."""
    _, _, widths, columns = fan.extent()
    if not len(columns):
        return False
    middle = int(columns[0] + columns[-1]) // 2
    rows = fan.column(middle).nonzero()[0]
    first, last = rows[: len(rows) // 6], rows[len(rows) - len(rows) // 6 :]
    narrower = first if widths[first].sum() <= widths[last].sum() else last
    return bool(np.count_nonzero(scan.column(middle)[narrower]))


def _keeps_shape(edge: Bits, deviation: np.ndarray, least: np.ndarray) -> bool:
    """Where much of a bright edge vanishes in some frame, the scan has changed its shape."""
    lasting = Bits.at_least(least, Bands(read_only(deviation // 16), 1))
    vanishing = (edge & Bits.at_least(deviation, 2 * FAINTEST_MARK)) - lasting
    return vanishing.extent().area <= edge.extent().area / 4


def _marks(lit: Bits, deviation: np.ndarray, close: Bits) -> Bits:
    """Lettering, ticks and symbols beside the scan: pieces with sharp sides, and with no speckle in them."""
    if not lit.any():
        return lit
    pieces = Pieces(lit)
    counts = np.zeros((pieces.count, 4), np.intp)
    frame = read_only(deviation).ravel(), lit.shape[1], lit.eroded(2).rows()
    find_marks(*pieces.spans, pieces.numbers, *frame, pieces.holding(close), counts)
    _, sharp_sides, runs, rough = counts.T
    return pieces.chosen(
        (sharp_sides > 0.6 * runs) & (rough <= np.maximum(pieces.sizes // 10, _SMALLEST_SPECKLED))
    )


def _without_frame_lines(mask: Bits, deviation: np.ndarray, rim: Bits, inner: Bits) -> Bits:
    """Drop the rows and columns in which the rim is a line of one level, such as a ruler's."""
    along_rows, along_columns = (np.zeros(side, np.intp) for side in rim.shape)
    count_repeats(*rim.spans(), read_only(deviation), along_rows, along_columns)
    extent = inner.extent()
    if np.count_nonzero(level_rows := along_rows > int(0.7 * len(extent.columns))):
        mask = mask.without_rows(level_rows)
    if np.count_nonzero(level_columns := along_columns > int(0.7 * len(extent.ends.rows))):
        mask -= Bits.of_columns(level_columns, rim.shape)
    return mask
