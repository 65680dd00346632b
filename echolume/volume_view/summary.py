"""Statistics of a volume, from which its first window, transfer function and camera are chosen."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.formats.volume import VolumeHeader
from echolume.volume_view.unit_space import UnitSpace, Vector

_BINS = 256
_NOISE_WIDTHS = 3  # The background's noise ends this many standard deviations above its peak.
_VALLEY_RATIO = 4  # A valley of the histogram has this many times fewer values than a place beside it.
_SAMPLE = 1 << 20
_SLAB = 1 << 22
_OUTLIER_RANGES = 8  # A value this many robust ranges beyond the robust range is an outlier.
_AIR = (-1100, -850)  # Hounsfield units. Below that is a scanner's padding.


class IntensityLevels(NamedTuple):
    """Four rising values that separate an object from its background. The presets are fitted to them."""

    background: float
    edge: float  # Where the object begins.
    body: float  # Its typical value.
    top: float  # Its brightest part, outliers aside.


def robust_range(ordered: np.ndarray) -> tuple[float, float]:
    """Return the range of sorted values without the few most extreme. It is empty only if all are equal."""
    few = len(ordered) // 10_000 + min(2, len(ordered) // 50)
    low, high = float(ordered[few]), float(ordered[-1 - few])
    if low < high:
        return low, high
    others = ordered[ordered != low]  # A few specks on a flat background.
    speck = float(others[(len(others) - 1) // 2]) if len(others) else low
    return min(low, speck), max(low, speck)


def find_levels(ordered: np.ndarray, low: float, high: float) -> IntensityLevels:
    """Estimate the levels from sorted values, within a range that is not empty."""
    fractions = np.clip((ordered - low) / (high - low), 0, 1)
    edge = _otsu_threshold(fractions)
    if not fractions[0] < edge <= fractions[-1]:  # The volume is constant. Keep it visible.
        return IntensityLevels(*(float(ordered[0] + step * (high - low)) for step in (-0.4, -0.2, 0, 0.2)))
    edge = _clear_of_noise(fractions, edge)
    first = np.searchsorted(fractions, edge)
    background = _at(fractions[:first], 0.5)
    body = max(_at(fractions[first:], 0.5), edge + 1 / _BINS)
    top = max(_at(fractions[first:], 0.995), body + 0.25 * (body - edge))
    return IntensityLevels(*(low + fraction * (high - low) for fraction in (background, edge, body, top)))


def _at(ordered: np.ndarray, quantile: float) -> float:
    return float(ordered[int(quantile * (len(ordered) - 1))])


def _clear_of_noise(fractions: np.ndarray, edge: float) -> float:
    """Move a threshold out of bright or dark noise, unless it lies in a valley of the histogram.

    Several dim tissues can pass for one wide peak of noise, which would then end in the bright tissue.
    """
    moved = min(max(edge, _noise_end(fractions)), 1 - _noise_end(1 - fractions[::-1]))
    reach = abs(moved - edge) / 4

    def count_near(threshold: float) -> int:
        start, stop = np.searchsorted(fractions, (threshold - reach, threshold + reach))
        return int(stop - start)

    return edge if _VALLEY_RATIO * count_near(edge) < count_near(moved) else moved


def _noise_end(fractions: np.ndarray) -> float:
    """Return where the background's noise ends, or 0 unless noise fills the volume, as in a cryo-EM map.

    Otsu's threshold would only halve such noise. It is a peak that falls like a Gaussian on its low side,
    with a longer tail on its high side.
    """
    quarter = len(fractions) // 4
    densest = int((fractions[quarter:] - fractions[: len(fractions) - quarter]).argmin())
    peak = float(fractions[densest + quarter // 2])
    width = peak - _at(fractions[: np.searchsorted(fractions, peak, "right")], 0.32)
    below, above = peak - _at(fractions, 0.001), _at(fractions, 0.999) - peak
    end = peak + _NOISE_WIDTHS * width
    return end if below < 4 * width and above > 1.3 * below and end < _at(fractions, 0.999) else 0.0


def _otsu_threshold(fractions: np.ndarray) -> float:
    """Return Otsu's threshold. Across a gap in the histogram it is the gap's middle."""
    counts, edges = np.histogram(fractions, _BINS, (0, 1))
    weight = np.cumsum(counts) / counts.sum()
    moment = np.cumsum(counts * edges[1:]) / counts.sum()
    spread = ((moment[-1] * weight - moment) ** 2 / np.maximum(weight * (1 - weight), 1e-12))[:-1]
    return float(edges[1:-1][spread >= spread.max() * (1 - 1e-9)].mean())


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeSummary:
    """Statistics of a volume's finite voxels, in its own units.

    Attributes
    ----------
    value_range : the least and the greatest value.
    shown_range : the same without far outliers, and never empty.
    histogram, bin_edges : counts in an even sample of the voxels, over `shown_range`.
    window : the values to show as black and white at first.
    peak : the greatest value, outliers aside.
    hounsfield : whether the values look like a CT's.
    dark_object : whether something dark lies on a bright background, as in a bright-field stack.
    bright_core : whether the object hides something much brighter than the rest of it.
    centre, radius : a ball in unit space that holds the object.
    """

    header: VolumeHeader
    space: UnitSpace
    value_range: tuple[float, float]
    shown_range: tuple[float, float]
    histogram: np.ndarray
    bin_edges: np.ndarray
    window: tuple[float, float]
    levels: IntensityLevels
    peak: float
    hounsfield: bool
    dark_object: bool
    bright_core: bool
    centre: Vector
    radius: float

    @property
    def slider_range(self) -> tuple[float, float]:
        """`shown_range` without a long thin tail, for a slider or a scale to span."""
        low, high = self.shown_range
        black, white = self.window
        return max(low, black - (white - black)), min(high, white + (white - black))


def summarise_volume(data: np.ndarray, header: VolumeHeader) -> VolumeSummary:
    """Read every voxel once for the range, and about a million for all else."""
    least, greatest = _finite_range(data)
    picks = _sample_indices(data.shape)
    sample = data[np.ix_(*picks)].astype(np.float64)
    ordered = np.sort(sample[np.isfinite(sample)])
    if not len(ordered) or ordered[0] == ordered[-1]:  # The sample may have missed a small object.
        ordered = np.concatenate([[least], ordered, [greatest]])
    hounsfield = _is_hounsfield(ordered, header.modality)
    if hounsfield:
        ordered = ordered[np.searchsorted(ordered, _AIR[0]) :]
    low, high = robust_range(ordered)
    if low == high:
        margin = (abs(low) or 1) / 2
        low, high = shown = low - margin, high + margin
    else:
        floor = float(ordered[0]) if hounsfield else least
        margin = _OUTLIER_RANGES * (high - low)
        shown = max(floor, low - margin), min(greatest, high + margin)
    levels = find_levels(ordered, low, high)
    histogram, bin_edges = np.histogram(ordered, _bin_edges(ordered, *shown))
    space = UnitSpace(header)
    is_sweep = bool(header.sweep_record)
    dark_object = not (hounsfield or is_sweep) and _is_enclosed(
        sample < (levels.background + levels.edge) / 2
    )
    inside = sample < levels.edge if dark_object else sample >= levels.edge
    centre, radius = _bounding_ball(inside, picks, space)
    black = min(float(ordered[len(ordered) // 200]), levels.background)
    window = max(black, low), min(levels.top, high)
    if is_sweep and data.dtype == np.uint8:  # The greys that the scanner chose.
        window = (0.0, 255.0)
    return VolumeSummary(
        header=header,
        space=space,
        value_range=(least, greatest),
        shown_range=shown,
        histogram=histogram,
        bin_edges=bin_edges,
        window=window,
        levels=levels,
        peak=high,
        hounsfield=hounsfield,
        dark_object=dark_object,
        bright_core=_has_bright_core(sample, levels),
        centre=centre,
        radius=radius,
    )


def _finite_range(data: np.ndarray) -> tuple[float, float]:
    least, greatest = math.inf, -math.inf
    planes = max(1, _SLAB // data[0].size)
    for first in range(0, len(data), planes):
        slab = data[first : first + planes]
        low, high = float(slab.min()), float(slab.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            slab = slab[np.isfinite(slab)]
            low, high = float(slab.min(initial=math.inf)), float(slab.max(initial=-math.inf))
        least, greatest = min(least, low), max(greatest, high)
    return (least, greatest) if least <= greatest else (0.0, 0.0)


def _sample_indices(shape: tuple[int, ...]) -> list[np.ndarray]:
    counts = [0, 0, 0]
    room = float(_SAMPLE)
    for done, axis in enumerate(np.argsort(shape)):  # Longer axes get the samples that short ones leave.
        counts[axis] = min(shape[axis], round(room ** (1 / (3 - done))))
        room /= counts[axis]
    return [(2 * np.arange(n) + 1) * length // (2 * n) for n, length in zip(counts, shape, strict=True)]


def _is_hounsfield(ordered: np.ndarray, modality: str) -> bool:
    padding, air, fat, tissue = np.searchsorted(ordered, (*_AIR, -200, 200)) / len(ordered)
    if modality:
        return modality == "CT" and tissue > fat and ordered[0] < -50
    # Noise about zero also reaches −1000, but has no peak there.
    return bool(air - padding > max(0.05, fat - air) and tissue - fat > 0.005)


def _is_enclosed(chosen: np.ndarray) -> bool:
    """Return whether these voxels stay away from the volume's sides."""
    on_sides = max(np.take(chosen, (0, -1), axis).mean() for axis in range(3))
    return bool(on_sides < min(0.05, chosen.mean() / 3))


