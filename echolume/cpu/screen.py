"""The loops with which `echolume.tissue` tells a scan from the rest of a scanner's screen."""

import numpy as np

from echolume.array_types import BoolArray, ByteArray, IntArray
from echolume.cpu.compile import kernel

RUN, RUN_STEP = 16, 4  # The border is judged in runs of this many pixels, which start this far apart.
LIT, SOFT, SPECKLED = 1, 2, 4  # What a cell may be.
SMALLEST_CELL, CELL_SUMS = 3, 7
FAINTEST_MARK, BRIGHT_MARK = 32, 128
_WELL_LIT = 8
_HARD_STEP = 96
_LEAST_SPECKLE = 3  # Grey levels, over two pixels.
_SHARP = 0.45  # A mark rises by this share of its level from one column to the next.


@kernel(allocates=False, exact=True)
def count_quiet_levels(border: ByteArray, level: int, tolerance: int, counts: IntArray) -> int:
    """Count the quiet runs whose mean is near `level`, and add their distances from it to a histogram."""
    runs = 0
    for run in range((len(border) - RUN) // RUN_STEP + 1):
        start = run * RUN_STEP
        low = high = total = previous = np.intp(border[start])
        steps = np.intp(0)
        for at in range(1, RUN):
            value = np.intp(border[start + at])
            low, high = min(low, value), max(high, value)
            total += value
            steps += abs(value - previous)
            previous = value
        span, mean = high - low, total / RUN
        # An analogue grabber's noise is faint and uncorrelated. Dark tissue is as faint, but smooth.
        noisy = (span <= 24) & (mean <= 32) & (steps / (RUN - 1) >= span / 4.5)
        if ((span <= 8) | noisy) & (abs(mean - level) <= tolerance + span / 4):
            runs += 1
            for at in range(RUN if span else 1):
                counts[abs(border[start + at] - level)] += 1 if span else RUN
    return runs


@kernel(allocates=False)
def classify_cells(
    frame: ByteArray,
    beside: ByteArray,
    lag: int,
    deviation: ByteArray,
    least: ByteArray,
    noise: int,
    cell: int,
    limits: IntArray,
    columns: IntArray,
    sums: IntArray,
    kinds: ByteArray,
    brightness: IntArray,
) -> None:
    """Add LIT, SOFT and SPECKLED to the cells' `kinds`, and store their sums of `least` as `brightness`.

    `beside` is the frame moved right by `lag`. `columns` starts as zeros. It and `sums` are flat, and
    have room for CELL_SUMS rows and a cell. See `echolume.tissue.speckle_cells` for the limits.
    """
    width = frame.shape[1]
    least_step, least_lit = np.uint8(noise >> 1), np.uint8(noise)
    some, most, nearly_all, well_lit, few, area, dark = limits
    for band in range(len(kinds)):
        for y in range(band * cell, (band + 1) * cell):
            for x in range(width):
                level, above, left = frame[y, x], frame[y - lag, x], beside[y, x]
                down = np.uint8(level - above if level > above else above - level)
                across = np.uint8(level - left if level > left else left - level)
                columns[x] += down > least_step
                columns[np.uintp(width + x)] += across > least_step
                columns[np.uintp(2 * width + x)] += (down >= _HARD_STEP) | (across >= _HARD_STEP)
                columns[np.uintp(3 * width + x)] += deviation[y, x] > least_lit
                columns[np.uintp(4 * width + x)] += deviation[y, x] > np.uint8(least_lit + _WELL_LIT)
                columns[np.uintp(5 * width + x)] += level
                columns[np.uintp(6 * width + x)] += least[y, x]
        # It is quicker to treat every column as a cell's first than to pick those that are.
        for at in range(CELL_SUMS * width):
            sums[at] = columns[at] + columns[at + 1] + columns[at + 2]
        for offset in range(SMALLEST_CELL, cell):
            for at in range(CELL_SUMS * width):
                sums[at] += columns[np.uintp(at + offset)]
        for x in range(width):
            downs, acrosses = sums[x], sums[np.uintp(width + x)]
            hard, lit = sums[np.uintp(2 * width + x)], sums[np.uintp(3 * width + x)]
            gentle = (downs >= some) & (acrosses >= some) & (hard <= few) & (lit >= most)
            # Bright speckle that is a pixel wide has hard steps too, but neither gaps nor level strokes.
            harsh = (
                (downs >= nearly_all) & (acrosses >= nearly_all) & (sums[np.uintp(4 * width + x)] >= well_lit)
            )
            varied_or_dark = (downs >= some) | (acrosses >= some) | (sums[np.uintp(5 * width + x)] <= dark)
            soft = varied_or_dark & (hard == 0) & (lit == area)
            sums[x] = LIT * (lit >= most) + SOFT * soft + SPECKLED * (gentle | harsh)
        band_kinds, band_brightness = kinds[band], brightness[band]
        for x in range(len(band_kinds)):
            first = np.uintp(x * cell)
            band_kinds[x] |= sums[first]
            band_brightness[x] = sums[first + np.uintp(6 * width)]
        for at in range(len(columns)):
            columns[at] = 0


@kernel(allocates=False, exact=True)
def find_marks(
    rows: IntArray,
    starts: IntArray,
    stops: IntArray,
    numbers: IntArray,
    levels: ByteArray,
    width: int,
    thick: IntArray,
    close: BoolArray,
    counts: IntArray,
) -> None:
    """Measure numbered pieces of the flat `levels`. `thick` has bits, and `close` a flag for each piece.

    `counts` starts as zeros. A piece's row gets its peak, sharp sides, runs and rough pixels.
    """
    for span in range(len(rows)):
        peak = counts[numbers[span], 0]
        for place in range(rows[span] * width + starts[span], rows[span] * width + stops[span]):
            peak = max(peak, np.intp(levels[np.uintp(place)]))
        counts[numbers[span], 0] = peak
    last = len(levels) - 1
    ended = rows[-1] * width + stops[-1] - len(levels)
    for span in range(len(rows)):
        piece, y = counts[numbers[span]], rows[span]
        # A bright piece that stands apart may be half as sharp, since a mark may have been enlarged.
        share = _SHARP if close[numbers[span]] | (piece[0] < BRIGHT_MARK) else _SHARP / 2
        sharp = max(np.intp(share * piece[0]), FAINTEST_MARK)
        sides = rough = 0
        for x in range(starts[span], stops[span]):
            place = y * width + x
            level = np.intp(levels[place])
            before, after = abs(levels[max(place - 1, 0)] - level), abs(levels[min(place + 1, last)] - level)
            sides += max(before, after) > sharp
            if thick[y, x >> 6] >> np.uint64(x & 63) & np.uint64(1):
                across = abs(levels[min(place + 2, last)] - level)
                down = abs(levels[min(place + 2 * width, last)] - level)
                rough += min(across, down) >= _LEAST_SPECKLE
        piece[1] += sides
        # A run that goes on from the end of the row before, or of the frame, is not counted again.
        piece[2] += y * width + starts[span] != ended
        piece[3] += rough
        ended = y * width + stops[span]


@kernel(allocates=False)
def count_repeats(
    rows: IntArray,
    starts: IntArray,
    stops: IntArray,
    levels: ByteArray,
    in_rows: IntArray,
    in_columns: IntArray,
) -> None:
    """Count each row's pixels that equal the one before, and each column's that equal the one above."""
    for span in range(len(rows)):
        y = rows[span]
        for x in range(starts[span], stops[span]):
            in_rows[y] += (levels[y, x] == levels[y, x - 1]) & (x > 0)
            in_columns[x] += (levels[y, x] == levels[y - 1, x]) & (y > 0)
