"""A first look from a seed, along rays, for the structure's level and that of its surroundings.

A small surface deep in a structure has the same tissue on both sides, so it cannot find these for itself.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.segmentation.noise import Noise, estimate_noise, stabilised
from echolume.segmentation.seeds import Voxel

_RAYS = 48
_WIDTHS = (0, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6)  # Of the clouds of voxels that are averaged.
_SIGNIFICANT = 4.5  # A step counts from this many standard deviations of a cloud's mean.
_CLEAR = 0.6  # If this share of the rays meets an edge, no wider cloud is tried.
_FEWEST = 0.25  # Below this share, the seed is in no structure.
_GAP = 3  # Samples from one side of a step to the other.


@dataclass(frozen=True)
class Survey:
    """Levels are of `stabilised` values times `sign`, which makes the structure the brighter.

    If `zeros_are_data` is false, solid zeros are what a sweep did not reach, and not a dark structure.
    The rays enclose `in_sight` voxels around `middle`, and most pass no edge within `clearance` of it.
    They met their edges with clouds of `width`. Both lengths are in the smallest spacing.
    """

    noise: Noise
    sign: float
    inside: float
    contrast: float
    zeros_are_data: bool
    in_sight: float
    middle: Voxel
    clearance: float
    width: float


def survey_from(data: np.ndarray, seed: Voxel, spacing: FloatArray) -> Survey | None:
    """Return None if no edge surrounds the seed. `spacing` is in the smallest spacing."""
    near = data[tuple(slice(max(at - 1, 0), at + 2) for at in seed)]
    found = _first_look(data, seed, near, spacing)
    if found is None:
        return None
    if not found.width:
        # One voxel may be a peak, and a surface that took its level for the structure's would not leave it.
        around = found.sign * float(np.nanmean(stabilised(near, found.noise.law)))
        drop = min(max(found.inside - around, 0), found.contrast) / 2
        return replace(found, inside=found.inside - drop, contrast=found.contrast - drop, clearance=0.0)
    # A cloud near the edge is mixed with the surroundings, so look again from further in.
    viewpoint = seed
    for _ in range(2):
        if np.linalg.norm(np.subtract(found.middle, viewpoint) * spacing) < found.clearance - 4 * found.width:
            return found
        viewpoint = found.middle
        again = _search(data, viewpoint, spacing, found.noise, zeros_are_data=found.zeros_are_data)
        if again is None or again.sign != found.sign or again.inside < found.inside - found.contrast / 4:
            break
        found = again
    return replace(found, clearance=0.0)


def _first_look(data: np.ndarray, seed: Voxel, near: np.ndarray, spacing: FloatArray) -> Survey | None:
    """Zeros are first taken for missing, unless the values `near` the seed come close to them."""
    if np.count_nonzero(near) > near.size / 2:
        noise = estimate_noise(data, seed, zeros_are_data=False)
        level = float(np.nanmedian(stabilised(near, noise.law)))
        if level > 1.5 * noise.spread or noise.is_speckle:
            found = _search(data, seed, spacing, noise, zeros_are_data=False)
            if noise.is_speckle or (found and found.sign < 0):
                return found
    noise = estimate_noise(data, seed, zeros_are_data=True)
    return _search(data, seed, spacing, noise, zeros_are_data=True)


def _search(
    data: np.ndarray, seed: Voxel, spacing: FloatArray, noise: Noise, *, zeros_are_data: bool
) -> Survey | None:
    """Average over ever wider clouds, until edges stand out from the noise."""
    best = None
    most = _FEWEST
    for width in _WIDTHS:
        cloud = _cloud(width / spacing)
        left = noise.share_left_by_mean(cloud)
        if noise.is_speckle and left > 0.4 and width < _WIDTHS[-1]:
            continue  # Speckle has nulls that are many standard deviations deep.
        points = _ray_points(data.shape, seed, spacing, max(1.0, width))
        profiles = _sample(data, points, cloud, noise.law, zeros_are_data)
        if np.isnan(profiles[0, 0]):
            continue
        rounding = 1e-5 * np.nanmax(np.abs(profiles))
        least = max(_SIGNIFICANT * noise.spread * left, rounding)
        pairs = _pairs(profiles)
        sign = -1.0 if _first_steps(pairs, least)[2].sum() > 0 else 1.0
        starts, ends, steps = _first_steps(sign * pairs, least, falling=True)
        met = steps < 0
        if met.mean() >= most:
            most = met.mean() + 0.1  # A wider cloud must be clearly better.
            oriented = sign * pairs[met]
            before = np.arange(pairs.shape[1]) <= starts[met, None]
            inside = float(np.nanmedian(oriented[before]))
            # Among several neighbouring tissues, the one most like the structure counts.
            outside = np.quantile(sign * pairs[met, ends[met]], 0.5 if noise.is_speckle else 0.7)
            contrast = float(max(inside - outside, -np.quantile(steps[met], 0.75)))
            edges = points[met, (starts[met] + ends[met]) // 2]
            cones = np.linalg.norm((edges - seed) * spacing, axis=1) ** 3 / spacing.prod() + 1e-9
            middle = np.clip(
                seed + 0.75 * cones @ (edges - seed) / cones.sum(), 0, np.subtract(data.shape, 1)
            )
            in_sight = float(4 / 3 * math.pi * cones.mean())
            clearance = float(np.quantile(np.linalg.norm((edges - middle) * spacing, axis=1), 0.1))
            voxel = tuple(map(round, middle))
            best = Survey(noise, sign, inside, contrast, zeros_are_data, in_sight, voxel, clearance, width)
        if met.mean() >= _CLEAR:
            break
    return best


def _cloud(widths: FloatArray) -> FloatArray:
    """Whole offsets that are scattered as a Gaussian of these widths, the same in every run."""
    count = min(1 + int(16 * widths.max()), 48)
    half = np.random.default_rng(0).normal(size=(count, 3))
    return np.rint(np.concatenate([half, -half]) * widths) if widths.any() else np.zeros((1, 3))


def _ray_points(shape: tuple[int, ...], seed: Voxel, spacing: FloatArray, stride: float) -> FloatArray:
    """Voxels by ray and by distance. The rays are spread evenly in space, and their strides lengthen."""
    heights = 1 - (2 * np.arange(_RAYS) + 1) / _RAYS
    turns = math.pi * (3 - math.sqrt(5)) * np.arange(_RAYS)
    radii = np.sqrt(1 - heights**2)
    directions = np.stack([heights, radii * np.sin(turns), radii * np.cos(turns)], axis=1) / spacing
    directions[:, np.array(shape) < 2 * _GAP] = 0  # In a few slices, the rays stay in the seed's.
    directions /= np.linalg.norm(directions * spacing, axis=1, keepdims=True) + 1e-12
    directions *= np.maximum(stride, 1 / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12))
    farthest = np.linalg.norm(np.maximum(seed, np.subtract(shape, seed)) * spacing) / stride
    distances = [0.0]
    while distances[-1] < farthest or len(distances) < 2 * _GAP:
        distances.append(distances[-1] + max(1.0, distances[-1] / 20))
    return np.rint(seed + directions[:, None] * np.array(distances)[:, None])


def _sample(
    data: np.ndarray, points: FloatArray, cloud: FloatArray, law: str, zeros_are_data: bool
) -> FloatArray:
    """The cloud's mean at each point. NaN outside the volume, and where much of the cloud is missing."""
    within = ((points >= 0) & (points < data.shape)).all(axis=2)
    centres = points[within].astype(np.intp)
    indices = []
    for axis, size in enumerate(data.shape):
        offsets = cloud[:, axis].astype(np.intp)
        reach = np.abs(offsets).max()
        indices.append(np.pad(np.arange(size), reach, "reflect")[centres[:, axis, None] + (offsets + reach)])
    values = stabilised(data[tuple(indices)], law)
    if not zeros_are_data:
        values[values == 0] = np.nan
    counts = (~np.isnan(values)).sum(axis=1)
    means = np.nansum(values, axis=1, dtype=np.float64) / np.maximum(counts, 1)
    profiles = np.full(within.shape, np.nan)
    profiles[within] = np.where(counts >= 0.4 * len(cloud), means, np.nan)
    missing = np.isnan(profiles)
    profiles[:, 1:][np.cumsum(missing[:, 1:] & missing[:, :-1], axis=1) > 0] = np.nan  # A ray ends at a gap.
    return profiles


def _pairs(profiles: FloatArray) -> FloatArray:
    """The means of neighbouring samples, after the seed's own."""
    padded = np.concatenate([profiles[:, :1], profiles, profiles[:, -1:]], axis=1)
    first, second = padded[:, :-1], padded[:, 1:]
    return (first + np.where(np.isnan(second), first, second)) / 2


def _first_steps(
    profiles: FloatArray, least: float, *, falling: bool = False
) -> tuple[IntArray, IntArray, FloatArray]:
    """Where each ray's first step of more than `least` starts and ends, and its height or else zero."""
    rises = np.nan_to_num(profiles[:, _GAP:] - profiles[:, :-_GAP])
    large = rises < -least if falling else np.abs(rises) > least
    starts = large.argmax(axis=1)
    ends = starts + _GAP
    rays = np.arange(len(profiles))
    # A wide edge takes several strides.
    onward = np.sign(rises[rays, starts, None]) * np.diff(profiles, append=np.nan) > least / 8
    ends = np.argmin(onward | (np.arange(profiles.shape[1]) < ends[:, None]), axis=1)
    return starts, ends, np.where(large.any(axis=1), profiles[rays, ends] - profiles[rays, starts], 0)
