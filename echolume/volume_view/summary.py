"""A quick look at a volume, for its first view."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.formats.volume import VolumeHeader
from echolume.volume_view.unit_space import Stage

_BINS = 256
_NOISE_WIDTHS = 3  # The background's noise ends this many standard deviations above its peak.


class Landmarks(NamedTuple):
    """Four rising values, on which the presets hang."""

    background: float
    edge: float  # Where the object begins.
    body: float  # Its typical value.
    top: float  # Its brightest part, outliers aside.


def robust_range(ordered: np.ndarray) -> tuple[float, float]:
    """The range of sorted values without the few most extreme. It is empty only if all are equal."""
    few = len(ordered) // 10_000 + min(2, len(ordered) // 50)
    low, high = float(ordered[few]), float(ordered[-1 - few])
    if low < high:
        return low, high
    others = ordered[ordered != low]  # A few specks on a flat ground.
    speck = float(others[(len(others) - 1) // 2]) if len(others) else low
    return min(low, speck), max(low, speck)


def find_landmarks(ordered: np.ndarray, low: float, high: float) -> Landmarks:
    """`ordered` is sorted, and (low, high) is a range that is not empty."""
    shares = np.clip((ordered - low) / (high - low), 0, 1)
    edge = _best_split(shares)
    if not shares[0] < edge <= shares[-1]:  # It is all one value, which should be seen.
        return Landmarks(*(float(ordered[0] + share * (high - low)) for share in (-0.4, -0.2, 0, 0.2)))
    edge = min(max(edge, _noise_end(shares)), 1 - _noise_end(1 - shares[::-1]))  # Or a dark object's tail.
    first = np.searchsorted(shares, edge)
    background, body, top = _at(shares[:first], 0.5), _at(shares[first:], 0.5), _at(shares[first:], 0.995)
    body = max(body, edge + 1 / _BINS)
    top = max(top, body + 0.25 * (body - edge))
    return Landmarks(*(low + share * (high - low) for share in (background, edge, body, top)))


def _at(ordered: np.ndarray, quantile: float) -> float:
    return float(ordered[int(quantile * (len(ordered) - 1))])


def _noise_end(shares: np.ndarray) -> float:
    """Where noise fills most of the volume, as in a cryo-EM map, the best split only halves the noise.

    Such noise is a peak that falls like a Gaussian on its low side, with a longer tail on its high side.
    """
    quarter = len(shares) // 4
    densest = int((shares[quarter:] - shares[: len(shares) - quarter]).argmin())
    peak = float(shares[densest + quarter // 2])
    width = peak - _at(shares[: np.searchsorted(shares, peak, "right")], 0.32)
    below, above = peak - _at(shares, 0.001), _at(shares, 0.999) - peak
    end = peak + _NOISE_WIDTHS * width
    return end if below < 4 * width and above > 1.3 * below and end < _at(shares, 0.999) else 0.0


def _best_split(shares: np.ndarray) -> float:
    """Otsu's threshold. Across a gap in the histogram it is the gap's middle."""
    counts, edges = np.histogram(shares, _BINS, (0, 1))
    weight = np.cumsum(counts) / counts.sum()
    snapshot = np.cumsum(counts * edges[1:]) / counts.sum()
    spread = ((snapshot[-1] * weight - snapshot) ** 2 / np.maximum(weight * (1 - weight), 1e-12))[:-1]
    return float(edges[1:-1][spread >= spread.max() * (1 - 1e-9)].mean())


_SAMPLE = 1 << 20
_SLAB = 1 << 22
_REACH = 8  # A value this many robust ranges beyond the robust range is an outlier.
_AIR = (-1100, -850)  # Hounsfield units. Below that is a scanner's padding.


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeSummary:
    """Values are in real units. Non-finite voxels count for nothing.

    Attributes
    ----------
    value_range : the least and the greatest value.
    shown_range : the same without far outliers, and never empty.
    histogram, bin_edges : counts in an even sample of the voxels, over `shown_range`.
    window : the values to show as black and white at first.
    peak : the greatest value but for a few.
    hounsfield : whether the values look like a CT's.
    dark_object : whether something dark lies in a bright ground, as in a bright-field stack.
    bright_core : whether the object hides something much brighter than the rest of it.
    centre, radius : a ball on the stage that holds the object.
    """

    header: VolumeHeader
    stage: Stage
    value_range: tuple[float, float]
    shown_range: tuple[float, float]
    histogram: np.ndarray
    bin_edges: np.ndarray
    window: tuple[float, float]
    landmarks: Landmarks
    peak: float
    hounsfield: bool
    dark_object: bool
    bright_core: bool
    centre: tuple[float, float, float]
    radius: float

    @property
    def busy_range(self) -> tuple[float, float]:
        """`shown_range` without a long thin tail, for a slider or a scale to span."""
        (low, high), (black, white) = self.shown_range, self.window
        return max(low, black - (white - black)), min(high, white + (white - black))


def summarise_volume(data: np.ndarray, header: VolumeHeader) -> VolumeSummary:
    """Read every voxel once for the range, and about a million for all else."""
    least, greatest = _finite_range(data)
    picks = _sample_indices(data.shape)
    sample = data[np.ix_(*picks)].astype(np.float64)
    ordered = np.sort(sample[np.isfinite(sample)])
    if not len(ordered) or ordered[0] == ordered[-1]:  # The sample may have missed all that there is.
        ordered = np.concatenate([[least], ordered, [greatest]])
    hounsfield = _is_hounsfield(ordered, header.modality)
    if hounsfield:
        ordered = ordered[np.searchsorted(ordered, _AIR[0]) :]
    low, high = robust_range(ordered)
    if low == high:
        low, high = shown = low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2
    else:
        floor = float(ordered[0]) if hounsfield else least
        shown = max(floor, low - _REACH * (high - low)), min(greatest, high + _REACH * (high - low))
    landmarks = find_landmarks(ordered, low, high)
    histogram, bin_edges = np.histogram(ordered, _bin_edges(ordered, *shown))
    stage = Stage(header)
    dark = sample < landmarks.edge
    dark_object = not hounsfield and _is_enclosed(sample < (landmarks.background + landmarks.edge) / 2)
    centre, radius = _ball_around(dark if dark_object else sample >= landmarks.edge, picks, stage)
    black = min(float(ordered[len(ordered) // 200]), landmarks.background)
    return VolumeSummary(
        header=header,
        stage=stage,
        value_range=(least, greatest),
        shown_range=shown,
        histogram=histogram,
        bin_edges=bin_edges,
        window=(max(black, low), min(landmarks.top, high)),
        landmarks=landmarks,
        peak=high,
        hounsfield=hounsfield,
        dark_object=dark_object,
        bright_core=_has_bright_core(sample, landmarks),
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
    counts, room = [0, 0, 0], float(_SAMPLE)
    for done, axis in enumerate(np.argsort(shape)):  # What a short axis cannot use goes to the longer.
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
    """Whether these voxels keep away from the volume's sides."""
    on_sides = max(np.take(chosen, (0, -1), axis).mean() for axis in range(3))
    return bool(on_sides < min(0.05, chosen.mean() / 3))


