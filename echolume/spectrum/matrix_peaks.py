"""The peaks in an unfolding with the user's own response."""

from collections.abc import Callable

import numpy as np

from echolume.spectrum.candidates import KNOT_SPACING, clusters
from echolume.spectrum.response import Response
from echolume.spectrum.result import Peak
from echolume.spectrum.spline import Spline

_MOST_LINES = 300


def matrix_peaks(
    response: Response,
    counts: np.ndarray,
    offset: np.ndarray,
    amounts: np.ndarray,
    continuum: np.ndarray | None,
    significance: float,
    report: Callable[[], object],
) -> tuple[list[Peak], np.ndarray]:
    """Refit each cluster of amounts as one line between two columns, and drop the insignificant ones."""
    found = clusters(response, amounts, np.maximum(counts, 0), 0.4 * significance)
    found = sorted(sorted(found, key=lambda piece: -piece.area)[:_MOST_LINES])
    areas, positions = np.array([(piece.area, piece.middle) for piece in found]).reshape(-1, 2).T
    splines = np.zeros((0, len(counts)))
    if continuum is not None:
        band = Spline(response.fwhm, KNOT_SPACING).band()
        splines = band.fold(np.eye(band.shape[1]))
    expected = response.band.fold(amounts) + offset + (0 if continuum is None else continuum)
    weights = 1 / np.maximum(expected, 0.1)
    while True:
        report()
        areas, positions, errors, under = _refit(
            response, counts - offset, weights, splines, areas, positions
        )
        scores = areas / errors[0]
        if not len(areas) or scores.min() >= significance:
            break
        areas, positions = _without_the_weakest(response, areas, positions, scores, significance)
    columns = response.positions
    scales = np.interp(positions, columns, response.band.sums)
    widths = np.interp(positions, columns, response.spans / _channels_per_column(response))
    rows = zip(positions, errors[1], areas / scales, errors[0] / scales, widths, strict=True)
    names = "position", "position_error", "area", "area_error", "fwhm"
    return [Peak(**dict(zip(names, map(float, row), strict=True))) for row in rows], np.maximum(under, 0)


def _refit(
    response: Response,
    counts: np.ndarray,
    weights: np.ndarray,
    splines: np.ndarray,
    areas: np.ndarray,
    positions: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Gauss–Newton. Returns the areas, the positions, their errors and the continuum."""
    from scipy import sparse

    size, columns = len(areas), response.positions
    reach = np.maximum(
        np.interp(positions, columns, response.spans / _channels_per_column(response)) / 2, 0.5
    )

    def shapes(at: np.ndarray) -> np.ndarray:
        at = np.clip(at, 0, columns[-1])
        return response.band.fold(np.maximum(1 - np.abs(columns - at[:, None]), 0)) if size else splines[:0]

    for _ in range(4):
        slopes = (shapes(positions + 0.5) - shapes(positions - 0.5)) * areas[:, None]
        design = sparse.csr_array(np.concatenate([shapes(positions), slopes, splines]))
        normal = ((design * weights) @ design.T).toarray()
        # Where the counts say nothing about a line's position, it is known to about its width.
        normal[range(size, 2 * size), range(size, 2 * size)] += reach**-2
        scale = np.maximum(normal.diagonal(), 1e-300) ** -0.5
        inverse = (
            np.linalg.inv(normal * scale * scale[:, None] + 1e-10 * np.eye(len(scale)))
            * scale
            * scale[:, None]
        )
        areas, shifts, coefficients = np.split(inverse @ (design @ (weights * counts)), [size, 2 * size])
        positions = np.clip(positions + np.clip(shifts, -reach / 2, reach / 2), 0, columns[-1])
    order = np.argsort(positions)
    errors = np.sqrt(inverse.diagonal()[: 2 * size]).reshape(2, size)
    return areas[order], positions[order], errors[:, order], coefficients @ splines


def _without_the_weakest(
    response: Response, areas: np.ndarray, positions: np.ndarray, scores: np.ndarray, significance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Drop each insignificant line that is the weakest of its neighbours. A close one inherits its counts."""
    nearest = np.round(positions).astype(int)
    centres = response.centres[nearest]
    distances = np.abs(centres - centres[:, None]) / response.spans[nearest, None]
    ranks = np.argsort(np.argsort(scores))
    dropped = (scores < significance) & ~((distances < 3) & (ranks < ranks[:, None])).any(axis=1)
    areas, positions = np.maximum(areas, 1e-6), positions.copy()
    distances[:, dropped] = np.inf
    for line in np.flatnonzero(dropped):
        heir = distances[line].argmin()
        if distances[line, heir] < 1:
            pair = [line, heir]
            areas[heir], positions[heir] = areas[pair].sum(), np.average(positions[pair], weights=areas[pair])
    return areas[~dropped], positions[~dropped]


def _channels_per_column(response: Response) -> float:
    seen = np.flatnonzero(response.band.sums > 0)
    return max(float(np.ptp(response.centres[seen])), 1) / max(seen[-1] - seen[0], 1)
