"""Cubic interpolation of missing pixels, which OMP is measured against."""

import contextlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from echolume.sparse.engine import Progress

_TILE, _MARGIN = 128, 12


def interpolate(picture: np.ndarray, known: np.ndarray, progress: Progress) -> np.ndarray:
    """Splines if whole rows and columns are known, and else Clough–Tocher patches on a triangulation."""
    rows, columns = known.any(axis=1), known.any(axis=0)
    if np.array_equal(known, np.outer(rows, columns)):
        filled = _along(_along(picture[np.ix_(rows, columns)], columns, 1), rows, 0)
    else:
        filled = _scattered(picture, known, progress)
    seen = picture[known]
    return np.clip(filled, seen.min(), seen.max()).astype(np.float32)


def _along(values: np.ndarray, known: Any, axis: int) -> np.ndarray:
    from scipy.interpolate import make_interp_spline

    places = np.flatnonzero(known)
    if known.all() or len(places) == 1:
        return values.repeat(len(known) // len(places), axis)
    degree, ends = (3, "natural") if len(places) > 2 else (1, None)
    spline = make_interp_spline(places, values, degree, bc_type=ends, axis=axis)
    return spline(np.clip(np.arange(len(known)), places[0], places[-1]))


def _scattered(picture: np.ndarray, known: np.ndarray, progress: Progress) -> np.ndarray:
    """In tiles, so that time grows with the area. Outside the known pixels' hull, the nearest one serves."""
    from scipy import ndimage, spatial
    from scipy.interpolate import CloughTocher2DInterpolator

    distances, nearest = ndimage.distance_transform_edt(~known, return_indices=True)
    filled, useful = picture[tuple(nearest)], known & ndimage.maximum_filter(~known, 7)

    def fill(corner: tuple[int, ...]) -> None:
        tile = tuple(slice(start, start + _TILE) for start in corner)
        origin = np.maximum(np.array(corner) - (margin := _MARGIN + 2 * int(distances[tile].max())), 0)
        around = tuple(slice(low, start + _TILE + margin) for low, start in zip(origin, corner, strict=True))
        points, gaps = np.argwhere(useful[around]) + origin, np.argwhere(~known[tile]) + corner
        if len(gaps) and np.ptp(seen := picture[tuple(points.T)]):
            with contextlib.suppress(spatial.QhullError):  # The points may lie on one line.
                values = CloughTocher2DInterpolator(points, seen)(gaps)
                filled[tuple(gaps[np.isfinite(values)].T)] = values[np.isfinite(values)]

    corners = list(itertools.product(*(range(0, length, _TILE) for length in picture.shape)))
    pool = ThreadPoolExecutor(os.cpu_count(), "echolume-cubic")
    try:
        for done, _ in enumerate(pool.map(fill, corners)):
            progress(done, len(corners))
    finally:
        pool.shutdown(cancel_futures=True)
    return filled
