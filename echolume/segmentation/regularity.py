"""How much to blur the data and how stiff to make the surface, given the noise and the contrast.

Lengths are in the smallest voxel spacing, and are the same along every axis in millimetres.
"""

import math
from dataclasses import dataclass

import numpy as np

from echolume.array_types import FloatArray
from echolume.segmentation.noise import Noise

T = dict(z=5.0, z2=4.5, a=1.0, g=0.25, cap=0.2, p=1.0, pm=0.15, n=4)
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

    def stiffness_for(self, radius: float) -> float:
        """A small surface must stay supple, or it would collapse."""
        return min(self.stiffness, 0.05 + T["cap"] * radius)

    def pressure_for(self, radius: float) -> float:
        """The share of the contrast that offsets how blur and curvature shrink a ball of this radius."""
        if not self.scale:
            return 0.0
        return min(T["p"] * (0.4 * self.scale + self.stiffness_for(radius)) / (radius + 1), T["pm"])


def regularity_for(
    noise: Noise, contrast: float, spacing: FloatArray, smoothness: float, *, final: bool
) -> Regularity:
    """A stiff surface is slow, so only the `final` one has the full stiffness. It needs less blur."""
    clearance = T["z2"] if final else T["z"]
    blur = 0.0
    while clearance * noise.spread * noise.share_left(blur / spacing) > contrast and blur < _WIDEST_BLUR:
        blur = max(0.4, blur * 1.1)
    scale = math.hypot(blur, min(blur, float(np.mean(noise.grain * spacing))))
    least = np.interp(noise.spread / contrast, (0, _NOISY), (_CLEAN_STIFFNESS, _NOISY_STIFFNESS))
    stiffness = max(float(least), scale * (T["a"] if final else T["g"]))
    return Regularity(blur, scale, smoothness * stiffness)
