"""The loops with which `echolume.tissue` samples a scan. Frames are flat, and places index them."""

import numpy as np

from echolume.array_types import BoolArray, ByteArray, FloatArray, IntArray
from echolume.cpu.compile import kernel

_OUTSIDE = 255
_CLEAR_OF_COLOUR = 4  # Pixels.


@kernel(allocates=False)
def mix_luma(colour: ByteArray, grey: ByteArray) -> None:
    """`colour` has three values for each of `grey`."""
    for at in range(len(grey)):
        red, green, blue = colour[3 * at], colour[3 * at + 1], colour[3 * at + 2]
        grey[at] = np.uint16(77 * red + 150 * green + 29 * blue + 128) >> 8


@kernel(allocates=False)
def keep_inside(margin: ByteArray, places: IntArray, kept: IntArray) -> int:
    """Store and count the places that lie in the scan region."""
    count = 0
    for at in range(len(places)):
        kept[np.uintp(count)] = places[at]
        count += margin[np.uintp(places[at])] != _OUTSIDE
    return count


@kernel(allocates=False)
def take_colours(
    grey: ByteArray, colour: ByteArray, places: IntArray, background: int, found: IntArray, counts: IntArray
) -> int:
    """Store and count the pixels that stand out from the background, as in `echolume.tissue.tint.Colours`."""
    for at in range(len(places)):  # In a loop of their own, many reads are under way at once.
        place = np.uintp(places[at])
        green = np.intp(colour[place, 1])
        found[0, at], found[1, at], found[2, at] = (
            grey[place],
            colour[place, 0] - green,
            colour[place, 2] - green,
        )
    count = 0
    for at in range(len(places)):
        level, red, blue = np.uint8(found[0, at]), np.intp(found[1, at]), np.intp(found[2, at])
        found[0, count], found[1, count], found[2, count] = level, red, blue
        lit, length = abs(level - background) > 2, np.uintp(max(abs(red), abs(blue)))
        counts[0, level] += lit
        counts[1, level] += lit & (length <= 1)
        counts[2, length] += lit
        count += int(lit)
    return count


@kernel(allocates=False, exact=True)
def find_median_miss(
    chroma: IntArray, start: int, stop: int, red: float, blue: float, gate: int, counts: IntArray
) -> tuple[int, float, float]:
    """Count the colours from `start` to `stop` that lie within `gate` of a guess, and find their median miss.

    `counts` starts as zeros. It has two rows of 2 × `gate` + 3.
    """
    guesses = red, blue
    lowest = int(red) - gate - 1, int(blue) - gate - 1
    count = 0
    for at in range(start, stop):
        if abs(chroma[0, at] - red) <= gate and abs(chroma[1, at] - blue) <= gate:
            counts[0, chroma[0, at] - lowest[0]] += 1
            counts[1, chroma[1, at] - lowest[1]] += 1
            count += 1
    medians = 0.0, 0.0
    for axis in range(2):
        lower = upper = lowest[axis]
        passed = 0
        for at in range(counts.shape[1]):
            passed += counts[axis, at]
            lower += passed <= (count - 1) >> 1
            upper += passed <= count >> 1
        medians = medians[1], ((upper - guesses[axis]) + (lower - guesses[axis])) / 2
    return count, medians[0], medians[1]


@kernel(allocates=False)
def find_clear_of_colour(
    grey: ByteArray,
    colour: ByteArray,
    width: int,
    places: IntArray,
    curve: FloatArray,
    tolerance: np.float32,
    clear: BoolArray,
) -> None:
    """Tell for each place whether it has the curve's tint, as do four pixels around it."""
    offsets = 0, -1, 1, -width, width
    for at in range(len(places)):
        fits = True
        for arm in range(len(offsets)):
            place = np.uintp(min(max(places[at] + _CLEAR_OF_COLOUR * offsets[arm], 0), len(grey) - 1))
            green, usual = np.intp(colour[place, 1]), curve[grey[place]]
            red, blue = np.float32(colour[place, 0] - green), np.float32(colour[place, 2] - green)
            fits &= (abs(red - usual[0]) <= tolerance) & (abs(blue - usual[1]) <= tolerance)
        clear[at] = fits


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
def measure_near(levels: IntArray, pitch: int, centres: IntArray, sums: FloatArray, found: IntArray) -> None:
    """Sum the levels up to 4 pixels from each centre along both axes.

    A row of `found` gets the centre's level, and then what `echolume.tissue.grain.Crosses.hardness` counts.
    """
    for at in range(len(centres)):
        centre = centres[at]
        middle = found[at, 0] = levels[np.uintp(centre)]
        total = 0
        for axis in range(2):
            offset = 1 if axis else pitch
            for lag in range(1, 5):
                before = levels[np.uintp(centre - lag * offset)]
                after = levels[np.uintp(centre + lag * offset)]
                total += before + after
                if lag == 1:
                    found[at, 1 + axis] = abs(middle - before)
                if lag == 2:
                    found[at, 3 + axis] = middle - (before if before > after else after)
        sums[at] = total


@kernel(allocates=False)
def keep_bright(
    sums: FloatArray, least: int, found: IntArray, centres: IntArray, middles: IntArray, hardness: IntArray
) -> int:
    """Keep and count the centres whose sums reach `least`. Store their levels, and add to the histograms."""
    count = 0
    for at in range(len(centres)):
        if sums[at] >= least:
            centres[count], middles[count] = centres[at], found[at, 0]
            count += 1
            if found[at, 0] >= 0:
                for kind in range(4):
                    hardness[kind, np.uintp(255 + found[at, 1 + kind])] += 1
    return count


@kernel(allocates=False)
def measure_bends(
    levels: IntArray,
    centres: IntArray,
    middles: IntArray,
    offsets: IntArray,
    sums: IntArray,
    roots: FloatArray,
    counts: IntArray,
) -> None:
    """The root of the second difference's size for each offset and centre, or 0 if a level is negative.

    For each offset, `counts` gets the number that had all three levels. `sums` has room for each centre.
    """
    for arm in range(len(offsets)):
        offset = offsets[arm]
        for at in range(len(centres)):
            sums[at] = levels[np.uintp(centres[at] - offset)] + levels[np.uintp(centres[at] + offset)]
        count = np.int32(0)
        for at in range(len(centres)):
            known = (middles[at] | sums[at]) >= 0
            roots[arm, at] = np.sqrt(
                abs(np.float32(np.int16(2 * middles[at] - sums[at]))) * np.float32(known)
            )
            count = np.int32(count + known)
        counts[arm] = count
