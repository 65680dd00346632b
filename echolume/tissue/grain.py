"""The speckle's width and contrast, and the steps that are too hard to be speckle. Pairs are (y, x)."""

import functools
import math
from typing import NamedTuple

import numpy as np

from echolume.tissue.samples import LAGS, Crosses

_KNEE = 0.75  # The slope, log against log, at which the roughness counts as levelling off.
_LONGEST = 3.5  # Grains are seldom longer than this many times their height. Fibres are.
_FEWEST_SAMPLES = 200
_ROOT_MEAN = 0.8222  # The mean square root of a standard normal's magnitude.
_ROUNDING_POWER = 1 / 6


class Grain(NamedTuple):
    """`width` is in pixels, and `contrast` is the speckle's standard deviation in grey levels."""

    width: tuple[float, float]
    contrast: float

    def is_like(self, other: "Grain") -> bool:
        ratios = np.divide((*self.width, self.contrast), (*other.width, other.contrast))
        return bool(np.abs(np.log(ratios)).max() < 0.2)


class InkLimits(NamedTuple):
    """In grey levels: a step over one pixel, a ridge over two, and the gap below a flat stroke.

    A ridge along x as high as `certain_ridge` makes ink certain. If that is 0, all likely ink is certain.
    """

    step: tuple[int, int]
    ridge: tuple[int, int]
    certain_ridge: int
    gap: int


# The settings are stated for this speckle.
REFERENCE = Grain((2.0, 2.0), 16.0)
LEAST_INK = InkLimits((112, 64), (128, 72), 135, 40)


@functools.cache
def _scales(usable: tuple[bool, ...]) -> tuple[np.ndarray, ...]:
    """The usable lags, their logarithms, and the spacing of those."""
    lags = LAGS.compress(usable)
    return lags, np.log(lags), np.gradient(np.log(lags))


def measure_grain(crosses: Crosses, widest: float) -> Grain:
    """Measure the speckle.

    The second difference grows with its lag until the lag spans a grain. After that only anatomy adds to
    it, slowly. The width is the lag at that knee, but no more than `widest`.
    """
    counts = crosses.counts
    usable = counts.min(axis=0) >= max(_FEWEST_SAMPLES, counts.max() / 3)
    if np.count_nonzero(usable) < 3:
        return REFERENCE
    power = (crosses.roots.sum(axis=-1)[:, usable] / counts[:, usable] / _ROOT_MEAN) ** 4 / 6
    roughness = np.sqrt(np.maximum(power - _ROUNDING_POWER, 0.01))
    lags, logs, spacings = _scales(tuple(usable.tolist()))
    scores = roughness / lags**_KNEE
    weights = (scores / scores.max(axis=1, keepdims=True)) ** 16 * spacings
    width = np.exp(weights @ logs / weights.sum(axis=1))
    down, across = np.minimum(width, min(_LONGEST * min(width), widest)).tolist()
    levelled = np.interp(2 * down, lags, roughness[0]) * np.interp(2 * across, lags, roughness[1])
    return Grain((down, across), max(0.5, math.sqrt(levelled)))


def measure_ink_limits(crosses: Crosses) -> InkLimits:
    """Find how hard a step must be to count as ink. A scanner blurs its echoes, but not what it draws."""
    count = crosses.steps.shape[1]
    if count < _FEWEST_SAMPLES:
        return LEAST_INK
    steps = np.partition(crosses.steps, count * 9 // 10)[:, count * 9 // 10].tolist()
    usual_rank, rare_rank = count * 95 // 100, count * 99 // 100
    highest = np.sort(np.partition(crosses.ridges, usual_rank)[:, usual_rank:])
    ridges = highest[:, [0, rare_rank - usual_rank]].tolist()
    step_y, step_x = (max(least, 7 * step) for least, step in zip(LEAST_INK.step, steps, strict=True))
    ridge_y, ridge_x = (
        int(max(least, min(max(2.5 * rare, 4.5 * usual), 7 * usual)))
        for least, (usual, rare) in zip(LEAST_INK.ridge, ridges, strict=True)
    )
    certain = ridge_x * LEAST_INK.certain_ridge // LEAST_INK.ridge[1]
    return InkLimits((step_y, step_x), (ridge_y, ridge_x), certain, max(LEAST_INK.gap, min(steps)))
