"""The model's basis functions: the detector's response, Gaussian or a matrix, and the continuum's splines."""

from dataclasses import dataclass

import numpy as np

from echolume.spectrum.band import Band
from echolume.spectrum.widths import FWHM_PER_SIGMA

# A Gaussian has 6e-7 of its area beyond this many sigmas.
_REACH = 5.0
# Lines are tried at this many places to a FWHM or more. More would only cost time.
_PLACES_PER_FWHM = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Response:
    """The columns that the iteration mixes. An amount of one is one count recorded in the range.

    Attributes
    ----------
    positions : where each column's line lies in the unfolded spectrum, from the start of the range.
    centres, spans : where each column peaks among the channels, and its FWHM there.
    fwhm : the FWHM at each channel.
    gaussian : False for the user's matrix, whose lines are counted at the source.
    hats : distributes the amounts among the channels, if there are fewer columns than channels.
    """

    band: Band
    positions: np.ndarray
    centres: np.ndarray
    spans: np.ndarray
    fwhm: np.ndarray
    gaussian: bool
    hats: Band | None = None

    @property
    def steps(self) -> np.ndarray:
        """The number of channels that each column represents."""
        return np.gradient(self.positions) if len(self.positions) > 1 else np.ones(1)

    def lines(self, amounts: np.ndarray) -> np.ndarray:
        """Return the unfolded spectrum for these amounts."""
        if self.gaussian:
            return amounts if self.hats is None else self.hats.fold(amounts)
        sums = self.band.sums
        return np.divide(amounts, sums, out=np.zeros(amounts.shape), where=sums > 0)


def gaussian_response(fwhm: np.ndarray, *, thinned: bool) -> Response:
    """Return a response with a column for each channel or, if `thinned`, as many as the widths need."""
    channels = np.arange(len(fwhm))
    edges = bin_edges(fwhm / _PLACES_PER_FWHM) if thinned else np.arange(len(fwhm) + 1)
    positions = (edges[:-1] + edges[1:] - 1) / 2
    spans = np.interp(positions, channels, fwhm)
    steps = np.diff(edges)

    def hat(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.maximum(steps[columns] - np.abs(rows - positions[columns]), 0)

    return Response(
        band=gaussian_band(len(fwhm), positions, spans),
        positions=positions,
        centres=positions,
        spans=spans,
        fwhm=fwhm,
        gaussian=True,
        hats=Band(len(fwhm), edges[:-1] - steps, edges[1:] + steps, hat) if steps.max() > 1 else None,
    )


def gaussian_band(rows: int, positions: np.ndarray, fwhms: np.ndarray) -> Band:
    """Return Gaussians integrated over each channel."""
    from scipy.special import ndtr

    sigmas = fwhms / FWHM_PER_SIGMA

    def entries(channels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        distance = np.abs(channels - positions[columns])
        sigma = sigmas[columns]
        return ndtr((0.5 - distance) / sigma) - ndtr((-0.5 - distance) / sigma)

    reach = _REACH * sigmas
    return Band(rows, np.floor(positions - reach), np.ceil(positions + reach) + 1, entries)


def matrix_response(matrix: np.ndarray) -> Response:
    """Return the response in which `matrix[i, j]` is the chance that line j is recorded in channel i."""
    rows, columns = matrix.shape
    chunks = (matrix[:, start : start + 256].astype(np.float64) for start in range(0, columns, 256))
    low, high, centres, spans = np.hstack([_measure_columns(chunk) for chunk in chunks])
    band = Band(rows, low, high, lambda channels, lines: matrix[channels, lines])
    used = np.flatnonzero(band.sums > 0)
    used = used[np.argsort(centres[used])]
    fwhm = np.interp(np.arange(rows), centres[used], spans[used])
    positions = np.arange(columns, dtype=float)
    return Response(band=band, positions=positions, centres=centres, spans=spans, fwhm=fwhm, gaussian=False)


def _measure_columns(columns: np.ndarray) -> np.ndarray:
    """Return four rows: each column's start and stop, and the centre and FWHM of its last clear peak."""
    rows = len(columns)
    channels = np.arange(rows)[:, None]
    tallest = columns.max(axis=0)
    kept = columns > 1e-12 * tallest
    low, high = kept.argmax(axis=0), np.where(tallest > 0, rows - kept[::-1].argmax(axis=0), 0)
    rising = np.diff(columns, axis=0, prepend=0) > 0
    top = rows - 1 - (rising & (columns >= 0.1 * tallest))[::-1].argmax(axis=0)
    below = columns < columns[top, np.arange(len(top))] / 2
    left = np.where(below & (channels < top), channels, -1).max(axis=0)
    right = np.where(below & (channels > top), channels, rows).min(axis=0)
    return np.array([low, high, top, np.maximum(right - left - 1, 1)], float)


def bin_edges(widths: np.ndarray) -> np.ndarray:
    """Return the edges of bins of whole channels, each as wide as `widths` there, rounded down."""
    steps = np.maximum(widths, 1).astype(int)
    edges = [0]
    for end in [*(np.flatnonzero(np.diff(steps)) + 1).tolist(), len(steps)]:  # Of each run of equal steps.
        if edges[-1] < end:
            step = int(steps[end - 1])
            edges += range(edges[-1] + step, end + step, step)
    return np.minimum(edges, len(steps))


class Spline:
    """`size` cubic B-splines with knots `spacing` FWHM apart. Coefficient k is centred on `centres[k]`."""

    def __init__(self, fwhm: np.ndarray, spacing: float) -> None:
        # A spline narrower than a couple of channels would not be constrained by the data.
        along = np.concatenate([[0], np.cumsum(1 / np.maximum(spacing * fwhm, 1.5))])
        intervals = max(round(along[-1]), 1)
        self._along = along * (intervals / along[-1])
        self._edges = np.arange(len(fwhm) + 1) - 0.5
        self.size = intervals + 3
        self.centres = self._channel(np.arange(self.size) - 1)

    def basis(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each channel, the first of the four splines that cover it, and their values."""
        along = np.interp(channels, self._edges, self._along)
        first = np.minimum(along.astype(np.intp), self.size - 4)
        return first, _cubic((along - first)[:, None] + 1 - np.arange(4))

    def at(self, coefficients: np.ndarray, channels: np.ndarray) -> np.ndarray:
        first, values = self.basis(channels)
        return np.sum(values * coefficients[first[:, None] + np.arange(4)], axis=1)

    def band(self) -> Band:
        rows = len(self._edges) - 1
        along = np.interp(np.arange(rows), self._edges, self._along)
        middles = np.arange(self.size) - 1
        low, high = np.floor(self._channel(middles - 2)), np.ceil(self._channel(middles + 2)) + 1
        return Band(rows, low, high, lambda channels, columns: _cubic(along[channels] - middles[columns]))

    def _channel(self, along: np.ndarray) -> np.ndarray:
        return np.interp(along, self._along, self._edges)


def _cubic(distance: np.ndarray) -> np.ndarray:
    distance = np.abs(distance)
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6
