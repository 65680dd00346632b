"""Operations on masks and levels, by SciPy."""

import numpy as np
from scipy import ndimage, spatial


def distance(first, second):
    return np.abs(first.astype(np.int16) - second).astype(np.uint8)


def dilated(values, reach):
    return ndimage.maximum_filter(values, 2 * reach + 1, mode="nearest")


def eroded(mask, reach):
    return ndimage.minimum_filter(mask, 2 * reach + 1, mode="nearest")


def opened(mask, reach):
    return dilated(eroded(mask, reach), reach)


def labelled(mask):
    return ndimage.label(mask)[0]


def connected_to(mask, seeds):
    numbers = labelled(mask)
    return np.isin(numbers, numbers[seeds & mask])


def components_of(mask, border=0):
    numbers = labelled(mask)
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        around = tuple(slice(max(side.start - border, 0), side.stop + border) for side in box)
        yield around, numbers[around] == number


def convex_hull(mask):
    """The pixels whose centres lie in the hull of the mask's centres."""
    if not mask.any():
        return mask
    # Each point becomes a tiny square, so that the hull is never flat.
    points = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    corners = points[:, None] + 1e-5 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    hull = np.ones_like(mask)
    for down, across, offset in spatial.ConvexHull(corners.reshape(-1, 2)).equations:
        hull &= across * columns <= -offset - down * rows
    return hull


def cell_sums(values, cell):
    rows, columns = values.shape[0] // cell, values.shape[1] // cell
    return values[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).sum((1, 3), np.int32)


def to_pixels(cells, cell, shape):
    pixels = cells.repeat(cell, 0).repeat(cell, 1)
    return np.pad(pixels, [(0, side % cell) for side in shape], "edge")
