"""How the width of a detector's peaks varies along the spectrum."""

import copy
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.formats.missing_values import as_vector, check_unmasked

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_POWER_ERROR = 0.2  # Widths grow as about the root of the channel, and the power is uncertain by this much.
_MOST_ERROR = 0.25


class WidthErrors(NamedTuple):
    """An estimated model's relative `scatter` between measurements, and nearby widths' `excess`."""

    scatter: np.ndarray
    excess: np.ndarray

    @classmethod
    def zeros(cls, size: int) -> Self:
        return cls(np.zeros(size), np.zeros(size))


@dataclass(frozen=True)
class WidthModel:
    """FWHM² = a + b·x + c·x², with x and the FWHM in channels.

    The FWHM is never less than `floor`. If it rises to a greatest value, it stays there.
    """

    a: float
    b: float = 0.0
    c: float = 0.0
    floor: float = 1.0

    def __post_init__(self) -> None:
        try:
            values = {name: float(value) for name, value in vars(self).items()}
        except (TypeError, ValueError, OverflowError):
            raise InputError("a width model's a, b, c and floor must be numbers") from None
        if not all(map(math.isfinite, values.values())) or values["floor"] <= 0:
            raise InputError("a width model's a, b and c must be finite, and its floor above zero")
        vars(self).update(values)

    def at(self, channels: ArrayLike) -> np.ndarray:
        """Return the FWHM at a channel, or at each of an array of them."""
        x = np.asarray(channels, np.float64)
        if self.c < 0 < self.b:
            x = np.minimum(x, -self.b / (2 * self.c))
        return np.maximum(np.sqrt(np.maximum(self.a + x * (self.b + x * self.c), 0)), self.floor)

    def with_evidence(self, positions: np.ndarray, fwhms: np.ndarray, errors: np.ndarray) -> Self:
        """Return an equal model that remembers the widths it was fitted to, and their relative errors."""
        measured = copy.copy(self)
        vars(measured)["_evidence"] = (positions, np.log(fwhms / self.at(positions)), errors)
        return measured

    def errors_at(self, channels: np.ndarray) -> WidthErrors:
        """Return the errors at these channels. They are zero unless `estimate_widths` made this model."""
        if "_evidence" not in vars(self):
            return WidthErrors.zeros(len(channels))
        positions, residuals, errors = vars(self)["_evidence"]
        places = np.linspace(0, np.log(max(channels.max(), 2)), 100)
        distances = places[:, None] - np.log(np.maximum(positions, 1))
        precisions = 1 / (errors**2 + (_POWER_ERROR * distances) ** 2)
        total = precisions.sum(axis=1) + _MOST_ERROR**-2
        curves = total**-0.5, precisions @ residuals / total
        return WidthErrors(*(np.interp(channels, np.exp(places), curve) for curve in curves))

    def scaled(self, factor: float) -> Self:
        """Return the model whose every width is `factor` times this one's."""
        return type(self)(self.a * factor**2, self.b * factor**2, self.c * factor**2, self.floor * factor)

    @classmethod
    def through(cls, positions: ArrayLike, fwhms: ArrayLike, errors: ArrayLike | None = None) -> Self:
        """Fit measured widths, with their 1σ errors if known.

        One peak gives a width that grows as the root of the channel. Two give a and b. More give c too, if
        they need it, and unless the width would then fall with energy.
        """
        x = _per_peak(positions, "positions")
        widths = _per_peak(fwhms, "fwhms")
        spread = 0.01 * widths if errors is None else _per_peak(errors, "errors")
        if not (x.ndim == 1 and x.size and x.shape == widths.shape == spread.shape):
            raise InputError("a width model needs at least one peak, and a width for each")
        if not (np.isfinite([x, widths, spread]).all() and widths.min() > 0 and spread.min() >= 0):
            raise InputError("the peaks' positions must be finite, and their widths above zero")
        precise = spread <= max((spread / widths).min(), 0.25) * widths * (1 + 1e-9)
        reach = max(np.abs(x[precise]).max(), 1.0)
        weights = 1 / (2 * widths * np.hypot(spread, 1e-3 * widths))
        design = np.vander(x / reach, 3, increasing=True) * weights[:, None]
        target = widths**2 * weights
        # Peaks that lie within a width of each other do not determine a slope.
        places = 1 + np.count_nonzero(np.diff(np.sort(x)) > widths.min())
        best = np.zeros(3)
        least = np.inf
        for terms in ([1], [0], [0, 1], [1, 2], [0, 1, 2]):
            if len(terms) > places:
                continue
            trial = np.zeros(3)
            trial[terms] = np.linalg.lstsq(design[:, terms], target)[0]
            misfit = np.sum((design @ trial - target) ** 2) + 1e-6 * len(terms)
            misfit += 2 if 2 in terms else 0
            misfit += 2 if trial[0] < 0 else 0
            rises = min(trial[1], trial[1] + 2.4 * trial[2]) >= 0  # To just past the last precise peak.
            if rises and misfit < least - 1e-9 and (places > 1 or not best.any()):
                best = trial
                least = misfit
        return cls(best[0], best[1] / reach, best[2] / reach**2, floor=0.5 * widths.min())


def _per_peak(values: ArrayLike, name: str) -> np.ndarray:
    check_unmasked(values, name, "leave those peaks out")
    return np.atleast_1d(np.asarray(as_vector(values), float))
