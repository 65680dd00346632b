"""Plain sums, which assume no peak shape: the counts in a region, and the net spectrum."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Analysis, Request, unchecked_deviation
from echolume.spectrum.background import matched_background
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.nuclide_api import as_spectrum

_LEAST_SIDE = 3  # Channels.
_SIDES_IN_REGION = 6
_LEAST_FOR_CENTROID = 3  # Standard deviations of the net counts.


@dataclass(frozen=True, kw_only=True, eq=False)
class NetSpectrum:
    """A spectrum less a second one. `subtracted` is the second, in the first's channels, times `scale`."""

    counts: np.ndarray
    variance: np.ndarray
    subtracted: np.ndarray
    scale: float
    notices: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RegionSum:
    """The counts in the channels from `first` to `last`: net = gross − background − continuum. Errors are 1σ.

    Attributes
    ----------
    side : the channels in each of the two bands beside the region, which give the continuum.
    low_kev, high_kev : the region's outer edges, or None without an energy calibration.
    background : the scaled background spectrum's counts, or 0.
    continuum_line : the continuum and background at `first` and `last`, as a line through the side bands.
    rate : the net counts per second of live time, or None.
    centroid, energy : the mean channel of the net counts, and its keV. None unless they pass 3σ.
    energy_error : it includes `calibration_error`.
    """

    first: int
    last: int
    side: int
    low_kev: float | None
    high_kev: float | None
    gross: float
    gross_error: float
    background: float
    background_error: float
    continuum: float
    continuum_error: float
    continuum_line: tuple[float, float]
    net: float
    net_error: float
    rate: float | None
    rate_error: float | None
    centroid: float | None
    centroid_error: float | None
    energy: float | None
    energy_error: float | None
    calibration_error: float | None
    notices: tuple[str, ...]


def net_spectrum(
    spectrum: Spectrum | ArrayLike, other: Spectrum | ArrayLike, scale: float | None = None
) -> NetSpectrum:
    """Subtract a second spectrum, rebinned if its calibration differs. The live times give the scale.

    Examples
    --------
    >>> net = net_spectrum([9] * 8, [4] * 8, scale=0.5)
    >>> float(net.counts[0]), float(net.variance[0])
    (7.0, 10.0)
    """
    spectrum = as_spectrum(spectrum)
    other = as_spectrum(other, "the second spectrum")
    if scale is not None and not (isinstance(scale, Real) and 0 <= scale < math.inf):
        raise InputError(f"the second spectrum's scale must be a finite number, 0 or more, not {scale!r}")
    notices: list[str] = []
    matched, scale = matched_background(spectrum, other, scale, notices)
    assert matched is not None
    variance = other.counts
    if spectrum.edges is not None and other.edges is not None:
        variance = _rebinned_variance(other.counts, other.edges, spectrum.edges)
    return NetSpectrum(
        counts=spectrum.counts - scale * matched,
        variance=spectrum.counts + scale**2 * variance,
        subtracted=scale * matched,
        scale=scale,
        notices=tuple(notices),
    )


def _rebinned_variance(counts: np.ndarray, edges: np.ndarray, new_edges: np.ndarray) -> np.ndarray:
    """A part of a channel's counts has that part squared of its variance."""
    cuts = np.unique(np.r_[edges, new_edges].clip(max(edges[0], new_edges[0]), min(edges[-1], new_edges[-1])))
    old = np.searchsorted(edges, cuts[:-1], "right") - 1
    new = np.searchsorted(new_edges, cuts[:-1], "right") - 1
    parts = np.diff(cuts) / np.diff(edges)[old]
    return np.bincount(new, parts**2 * counts[old], len(new_edges) - 1)


def sum_region(
    spectrum: Spectrum | ArrayLike,
    low: float,
    high: float,
    *,
    unit: str = "channel",
    calibration: Calibration | None = None,
    background: Spectrum | ArrayLike | None = None,
    background_scale: float | None = None,
    side: int | None = None,
) -> RegionSum:
    """Sum the counts in a region, less a straight continuum and any background spectrum.

    Parameters
    ----------
    spectrum, background : each a `Spectrum`, or its counts.
    low, high : the channels that hold these are the region's first and last.
    unit : "channel" or "keV".
    calibration : unless given, the file's is used.
    background_scale : what the background is multiplied by. Unless given, the ratio of the live times.
    side : the channels in each band beside the region. Unless given, a sixth of the region, and at least 3.
        With 0, no continuum is subtracted.

    Examples
    --------
    >>> counts = np.full(100, 10)
    >>> counts[50] += 400
    >>> region = sum_region(counts, 45, 55)
    >>> region.gross, round(region.continuum), round(region.net), round(region.centroid)
    (510.0, 110, 400, 50)
    """
    request = Request(
        spectrum=as_spectrum(spectrum),
        calibration=calibration,
        background=None if background is None else as_spectrum(background, "background"),
        background_scale=background_scale,
    )
    return sum_request_region(request, low, high, unit=unit, side=side)


