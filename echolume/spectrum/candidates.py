"""A first, generous list of lines, from an unfolding."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.backends import Backend
from echolume.spectrum.live_range import live_range
from echolume.spectrum.response import Response
from echolume.spectrum.smoothing import mean_around
from echolume.spectrum.solver import Solver
from echolume.spectrum.spline import Spline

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
