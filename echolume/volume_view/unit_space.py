"""Where a volume stands while it is looked at."""

import itertools

import numpy as np

from echolume.formats.volume import VolumeHeader

Crop = tuple[tuple[float, float], ...]  # The shares of the volume between which to show it, along i, j and k.
WHOLE: Crop = ((0.0, 1.0),) * 3
_ANATOMICAL = (("L", "R"), ("P", "A"), ("I", "S"))
_PLAIN = (("−X", "X"), ("−Y", "Y"), ("−Z", "Z"))


class Stage:
    """The world's axes, moved and scaled so that the volume just fits the unit ball.

    Ångströms and metres then reach the shaders' floats alike. A voxel reaches half a step from its centre.
    """

    def __init__(self, header: VolumeHeader) -> None:
        self.size = np.array(header.shape[::-1], np.float64)  # Along (i, j, k).
        self.ends = _ANATOMICAL if header.oriented else _PLAIN
        self.axes = np.array(header.affine[:3, :3], np.float64)  # A column for each of i, j and k.
        self.axes /= np.linalg.norm(self.corners(), axis=1).max()
        self.voxel_reach = float(np.linalg.norm(self.axes, axis=0).max())

    def place(self, voxels: np.ndarray) -> np.ndarray:
        """From rows of (i, j, k) to the stage."""
        return (voxels - (self.size - 1) / 2) @ self.axes.T

    def corners(self, crop: Crop = WHOLE) -> np.ndarray:
        """Eight rows. Two of them share an edge if their numbers differ in one bit."""
        return self.place(np.array(list(itertools.product(*crop))) * self.size - 0.5)

    def reach_along(self, direction: tuple[float, float, float]) -> float:
        """How far the volume goes from its middle."""
        return float((self.corners() @ direction).max())

    def ends_of(self, axis: int) -> tuple[str, str]:
        """The names of the directions nearest to where a voxel axis (0 for i) begins and ends."""
        nearest = int(np.abs(self.axes[:, axis]).argmax())
        first, last = self.ends[nearest]
        return (first, last) if self.axes[nearest, axis] > 0 else (last, first)