def _has_bright_core(sample: np.ndarray, marks: Landmarks) -> bool:
    if marks.top - marks.body < 2 * (marks.body - marks.edge):
        return False
    body, core = sample >= marks.edge, sample >= (marks.body + marks.top) / 2
    for others in ((0, 1), (0, 2), (1, 2)):
        outer, inner = (
            np.flatnonzero(counts > 0.05 * counts.max()) for counts in (body.sum(others), core.sum(others))
        )
        if not len(inner) or min(inner[0] - outer[0], outer[-1] - inner[-1]) <= 0.05 * (outer[-1] - outer[0]):
            return False
    return True


def _bin_edges(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    """Bins hold equally many of the levels that the values take, or the histogram would be a comb."""
    gaps = np.diff(ordered)
    level = float(gaps.min(where=gaps > 0, initial=high - low))
    if not _BINS / 8 < (high - low) / level < 16 * _BINS:
        return np.linspace(low, high, _BINS + 1)
    width = level * math.ceil((high - low) / level / _BINS)
    return low - level / 2 + width * np.arange(math.ceil((high - low + level) / width) + 1)


def _ball_around(
    inside: np.ndarray, picks: list[np.ndarray], stage: Stage
) -> tuple[tuple[float, float, float], float]:
    found = np.nonzero(inside)
    if len(found[0]) < 100:
        return (0.0, 0.0, 0.0), 1.0
    every = len(found[0]) // 50_000 + 1
    points = stage.place(np.stack([picks[axis][found[axis][::every]] for axis in (2, 1, 0)], axis=1))
    centre = np.quantile(points, (0.001, 0.999), axis=0).mean(axis=0)
    radius = np.quantile(np.linalg.norm(points - centre, axis=1), 0.999) + stage.voxel_reach
    return tuple(centre.tolist()), float(max(radius, 0.2))