def _has_bright_core(sample: np.ndarray, levels: IntensityLevels) -> bool:
    if levels.top - levels.body < 2 * (levels.body - levels.edge):
        return False
    body = sample >= levels.edge
    core = sample >= (levels.body + levels.top) / 2
    for others in ((0, 1), (0, 2), (1, 2)):
        profiles = (body.sum(others), core.sum(others))
        outer, inner = (np.flatnonzero(counts > 0.05 * counts.max()) for counts in profiles)
        if not len(inner) or min(inner[0] - outer[0], outer[-1] - inner[-1]) <= 0.05 * (outer[-1] - outer[0]):
            return False
    return True


def _bin_edges(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return bins that span equally many of the data's discrete values, or the histogram would be a comb."""
    gaps = np.diff(ordered)
    level = float(gaps.min(where=gaps > 0, initial=high - low))
    if not _BINS / 8 < (high - low) / level < 16 * _BINS:
        return np.linspace(low, high, _BINS + 1)
    width = level * math.ceil((high - low) / level / _BINS)
    return low - level / 2 + width * np.arange(math.ceil((high - low + level) / width) + 1)


def _bounding_ball(inside: np.ndarray, picks: list[np.ndarray], space: UnitSpace) -> tuple[Vector, float]:
    found = np.nonzero(inside)
    if len(found[0]) < 100:
        return (0.0, 0.0, 0.0), 1.0
    every = len(found[0]) // 50_000 + 1
    points = space.from_voxels(np.stack([picks[axis][found[axis][::every]] for axis in (2, 1, 0)], axis=1))
    centre = np.quantile(points, (0.001, 0.999), axis=0).mean(axis=0)
    radius = np.quantile(np.linalg.norm(points - centre, axis=1), 0.999) + space.voxel_size
    return tuple(centre.tolist()), float(max(radius, 0.2))
