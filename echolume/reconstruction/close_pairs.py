"""Fitting close pairs of RF echoes again with the pulse's own phase, unless the line shows another.

A free phase makes up for a wrong position. Without that freedom, the carrier places a pair far better.
"""

import numpy as np

from echolume.contract.echoes import MIN_GAP
from echolume.reconstruction.pulses import Pulse, Reflectors

# In pulse widths: the gap of a close pair, the distance to its neighbours, and how far an echo may move.
_CLOSE = 0.45
_CLEAR = 1.5
_MOVE = 0.12
_STEPS = np.linspace(-1, 1, 41)
_EVIDENCE = 18.4  # The χ² that two free phases gain on noise alone, once in 10,000 times.


def refit_close_pairs(line: np.ndarray, found: Reflectors, pulse: Pulse, noise: float) -> Reflectors:
    """Give each close pair phases of 0° or 180°, if those fit the line within its noise."""
    gaps = np.diff(np.concatenate([[-np.inf], found.positions, [np.inf]])) / pulse.width
    firsts = np.flatnonzero((gaps[1:-1] < _CLOSE) & (gaps[:-2] > _CLEAR) & (gaps[2:] > _CLEAR))
    if not len(firsts):
        return found
    residual = line - pulse.echoes(found, len(line)).real
    positions = found.positions.copy()
    amplitudes = found.amplitudes.copy()
    for first in firsts:
        pair = slice(first, first + 2)
        middle = round(positions[pair].mean())
        samples = np.arange(max(middle - pulse.reach, 0), min(middle + pulse.reach + 1, len(line)))
        left = residual[samples]
        values = left + (amplitudes[pair] @ pulse.at(samples - positions[pair, None])).real
        rough, _, _ = _best_pair(values, samples, pulse, positions[pair], _MOVE)
        places, heights, misfit = _best_pair(values, samples, pulse, rough, _MOVE / 8)
        if misfit < left @ left + _EVIDENCE * noise**2:
            positions[pair] = places
            amplitudes[pair] = heights
    return Reflectors(positions, amplitudes)


def _best_pair(
    values: np.ndarray, samples: np.ndarray, pulse: Pulse, around: np.ndarray, move: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the positions, real amplitudes and squared residual of the best pair on a grid."""
    places = around[:, None] + move * pulse.width * _STEPS
    ones, others = pulse.at(samples - places[..., None]).real
    one_energy = np.sum(ones**2, axis=1)[:, None]
    other_energy = np.sum(others**2, axis=1)
    one_product = (ones @ values)[:, None]
    other_product = others @ values
    cross = ones @ others.T
    apart = places[1] - places[0][:, None] >= MIN_GAP * pulse.width
    determinant = np.where(apart, one_energy * other_energy - cross**2, np.inf)
    one = (other_energy * one_product - cross * other_product) / determinant
    other = (one_energy * other_product - cross * one_product) / determinant
    gains = one * one_product + other * other_product
    best = np.unravel_index(gains.argmax(), gains.shape)
    return places[(0, 1), best], np.array([one[best], other[best]]), float(values @ values - gains[best])
