"""The levels inside a surface and in the shell around it, estimated again as it moves."""

from dataclasses import dataclass

import numpy as np

from echolume.array_types import FloatArray
from echolume.contract import level_set as contract
from echolume.contract.level_set import BLOCK
from echolume.segmentation.noise import Noise

_THIN_TO_THICK = (0.35, 0.55)  # The core's share of the inside.
_NEAREST_TISSUE = 0.7  # The quantile of the shell's levels that stands for it.
_LOWEST_EDGE = 0.9  # In the survey's contrast, below the survey's inside.
_SURVEY_WEIGHT = 30.0  # The survey's levels count as this many independent voxels.
_TREND_REACH = 8.0  # Voxels. A trend is believed only in so far as its samples spread further than this.


@dataclass(frozen=True, eq=False)
class Levels:
    """`inside` and `outside` hold at the voxel `centre`, and both rise by `slope` per voxel along (k, j, i).

    The slope is a gain that changes across the volume, as with attenuation or an MRI coil.
    """

    inside: float
    outside: float
    centre: FloatArray
    slope: FloatArray

    @property
    def contrast(self) -> float:
        return self.inside - self.outside

    def gain_at(self, voxel: FloatArray) -> FloatArray:
        return (voxel - self.centre) @ self.slope

    def differ_from(self, other: "Levels", size: float, share: float) -> bool:
        """Whether the edge's level differs by this share of the contrast, across `size` voxels."""
        middle = (self.inside + self.outside - other.inside - other.outside) / 2 - other.gain_at(self.centre)
        tilt = np.linalg.norm(self.slope - other.slope) * size / 2
        return bool(abs(middle) + tilt > share * self.contrast)


def estimate_levels(sums: FloatArray, origin: np.ndarray, first: Levels, noise: Noise) -> Levels:
    """Estimate from the sums by block of a field that starts at the voxel `origin`.

    `first` is what the survey saw. It stands in for the part of the shell that has not reached an edge yet.
    """
    used = np.nonzero(sums[..., contract.INSIDE_COUNT] + sums[..., contract.SHELL_COUNT])
    rows = sums[used]
    places = origin + np.stack(used, axis=1) * BLOCK + (BLOCK - 1) / 2
    weights, totals = rows[:, contract.INSIDE_COUNT], rows[:, contract.INSIDE_SUM]
    counts, outer_totals = rows[:, contract.OUTSIDE_COUNT], rows[:, contract.OUTSIDE_SUM]
    if not weights.any():
        return first
    centre = weights @ places / weights.sum()
    places -= centre

    # A change of gain shows on both sides of the edge. A trend on one side only belongs to the anatomy.
    inner = _trend(places, weights, totals)
    outer = _trend(places, counts, outer_totals)
    slope = np.where(inner * outer > 0, np.sign(inner) * np.minimum(np.abs(inner), np.abs(outer)), 0)

    prior = _SURVEY_WEIGHT * (noise.grain_voxels if noise.is_speckle else 1)
    inside = (totals.sum() + prior * first.inside) / (weights.sum() + prior)
    if core := rows[:, contract.CORE_COUNT].sum():
        # The core is not dimmed by the edge, but in a thin structure it is only the brightest spots.
        trust = np.interp(core / weights.sum(), _THIN_TO_THICK, (0, 1))
        inside += trust * (
            (rows[:, contract.CORE_SUM].sum() + prior * first.inside) / (core + prior) - inside
        )
    unseen = rows[:, contract.SHELL_COUNT].sum() - counts.sum() + 1
    seen = counts > 0
    means = outer_totals[seen] / counts[seen] - places[seen] @ slope
    means = np.append(means, inside - first.contrast)
    counts = np.append(counts[seen], unseen)
    outside = means @ counts / counts.sum()
    if not noise.is_speckle:
        # Among several neighbouring tissues, the one most like the structure decides where its edge is.
        nearest = np.quantile(means, _NEAREST_TISSUE, weights=counts, method="inverted_cdf")
        outside = max(outside, nearest - noise.spread / 2)
        # Otherwise each tissue that the surface entered would lower the edge, and let it into the next.
        lowest = first.inside - _LOWEST_EDGE * first.contrast
        outside = max(outside, 2 * lowest - inside)
    return Levels(float(inside), float(outside), centre, slope)


def _trend(places: FloatArray, weights: FloatArray, totals: FloatArray) -> FloatArray:
    """The slope of a weighted least-squares plane through the blocks' means, drawn towards zero."""
    weight = weights.sum()
    if not weight:
        return np.zeros(3)
    offsets = places - weights @ places / weight
    scatter = (offsets.T * weights) @ offsets / weight
    damping = _TREND_REACH**4 / (np.diag(scatter) + _TREND_REACH**2) / 4
    return np.linalg.solve(scatter + np.diag(damping), totals @ offsets / weight)
