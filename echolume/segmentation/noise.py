"""The noise around a seed: its law, its size and its grain, estimated from the data."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from echolume.array_types import Array, FloatArray

_REACH = 24  # Voxels to each side of the seed that are read.
_CUBE = 8  # The side of the cubes whose moments tell the law.
_LAGS = (1, 2, 3, 4, 6, 8)
_MEDIAN_DIFFERENCE = 0.954  # Between two independent Gaussian values, in their standard deviation.
_STATIONARY = 0.5  # Noise alone makes the quiet cubes vary at least this much, compared with the others.
_WIDEST_GRAIN = 4.0
_NO_GRAIN = 0.3  # Neighbours are then independent.
_ROOTS = {"envelope": 2, "intensity": 3}  # The square roots that make each the eighth root of intensity.
_LOG_SPREAD = math.pi / math.sqrt(6)  # The standard deviation of the logarithm of speckle's intensity.


@dataclass(frozen=True)
class Noise:
    """`law` is "envelope", "intensity" or "log" for fully developed speckle, and else "additive".

    `spread` is the standard deviation of `stabilised` values. Along (k, j, i), their correlation falls as a
    Gaussian whose standard deviation, in voxels, is `grain`. If anatomy hides the noise, it is not
    `stationary`, and these are rough.
    """

    law: str
    spread: float
    grain: tuple[float, ...]
    stationary: bool

    @property
    def is_speckle(self) -> bool:
        return self.law != "additive"

    @property
    def grain_voxels(self) -> float:
        """How many voxels count as one independent sample."""
        return math.prod(max(1.0, math.sqrt(2 * math.pi) * grain) for grain in self.grain)

    def share_left(self, blur: FloatArray) -> float:
        """The share of `spread` that is left by a Gaussian blur of these widths, in voxels."""
        share = 1.0
        for width, grain in zip(blur, self.grain, strict=True):
            weights = gaussian_weights(width)
            lags = np.arange(1 - len(weights), len(weights))
            share *= float(np.convolve(weights, weights) @ np.exp(-0.5 * (lags / grain) ** 2))
        return math.sqrt(share)

    def share_left_by_mean(self, offsets: FloatArray) -> float:
        """The share of `spread` that is left in the mean of voxels at these offsets."""
        apart = (offsets[:, None] - offsets) / self.grain
        return math.sqrt(np.exp(-0.5 * (apart**2).sum(axis=2)).mean())

    def to_intensity(self, values: FloatArray, speckle: FloatArray) -> FloatArray:
        """Undo `stabilised` and any compression, up to a factor. `speckle` is a sample of one tissue."""
        if self.law == "log":
            return np.exp(np.minimum((values - speckle.mean()) * (_LOG_SPREAD / speckle.std()), 30))
        return values**8 if self.is_speckle else values


def gaussian_weights(width: float) -> FloatArray:
    reach = int(3 * width + 0.25)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 1e-3)) ** 2)
    return weights / weights.sum()


def stabilised(values: Array, law: str, xp: ModuleType = np) -> Array:
    """Return float32 values whose noise is about the same at every level. What is not finite becomes NaN.

    Roots do for speckle what a logarithm would, but stay finite at zero and round alike on every device.
    """
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    values[xp.isinf(values)] = np.nan
    if law in _ROOTS:
        xp.maximum(values, np.float32(0), out=values)
        for _ in range(_ROOTS[law]):
            xp.sqrt(values, out=values)
    return values


def estimate_noise(data: np.ndarray, seed: tuple[int, ...], *, zeros_are_data: bool) -> Noise:
    """Medians are used throughout, so that the edges near the seed count for little."""
    starts = [max(min(at - _REACH, size - 2 * _REACH), 0) for at, size in zip(seed, data.shape, strict=True)]
    sample = stabilised(data[tuple(slice(start, start + 2 * _REACH) for start in starts)], "additive")
    if not zeros_are_data:
        sample[sample == 0] = np.nan
    cubes = _cubes(sample)
    law = _law(cubes)
    curves = _variogram(stabilised(sample, law))
    spread = max(map(_plateau, curves))
    stationary = len(cubes) > 0
    if law == "additive" and stationary:
        quiet, typical = np.quantile(np.nanstd(cubes, axis=1), [0.15, 0.5])
        stationary = bool(quiet >= _STATIONARY * max(typical, 0.7 * spread))
        if not stationary:
            # Anatomy fills the sample. The noise shows in its quiet parts, and between the seed's neighbours.
            near = tuple(
                slice(max(at - start - 5, 0), at - start + 6) for at, start in zip(seed, starts, strict=True)
            )
            finest = np.nan_to_num(_variogram(sample[near], every=1)[:, 0]).min()
            spread = min(spread, max(quiet, 1.5 * finest))
    if not spread > 0:
        return Noise(law, 0.0, (_NO_GRAIN,) * 3, False)
    return Noise(law, float(spread), tuple(_grain(curve / spread) for curve in curves), stationary)


def _cubes(sample: FloatArray) -> FloatArray:
    """A row of values for each cube of the sample that has most of its values."""
    sides = [min(_CUBE, size) for size in sample.shape]
    counts = [size // side for size, side in zip(sample.shape, sides, strict=True)]
    whole = sample[tuple(slice(count * side) for count, side in zip(counts, sides, strict=True))]
    cubes = whole.reshape(counts[0], sides[0], counts[1], sides[1], counts[2], sides[2])
    cubes = cubes.transpose(0, 2, 4, 1, 3, 5).reshape(math.prod(counts), -1).astype(np.float64)
    return cubes[np.isnan(cubes).mean(axis=1) < 0.3]


def _law(cubes: FloatArray) -> str:
    """Speckle's envelope has a skewness of 0.63, its intensity of 2, and their logarithm of −1.14."""
    if len(cubes) < 4:
        return "additive"
    means = np.nanmean(cubes, axis=1)
    centred = np.nan_to_num(cubes - means[:, None])
    squares = centred * centred
    spreads = np.sqrt(squares.mean(axis=1))
    if not np.quantile(spreads, 0.25) > 0:
        return "additive"
    skewness = np.median((squares * centred).mean(axis=1) / np.maximum(spreads, spreads.max() * 1e-9) ** 3)
    if skewness < -0.45 and _is_steady(spreads):
        return "log"
    if skewness > 0.25 and means.min() > 0 and np.nanmin(cubes) >= 0 and _is_steady(spreads / means):
        variation = np.median(spreads / means)
        if variation > 0.4:
            return "intensity" if variation > 0.78 else "envelope"
    return "additive"


