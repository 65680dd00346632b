"""Where an IMAGE message's frame lies, and the scale that follows from it."""

import math
from typing import NamedTuple

import numpy as np

from echolume.formats.plus.scale import spacing_from_steps

RAS, LPS = 1, 2
# A tracker's rotations are not quite orthonormal, so the steps' lengths vary as the probe turns.
_TRACKING_ERROR = 3e-3


def same_spacing(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether they differ by no more than tracking can explain. A step of depth or zoom is far larger."""
    return all(math.isclose(a, b, rel_tol=_TRACKING_ERROR) for a, b in zip(one, other, strict=True))


class Pose(NamedTuple):
    """Where a frame lies in the sender's world.

    `vectors` is (4, 3), in mm: the steps to the next column, row and slice, and the frame's centre.
    `system` is 1 for RAS and 2 for LPS.
    """

    vectors: np.ndarray
    system: int

    @classmethod
    def upright(cls, shape: tuple[int, ...], spacing: tuple[float, float] | None) -> "Pose":
        """Return the pose with the first pixel at the origin, and the right way up in an axial view."""
        down, across = spacing or (1, 1)
        centre = across * (shape[1] - 1) / 2, down * (shape[0] - 1) / 2, 0
        return cls(np.vstack([np.diag([across, down, 1.0]), centre]), LPS).in_ras()

    @property
    def spacing(self) -> tuple[float, float] | None:
        # Six digits are what float32 keeps of a vector's length.
        spacing = spacing_from_steps([f"{math.hypot(*step):.6g}" for step in self.vectors[:2]])
        return None if spacing is None or same_spacing(spacing, (1, 1)) else spacing

    def in_ras(self) -> "Pose":
        """Return the same pose in RAS. 3D Slicer and PLUS ignore `system`, and take every pose as RAS."""
        return Pose(np.multiply(self.vectors, (-1, -1, 1)) + 0.0, RAS) if self.system == LPS else self

    def with_spacing(self, shape: tuple[int, ...], spacing: tuple[float, float]) -> "Pose":
        """Return a pose with these (row, column) steps, and the same directions and first pixel."""
        steps = self.vectors[:2]
        centre = self.vectors[3]
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        if not (np.isfinite(self.vectors).all() and lengths.all()):
            return Pose.upright(shape, spacing)
        scaled = steps / lengths * [[spacing[1]], [spacing[0]]]
        centre = centre + np.array([shape[1] - 1, shape[0] - 1]) / 2 @ (scaled - steps)
        return Pose(np.vstack([scaled, self.vectors[2], centre]), self.system)
