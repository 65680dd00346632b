"""How much to blur the data and how stiff to make the surface, given the noise and the contrast.

Lengths are in the smallest voxel spacing, and are the same along every axis in millimetres.
"""

import math
from dataclasses import dataclass

import numpy as np

from echolume.array_types import FloatArray
from echolume.segmentation.noise import Noise

_CLEARANCE = 4.5  # The contrast, in standard deviations of the blurred noise, while the surface grows.
_FINAL_CLEARANCE = 3.3
_STIFFNESS = 0.25  # As a share of `scale`.
_FINAL_STIFFNESS = 0.85
_MOST_PRESSURE = 0.15
_WIDEST_BLUR = 6.0
_CLEAN_STIFFNESS = 0.08  # Low enough to keep a cube's corners, and a vessel that is one voxel wide.
_NOISY_STIFFNESS = 0.28  # High enough not to pass through a gap of one or two voxels.
_NOISY = 0.04  # Noise, as a share of the contrast.


@dataclass(frozen=True)
class Regularity:
    """`scale` is the length over which the blurred noise bends a surface. It is zero if no blur is needed."""

    blur: float
    scale: float
    stiffness: float

    @property
    def pace(self) -> float:
        """The sharper an edge, the shorter the steps with which a surface can come to rest on it."""
        return min(0.5 + self.blur / 3, 1.0)

    @property
    def still(self) -> float:
        """A change of so many voxels in a block is too fine to matter at this scale."""
        return 0.5 + 3 * self.scale**2

    def stiffness_for(self, radius: float) -> float:
        """A small surface must stay supple, or it would collapse."""
        return min(self.stiffness, 0.05 + radius / (4 if self.scale else 16))

    def polish_for(self, radius: float) -> float:
        """The width of the last blur of the surface itself, which keeps its volume."""
        return min(1.1 * self.scale, radius / 5)

    def pressure_for(self, radius: float) -> float:
        """The share of the contrast that offsets how blur and curvature shrink a ball of this radius."""
        if not self.scale:
            return 0.0
        return min((0.4 * self.scale + self.stiffness_for(radius)) / (radius + 1), _MOST_PRESSURE)


def regularity_for(
    noise: Noise, contrast: float, spacing: FloatArray, smoothness: float, *, final: bool
) -> Regularity:
    """A stiff surface is slow, so only the `final` one has the full stiffness. It needs less blur."""
    clearance = _FINAL_CLEARANCE if final else _CLEARANCE
    blur = 0.0
    while clearance * noise.spread * noise.share_left(blur / spacing) > contrast and blur < _WIDEST_BLUR:
        blur = max(0.4, blur * 1.1)
    scale = math.hypot(blur, min(blur, float(np.mean(noise.grain * spacing))))
    least = np.interp(noise.spread / contrast, (0, _NOISY), (_CLEAN_STIFFNESS, _NOISY_STIFFNESS))
    stiffness = max(float(least), scale * (_FINAL_STIFFNESS if final else _STIFFNESS))
    return Regularity(blur, scale, smoothness * stiffness)
