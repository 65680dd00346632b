"""Widening the well-lit part of a scan to its very edge, and to its dark parts."""

import numpy as np

from support.tissue_reference.fan import whole_fan
from support.tissue_reference.morphology import dilated, distance, eroded, labelled, opened

_RIM = 3  # Pixels. The hull was eroded by one, and drawn round a scan without its thin parts.
_FIT = 4  # Pixels by which the fitted fan may be off.
_FAINTEST_ECHO, _FAINTEST_MARK, _BRIGHT_MARK = 3, 32, 128
_LEAST_SPECKLE = 3  # Grey levels, over two pixels.
_SMALLEST_SPECKLED = 32  # Pixels.
_RINGING = 4  # Pixels. Compression leaves ripples this far beyond a mark's border.
_SHARP = 0.45  # A mark rises by this share of its level from one column to the next.


def lowered_margin(margin: np.ndarray, deviation: np.ndarray, hull: np.ndarray, noise: int) -> np.ndarray:
    """The margin, but low enough for dark tissue where that cannot be the ringing of compression.

    Ringing is broken, lies outside the bright tissue, and is as strong around the hull as anywhere.
    """
    close = dilated(hull, 3)
    around = deviation.take(np.flatnonzero(dilated(close, 3) & ~close))
    ringing = 4 * int(np.percentile(around, 90)) if len(around) else 0
    faintest = min(max(ringing, noise + 1), 255)
    enclosed = eroded(deviation >= faintest, 2) | eroded(dilated(deviation >= margin, 1), 1)
    return np.where(enclosed, np.minimum(margin, faintest), margin)


def add_periphery(
    inner: np.ndarray,
    scan: np.ndarray,
    hull: np.ndarray,
    deviation: np.ndarray,
    least: np.ndarray,
    margin: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The whole scan, and the part of it in which black is tissue rather than background.

    `inner` is `hull` without the probe's face, `scan` is the lit tissue, and `deviation` and `least` are each
    pixel's greatest and least distance from the background.
    """
    marks = dilated(_marks(deviation, dilated(scan, 2)), 2)
    by_marks = dilated(marks, _RINGING)
    deep = eroded(inner, _RIM)
    echoes = opened((deviation >= np.maximum(margin, _FAINTEST_ECHO)) & ~by_marks, 1)
    fan = whole_fan(scan, echoes)
    rim = dilated(inner, _RIM) & ~inner
    core = eroded(fan, _FIT)
    beyond = fan & ~hull
    drawn = marks | _frame_lines(deviation, rim, inner)
    # Where tissue shows the edge, it does so more exactly than the fitted fan.
    lit = (rim | beyond) & (deviation >= margin) & ~drawn
    whole = inner
    for _ in range(_FIT):
        whole = whole | dilated(whole, 1) & lit
    whole |= beyond & (core | ~dilated(scan, _FIT)) & ~drawn
    # A mark may reach into the rim. One that goes deeper is found in each frame, like any other ink.
    bright = by_marks & (deviation >= _BRIGHT_MARK)
    whole &= deep | ~dilated(bright & ~dilated(bright & deep, 2 * _RIM), 1)
    if not _is_one_scan(fan, scan) or _has_changed_shape(fan & ~core & scan, deviation, least):
        return whole, np.zeros_like(fan)
    # Where the scan reaches its outline, that may be its true edge, across which nothing must spread.
    return whole, core & ~marks & (deep | ~dilated(scan & ~deep, 2 * _FIT))


def _is_one_scan(fan: np.ndarray, scan: np.ndarray) -> bool:
    """A fan that is fitted round two scans side by side starts with the gap between them."""
    columns = np.flatnonzero(fan.any(axis=0))
    if not len(columns):
        return False
    middle = (columns[0] + columns[-1]) // 2
    rows = np.flatnonzero(fan[:, middle])
    ends = rows[: len(rows) // 6], rows[::-1][: len(rows) // 6]
    narrower = min(ends, key=lambda end: np.count_nonzero(fan[end]))
    return bool(scan[narrower, middle].any())


def _has_changed_shape(edge: np.ndarray, deviation: np.ndarray, least: np.ndarray) -> bool:
    """Where much of a bright edge vanishes in some frame, the scan has changed its shape."""
    brightest, darkest = deviation[edge], least[edge]
    vanishing = (brightest >= 2 * _FAINTEST_MARK) & (darkest < brightest // 16)
    return bool(np.count_nonzero(vanishing) > len(brightest) / 4)


def _marks(deviation: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Lettering, ticks and symbols beside the scan: pieces with sharp sides, and with no speckle in them."""
    lit = (deviation >= _FAINTEST_MARK) & ~near
    places = np.flatnonzero(lit)
    pieces = labelled(lit).take(places)
    levels = deviation.take(places)
    peaks = np.zeros(pieces.max(initial=0) + 1, np.uint8)
    np.maximum.at(peaks, pieces, levels)

    def count(pixels: np.ndarray) -> np.ndarray:
        return np.bincount(pieces, pixels, len(peaks))

    def step(offset: int) -> np.ndarray:
        return distance(levels, deviation.take(places + offset, mode="clip"))

    steps = np.maximum(step(-1), step(1))
    runs = count(~lit.take(places - 1))
    # A bright piece that stands apart may be half as sharp, since a mark may have been enlarged.
    apart = peaks >= _BRIGHT_MARK
    apart[pieces[dilated(near, 1).take(places)]] = False
    sharp = np.maximum(np.where(apart, _SHARP / 2, _SHARP) * peaks, _FAINTEST_MARK)
    rough = eroded(lit, 2).take(places) & (
        np.minimum(step(2), step(2 * deviation.shape[1])) >= _LEAST_SPECKLE
    )
    speckled = count(rough) > np.maximum(np.bincount(pieces, minlength=len(peaks)) / 10, _SMALLEST_SPECKLED)
    lit.flat[places] = ((count(steps > sharp[pieces]) > 0.6 * runs) & ~speckled)[pieces]
    return lit


def _frame_lines(deviation: np.ndarray, rim: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The rows and columns in which the rim is a line of one level, such as a ruler's."""
    drawn = rim & (deviation >= _FAINTEST_MARK)
    rows = (drawn[:, 1:] & (deviation[:, 1:] == deviation[:, :-1])).sum(axis=1) > 0.7 * inner.any(
        axis=0
    ).sum()
    columns = (drawn[1:] & (deviation[1:] == deviation[:-1])).sum(axis=0) > 0.7 * inner.any(axis=1).sum()
    return rows[:, None] | columns
