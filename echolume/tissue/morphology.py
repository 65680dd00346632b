"""Morphology with square windows. Done with plain slices, it is many times quicker than SciPy's."""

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
    from scipy.spatial import ConvexHull

    rows = np.flatnonzero(mask.any(axis=1))
    hull = np.zeros(mask.shape, bool)
    if len(rows) == 0:
        return hull
    height, width = mask.shape
    spanned = np.arange(rows[0], rows[-1] + 1)
    columns = np.arange(width, dtype=np.int16)
    sides = []
    for part in (mask[rows], mask[rows, ::-1]):
        # Two points past the far side leave only this side's corners, and keep the hull from being flat.
        far = [(rows[0] - 0.25, 4 * width * height), (rows[-1] + 0.25, 4 * width * height)]
        points = np.vstack([np.column_stack([rows, part.argmax(axis=1)]), far])
        corners = points[np.sort(ConvexHull(points).vertices)[:-2]]
        sides.append(np.ceil(np.interp(spanned, *corners.T) - 1e-6).astype(np.int16)[:, None])
    hull[spanned] = (columns >= sides[0]) & (columns < width - sides[1])
    return hull


def cell_sums(values: np.ndarray, cell: int) -> np.ndarray:
    """Totals over whole squares of `cell` pixels."""
    rows, columns = values.shape[0] // cell, values.shape[1] // cell
    bands = values[: rows * cell, : columns * cell].reshape(rows, cell, -1).sum(axis=1, dtype=np.uint16)
    return sum((bands[:, offset::cell] for offset in range(cell)), np.zeros((rows, columns), np.int32))


def to_pixels(cells: np.ndarray, cell: int, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `cell_sums`. The last cells also cover what is left over."""
    for axis in (1, 0):
        counts = np.full(cells.shape[axis], cell)
        counts[-1] += shape[axis] % cell
        cells = cells.repeat(counts, axis)
    return cells
