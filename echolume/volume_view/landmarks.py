"""Telling an object from its background by their values."""

from typing import NamedTuple

import numpy as np

_BINS = 256
_NOISE_WIDTHS = 3  # The background's noise ends this many standard deviations above its peak.


class Landmarks(NamedTuple):
    """Four rising values, on which the presets hang."""

    background: float
    edge: float  # Where the object begins.
    body: float  # Its typical value.
    top: float  # Its brightest part, outliers aside.


def robust_range(ordered: np.ndarray) -> tuple[float, float]:
    """The range of sorted values without the few most extreme. It is empty only if all are equal."""
    few = len(ordered) // 10_000 + min(2, len(ordered) // 50)
    low, high = float(ordered[few]), float(ordered[-1 - few])
    if low < high:
        return low, high
    others = ordered[ordered != low]  # A few specks on a flat ground.
    speck = float(others[(len(others) - 1) // 2]) if len(others) else low
    return min(low, speck), max(low, speck)


def find_landmarks(ordered: np.ndarray, low: float, high: float) -> Landmarks:
    """`ordered` is sorted, and (low, high) is a range that is not empty."""
    shares = np.clip((ordered - low) / (high - low), 0, 1)
    edge = _best_split(shares)
    if not shares[0] < edge <= shares[-1]:  # It is all one value, which should be seen.
        return Landmarks(*(float(ordered[0] + share * (high - low)) for share in (-0.4, -0.2, 0, 0.2)))
    edge = min(max(edge, _noise_end(shares)), 1 - _noise_end(1 - shares[::-1]))  # Or a dark object's tail.
    first = np.searchsorted(shares, edge)
    background, body, top = _at(shares[:first], 0.5), _at(shares[first:], 0.5), _at(shares[first:], 0.995)
    body = max(body, edge + 1 / _BINS)
    top = max(top, body + 0.25 * (body - edge))
    return Landmarks(*(low + share * (high - low) for share in (background, edge, body, top)))


def _at(ordered: np.ndarray, quantile: float) -> float:
    return float(ordered[int(quantile * (len(ordered) - 1))])


def _noise_end(shares: np.ndarray) -> float:
    """Where noise fills most of the volume, as in a cryo-EM map, the best split only halves the noise.

    Such noise is a peak that falls like a Gaussian on its low side, with a longer tail on its high side.
    """
    quarter = len(shares) // 4
    densest = int((shares[quarter:] - shares[: len(shares) - quarter]).argmin())
    peak = float(shares[densest + quarter // 2])
    width = peak - _at(shares[: np.searchsorted(shares, peak, "right")], 0.32)
    below, above = peak - _at(shares, 0.001), _at(shares, 0.999) - peak
    end = peak + _NOISE_WIDTHS * width
    return end if below < 4 * width and above > 1.3 * below and end < _at(shares, 0.999) else 0.0


def _best_split(shares: np.ndarray) -> float:
    """Otsu's threshold. Across a gap in the histogram it is the gap's middle."""
    counts, edges = np.histogram(shares, _BINS, (0, 1))
    weight = np.cumsum(counts) / counts.sum()
    snapshot = np.cumsum(counts * edges[1:]) / counts.sum()
    spread = ((snapshot[-1] * weight - snapshot) ** 2 / np.maximum(weight * (1 - weight), 1e-12))[:-1]
    return float(edges[1:-1][spread >= spread.max() * (1 - 1e-9)].mean())
