"""The loops of `echolume.tissue` that NumPy is slow at."""

import numpy as np

from echolume.array_types import ByteArray, FloatArray, IntArray
from echolume.cpu.compile import kernel

_OUTSIDE = 255
_FAR = np.float32(1e30)


@kernel()
def mix_luma(colour: ByteArray, grey: ByteArray) -> None:
    """Both are flat, and `colour` has three values for each of `grey`."""
    for at in range(len(grey)):
        grey[at] = (
            np.uint16(77 * colour[3 * at] + 150 * colour[3 * at + 1] + 29 * colour[3 * at + 2] + 128) >> 8
        )


@kernel()
def find_corners(rows: IntArray, ends: IntArray, corners: IntArray) -> int:
    """Store which of the rows' left ends are corners of their convex hull, and return how many are."""
    count = 0
    for point in range(len(rows)):
        while count >= 2:
            first, last = corners[count - 2], corners[count - 1]
            reached = (ends[last] - ends[first]) * (rows[point] - rows[first])
            if reached < (ends[point] - ends[first]) * (rows[last] - rows[first]):
                break
            count -= 1
        corners[count] = point
        count += 1
    return count


@kernel()
def score_lines(
    rows: FloatArray, ends: FloatArray, through: IntArray, slopes: FloatArray, near: float, scores: IntArray
) -> None:
    """For lines through some of the ends: the ends within `near`, less those over twice that to the right."""
    for line in range(len(slopes)):
        row, end, slope = rows[through[line]], ends[through[line]], slopes[line]
        score = np.int32(0)
        for at in range(len(rows)):
            rise = slope * (rows[at] - row)
            # The test keeps the product from being fused with the sum, so that every processor rounds alike.
            beyond = ends[at] - end - (rise if rise < _FAR else _FAR)
            score = np.int32(score + (abs(beyond) <= near) - (beyond > near + near))
        scores[line] = score


@kernel()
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


@kernel()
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
                before, after = (
                    levels[np.uintp(centre - lag * offset)],
                    levels[np.uintp(centre + lag * offset)],
                )
                total += before + after
                if lag == 1:
                    found[1 + axis, at] = abs(middle - before) if middle >= 0 else -1
                if lag == 2:
                    found[3 + axis, at] = middle - (before if before > after else after)
        found[0, at] = total


@kernel()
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
