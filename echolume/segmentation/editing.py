"""The brush and the scissors. Positions are (k, j, i), with voxels' centres at whole numbers."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.formats.segmentation import bounding_box
from echolume.formats.volume import Box, VolumeHeader
from echolume.segmentation.boxes import box_between, placed_in, shape_of, slabs, starts_of

_OUTLINE_SAMPLES = 2048  # Along the longer side of an outline in a view, which is finer than a screen.
_Span = tuple[np.ndarray, np.ndarray]  # For each row of voxels, the least and the greatest i.


def brush(
    header: VolumeHeader, start: ArrayLike, end: ArrayLike, radius: float, *, flat_axis: int | None = None
) -> tuple[Box, np.ndarray]:
    """Return a box, and a mask of the voxels in it that a round brush covers on a straight stroke.

    Those are the voxels whose centres are within `radius` millimetres of the stroke, and those that it passes
    through. With `flat_axis`, only the slice along that array axis which holds `start` is painted.

    Examples
    --------
    >>> header = VolumeHeader(name="cube", shape=(9, 9, 9), dtype=np.dtype("u1"))
    >>> box, mask = brush(header, (4, 4, 4), (4, 4, 4), 1.1)
    >>> int(mask.sum())
    7
    """
    ends = np.array([start, end], float)
    if ends.shape != (2, 3) or not np.isfinite(ends).all() or not 0 <= radius < math.inf:
        raise InputError("a stroke needs two positions (k, j, i), and a radius of zero or more")
    steps = header.affine[:3, 2::-1]  # A column for each array axis.
    reach = np.maximum(radius * np.linalg.norm(np.linalg.inv(steps), axis=1), 0.5)
    if flat_axis is not None:
        ends[:, flat_axis] = np.floor(ends[0, flat_axis] + 0.5)
        reach[flat_axis] = 0
    first = np.clip(np.floor(ends.min(axis=0) - reach), 0, header.shape)
    box = box_between(first, np.clip(np.ceil(ends.max(axis=0) + reach) + 1, 0, header.shape))
    ends -= first
    shape = shape_of(box)
    low, high = _stroke_span(shape, steps, ends, radius)
    columns = np.arange(shape[2], dtype=np.float64)
    mask = (columns >= low[..., None]) & (columns <= high[..., None])
    mask[tuple(_voxels_along(ends, shape).T)] = True
    return box, mask


def _stroke_span(shape: Sequence[int], steps: np.ndarray, ends: np.ndarray, radius: float) -> _Span:
    """A stroke is two balls and a cylinder. It is convex, so it covers one run of voxels in each row."""
    k, j = np.ogrid[: shape[0], : shape[1]]
    origins = k[..., None] * steps[:, 0] + j[..., None] * steps[:, 1] - steps @ ends[0]
    step = steps[:, 2]
    stroke = steps @ (ends[1] - ends[0])
    spans = [_span_within(origins, step, radius), _span_within(origins - stroke, step, radius)]
    if length := np.linalg.norm(stroke):
        unit = stroke / length
        along = (origins @ unit)[..., None]
        beside = _span_within(origins - along * unit, step - (step @ unit) * unit, radius)
        between = _span_within(along - length / 2, np.array([step @ unit]), float(length) / 2)
        spans.append((np.maximum(beside[0], between[0]), np.minimum(beside[1], between[1])))
    lows, highs = np.moveaxis(np.array(spans), 1, 0)
    hit = lows <= highs
    return lows.min(axis=0, where=hit, initial=np.inf), highs.max(axis=0, where=hit, initial=-np.inf)


def _span_within(origins: np.ndarray, step: np.ndarray, radius: float) -> _Span:
    """Solve |origin + i step| ≤ radius for i. Without a solution, the least exceeds the greatest."""
    radius *= 1 + 1e-9  # Or rounding would decide about centres that lie on the edge.
    squared = step @ step
    if squared <= (1e-12 * radius) ** 2:
        half = np.where((origins**2).sum(axis=-1) <= radius**2, np.inf, -np.inf)
        return -half, half
    middle = -(origins @ step) / squared
    room = radius**2 - ((origins + middle[..., None] * step) ** 2).sum(axis=-1)
    half = np.where(room >= 0, np.sqrt(np.abs(room) / squared), -np.inf)
    return middle - half, middle + half


def _voxels_along(ends: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Return the voxels of a grid that a line passes through."""
    line = ends[1] - ends[0]
    crossings = [
        (np.arange(side + 1) - 0.5 - ends[0, n]) / line[n] for n, side in enumerate(shape) if line[n]
    ]
    times = np.unique(np.clip(np.concatenate([[0, 1], *crossings]), 0, 1))
    voxels = np.floor(ends[0] + (times[:-1] + times[1:])[:, None] / 2 * line + 0.5)
    return voxels[((voxels >= 0) & (voxels < shape)).all(axis=1)].astype(int)


