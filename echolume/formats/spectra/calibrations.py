"""The calibrations that files store. Each gives a channel's centre, so its edges are half a channel away."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

Terms = Sequence[float] | np.ndarray  # A polynomial, from the offset up.
Calibration = Callable[[], np.ndarray | None]  # Returns the edges in keV, or None if it was left blank.

MOST_TERMS = 32
_MOST_DISAGREEMENT = 0.01  # Of the energy range.


class UnusableCalibration(Exception):
    """Raised with a message that completes "The stored energy calibration …"."""


def unused_notice(cause: object, name: str = "") -> str:
    where = f" in {name}" if name else ""
    return f"The stored energy calibration{where} {cause}, so it is not used."


def check_rising(edges: np.ndarray) -> np.ndarray:
    if not (np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise UnusableCalibration("does not rise with the channel")
    return edges


def first_usable(calibrations: Mapping[str, Calibration], notices: list[str]) -> np.ndarray | None:
    """Return the edges by the first calibration that works. One that fails or disagrees gets a notice."""
    chosen = None
    chosen_name = ""
    for name, calibration in calibrations.items():
        try:
            with np.errstate(all="ignore"):
                if (edges := calibration()) is None:
                    continue
                check_rising(edges)
                if chosen is None:
                    chosen = edges
                    chosen_name = name
                elif abs(edges - chosen).max() > _MOST_DISAGREEMENT * np.ptp(chosen):
                    raise UnusableCalibration(f"differs from that in {chosen_name}")
        except UnusableCalibration as cause:
            notices.append(unused_notice(cause, name))
    return chosen


def bounds_of(first: int, count: int, notices: list[str]) -> np.ndarray:
    """Return the channels' edges in the file's own numbering, which is the one that its calibration uses."""
    if first:
        notices.append(f"The file's channel {first} is channel 0 here.")
    return first - 0.5 + np.arange(count + 1)


def polynomial_edges(terms: Terms, bounds: np.ndarray) -> np.ndarray | None:
    terms = np.trim_zeros(np.asarray(terms, float), "b")
    if not len(terms):
        return None
    if len(terms) > MOST_TERMS:
        raise UnusableCalibration(f"has more than {MOST_TERMS} coefficients")
    if terms.tolist() == [0, 1]:
        raise UnusableCalibration("is 1 keV to the channel from 0, as uncalibrated analysers write")
    return np.polyval(terms[::-1], bounds)


def fitted_edges(points: np.ndarray, bounds: np.ndarray, *, degree: int = 2) -> np.ndarray | None:
    """Fit edges to rows of (channel, energy). Rows of zeros are unused, except the first."""
    used = np.asarray(points.any(axis=1))
    if not used.any():
        return None
    used[0] = True
    channels, energies = points[used].T
    if not (abs(points) < 1e30).all():
        raise UnusableCalibration("has a point that is out of range")
    if (places := len(np.unique(channels))) < 2:
        raise UnusableCalibration("has only one point")
    if np.array_equal(channels, energies):
        raise UnusableCalibration("only repeats the channel numbers")
    curve, _ = np.polynomial.Polynomial.fit(channels, energies, min(degree, places - 1), full=True)
    return curve(bounds)


def edges_around(centres: np.ndarray) -> np.ndarray:
    padded = np.r_[2 * centres[0] - centres[1], centres, 2 * centres[-1] - centres[-2]]
    return (padded[:-1] + padded[1:]) / 2


def polynomial_widths(terms: Terms, bounds: np.ndarray) -> np.ndarray | None:
    """Return ORTEC's FWHM in channels. It is 0 or 1 throughout where the widths were never calibrated."""
    with np.errstate(all="ignore"):
        widths = np.polyval(np.asarray(terms, float)[:MOST_TERMS][::-1], bounds[1:] - 0.5)
    return widths if widths.min() > 0 and 1 < widths.max() < len(widths) else None
