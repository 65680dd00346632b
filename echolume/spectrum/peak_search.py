"""Finding peaks: the clusters in an unfolding are the candidates, which are refitted and tested."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.spectrum.line_fit import AREA, LOG_WIDTH, POSITION, LineFit, density
from echolume.spectrum.model_free import mean_around, usable_range
from echolume.spectrum.response import Response, Spline
from echolume.spectrum.result import Peak
from echolume.spectrum.selection import LineSelector

KNOT_SPACING = 3.0  # FWHM.
_CLOSEST = 0.4  # FWHM. Anything closer is one line.
_WIDTH_SPREAD = 0.04
_WIDEST = 1.8  # Times the model's width. Anything wider is a hump of the continuum.
_MOST_LINES = 300

Report = Callable[[], object]  # Called between steps, so that the caller can cancel.


class Estimate(NamedTuple):
    """One spectrum's counts over a known offset, and the amounts and continuum of an unfolding."""

    counts: np.ndarray
    offset: np.ndarray
    amounts: np.ndarray
    continuum: np.ndarray | None = None


class PeakFit(NamedTuple):
    peaks: list[Peak]
    continuum: np.ndarray


class Cluster(NamedTuple):
    """Neighbouring columns, whose amounts add up to `area` about the column `middle`."""

    area: float
    middle: float


def _clusters(response: Response, estimate: Estimate, significance: float) -> list[Cluster]:
    """Split the amounts at their valleys, and return the parts that may be significant."""
    amounts = estimate.amounts
    counts = np.maximum(estimate.counts, 0)
    least = 0.4 * significance
    heights = amounts / response.steps
    falls = np.diff(heights) < 0
    starts = np.concatenate([[0], np.flatnonzero(falls[:-1] & ~falls[1:]) + 1])
    areas = np.add.reduceat(amounts, starts)
    moments = np.add.reduceat(amounts * np.arange(len(amounts)), starts)
    noise = np.sqrt(1.5 * response.spans * mean_around(counts, response.centres, response.spans) + 1)
    found: list[Cluster] = []
    for start, area, moment in zip(starts, areas, moments, strict=True):
        if area < 0.1 * least * noise[start]:
            continue
        cluster = Cluster(area, moment / area)
        column = round(cluster.middle)
        gap = abs(response.centres[column] - response.centres[round(found[-1].middle)]) if found else np.inf
        if gap < _CLOSEST * response.spans[column]:
            last = found.pop()
            cluster = Cluster(last.area + area, (last.area * last.middle + moment) / (last.area + area))
        found.append(cluster)
    return [cluster for cluster in found if cluster.area > least * noise[round(cluster.middle)]]


def fit_peaks(
    response: Response, estimate: Estimate, significance: float, report: Report = lambda: None
) -> PeakFit:
    """Refit the lines that the amounts suggest. Return the significant ones, and the continuum under them."""
    fit = _fit_gaussians if response.gaussian else _fit_columns
    return fit(response, estimate, significance, report)


def _fit_gaussians(response: Response, estimate: Estimate, significance: float, report: Report) -> PeakFit:
    counts, offset, amounts, continuum = estimate
    areas, columns = np.reshape(_clusters(response, estimate, significance), (-1, 2)).T
    usable = usable_range(counts, response.fwhm)
    under = None if continuum is None else continuum[usable]
    fit = LineFit(counts[usable], offset[usable], response.fwhm[usable], under, _WIDTH_SPREAD)
    positions = np.interp(columns, np.arange(len(amounts)), response.positions) - usable.start
    channels = np.arange(usable.stop - usable.start)
    fit.lines = fit.new_lines(areas, positions)[(positions > -0.5) & (positions < len(channels) - 0.5)]
    LineSelector(fit, significance, report).run()
    positions = fit.lines[:, POSITION]
    fwhms = fit.fwhms()
    errors = fit.errors()
    # A line that is cut by the end of the range cannot be distinguished from a bend in the continuum.
    kept = np.minimum(positions + 0.5, len(channels) - 0.5 - positions) > 0.6 * fwhms
    kept &= fit.lines[:, LOG_WIDTH] < np.log(_WIDEST)
    gaps = np.diff(positions, prepend=-np.inf, append=np.inf)
    paired = np.minimum(gaps[:-1], gaps[1:]) < 1.2 * fwhms
    kept &= paired | (fit.lines[:, AREA] > 0.8 * significance * errors[:, AREA])
    rest = np.maximum(counts - offset, 0)
    rest[usable] = fit.continuum_at(channels) + density(fit.lines[~kept], channels)
    peaks = [
        Peak(
            position=float(line[POSITION] + usable.start),
            position_error=float(error[POSITION]),
            area=float(line[AREA]),
            area_error=float(error[AREA]),
            fwhm=float(fwhm),
            fwhm_error=float(fwhm * error[LOG_WIDTH]),
        )
        for line, error, fwhm in zip(fit.lines[kept], errors[kept], fwhms[kept], strict=True)
    ]
    return PeakFit(peaks, rest)