def sum_request_region(
    request: Request,
    low: float,
    high: float,
    *,
    unit: str = "channel",
    side: int | None = None,
    analysis: Analysis | None = None,
) -> RegionSum:
    """Sum a region with a request's spectrum, calibration and background.

    With the spectrum's `analysis`, the calibration's error is that of its peaks.
    """
    spectrum = request.spectrum
    first, last = _channels(request, low, high, unit)
    if side is None:
        side = max(round((last - first + 1) / _SIDES_IN_REGION), _LEAST_SIDE)
    elif not isinstance(side, Integral) or side < 0:
        raise InputError(f"side must be a whole number of channels, 0 or more, not {side!r}")
    counts = spectrum.counts
    x = np.arange(len(counts))
    notices: list[str] = []
    subtracted = np.zeros(len(x))
    scale = 0.0
    if request.background:
        difference = net_spectrum(spectrum, request.background, request.background_scale)
        subtracted = difference.subtracted
        scale = difference.scale
        notices += difference.notices

    def error(weights: np.ndarray) -> float:
        return math.sqrt(weights**2 @ counts + scale**2 * _background_variance(request, weights))

    # Each result is a weighted sum of the channels, so its error follows from its weights.
    inside = ((x >= first) & (x <= last)).astype(float)
    level, slope = _continuum_weights(len(x), first, last, side, notices)
    offsets = inside * (x - (first + last) / 2)
    under = inside.sum() * level
    net = float((inside - under) @ (counts - subtracted))
    net_error = error(inside - under)
    centroid = centroid_error = energy = energy_error = calibration_error = None
    axis = request.axis
    if net > _LEAST_FOR_CENTROID * net_error:
        moment = offsets - (offsets @ offsets) * slope
        shift = float(moment @ (counts - subtracted)) / net
        if abs(shift) <= (last - first) / 2:
            centroid = (first + last) / 2 + shift
            centroid_error = error(moment - shift * (inside - under)) / net
            if axis:
                energy = float(axis.energy(centroid))
                is_current = analysis and analysis.request.calibration == request.calibration
                deviation = analysis.deviation if analysis and is_current else None
                deviation = deviation or unchecked_deviation(request, axis, (last - first + 1) / 3)
                calibration_error = float(deviation.errors(np.array([energy]))[0])
                energy_error = math.hypot(centroid_error * float(axis.gain(centroid)), calibration_error)
    rise = slope * (last - first) / 2
    live = spectrum.live_time
    return RegionSum(
        first=first,
        last=last,
        side=int(side),
        low_kev=float(axis.edges[first]) if axis else None,
        high_kev=float(axis.edges[last + 1]) if axis else None,
        gross=float(inside @ counts),
        gross_error=math.sqrt(inside @ counts),
        background=float(inside @ subtracted),
        background_error=scale * math.sqrt(_background_variance(request, inside)),
        continuum=float(under @ (counts - subtracted)),
        continuum_error=error(under),
        continuum_line=(float((level - rise) @ counts), float((level + rise) @ counts)),
        net=net,
        net_error=net_error,
        rate=net / live if live else None,
        rate_error=net_error / live if live else None,
        centroid=centroid,
        centroid_error=centroid_error,
        energy=energy,
        energy_error=energy_error,
        calibration_error=calibration_error,
        notices=tuple(notices),
    )


def _channels(request: Request, low: float, high: float, unit: str) -> tuple[int, int]:
    if unit not in ("channel", "keV"):
        raise InputError(f'unit must be "channel" or "keV", not {unit!r}')
    if not (isinstance(low, Real) and isinstance(high, Real) and -math.inf < low <= high < math.inf):
        raise InputError(f"a region runs from a number up to a higher one, not from {low!r} to {high!r}")
    count = len(request.spectrum.counts)
    edges = np.arange(count + 1) - 0.5
    span = f"channels 0 to {count - 1}"
    if unit == "keV":
        if (axis := request.axis) is None:
            raise InputError("it has no energy calibration, so give the region in channels")
        edges = axis.edges
        span = f"{edges[0]:.0f} to {edges[-1]:.0f} keV"
    if high < edges[0] or low >= edges[-1]:
        raise InputError(f"it spans {span}, so it has no region from {low:g} to {high:g}")
    first, last = (np.searchsorted(edges, [low, high], "right") - 1).clip(0, count - 1)
    return int(first), int(last)


def _continuum_weights(
    count: int, first: int, last: int, side: int, notices: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the channels' weights in the continuum's height at the region's middle, and in its slope."""
    x = np.arange(count)
    bands = [(x < first) & (first - x <= min(side, count)), (x > last) & (x - last <= min(side, count))]
    means = [band / band.sum() for band in bands if band.any()]
    if len(means) == 2:
        slope = (means[1] - means[0]) / ((means[1] - means[0]) @ x)
        return means[0] + slope * ((first + last) / 2 - means[0] @ x), slope
    if means:
        notices.append("The region reaches the spectrum's end, so its continuum is level, from one side.")
    elif side:
        notices.append("The region is the whole spectrum, so no continuum is subtracted.")
    return means[0] if means else np.zeros(count), np.zeros(count)


def _background_variance(request: Request, weights: np.ndarray) -> float:
    """Return the variance of a weighted sum of the background, which rebinning correlates."""
    if (background := request.background) is None:
        return 0.0
    own = request.spectrum.edges
    if own is not None and background.edges is not None:
        below = np.r_[0, np.cumsum(weights * np.diff(own))]
        weights = np.diff(np.interp(background.edges, own, below)) / np.diff(background.edges)
    return float(weights**2 @ background.counts)
