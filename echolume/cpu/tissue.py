"""The loops of `echolume.tissue` that NumPy is slow at."""

import numpy as np

from echolume.array_types import ByteArray, FloatArray, IntArray
from echolume.cpu.compile import kernel

_OUTSIDE = 255


@kernel(allocates=False)
def mix_luma(colour: ByteArray, grey: ByteArray) -> None:
    """Both are flat, and `colour` has three values for each of `grey`."""
    for at in range(len(grey)):
        red, green, blue = colour[3 * at], colour[3 * at + 1], colour[3 * at + 2]
        grey[at] = np.uint16(77 * red + 150 * green + 29 * blue + 128) >> 8


@kernel(allocates=False)
def take_chroma(grey: ByteArray, colour: ByteArray, places: IntArray, found: IntArray) -> None:
    """Fill three rows: grey, red less green, and blue less green. Places are clipped to the flat frame."""
    for at in range(len(places)):
        place = 0 if places[at] < 0 else places[at] if places[at] < len(grey) else len(grey) - 1
        green = np.intp(colour[place, 1])
        found[0, at] = grey[place]
        found[1, at] = np.intp(colour[place, 0]) - green
        found[2, at] = np.intp(colour[place, 2]) - green


@kernel(allocates=False, exact=True)
def find_lines(
    rows: FloatArray,
    ends: FloatArray,
    tried: IntArray,
    near: np.float32,
    least_slope: np.float32,
    leaning: np.float32,
    best: FloatArray,
) -> None:
    """Try the lines through two of the `tried` ends, which score the ends `near` them less those well beyond.

    `best` starts at minus infinity. Its rows get the score, row, end and slope of the best line, and of the
    best one that is steeper than `leaning`.
    """
    for first in range(len(tried)):
        row, end = rows[tried[first]], ends[tried[first]]
        for second in range(first + 1, len(tried)):
            slope = (ends[tried[second]] - end) / (rows[tried[second]] - row)
            if slope <= least_slope:
                continue
            score = np.int32(0)
            for at in range(len(rows)):
                beyond = ends[at] - end - slope * (rows[at] - row)
                score = np.int32(score + (abs(beyond) <= near) - (beyond > near + near))
            for kind in range(1 + (slope > leaning)):
                if score > best[kind, 0]:
                    best[kind, 0], best[kind, 1], best[kind, 2], best[kind, 3] = score, row, end, slope


@kernel(allocates=False)
def copy_tissue(
    grey: ByteArray, margin: ByteArray, background: np.uint8, none: np.int16, levels: IntArray
) -> None:
    """Copy the levels that lie at least their margin from the background. The others become `none`."""
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            level, least = grey[y, x], margin[y, x]
            deviation = np.uint8(level - background if level > background else background - level)
            counts = (deviation >= least) & (least != _OUTSIDE)
            levels[y, x] = np.int16(level) if counts else none


@kernel(allocates=False)
def measure_near(levels: IntArray, centres: IntArray, pitch: int, found: IntArray) -> None:
    """Fill five rows: the sum of the levels up to 4 pixels along both axes, then the steps, then the ridges.

    Steps and ridges are as in `echolume.tissue.samples.Crosses`. A negative centre has steps of -1.
    """
    for at in range(len(centres)):
        centre = centres[at]
        middle = levels[np.uintp(centre)]
        total = 0
        for axis in range(2):
            offset = 1 if axis else pitch
            for lag in range(1, 5):
                before = levels[np.uintp(centre - lag * offset)]
                after = levels[np.uintp(centre + lag * offset)]
                total += before + after
                if lag == 1:
                    found[1 + axis, at] = abs(middle - before) if middle >= 0 else -1
                if lag == 2:
                    found[3 + axis, at] = middle - (before if before > after else after)
        found[0, at] = total


@kernel(allocates=False)
def measure_bends(
    levels: IntArray, centres: IntArray, offsets: IntArray, bends: FloatArray, counts: IntArray
) -> None:
    """The size of the second difference for each offset and centre, or 0 if one of its levels is negative.

    For each offset, `counts` gains the number that had all three levels.
    """
    for at in range(len(centres)):
        centre = centres[at]
        middle = levels[np.uintp(centre)]
        for arm in range(len(offsets)):
            before, after = levels[np.uintp(centre - offsets[arm])], levels[np.uintp(centre + offsets[arm])]
            known = (middle | before | after) >= 0
            bends[arm, at] = abs(2 * middle - before - after) * known
            counts[arm] += known
