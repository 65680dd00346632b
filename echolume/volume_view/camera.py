"""Where the volume is seen from. The camera's axes are right-handed, so nothing is ever mirrored."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echolume.volume_view.summary import VolumeSummary

Vector = tuple[float, float, float]

DISTANCE = 4.0  # From the eye to the target, on the stage. Zooming narrows the view and leaves this.
_REACHES = (0.002, 8.0)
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


def _vector(array: Any) -> Vector:
    x, y, z = map(float, array)
    return x, y, z


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Screen coordinates run right and up from the middle, and reach 1 at the nearer edges.

    `reach` is the length on the stage that this stands for, at the target's depth.
    """

    back: Vector = (0, 1, 0)
    up: Vector = (0, 0, 1)
    target: Vector = (0, 0, 0)
    reach: float = 1.0
    perspective: bool = True

    @property
    def axes(self) -> np.ndarray:
        """Rows: right, up and towards the eye."""
        (x, y, z), (u, v, w) = self.up, self.back
        return np.array([(y * w - z * v, z * u - x * w, x * v - y * u), self.up, self.back], np.float64)

    def seen_from(self, view: str) -> Self:
        back, up = STANDARD_VIEWS[view]
        return replace(self, back=back, up=up)

    def orbited(self, right: float, up: float) -> Self:
        """Turn the volume's near side to the right and up, by angles in radians."""
        axes, angle = self.axes, math.hypot(right, up)
        if not angle:
            return self
        along = (right * axes[0] + up * axes[1]) / angle
        back = math.cos(angle) * axes[2] - math.sin(angle) * along
        turned = math.cos(angle) * along + math.sin(angle) * axes[2]
        return self._facing(back, axes[1] + up / angle * (turned - along))

    def rolled(self, angle: float) -> Self:
        """Turn the volume anticlockwise on the screen."""
        right, up, back = self.axes
        return self._facing(back, math.cos(angle) * up + math.sin(angle) * right)

    def panned(self, right: float, up: float) -> Self:
        """Move the volume, in screen coordinates."""
        return replace(self, target=_vector(self.target - self.reach * np.array([right, up]) @ self.axes[:2]))

    def zoomed(self, factor: float, about: tuple[float, float] = (0, 0)) -> Self:
        reach = min(max(self.reach / factor, _REACHES[0]), _REACHES[1])
        share = reach / self.reach - 1
        return replace(self.panned(about[0] * share, about[1] * share), reach=reach)

    def fitted(self, summary: VolumeSummary) -> Self:
        return replace(self, target=summary.centre, reach=_MARGIN * summary.radius)

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Two matrices, which take (x, y, 1) on the screen to a ray's origin and its direction."""
        right, up, back = self.axes
        across = np.column_stack([self.reach * right, self.reach * up, np.zeros(3)])
        eye, forward = np.outer(self.target + DISTANCE * back, (0, 0, 1)), np.outer(-back, (0, 0, 1))
        return (eye, forward + across / DISTANCE) if self.perspective else (eye + across, forward)

    def project(self, points: np.ndarray) -> np.ndarray:
        """From rows on the stage to rows of screen coordinates."""
        seen = (points - self.target) @ self.axes.T
        shrinking = DISTANCE / np.maximum(DISTANCE - seen[:, 2:], 1e-3) if self.perspective else 1
        return seen[:, :2] * shrinking / self.reach

    def _facing(self, back: np.ndarray, up: np.ndarray) -> Self:
        """Rounding must not build up over a long drag."""
        back = back / np.linalg.norm(back)
        up = up - back * (up @ back)
        return replace(self, back=_vector(back), up=_vector(up / np.linalg.norm(up)))


def first_camera(summary: VolumeSummary) -> Camera:
    """From the front, or onto the face of a slab; and a little from the side, which shows depth."""
    edges = (summary.stage.axes * summary.stage.size).T
    areas = np.abs(np.cross(edges, np.roll(edges, 1, axis=0))).sum(axis=0)
    view = ("left", "anterior", "superior")[int((areas * (1, 1.9, 1)).argmax())]
    return Camera().seen_from(view).orbited(-0.45, 0).orbited(0, -0.2).fitted(summary)
