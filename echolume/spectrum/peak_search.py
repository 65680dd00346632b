"""From an unfolding to a table of peaks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.backends import Backend
from echolume.spectrum.line_fit import AREA, POSITION, STRETCH, LineFit, density
from echolume.spectrum.model_free import live_range, mean_around
from echolume.spectrum.response import Response, Spline
from echolume.spectrum.result import Peak
from echolume.spectrum.selection import Selection
from echolume.spectrum.solver import Solver

KNOT_SPACING = 3.0  # FWHM.
_ITERATIONS = 400
_LEAST_PENALTY = 0.002
_CLOSEST = 0.4  # FWHM. Anything closer is one line.


class Cluster(NamedTuple):
    """The columns from `start` to `stop`, whose amounts add up to `area` about the column `middle`."""

    start: int
    stop: int
    area: float
    middle: float


def separate(
    backend: Backend, response: Response, counts: np.ndarray, offset: np.ndarray, report: Callable[[], object]
) -> tuple[np.ndarray, np.ndarray]:
    """Unfold a batch with a stiff spline in the model. Returns the lines' amounts and the continuum.

    Lines could make up the continuum too, so each of their counts is charged 1σ of the noise under it.
    """
    counts = np.array([_filled(row, response.fwhm) for row in counts])
    splines = Spline(response.fwhm, KNOT_SPACING).band()
    band, places = response.band.joined(splines)
    lines, knots = np.split(places, [response.band.shape[1]])
    level = mean_around(counts, response.centres, response.spans)
    start, gains = np.ones((2, len(counts), len(places)))
    gains[:, lines] = 1 / (1 + _LEAST_PENALTY + (1.5 * response.spans * level + 1) ** -0.5)
    start[:, lines] = 0.1 * (level + 1e-3 * counts.mean(axis=1, keepdims=True)) * counts.shape[1] / len(lines)
    middles, lengths = (splines.low + splines.high) / 2, splines.high - splines.low
    start[:, knots] = splines.sums * mean_around(counts, middles, lengths / 2)
    solver = Solver(backend, band, counts, offset, start, gains, accelerate=True)
    for _ in solver.run(_ITERATIONS):
        report()
    amounts = solver.amounts()
    return amounts[:, lines], splines.fold(amounts[:, knots]).astype(np.float64)


def _filled(counts: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """Carry the counts on over the dead channels, since a stiff spline cannot follow a cut-off."""
    live = live_range(counts, fwhm)
    return np.pad(counts[live], (live.start, len(counts) - live.stop), mode="mean", stat_length=3)


def clusters(response: Response, amounts: np.ndarray, counts: np.ndarray, least: float) -> list[Cluster]:
    """Cut the amounts at their valleys, and keep the pieces that stand `least` σ above the counts' noise."""
    heights = amounts / response.steps
    falls = np.diff(heights) < 0
    starts = np.concatenate([[0], np.flatnonzero(falls[:-1] & ~falls[1:]) + 1])
    areas = np.add.reduceat(amounts, starts)
    moments = np.add.reduceat(amounts * np.arange(len(amounts)), starts)
    noise = np.sqrt(1.5 * response.spans * mean_around(counts, response.centres, response.spans) + 1)
    found: list[Cluster] = []
    for start, stop, area, moment in zip(starts, [*starts[1:], len(amounts)], areas, moments, strict=True):
        if area < 0.1 * least * noise[start]:
            continue
        piece = Cluster(start, stop, area, moment / area)
        if found:
            last, here, there = found[-1], round(piece.middle), round(found[-1].middle)
            if abs(response.centres[here] - response.centres[there]) < _CLOSEST * response.spans[here]:
                both = last.area + area
                piece = Cluster(found.pop().start, stop, both, (last.area * last.middle + moment) / both)
        found.append(piece)
    return [piece for piece in found if piece.area > least * noise[round(piece.middle)]]


WIDTH_SPREAD = 0.04
_WIDEST = 1.8  # Times the model's width. Anything wider is a hump of the continuum.


def gaussian_peaks(
    response: Response,
    counts: np.ndarray,
    offset: np.ndarray,
    amounts: np.ndarray,
    continuum: np.ndarray | None,
    significance: float,
    report: Callable[[], object],
) -> tuple[list[Peak], np.ndarray]:
    """Test and refit the lines that the amounts suggest. Returns them and the continuum under them."""
    found = clusters(response, amounts, np.maximum(counts, 0), 0.4 * significance)
    live = live_range(counts, response.fwhm)
    under = None if continuum is None else continuum[live]
    fit = LineFit(counts[live], offset[live], response.fwhm[live], under, WIDTH_SPREAD)
    positions = np.interp([piece.middle for piece in found], np.arange(len(amounts)), response.positions)
    lines = fit.new_lines([piece.area for piece in found], positions - live.start)
    channels = np.arange(live.stop - live.start)
    fit.lines = lines[(lines[:, POSITION] > -0.5) & (lines[:, POSITION] < len(channels) - 0.5)]
    Selection(fit, significance, report).run()
    fwhms, errors = fit.fwhms(), fit.errors()
    # A line that the end of the range cuts into cannot be told from a turn of the continuum.
    whole = (
        np.minimum(fit.lines[:, POSITION] + 0.5, len(channels) - 0.5 - fit.lines[:, POSITION]) > 0.6 * fwhms
    )
    whole &= fit.lines[:, STRETCH] < np.log(_WIDEST)
    gaps = np.diff(fit.lines[:, POSITION], prepend=-np.inf, append=np.inf)
    paired = np.minimum(gaps[:-1], gaps[1:]) < 1.2 * fwhms
    whole &= paired | (fit.lines[:, AREA] > 0.8 * significance * errors[:, AREA])
    rest = np.maximum(counts - offset, 0)
    rest[live] = fit.continuum_at(channels) + density(fit.lines[~whole], channels)
    peaks = [
        Peak(
            position=float(line[POSITION] + live.start),
            position_error=float(error[POSITION]),
            area=float(line[AREA]),
            area_error=float(error[AREA]),
            fwhm=float(fwhm),
            fwhm_error=float(fwhm * error[STRETCH]),
        )
        for line, error, fwhm in zip(fit.lines[whole], errors[whole], fwhms[whole], strict=True)
    ]
    return peaks, rest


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
