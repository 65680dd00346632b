"""The greys in a region or along a line. A ratio over 0 is infinite, and 0 / 0 is NaN."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.measure.grey import as_frame, as_values, luma
from echolume.measure.shapes import Distance

GCNR_BINS = 256
_HISTOGRAM_BINS = 64


@dataclass(frozen=True)
class Statistics:
    """Of `count` pixels. `std` divides by the count, and `snr` is the mean over `std`."""

    count: int
    mean: float
    std: float
    snr: float


def region_statistics(values: Any) -> Statistics:
    """Describe a region's values, such as `shape.values(frame)` or `frame[mask]`.

    Examples
    --------
    >>> region_statistics([4, 8])
    Statistics(count=2, mean=6.0, std=2.0, snr=3.0)
    """
    values = _some(values)
    # Counted from one of the values, a flat region has no spread at all, whatever the rounding.
    offsets = values - values[0]
    mean, std = float(values[0] + offsets.mean()), float(offsets.std())
    return Statistics(values.size, mean, std, _ratio(mean, std))


def cnr(values: Any, background: Any) -> float:
    """The contrast-to-noise ratio of two regions' values: |μ₁ − μ₂| / √(σ₁² + σ₂²)."""
    first, second = region_statistics(values), region_statistics(background)
    return _ratio(abs(first.mean - second.mean), math.hypot(first.std, second.std))


def gcnr(values: Any, background: Any, *, bins: int = GCNR_BINS) -> float:
    """The generalised CNR: 1 minus the overlap of the regions' histograms, so 1 if greys tell them apart.

    The bins divide the span of both regions evenly. With 256, each level of 8-bit grey has its own.
    """
    if not isinstance(bins, int | np.integer) or not 2 <= bins <= 65536:
        raise InputError(f"bins must be a whole number from 2 to 65,536, not {bins!r}")
    both = _some(values), _some(background)
    low, high = _span(both)
    first, second = (np.histogram(part - low, bins, (0, high - low))[0] / part.size for part in both)
    return float(np.abs(first - second).sum() / 2)


def histograms(*regions: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """Shared edges of at most 64 bins, and the share of each region's values that falls in each."""
    parts = [_some(values) for values in regions]
    low, high = _span(parts)
    if low == high or all((part == part.round()).all() for part in parts):
        # With as many levels in each bin, whole numbers make no comb.
        width = math.ceil((high - low + 1) / _HISTOGRAM_BINS)
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
    else:
        edges = np.linspace(low, high, _HISTOGRAM_BINS + 1)
    return edges, [np.histogram(part, edges)[0] / part.size for part in parts]


def line_profile(image: Any, line: Distance) -> np.ndarray:
    """Greys at even steps of at most a pixel, from end to end. They are bilinear, and NaN off the frame."""
    image = as_frame(image)
    start, end = line.points
    places = np.linspace(start, end, math.ceil(line.sizes()["length"] - 1e-9) + 1)
    last = np.array(image.shape[1::-1]) - 1
    shares, before = np.modf(places.clip(0, last))
    (left, top), (right, bottom) = before.astype(int).T, np.minimum(before + 1, last).astype(int).T
    across, down = shares.T
    upper, lower = (
        (1 - across) * luma(image[row, left]) + across * luma(image[row, right]) for row in (top, bottom)
    )
    on_frame = ((places >= -0.5) & (places <= last + 0.5)).all(axis=1)
    return np.where(on_frame, (1 - down) * upper + down * lower, np.nan)


def _some(values: Any) -> np.ndarray:
    values = as_values(values).ravel()
    if not values.size:
        raise InputError("the region holds no pixels")
    return values


def _span(parts: Any) -> tuple[float, float]:
    return min(float(part.min()) for part in parts), max(float(part.max()) for part in parts)


def _ratio(numerator: float, divisor: float) -> float:
    return numerator / divisor if divisor else numerator * math.inf
