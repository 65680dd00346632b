"""Plane geometry on arrays of (x, y) points."""

import itertools
import math

import numpy as np


def edges(corners: np.ndarray) -> np.ndarray:
    return np.roll(corners, -1, axis=0) - corners


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def enclosed_area(corners: np.ndarray) -> float:
    return abs(float(cross(corners - corners[0], edges(corners)).sum())) / 2


def crosses_itself(corners: np.ndarray) -> bool:
    """Return whether two edges that are not neighbours cross or touch, as in a figure of eight."""
    starts = corners[edges(corners).any(axis=1)]  # A repeated corner makes no edge.
    ends = np.roll(starts, -1, axis=0)
    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    for edge, (a, b) in enumerate(zip(starts[:-2], ends, strict=False)):
        later = slice(edge + 2, None if edge else -1)
        near = ((low[later] <= high[edge]) & (high[later] >= low[edge])).all(axis=1)
        if near.any():
            c, d = starts[later][near], ends[later][near]
            straddle = cross(b - a, c - a) * cross(b - a, d - a) <= 0
            if (straddle & (cross(d - c, a - c) * cross(d - c, b - c) <= 0)).any():
                return True
    return False


def fill_polygon(corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Return the pixels whose centres are inside by the even-odd rule, or on a left or top edge."""
    flips = np.zeros((rows, columns + 1), bool)
    for ends in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        (x0, y0), (x1, y1) = sorted(ends, key=lambda point: point[1])
        y = np.arange(max(math.ceil(y0), 0), min(math.ceil(y1), rows))
        x = np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        flips[y, x.clip(0, columns).astype(int)] ^= True
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def ellipse_circumference(major: float, minor: float) -> float:
    """Return the circumference from the semi-axes, exact to rounding, by the arithmetic-geometric mean."""
    if minor <= 1e-9 * major:
        return 4 * major
    total = (major**2 + minor**2) / 2
    for step in range(9):
        total -= 2**step * ((major - minor) / 2) ** 2
        major, minor = (major + minor) / 2, math.sqrt(major * minor)
    return 2 * math.pi * total / major


def nearest_segment(path: np.ndarray, point: np.ndarray) -> tuple[int, float]:
    """Return the index of an open path's segment that is nearest to a point, and its distance."""
    along = np.diff(path, axis=0)
    offset = point - path[:-1]
    fraction = (offset * along).sum(axis=1) / np.maximum(np.square(along).sum(axis=1), 1e-30)
    gaps = np.hypot(*(offset - fraction.clip(0, 1)[:, None] * along).T)
    return int(gaps.argmin()), float(gaps.min())


def simplified(path: np.ndarray, tolerance: float) -> np.ndarray:
    """Return which points keep an open path within `tolerance`, by Douglas and Peucker's method.

    Its highest and lowest points are always kept.
    """
    kept = np.zeros(len(path), bool)
    kept[[0, -1, int(path[:, 1].argmin()), int(path[:, 1].argmax())]] = True
    spans = list(itertools.pairwise(np.flatnonzero(kept).tolist()))
    while spans:
        first, last = spans.pop()
        chord = path[last] - path[first]
        gaps = np.abs(cross(chord, path[first:last] - path[first])) / (math.hypot(*chord) or 1)
        if gaps.max() > tolerance:
            furthest = first + int(gaps.argmax())
            kept[furthest] = True
            spans += [(first, furthest), (furthest, last)]
    return kept