def scissors(
    mask: np.ndarray, outline: ArrayLike, axis: int, *, outside: bool = False, index: int | None = None
) -> np.ndarray:
    """Return a mask without the voxels whose centres lie inside an outline on its slices, or `outside` it.

    Parameters
    ----------
    mask : a 3D array.
    outline : three or more corners (row, column) on the slices along the array axis `axis`.
    index : the one slice to cut. By default, all are cut.
    """
    rows, columns = (side for n, side in enumerate(mask.shape) if n != axis)
    spared = _enclosed(_checked(outline), rows, columns) == outside
    result = mask.astype(bool)
    stack = np.moveaxis(result, axis, 0)
    stack[slice(None) if index is None else index] &= spared
    return result


def scissors_in_view(
    mask: np.ndarray, outline: ArrayLike, projection: np.ndarray, *, outside: bool = False
) -> np.ndarray:
    """Return a mask without the voxels whose centres are seen inside an outline, or `outside` it.

    Parameters
    ----------
    mask : a 3D array.
    outline : three or more corners (x, y) in the view.
    projection : a 4 × 4 matrix from (i, j, k, 1) to (x w, y w, depth, w). Where w is not positive, a voxel is
        behind the eye, and so outside.
    """
    corners = _checked(outline)
    least = corners.min(axis=0)
    scale = _OUTLINE_SAMPLES / (np.ptp(corners, axis=0).max() or 1)
    corners = (corners - least) * scale + 1  # The first and the last samples lie outside the outline.
    limits = np.ceil(corners.max(axis=0)).astype(int) + 1
    enclosed = _enclosed(corners, *(limits + 1).tolist())
    result = mask.astype(bool)
    for slab in slabs(mask.shape):
        if tight := bounding_box(result[slab]):
            box = placed_in(slab, tight)
            found = np.nonzero(result[box])
            k, j, i = (indices + first for indices, first in zip(found, starts_of(box), strict=True))
            x, y, w = (row[0] * i + row[1] * j + row[2] * k + row[3] for row in projection[[0, 1, 3]])
            in_front = w > 0
            w[~in_front] = 1
            samples = tuple(
                np.clip((place / w - least[n]) * scale + 1.5, 0, limits[n]).astype(int)
                for n, place in enumerate((x, y))
            )
            result[box][found] = (enclosed[samples] & in_front) == outside
    return result


def _checked(outline: ArrayLike) -> np.ndarray:
    corners = np.array(outline, float)
    if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < 3 or not np.isfinite(corners).all():
        raise InputError("an outline is three or more corners, each of two numbers")
    return corners


def _enclosed(corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Fill an outline by the even-odd rule. scikit-image's `polygon` takes seconds for a freehand one."""
    crossings = np.zeros((rows, columns + 1), bool)
    for (row, column), (next_row, next_column) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        crossed = np.arange(*np.clip(np.ceil(sorted((row, next_row))), 0, rows).astype(int))
        if len(crossed):
            places = column + (crossed - row) * (next_column - column) / (next_row - row)
            crossings[crossed, np.clip(np.ceil(places), 0, columns).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
