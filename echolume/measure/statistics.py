"""A frame's greys, and their statistics in a region. x / 0 is infinite, and 0 / 0 is NaN."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.luma import luma_of
from echolume.speckle.inputs import as_pixels, frame_shape

GCNR_BINS = 256
_HISTOGRAM_BINS = 64


def as_frame(image: ArrayLike) -> np.ndarray:
    """Return a (rows, columns, channels) view of one frame."""
    pixels = on_host(as_pixels(image))
    return pixels.reshape(frame_shape(pixels.shape))


def as_values(values: ArrayLike) -> np.ndarray:
    values = on_host(as_pixels(values)).astype(np.float64, copy=False)
    if not np.isfinite(values).all():
        raise InputError("the image holds NaN or infinite values")
    return values


def luma(pixels: np.ndarray) -> np.ndarray:
    """Return the BT.601 luma over the last axis, as in the filter. A grey pixel keeps its exact value."""
    if pixels.shape[-1] == 1:
        return as_values(pixels[..., 0])
    return luma_of(*(as_values(pixels[..., channel]) for channel in range(3)))


@dataclass(frozen=True)
class Statistics:
    """The statistics of `count` pixels. `std` divides by the count, and `snr` is the mean over `std`."""

    count: int
    mean: float
    std: float
    snr: float


def region_statistics(values: ArrayLike) -> Statistics:
    """Describe a region's values, such as `shape.values(frame)` or `frame[mask]`.

    Examples
    --------
    >>> region_statistics([4, 8])
    Statistics(count=2, mean=6.0, std=2.0, snr=3.0)
    """
    values = _non_empty(values)
    # Subtract one of the values, so that rounding cannot give a flat region a spread.
    offsets = values - values[0]
    mean, std = float(values[0] + offsets.mean()), float(offsets.std())
    return Statistics(values.size, mean, std, _ratio(mean, std))


def cnr(values: ArrayLike, background: ArrayLike) -> float:
    """Return the contrast-to-noise ratio of two regions' values: |μ₁ − μ₂| / √(σ₁² + σ₂²)."""
    first, second = region_statistics(values), region_statistics(background)
    return _ratio(abs(first.mean - second.mean), math.hypot(first.std, second.std))


def gcnr(values: ArrayLike, background: ArrayLike, *, bins: int = GCNR_BINS) -> float:
    """Return the generalised CNR: 1 minus the overlap of the two regions' histograms.

    The bins divide the span of both regions evenly. With 256, each level of 8-bit grey has its own.
    """
    if not isinstance(bins, int | np.integer) or not 2 <= bins <= 65536:
        raise InputError(f"bins must be a whole number from 2 to 65,536, not {bins!r}")
    both = [_non_empty(values), _non_empty(background)]
    low, high = _span(both)
    first, second = (np.histogram(part - low, bins, (0, high - low))[0] / part.size for part in both)
    return float(np.abs(first - second).sum() / 2)


def histograms(*regions: ArrayLike) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return common edges for at most 64 bins, and the fraction of each region's values in each bin."""
    parts = [_non_empty(values) for values in regions]
    low, high = _span(parts)
    if low == high or all((part == part.round()).all() for part in parts):
        # Give each bin the same number of integer levels, or the histogram would look like a comb.
        width = math.ceil((high - low + 1) / _HISTOGRAM_BINS)
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
    else:
        edges = np.linspace(low, high, _HISTOGRAM_BINS + 1)
    return edges, [np.histogram(part, edges)[0] / part.size for part in parts]


def _non_empty(values: ArrayLike) -> np.ndarray:
    values = as_values(values).ravel()
    if not values.size:
        raise InputError("the region holds no pixels")
    return values


def _span(parts: list[np.ndarray]) -> tuple[float, float]:
    return min(float(part.min()) for part in parts), max(float(part.max()) for part in parts)


def _ratio(numerator: float, divisor: float) -> float:
    return numerator / divisor if divisor else numerator * math.inf
