"""Unit space: the coordinates in which the 3D view places a volume and the camera."""

import itertools

import numpy as np

from echolume.formats.volume import VolumeHeader

Vector = tuple[float, float, float]
Crop = tuple[tuple[float, float], ...]  # The visible range along i, j and k, as fractions of the volume.
WHOLE: Crop = ((0.0, 1.0),) * 3
_ANATOMICAL = (("L", "R"), ("P", "A"), ("I", "S"))
_PLAIN = (("−X", "X"), ("−Y", "Y"), ("−Z", "Z"))


class UnitSpace:
    """The world's axes, moved and scaled so that the volume just fits the unit ball.

    Shaders then have equal precision for ångströms and metres. A voxel extends half a step from its centre.
    """

    def __init__(self, header: VolumeHeader) -> None:
        self.size = np.array(header.shape[::-1], np.float64)  # Along (i, j, k).
        self.ends = _ANATOMICAL if header.oriented else _PLAIN
        self.axes = np.array(header.affine[:3, :3], np.float64)  # A column for each of i, j and k.
        self.axes /= np.linalg.norm(self.corners(), axis=1).max()
        self.voxel_size = float(np.linalg.norm(self.axes, axis=0).max())

    def from_voxels(self, voxels: np.ndarray) -> np.ndarray:
        """Convert rows of (i, j, k) to unit space."""
        return (voxels - (self.size - 1) / 2) @ self.axes.T

    def corners(self, crop: Crop = WHOLE) -> np.ndarray:
        """Return the eight corners. Two of them share an edge if their indices differ in one bit."""
        return self.from_voxels(np.array(list(itertools.product(*crop))) * self.size - 0.5)

    def extent_along(self, direction: Vector) -> float:
        """Return how far the volume extends from its centre."""
        return float((self.corners() @ direction).max())

    def ends_of(self, axis: int) -> tuple[str, str]:
        """Return the names of the directions nearest to the start and end of a voxel axis (0 for i)."""
        nearest = int(np.abs(self.axes[:, axis]).argmax())
        first, last = self.ends[nearest]
        return (first, last) if self.axes[nearest, axis] > 0 else (last, first)
