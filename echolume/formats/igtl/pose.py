"""Where an IMAGE message's frame lies, and the scale that follows from it."""

import math
from typing import NamedTuple

import numpy as np

from echolume.formats.plus.scale import same_spacing, spacing_from_steps

RAS, LPS = 1, 2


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

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, shape: tuple[int, ...]) -> "Pose":
        """Return the pose of a matrix from (column, row, 0, 1) to RAS."""
        across, down = matrix[:3, :2].T
        normal = np.cross(across, down)
        centre = matrix[:3] @ ((shape[1] - 1) / 2, (shape[0] - 1) / 2, 0, 1)
        return cls(np.vstack([across, down, normal / np.linalg.norm(normal), centre]), RAS)

    def matrix(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the matrix from (column, row, 0, 1) to the sender's world, whatever its `system`."""
        matrix = np.eye(4)
        matrix[:3] = self.vectors.T
        with np.errstate(invalid="ignore"):
            matrix[:3, 3] -= np.array([shape[1] - 1, shape[0] - 1]) / 2 @ self.vectors[:2]
        return matrix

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
