"""The last shift of a surface, which undoes what blurring, curvature and compression did to its volume.

All three move an edge inwards or outwards by a fraction of a voxel, and that is several per cent of a small
volume. But no blur changes the sum of the echoes' intensity, so that sum says how many voxels are inside.
"""

import math

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.segmentation.levels import Levels
from echolume.segmentation.noise import Noise
from echolume.segmentation.survey import Survey

_RING = 4.0  # The thickness, in voxels, of the layers that give the two levels.
_LARGEST_SHIFT = 2.0  # Voxels.
# The shift that is usual, and its doubt, in widths of the grain. That of speckle is for 10 dB of contrast.
_SPECKLE_SHIFTS = (0.45, -0.05)  # For a blurred edge, and for a sharp one.
_SPECKLE_DOUBT = 0.1
_OTHER_SHIFT = 0.2
_OTHER_DOUBT = 0.35
_LEAST_SPECKLE_DOUBT = 0.06  # In voxels.
_LEAST_OTHER_DOUBT = 0.12
_BLURRED_TO_SHARP = (0.55, 0.75)  # Of `_sharpness`.
_STEP_REACH = 2.5  # The true edge lies within so many voxels of the surface.
_MOST_SAMPLES = 100_000


def edge_width(noise: Noise) -> float:
    """Voxels to each side of the surface in which the two tissues may be mixed."""
    return min(1.5 + 1.2 * float(np.mean(noise.grain)), 5.0)


def reach_needed(noise: Noise) -> float:
    """How far from the surface `missing_voxels` needs distances. It is exact in float32."""
    return math.ceil(edge_width(noise) + _RING)


def missing_voxels(
    distance: FloatArray, values: FloatArray, origin: np.ndarray, levels: Levels, survey: Survey
) -> float:
    """Return how many more voxels the surface should hold, or zero if the structure is too thin to tell.

    The arrays are part of a field, on the host, and start at the voxel `origin`. `distance` is NaN
    where the segment cannot be.
    """
    noise = survey.noise
    sign = survey.sign
    width = edge_width(noise)
    where = np.flatnonzero(np.abs(distance) < reach_needed(noise))
    depths = distance.ravel()[where]
    samples = values.ravel()[where].astype(np.float64)
    for axis, places in enumerate(np.unravel_index(where, distance.shape)):
        samples -= (places + (origin[axis] - levels.centre[axis])) * levels.slope[axis]
    samples *= sign
    core = depths > width - 1
    ring = depths < -width
    grain_voxels = noise.grain_voxels
    if min(core.sum(), ring.sum()) < 2 * grain_voxels:
        return 0.0
    brighter = samples[core if sign > 0 else ring]
    if not brighter.std() > 0:
        return 0.0
    intensity = noise.to_intensity(samples, brighter)
    inside, outside = intensity[core], intensity[ring]
    contrast = inside.mean() - outside.mean()
    if not sign * contrast > 0:
        return 0.0

    mixed = ~(core | ring)
    edge_depths = depths[mixed]
    held = np.count_nonzero(edge_depths > 0)
    area = np.count_nonzero(np.abs(edge_depths) < 1) / 2
    if not area:
        return 0.0
    measured = ((intensity[mixed] - outside.mean()).sum() / contrast - held) / area
    free = len(edge_depths) - held
    variance = inside.var() * held * (1 + held / len(inside)) + outside.var() * free * (
        1 + free / len(outside)
    )
    variance *= grain_voxels / (contrast * area) ** 2

    # A small structure holds few speckles, so its sum is weighed against the shift that is usual. The pulse
    # spreads the brighter side's echoes over the darker, by about the grain's width.
    spreading = max(float(np.mean(noise.grain)) - 0.3, 0)
    if noise.is_speckle:
        ratio = (inside.mean() + 1e-300) / (outside.mean() + 1e-300)
        decades = min(abs(math.log10(ratio)), 3)
        spreading *= decades
        sharpness = _sharpness(distance, values, where, width, noise)
        usual = float(np.interp(sharpness, _BLURRED_TO_SHARP, _SPECKLE_SHIFTS))
        doubt = (_SPECKLE_DOUBT * spreading * max(decades, 1)) ** 2 + _LEAST_SPECKLE_DOUBT**2
    else:
        usual = _OTHER_SHIFT
        doubt = (_OTHER_DOUBT * spreading) ** 2 + _LEAST_OTHER_DOUBT**2
    expected = -sign * usual * spreading
    shift = expected + (measured - expected) * doubt / (doubt + variance)
    return float(area * min(max(shift, -_LARGEST_SHIFT), _LARGEST_SHIFT))


def _sharpness(distance: FloatArray, values: FloatArray, band: IntArray, width: float, noise: Noise) -> float:
    """Return 1 for an edge that falls from one voxel to the next, and about 0.3 if the pulse has blurred it.

    Across an edge, the squares of the neighbours' differences add up to more the steeper it is. Their excess
    over that of the speckle beside the edge is compared with one whole step. `band` holds flat indices.
    """

    def levels_at(indices: IntArray) -> FloatArray:
        """Only in a logarithm does speckle vary alike on both sides."""
        found = values.ravel()[indices].astype(np.float64)
        return found if noise.law == "log" else np.log(np.abs(found) + 1e-9)

    band = band[:: 1 + len(band) // _MOST_SAMPLES]
    depths = distance.ravel()[band]
    core, ring = band[depths > width - 1], band[depths < -width]
    if not (len(core) and len(ring)):
        return 0.0
    contrast = levels_at(core).mean() - levels_at(ring).mean()
    excess = 0.0
    crossings = 0
    for axis, places in enumerate(np.unravel_index(band, distance.shape)):
        first = band[places > 0]
        second = first - math.prod(distance.shape[axis + 1 :])
        one, other = distance.ravel()[first], distance.ravel()[second]
        squares = (levels_at(first) - levels_at(second)) ** 2
        away = np.abs(one + other) / 2
        near, beside = squares[away < _STEP_REACH], squares[away >= _STEP_REACH]
        if len(beside):
            excess += near.sum() - len(near) * beside.mean()
            crossings += int(np.count_nonzero(one * other < 0))
    return float(excess / (crossings * contrast**2)) if crossings and contrast else 0.0
