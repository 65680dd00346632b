"""The speckle's width and contrast, and the steps that are too hard to be speckle. Pairs are (y, x)."""

import functools
import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray, IntArray

LAGS = np.array([1, 2, 3, 4, 6, 8, 11, 16, 23, 32])
_KNEE = 0.75  # The slope, log against log, at which the roughness counts as levelling off.
_LONGEST = 3.5  # Grains are seldom longer than this many times their height. Fibres are.
_FEWEST_SAMPLES = 200
_ROOT_MEAN = 0.8222  # The mean square root of a standard normal's magnitude.
_ROUNDING_POWER = 1 / 6


class Crosses(NamedTuple):
    """The axes are (y, x). A difference needs all of its pixels to be tissue."""

    roots: FloatArray  # (axis, lag, sample): the root of the second difference's size, or 0 without one.
    counts: IntArray  # (axis, lag): how many second differences there are.
    # Four histograms, which start at −255. For each axis, the size of the step from the pixel before; then
    # for each axis, how far the sample rises above both pixels that lie two away.
    hardness: IntArray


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
    """The usable lags, their power at the knee, their logarithms, and the spacing of those."""
    lags = LAGS.compress(usable)
    return lags.astype(np.float64), lags**_KNEE, np.log(lags), np.gradient(np.log(lags))


def measure_grain(crosses: Crosses, widest: float) -> Grain:
    """Measure the speckle.

    The second difference grows with its lag until the lag spans a grain. After that only anatomy adds to
    it, slowly. The width is the lag at that knee, but no more than `widest`.
    """
    counts_y, counts_x = crosses.counts.tolist()
    fewest = max(_FEWEST_SAMPLES, max(counts_y + counts_x) / 3)
    usable = [min(pair) >= fewest for pair in zip(counts_y, counts_x, strict=True)]
    if sum(usable) < 3:
        return REFERENCE
    chosen = np.array(usable)
    power = (crosses.roots.sum(axis=-1)[:, chosen] / crosses.counts[:, chosen] / _ROOT_MEAN) ** 4 / 6
    roughness = np.sqrt(np.maximum(power - _ROUNDING_POWER, 0.01))
    lags, knees, logs, spacings = _scales(tuple(usable))
    scores = roughness / knees
    weights = (scores / scores.max(axis=1, keepdims=True)) ** 16 * spacings
    widths = np.exp(weights @ logs / weights.sum(axis=1)).tolist()
    down, across = (min(width, _LONGEST * min(widths), widest) for width in widths)
    levelled = np.interp(2 * down, lags, roughness[0]) * np.interp(2 * across, lags, roughness[1])
    return Grain((down, across), max(0.5, math.sqrt(levelled)))


def measure_ink_limits(crosses: Crosses) -> InkLimits:
    """Find how hard a step must be to count as ink. A scanner blurs its echoes, but not what it draws."""
    totals = crosses.hardness.cumsum(axis=1)
    count = int(totals[0, -1])
    if count < _FEWEST_SAMPLES:
        return LEAST_INK

    def ranked(row: int, percent: int) -> int:
        return int(totals[row].searchsorted(count * percent // 100, "right")) - 255

    steps = ranked(0, 90), ranked(1, 90)
    ridges = ((ranked(row, 95), ranked(row, 99)) for row in (2, 3))
    step_y, step_x = (max(least, 7 * step) for least, step in zip(LEAST_INK.step, steps, strict=True))
    ridge_y, ridge_x = (
        int(max(least, min(max(2.5 * rare, 4.5 * usual), 7 * usual)))
        for least, (usual, rare) in zip(LEAST_INK.ridge, ridges, strict=True)
    )
    certain = ridge_x * LEAST_INK.certain_ridge // LEAST_INK.ridge[1]
    return InkLimits((step_y, step_x), (ridge_y, ridge_x), certain, max(LEAST_INK.gap, min(steps)))
