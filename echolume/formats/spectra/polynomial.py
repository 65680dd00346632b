"""A spectrum's channel edges as a polynomial, for the files and tables that hold one."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

_TOLERANCE = 0.02  # Of a channel. Tables of energies are rounded.
_HIGHEST_DEGREE = 4


class EnergyPolynomial(NamedTuple):
    """Coefficients in keV from the offset up, which give channel i's lower edge or its centre at x = i.

    `worst` is the greatest difference from the edges, in keV. It is `exact` if that is negligible.
    """

    at_edges: tuple[float, ...]
    at_centres: tuple[float, ...]
    worst: float
    exact: bool

    @property
    def is_usual(self) -> bool:
        """Whether SandiaSpecUtils accepts its offset and its gain."""
        return -500 <= self.at_edges[0] <= 5500 and abs(self.at_edges[1]) <= 450


def fit_polynomial(edges: np.ndarray) -> EnergyPolynomial:
    """Return the lowest polynomial that gives the edges, or else the closest one that rises."""
    x = np.arange(len(edges), dtype=float)
    for degree in range(1, _HIGHEST_DEGREE + 1):
        curve = Polynomial.fit(x, edges, degree).convert()
        if degree > 1 and (np.diff(curve(x)) <= 0).any():
            continue
        worst = float(abs(curve(x) - edges).max())
        exact = bool(worst < _TOLERANCE * np.ptp(edges) / len(edges))
        fitted = EnergyPolynomial(_rounded(curve), _rounded(curve(Polynomial([0.5, 1]))), worst, exact)
        if exact:
            break
    return fitted


def _rounded(curve: Polynomial) -> tuple[float, ...]:
    offset, *others = map(float, np.real(curve.coef))
    return (round(offset, 9) + 0.0, *(float(f"{term:.10g}") for term in others))
