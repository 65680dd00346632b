"""The 3D view's camera. Its axes are right-handed, so nothing is ever mirrored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.unit_space import Vector

DISTANCE = 4.0  # From the eye to the target, in unit space. Zooming changes the field of view instead.
_HALF_EXTENT_LIMITS = (0.002, 8.0)
_MARGIN = 1.1
# The direction towards the eye, and the one that is up on the screen, in RAS.
STANDARD_VIEWS: dict[str, tuple[Vector, Vector]] = {
    "anterior": ((0, 1, 0), (0, 0, 1)),
    "posterior": ((0, -1, 0), (0, 0, 1)),
    "left": ((-1, 0, 0), (0, 0, 1)),
    "right": ((1, 0, 0), (0, 0, 1)),
    "superior": ((0, 0, 1), (0, 1, 0)),
    "inferior": ((0, 0, -1), (0, 1, 0)),
}


def _vector(array: Iterable[float]) -> Vector:
    x, y, z = map(float, array)
    return x, y, z


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A camera in unit space. `back` points from the target to the eye.

    Screen coordinates run right and up from the middle, and are 1 at the nearer edges. `half_extent` is the
    length that this 1 represents, at the target's depth.
    """

    back: Vector = (0, 1, 0)
    up: Vector = (0, 0, 1)
    target: Vector = (0, 0, 0)
    half_extent: float = 1.0
    perspective: bool = True

    @property
    def axes(self) -> np.ndarray:
        """A matrix whose rows point right, up and towards the eye."""
        x, y, z = self.up
        u, v, w = self.back
        return np.array([(y * w - z * v, z * u - x * w, x * v - y * u), self.up, self.back], np.float64)

    def seen_from(self, view: str, probe_axes: np.ndarray | None = None) -> Self:
        """For a sweep, anterior faces the frames, and superior is the skin."""
        back, up = STANDARD_VIEWS[view]
        if probe_axes is not None:
            return self._facing(*np.multiply((back, up), (-1, -1, 1)) @ probe_axes)
        return replace(self, back=back, up=up)

    def orbited(self, right: float, up: float) -> Self:
        """Turn the volume's near side to the right and up, by angles in radians."""
        angle = math.hypot(right, up)
        if not angle:
            return self
        right_axis, up_axis, back_axis = self.axes
        along = (right * right_axis + up * up_axis) / angle
        back = math.cos(angle) * back_axis - math.sin(angle) * along
        turned = math.cos(angle) * along + math.sin(angle) * back_axis
        return self._facing(back, up_axis + up / angle * (turned - along))

    def rolled(self, angle: float) -> Self:
        """Turn the volume anticlockwise on the screen."""
        right, up, back = self.axes
        return self._facing(back, math.cos(angle) * up + math.sin(angle) * right)

    def panned(self, right: float, up: float) -> Self:
        """Move the volume, in screen coordinates."""
        shift = self.half_extent * np.array([right, up]) @ self.axes[:2]
        return replace(self, target=_vector(self.target - shift))

    def zoomed(self, factor: float, about: tuple[float, float] = (0, 0)) -> Self:
        half_extent = float(np.clip(self.half_extent / factor, *_HALF_EXTENT_LIMITS))
        fraction = half_extent / self.half_extent - 1
        return replace(self.panned(about[0] * fraction, about[1] * fraction), half_extent=half_extent)

    def fitted(self, summary: VolumeSummary) -> Self:
        return replace(self, target=summary.centre, half_extent=_MARGIN * summary.radius)

    def carried_over(self, old: VolumeSummary, new: VolumeSummary) -> Self:
        """Return the camera that shows the same place at the same scale, for a volume on another grid."""
        before, after = (_unit_to_world(summary) for summary in (old, new))
        change = np.linalg.solve(after, before)
        target = _vector((change @ (*self.target, 1))[:3])
        return replace(self, target=target, half_extent=self.half_extent * float(change[0, 0]))

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return two matrices, which map (x, y, 1) on the screen to a ray's origin and direction."""
        right, up, back = self.axes
        across = np.column_stack([self.half_extent * right, self.half_extent * up, np.zeros(3)])
        eye = np.outer(self.target + DISTANCE * back, (0, 0, 1))
        forward = np.outer(-back, (0, 0, 1))
        return (eye, forward + across / DISTANCE) if self.perspective else (eye + across, forward)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Convert rows of points in unit space to screen coordinates."""
        seen = (points - self.target) @ self.axes.T
        shrinking = DISTANCE / np.maximum(DISTANCE - seen[:, 2:], 1e-3) if self.perspective else 1
        return seen[:, :2] * shrinking / self.half_extent

    def _facing(self, back: np.ndarray, up: np.ndarray) -> Self:
        """Orthonormalise the new axes, so that rounding errors do not build up over a long drag."""
        back = back / np.linalg.norm(back)
        up = up - back * (up @ back)
        return replace(self, back=_vector(back), up=_vector(up / np.linalg.norm(up)))


def _unit_to_world(summary: VolumeSummary) -> np.ndarray:
    to_voxels = np.eye(4)
    to_voxels[:3, :3] = np.linalg.inv(summary.space.axes)
    to_voxels[:3, 3] = (summary.space.size - 1) / 2
    return summary.header.affine @ to_voxels


def initial_camera(summary: VolumeSummary) -> Camera:
    """Return a view from the front, or onto a slab's face, turned slightly to show depth."""
    if (probe_axes := summary.header.probe_axes) is not None:
        return Camera().seen_from("anterior", probe_axes).orbited(-0.45, 0).orbited(0, -0.1).fitted(summary)
    edges = (summary.space.axes * summary.space.size).T
    areas = np.abs(np.cross(edges, np.roll(edges, 1, axis=0))).sum(axis=0)
    view = ("left", "anterior", "superior")[int((areas * (1, 1.9, 1)).argmax())]
    return Camera().seen_from(view).orbited(-0.45, 0).orbited(0, -0.2).fitted(summary)
