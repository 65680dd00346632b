"""The speckle's width and contrast, and the steps that are too hard to be speckle. Pairs are (y, x)."""

import numpy as np

from echolume.tissue.grain import LEAST_INK, REFERENCE, Grain, InkLimits

LAGS = np.array([1, 2, 3, 4, 6, 8, 11, 16, 23, 32])
_KNEE = 0.75  # The slope, log against log, at which the roughness counts as levelling off.
_LONGEST = 3.5  # Grains are seldom longer than this many times their height. Fibres are.
_FEWEST_SAMPLES = 200
_ROOT_MEAN = 0.8222  # The mean square root of a standard normal's magnitude.
_ROUNDING_POWER = 1 / 6


def measure_grain(crosses: np.ndarray, widest: float) -> Grain:
    """Measure the speckle.

    `crosses` is (axis, side, lag, sample): how far the pixel at that lag lies below the sample, or NaN.

    The second difference grows with its lag until the lag spans a grain. After that only anatomy adds to
    it, slowly. The width is the lag at that knee, but no more than `widest`.
    """
    roots = np.sqrt(np.abs(crosses[:, 0] + crosses[:, 1]))
    counts = np.isfinite(roots).sum(axis=-1)
    usable = counts.min(axis=0) >= max(_FEWEST_SAMPLES, counts.max() / 3)
    if usable.sum() < 3:
        return REFERENCE
    power = (np.fmax(roots, 0).sum(axis=-1)[:, usable] / counts[:, usable] / _ROOT_MEAN) ** 4 / 6
    roughness = np.sqrt(np.maximum(power - _ROUNDING_POWER, 0.01))
    lags = LAGS[usable]
    scores = roughness / lags**_KNEE
    weights = (scores / scores.max(axis=1, keepdims=True)) ** 16 * np.gradient(np.log(lags))
    width = np.exp(weights @ np.log(lags) / weights.sum(axis=1))
    width = np.minimum(width, min(_LONGEST * width.min(), widest))
    levelled = [np.interp(2 * along, lags, curve) for along, curve in zip(width, roughness, strict=True)]
    return Grain((float(width[0]), float(width[1])), max(0.5, float(np.sqrt(np.prod(levelled)))))


def measure_ink_limits(crosses: np.ndarray) -> InkLimits:
    """Find how hard a step must be to count as ink. A scanner blurs its echoes, but not what it draws."""
    near = crosses[:, :, :2].compress(np.isfinite(crosses[:, :, :2].sum(axis=(0, 1, 2))), -1)
    if near.shape[-1] < _FEWEST_SAMPLES:
        return LEAST_INK
    steps = np.sort(np.abs(near[:, 0, 0]))[:, near.shape[-1] * 9 // 10]
    usual, rare = np.sort(near[:, :, 1].min(axis=1)).T[near.shape[-1] * np.array([95, 99]) // 100]
    step_y, step_x = map(int, np.maximum(LEAST_INK.step, 7 * steps))
    ridge_y, ridge_x = map(int, np.maximum(LEAST_INK.ridge, np.clip(2.5 * rare, 4.5 * usual, 7 * usual)))
    certain = ridge_x * LEAST_INK.certain_ridge // LEAST_INK.ridge[1]
    return InkLimits((step_y, step_x), (ridge_y, ridge_x), certain, max(LEAST_INK.gap, int(steps.min())))
