"""A volume's grid in the tracker's coordinates, and where frames lie in it. Triples are (x, y, z)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from echolume.contract.freehand import PLACEMENT
from echolume.errors import InputError
from echolume.formats.parsers.metadata import LPS_TO_RAS

MAX_VOXELS = 512**3
_ROUNDING = 1e-6  # Of a voxel.
_MOST_REACH = 1.25  # Voxels.
_MOST_CELL = 64  # Pixels.
# For the axis that crosses a frame most steeply, the order of the axes in a placement.
_AXIS_ORDERS = np.array([(2, 1, 0), (2, 0, 1), (1, 0, 2)])


class Rectangle(NamedTuple):
    """Pixels, inclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of_frame(cls, shape: tuple[int, ...]) -> Self:
        return cls(0, 0, shape[1] - 1, shape[0] - 1)

    def corners(self, poses: np.ndarray) -> np.ndarray:
        """Return the four corners in mm for each pose, as (poses, 4, 3)."""
        pixels = [(x, y, 1) for y in (self.top, self.bottom) for x in (self.left, self.right)]
        return (poses[:, :3, [0, 1, 3]] @ np.transpose(pixels)).transpose(0, 2, 1)


class GridTooLarge(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Grid:
    origin: np.ndarray  # The first voxel's centre, in mm.
    spacing: np.ndarray
    size: tuple[int, ...]

    def __post_init__(self) -> None:
        if math.prod(self.size) > MAX_VOXELS:
            lengths = " × ".join(f"{mm:,.0f}" for mm in self.spacing * self.size)
            voxels = " × ".join(f"{count:,}" for count in self.size)
            raise GridTooLarge(
                f"the sweep spans {lengths} mm, and {voxels} voxels are past the limit of "
                f"{MAX_VOXELS // 10**6} million; choose larger voxels"
            )

    @classmethod
    def around(cls, points: np.ndarray, spacing: np.ndarray) -> Self:
        """Return the grid that PLUS gives these points: it starts at their least coordinates."""
        points = points.reshape(-1, 3)
        origin = points.min(axis=0)
        spans = (points.max(axis=0) - origin) / spacing
        return cls(origin, spacing, tuple(math.floor(span + _ROUNDING) + 1 for span in spans))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size[2], self.size[1], self.size[0]

    @property
    def affine(self) -> np.ndarray:
        """PLUS writes the tracker's coordinates in a MetaImage, which is read as LPS."""
        affine = np.diag([*self.spacing, 1.0])
        affine[:3, 3] = self.origin
        return LPS_TO_RAS @ affine + 0.0

    def to_voxels(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.spacing

    def box_around(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and the stop of the voxels that enclose the points. They may lie outside."""
        voxels = self.to_voxels(points.reshape(-1, 3))
        start = np.floor(voxels.min(axis=0) + _ROUNDING).astype(int)
        return start, np.ceil(voxels.max(axis=0) - _ROUNDING).astype(int) + 1

    def part(self, start: np.ndarray, stop: np.ndarray) -> Self:
        """Return the grid of these voxels, which may lie outside."""
        return replace(self, origin=self.origin + start * self.spacing, size=tuple((stop - start).tolist()))


def voxel_slices(start: np.ndarray, stop: np.ndarray) -> tuple[slice, ...]:
    """Return the index of a box in a (k, j, i) array."""
    return tuple(map(slice, start[::-1].tolist(), stop[::-1].tolist()))


def normals_of(poses: np.ndarray) -> np.ndarray:
    normals = np.cross(poses[:, :3, 0], poses[:, :3, 1])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def placements_of(poses: np.ndarray, rectangle: Rectangle, grid: Grid) -> np.ndarray:
    """Return a PLACEMENT for each pose. Nothing outside the rectangle need be placed."""
    # Each frame's own axes as columns, in voxels: down, across, and out of the plane as far as it reaches.
    # An oblique frame reaches further, since a voxel is wider across its corners.
    normals = normals_of(poses)
    widths = np.abs(normals * grid.spacing)
    out_of_plane = (
        normals * np.minimum(widths.sum(axis=1), _MOST_REACH * np.linalg.norm(widths, axis=1))[:, None]
    )
    axes = np.stack([poses[:, :3, 1], poses[:, :3, 0], out_of_plane], axis=2) / grid.spacing[:, None]
    pixels_per_voxel = 1 / np.linalg.norm(axes[:, :, :2], axis=1)
    cell = np.clip(np.floor(pixels_per_voxel / 2), 1, _MOST_CELL)
    reach = np.maximum(pixels_per_voxel / cell, 1)

    linear = np.linalg.inv(axes)
    offset = -(linear @ grid.to_voxels(poses[:, :3, 3])[:, :, None])[:, :, 0]
    linear[:, :2] /= cell[:, :, None]
    offset[:, :2] = (offset[:, :2] - (cell - 1) / 2) / cell

    corners = grid.to_voxels(rectangle.corners(poses))
    extents = np.column_stack([(reach + 1) * cell, np.ones(len(poses))])
    margin = (np.abs(axes) @ extents[:, :, None])[:, :, 0]
    start = np.clip(np.ceil(corners.min(axis=1) - margin), 0, grid.size)
    stop = np.clip(np.floor(corners.max(axis=1) + margin) + 1, 0, grid.size)

    order = _AXIS_ORDERS[np.abs(linear[:, 2]).argmax(axis=1)]
    placements = np.empty(len(poses), PLACEMENT)
    placements["matrix"][:, :, :3] = np.take_along_axis(linear, order[:, None], axis=2)
    placements["matrix"][:, :, 3] = offset
    placements["reach"] = reach
    placements["strides"] = np.array([1, grid.size[0], grid.size[0] * grid.size[1]])[order]
    placements["start"] = np.take_along_axis(start, order, axis=1)
    placements["stop"] = np.take_along_axis(stop, order, axis=1)
    placements["cell"] = cell
    return placements
