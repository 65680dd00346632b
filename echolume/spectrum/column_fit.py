"""Finding peaks among the columns of the user's response matrix."""

from typing import Literal, NamedTuple

import numpy as np

from echolume.spectrum.candidates import KNOT_SPACING, Estimate, Found, PeakFit, Report, clusters
from echolume.spectrum.edits import PINNED, REACH, PeakEdits
from echolume.spectrum.response import Response, Spline
from echolume.spectrum.result import Peak
from echolume.spectrum.widths import FWHM_PER_SIGMA

_MOST_LINES = 300


def find_columns(response: Response, estimate: Estimate, significance: float, report: Report) -> Found:
    """Fit each cluster as one line between two columns of the user's response."""
    counts, offset, amounts, continuum = estimate
    largest = sorted(clusters(response, estimate, significance), key=lambda cluster: -cluster.area)
    chosen = sorted(largest[:_MOST_LINES], key=lambda cluster: cluster.middle)
    areas, positions = np.reshape(chosen, (-1, 2)).T
    splines = np.zeros((0, len(counts)))
    if continuum is not None:
        band = Spline(response.fwhm, KNOT_SPACING).band()
        splines = band.fold(np.eye(band.shape[1]))
    expected = response.band.fold(amounts) + offset + (0 if continuum is None else continuum)
    weights = 1 / np.maximum(expected, 0.1)
    while True:
        report()
        fit = _refit(response, counts - offset, weights, splines, np.array([areas, positions]))
        scores = fit.areas / np.sqrt(fit.covariance.diagonal()[: len(fit.areas)])
        if not len(scores) or scores.min() >= significance:
            break
        areas, positions = _drop_weakest(response, fit, scores, significance)

    def edited(edits: PeakEdits) -> PeakFit:
        lines = _edited(response, fit, edits)
        start = np.reshape([(line.area, line.column) for line in lines], (-1, 2)).T
        held = np.array([line.origin == "added" for line in lines], bool)
        refit = _refit(response, counts - offset, weights, splines, start, held) if edits else fit
        return _listed(response, refit, lines)

    return edited


class _Line(NamedTuple):
    """A line to refit. Those with the same `label` are one peak, and one without an `origin` is deleted."""

    column: float
    area: float
    label: int
    origin: Literal["found", "added", "merged"] | None = "found"


def _edited(response: Response, fit: "_ColumnFit", edits: PeakEdits) -> list[_Line]:
    lines = list(map(_Line, fit.positions, fit.areas, range(len(fit.areas))))
    used = np.flatnonzero(response.band.sums > 0)
    for label, (action, channels) in enumerate(edits.steps, len(lines)):
        if action == "add" and not -0.5 <= channels[0] < len(response.fwhm) - 0.5:
            continue
        columns = [used[np.abs(response.centres[used] - channel).argmin()] for channel in channels]
        width = max(float(_fwhm_in_columns(response, np.array(columns)).max()), 2)
        reach = max((PINNED if action == "add" else REACH) * width, 1)
        near = [line for line in lines if min(columns) - reach <= line.column <= max(columns) + reach]
        if action == "add":
            lines = [line for line in lines if line not in near] + [_Line(columns[0], 1.0, label, "added")]
            lines.sort(key=lambda line: line.column)
            continue
        near = [line for line in near if line.origin]
        if action == "delete":
            near = sorted(near, key=lambda line: abs(line.column - columns[0]))[:1]
        labels = {line.label for line in near}
        if action == "delete" or len(labels) > 1:
            origin: Literal["merged"] | None = "merged" if action == "merge" else None
            lines = [
                line._replace(label=label, origin=origin) if line.label in labels else line for line in lines
            ]
    return lines


def _listed(response: Response, fit: "_ColumnFit", lines: list[_Line]) -> PeakFit:
    labels = np.array([line.label for line in lines])
    areas = np.maximum(fit.areas, 1e-6)
    sums = np.maximum(np.interp(fit.positions, response.positions, response.band.sums), 1e-300)
    widths = _fwhm_in_columns(response, fit.positions)
    peaks = []
    for label, origin in {line.label: line.origin for line in lines if line.origin}.items():
        of_area = (labels == label) / sums
        shares = of_area * areas / (of_area @ areas)
        position = shares @ fit.positions
        of_position = np.concatenate([shares * (fit.positions - position) / areas, shares])
        peak = Peak(
            position=float(position),
            position_error=float(np.sqrt(of_position @ fit.covariance @ of_position)),
            area=float(of_area @ areas),
            area_error=float(np.sqrt(of_area @ fit.covariance[: len(areas), : len(areas)] @ of_area)),
            fwhm=float(np.sqrt(shares @ (widths**2 + (FWHM_PER_SIGMA * (fit.positions - position)) ** 2))),
            origin=origin,
        )
        peaks.append(peak)
    deleted = np.array([not line.origin for line in lines], bool)
    rest = fit.continuum + areas[deleted] @ _shapes(response, fit.positions[deleted])
    return PeakFit(sorted(peaks, key=lambda peak: peak.position), np.maximum(rest, 0))


def _shapes(response: Response, at: np.ndarray) -> np.ndarray:
    """Return the response to a line at each of these places among the columns."""
    if not len(at):
        return np.zeros((0, len(response.fwhm)))
    at = np.clip(at, 0, response.positions[-1])
    return response.band.fold(np.maximum(1 - np.abs(response.positions - at[:, None]), 0))


class _ColumnFit(NamedTuple):
    areas: np.ndarray
    positions: np.ndarray
    covariance: np.ndarray  # Of the areas, and then the positions.
    continuum: np.ndarray


def _refit(
    response: Response,
    counts: np.ndarray,
    weights: np.ndarray,
    splines: np.ndarray,
    start: np.ndarray,
    held: np.ndarray | None = None,
) -> _ColumnFit:
    """Take Gauss–Newton steps from `start`, which has a row of areas and a row of positions.

    Lines that are `held` stay within half a FWHM of their start. With `held`, the order is kept too.
    """
    from scipy import sparse

    areas, positions = start
    size = len(areas)
    columns = response.positions
    reach = np.maximum(_fwhm_in_columns(response, positions) / 2, 0.5)
    limit = np.inf if held is None else np.where(held, reach, np.inf)
    for _ in range(4):
        slopes = (_shapes(response, positions + 0.5) - _shapes(response, positions - 0.5)) * areas[:, None]
        design = sparse.csr_array(np.concatenate([_shapes(response, positions), slopes, splines]))
        normal = ((design * weights) @ design.T).toarray()
        # Where the counts do not constrain a line's position, it is known to about its width.
        normal[range(size, 2 * size), range(size, 2 * size)] += reach**-2
        scale = np.maximum(normal.diagonal(), 1e-300) ** -0.5
        scaled = normal * scale * scale[:, None] + 1e-10 * np.eye(len(scale))
        inverse = np.linalg.inv(scaled) * scale * scale[:, None]
        areas, shifts, coefficients = np.split(inverse @ (design @ (weights * counts)), [size, 2 * size])
        positions = np.clip(positions + np.clip(shifts, -reach / 2, reach / 2), 0, columns[-1])
        positions = np.clip(positions, start[1] - limit, start[1] + limit)
    order = np.argsort(positions) if held is None else np.arange(size)
    both = np.concatenate([order, size + order])
    return _ColumnFit(areas[order], positions[order], inverse[np.ix_(both, both)], coefficients @ splines)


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
