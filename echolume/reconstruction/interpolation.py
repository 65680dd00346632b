"""Cubic interpolation of missing pixels, which OMP is compared with."""

import contextlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from echolume.reconstruction.colours import brightness, fill_colours
from echolume.sparse.engine import Progress

_TILE = 128
_MARGIN = 12


def interpolate(picture: np.ndarray, known: np.ndarray, progress: Progress) -> np.ndarray:
    """Fill the gaps by splines if whole rows and columns are known, or else by Clough–Tocher patches."""
    if picture.ndim == 3:  # Colours are filled in as OMP's are, so that only the brightness differs.
        values = picture[known]
        limits = float(values.min()), float(values.max())
        luma = interpolate(brightness(picture), known, progress)
        sampled = np.where(known[..., None], picture, 0)
        return fill_colours(sampled, known, luma, limits[1] - limits[0]).clip(*limits)
    rows, columns = np.asarray(known.any(axis=1)), np.asarray(known.any(axis=0))
    if np.array_equal(known, np.outer(rows, columns)):
        filled = _spline_along(_spline_along(picture[np.ix_(rows, columns)], columns, 1), rows, 0)
    else:
        filled = _triangulate(picture, known, progress)
    return np.clip(filled, picture[known].min(), picture[known].max()).astype(np.float32)


def _spline_along(values: np.ndarray, known: np.ndarray, axis: int) -> np.ndarray:
    from scipy.interpolate import make_interp_spline

    positions = np.flatnonzero(known)
    if known.all() or len(positions) == 1:
        return values.repeat(len(known) // len(positions), axis)
    degree, ends = (3, "natural") if len(positions) > 2 else (1, None)
    spline = make_interp_spline(positions, values, degree, bc_type=ends, axis=axis)
    return spline(np.clip(np.arange(len(known)), positions[0], positions[-1]))


def _triangulate(picture: np.ndarray, known: np.ndarray, progress: Progress) -> np.ndarray:
    """Interpolate in tiles, so that time grows with the area. Outside the hull, take the nearest pixel."""
    from scipy import ndimage, spatial
    from scipy.interpolate import CloughTocher2DInterpolator

    distances, nearest = ndimage.distance_transform_edt(~known, return_indices=True)
    filled = picture[tuple(nearest)]
    near_gap = known & ndimage.maximum_filter(~known, 7)

    def fill(corner: tuple[int, ...]) -> None:
        tile = tuple(slice(start, start + _TILE) for start in corner)
        margin = _MARGIN + 2 * int(distances[tile].max())
        origin = np.maximum(np.array(corner) - margin, 0)
        around = tuple(slice(low, start + _TILE + margin) for low, start in zip(origin, corner, strict=True))
        points = np.argwhere(near_gap[around]) + origin
        gaps = np.argwhere(~known[tile]) + corner
        if len(gaps) and np.ptp(heights := picture[tuple(points.T)]):
            with contextlib.suppress(spatial.QhullError):  # The points may lie on one line.
                values = CloughTocher2DInterpolator(points, heights)(gaps)
                filled[tuple(gaps[np.isfinite(values)].T)] = values[np.isfinite(values)]

    corners = list(itertools.product(*(range(0, length, _TILE) for length in picture.shape)))
    pool = ThreadPoolExecutor(os.cpu_count(), "echolume-cubic")
    try:
        for done, _ in enumerate(pool.map(fill, corners)):
            progress(done, len(corners))
    finally:
        pool.shutdown(cancel_futures=True)
    return filled
