"""Morphology with square windows, on arrays. Done with plain slices, it is many times quicker than SciPy's.

For a long series of steps on masks of one shape, `echolume.tissue.bits` is quicker still.
"""

from collections.abc import Iterator

import numpy as np


def dilated(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest value within `reach` along both axes. No value is negative."""
    height, width = values.shape
    # With a gap between the rows, they can be shifted as one long line, which is quicker.
    padded = np.zeros((height, width + reach), values.dtype)
    padded[:, :width] = values
    line, spare = padded.ravel(), np.empty(padded.size, values.dtype)
    for pitch in (1, width + reach):
        covered = 0
        while covered < reach:
            stride = min(covered + 1, reach - covered)
            shift = stride * pitch
            spare[:shift] = line[:shift]
            np.maximum(line[shift:], line[:-shift], out=spare[shift:])
            np.maximum(spare[:-shift], line[shift:], out=spare[:-shift])
            line, spare = spare, line
            covered += stride
    return np.ascontiguousarray(line.reshape(padded.shape)[:, :width])


def eroded(mask: np.ndarray, reach: int) -> np.ndarray:
    """Erode by `reach` pixels. The frame's own border does not erode the mask."""
    return ~dilated(~mask, reach)


def opened(mask: np.ndarray, reach: int) -> np.ndarray:
    """The mask without the parts that are narrower than 2 × `reach` + 1."""
    return dilated(eroded(mask, reach), reach)


def labelled(mask: np.ndarray) -> np.ndarray:
    """Number the connected components from 1 up."""
    from scipy import ndimage

    return ndimage.label(mask)[0]


def connected_to(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected components of the mask that hold a seed."""
    numbers = labelled(mask)
    wanted = np.zeros(numbers.max() + 1, bool)
    wanted[numbers[seeds & mask]] = True
    return wanted.take(numbers)


def components_of(mask: np.ndarray, border: int = 0) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    """Each connected component's box, with a border, and its pixels within that box."""
    from scipy import ndimage

    numbers = labelled(mask)
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        around = tuple(slice(max(side.start - border, 0), side.stop + border) for side in box)
        yield around, numbers[around] == number


def convex_hull(mask: np.ndarray) -> np.ndarray:
    from echolume.tissue.bits import Bits  # It loads Numba.

    return Bits.of(mask).convex_hull().pixels()


def cell_sums(values: np.ndarray, cell: int) -> np.ndarray:
    """Totals of bytes or booleans over whole squares of `cell` pixels."""
    rows, columns = values.shape[0] // cell, values.shape[1] // cell
    total = np.min_scalar_type(cell**2 * (1 if values.dtype == bool else 255))
    bands = values[: rows * cell].view(np.uint8).reshape(rows, cell, -1).sum(axis=1, dtype=total)
    # Adding the neighbours of every pixel is quicker than adding those of every cell's first.
    line = bands.ravel()
    sums = line.copy()
    for offset in range(1, cell):
        sums[:-offset] += line[offset:]
    return sums.reshape(bands.shape)[:, : columns * cell : cell].copy()