def _is_steady(values: FloatArray) -> bool:
    """Whether the lower half are alike. Cubes that hold an edge fall in the upper half."""
    low, middle = np.quantile(values, [0.1, 0.5])
    return bool(low > 0.68 * middle)


def _variogram(sample: FloatArray, every: int = 2) -> FloatArray:
    """By axis and lag, the standard deviation that the difference between two voxels implies."""
    curves = np.full((3, len(_LAGS)), np.nan)
    for axis in range(3):
        lines = np.moveaxis(sample, axis, 0)[:, ::every, ::every]
        for column, lag in enumerate(_LAGS):
            differences = np.abs(lines[lag:] - lines[:-lag])
            differences = differences[~np.isnan(differences)]
            if differences.size >= 30:
                curves[axis, column] = _typical(differences) / _MEDIAN_DIFFERENCE
    return curves


def _typical(differences: FloatArray) -> float:
    """The mean of the middle third: like the median, but not stepped on whole numbers."""
    low, high = len(differences) // 3, 2 * len(differences) // 3
    return float(np.sort(differences)[low:high].mean(dtype=np.float64))


def _plateau(curve: FloatArray) -> float:
    """Where the curve first stops rising. Any further rise comes from structures, not from noise."""
    curve = curve[~np.isnan(curve)]
    for column in range(len(curve) - 1):
        if curve[column + 1] <= curve[column] * 1.08:
            return float(curve[column + 1])
    return float(curve[-1]) if len(curve) else 0.0


def _grain(curve: FloatArray) -> float:
    """The width of the Gaussian through the first lag at which the correlation has fallen well."""
    if np.isnan(curve[0]):
        return _WIDEST_GRAIN  # There is nothing along this axis to average.
    correlation = np.clip(1 - np.nan_to_num(curve, nan=1) ** 2, 1e-9, 0.99)
    column = min(int(np.argmax(np.append(correlation, 0) < 0.7)), len(_LAGS) - 1)
    if correlation[column] < 0.1 and column == 0:
        return _NO_GRAIN
    if correlation[column] < 0.2 and column:
        column -= 1
    return min(_LAGS[column] / math.sqrt(-2 * math.log(correlation[column])), _WIDEST_GRAIN)
