"""What a peak fit starts from, and what it gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.model_free import mean_around
from echolume.spectrum.response import Response
from echolume.spectrum.result import Peak

KNOT_SPACING = 3.0  # FWHM.
_CLOSEST = 0.4  # FWHM. Anything closer is one line.

Report = Callable[[], object]  # Called between steps, so that the caller can cancel.


class Estimate(NamedTuple):
    """One spectrum's counts over a known offset, and the amounts and continuum of an unfolding."""

    counts: np.ndarray
    offset: np.ndarray
    amounts: np.ndarray
    continuum: np.ndarray | None = None


class PeakFit(NamedTuple):
    """The peaks, and all else as the `continuum`. Without a response matrix, `counts` are the peaks' own."""

    peaks: list[Peak]
    continuum: np.ndarray
    counts: np.ndarray | None = None


# The outcome of a search: it gives the fit for any edits, whose channels count from the start of the range.
Found = Callable[[PeakEdits], PeakFit]


class Cluster(NamedTuple):
    """Neighbouring columns, whose amounts add up to `area` about the column `middle`."""

    area: float
    middle: float


def clusters(response: Response, estimate: Estimate, significance: float) -> list[Cluster]:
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