def _fit_columns(response: Response, estimate: Estimate, significance: float, report: Report) -> PeakFit:
    """Fit each cluster as one line between two columns of the user's response."""
    counts, offset, amounts, continuum = estimate
    largest = sorted(_clusters(response, estimate, significance), key=lambda cluster: -cluster.area)
    clusters = sorted(largest[:_MOST_LINES], key=lambda cluster: cluster.middle)
    areas, positions = np.reshape(clusters, (-1, 2)).T
    splines = np.zeros((0, len(counts)))
    if continuum is not None:
        band = Spline(response.fwhm, KNOT_SPACING).band()
        splines = band.fold(np.eye(band.shape[1]))
    expected = response.band.fold(amounts) + offset + (0 if continuum is None else continuum)
    weights = 1 / np.maximum(expected, 0.1)
    while True:
        report()
        fit = _refit(response, counts - offset, weights, splines, np.array([areas, positions]))
        scores = fit.areas / fit.area_errors
        if not len(scores) or scores.min() >= significance:
            break
        areas, positions = _drop_weakest(response, fit, scores, significance)
    sums = np.interp(fit.positions, response.positions, response.band.sums)
    widths = _fwhm_in_columns(response, fit.positions)
    rows = np.array([fit.positions, fit.position_errors, fit.areas / sums, fit.area_errors / sums, widths]).T
    peaks = [
        Peak(position=position, position_error=position_error, area=area, area_error=area_error, fwhm=fwhm)
        for position, position_error, area, area_error, fwhm in rows.tolist()
    ]
    return PeakFit(peaks, np.maximum(fit.continuum, 0))


class _ColumnFit(NamedTuple):
    areas: np.ndarray
    positions: np.ndarray
    area_errors: np.ndarray
    position_errors: np.ndarray
    continuum: np.ndarray


def _refit(
    response: Response, counts: np.ndarray, weights: np.ndarray, splines: np.ndarray, start: np.ndarray
) -> _ColumnFit:
    """Take Gauss–Newton steps from `start`, which has a row of areas and a row of positions."""
    from scipy import sparse

    areas, positions = start
    size = len(areas)
    columns = response.positions
    reach = np.maximum(_fwhm_in_columns(response, positions) / 2, 0.5)

    def shapes(at: np.ndarray) -> np.ndarray:
        at = np.clip(at, 0, columns[-1])
        return response.band.fold(np.maximum(1 - np.abs(columns - at[:, None]), 0)) if size else splines[:0]

    for _ in range(4):
        slopes = (shapes(positions + 0.5) - shapes(positions - 0.5)) * areas[:, None]
        design = sparse.csr_array(np.concatenate([shapes(positions), slopes, splines]))
        normal = ((design * weights) @ design.T).toarray()
        # Where the counts do not constrain a line's position, it is known to about its width.
        normal[range(size, 2 * size), range(size, 2 * size)] += reach**-2
        scale = np.maximum(normal.diagonal(), 1e-300) ** -0.5
        scaled = normal * scale * scale[:, None] + 1e-10 * np.eye(len(scale))
        inverse = np.linalg.inv(scaled) * scale * scale[:, None]
        areas, shifts, coefficients = np.split(inverse @ (design @ (weights * counts)), [size, 2 * size])
        positions = np.clip(positions + np.clip(shifts, -reach / 2, reach / 2), 0, columns[-1])
    order = np.argsort(positions)
    errors = np.sqrt(inverse.diagonal()[: 2 * size]).reshape(2, size)
    area_errors, position_errors = errors[:, order]
    return _ColumnFit(areas[order], positions[order], area_errors, position_errors, coefficients @ splines)


def _drop_weakest(
    response: Response, fit: _ColumnFit, scores: np.ndarray, significance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Drop each insignificant line that is the weakest of its neighbours. A close one gets its counts."""
    nearest = np.round(fit.positions).astype(int)
    centres = response.centres[nearest]
    distances = np.abs(centres - centres[:, None]) / response.spans[nearest, None]
    ranks = np.argsort(np.argsort(scores))
    dropped = (scores < significance) & ~((distances < 3) & (ranks < ranks[:, None])).any(axis=1)
    areas = np.maximum(fit.areas, 1e-6)
    positions = fit.positions.copy()
    distances[:, dropped] = np.inf
    for line in np.flatnonzero(dropped):
        other = distances[line].argmin()
        if distances[line, other] < 1:
            pair = [line, other]
            positions[other] = np.average(positions[pair], weights=areas[pair])
            areas[other] = areas[pair].sum()
    return areas[~dropped], positions[~dropped]


def _fwhm_in_columns(response: Response, positions: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(response.band.sums > 0)
    channels_per_column = max(float(np.ptp(response.centres[used])), 1) / max(used[-1] - used[0], 1)
    return np.interp(positions, response.positions, response.spans / channels_per_column)
