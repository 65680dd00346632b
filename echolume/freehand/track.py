"""The probe's path: which poses can be believed, which way it faced, and where it left gaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolume.formats.parsers.metadata import LPS_TO_RAS
from echolume.freehand.grid import Grid, Rectangle, normals_of

NEIGHBOURS = 2  # On each side, against which a pose is checked.
_FURTHEST = 1e9  # Millimetres.
_SMALLEST_PIXEL = 1e-6
_LEAST_JUMP = 20.0
_JUMP_IN_STEPS = 10
_MOST_GAPS = 1000
_MOST_NAMED = 5
# The corners of a frame, drawn halfway towards its middle; and the middle.
_GAP_POINTS = np.vstack([np.eye(4) / 2 + 1 / 8, np.full(4, 1 / 4)])


def is_usable(poses: np.ndarray) -> np.ndarray:
    """Whether each pose is finite, and gives its frame an area."""
    parts = poses[:, :3, [0, 1, 3]]
    bounded = (np.abs(parts) < _FURTHEST).all(axis=(1, 2))
    steps = np.where(bounded[:, None, None], parts[:, :, :2], 0)
    lengths = np.linalg.norm(steps, axis=1)
    areas = np.linalg.norm(np.cross(steps[:, :, 0], steps[:, :, 1]), axis=1)
    return (lengths.min(axis=1) > _SMALLEST_PIXEL) & (areas > 0.01 * lengths.prod(axis=1))


def is_stray(poses: np.ndarray, rectangle: Rectangle) -> np.ndarray:
    """Whether each frame lies far from those before and after it, as when a tracker mistakes a reflection.

    Far is more than a frame's diagonal, and than ten usual steps. The poses must be usable.
    """
    if len(poses) <= NEIGHBOURS:
        return np.zeros(len(poses), bool)
    corners = rectangle.corners(poses)
    size = min(2 * NEIGHBOURS + 1, (len(poses) - 1) | 1)
    windows = np.lib.stride_tricks.sliding_window_view(corners, size, axis=0)
    usual = np.pad(np.median(windows, axis=-1), ((size // 2, size // 2), (0, 0), (0, 0)), "edge")
    steps = np.sort(np.linalg.norm(np.diff(corners, axis=0), axis=2).max(axis=1))
    diagonal = np.median(np.linalg.norm(corners[:, 3] - corners[:, 0], axis=1))
    # One stray frame makes two long steps, so the lower median is taken.
    limit = max(_LEAST_JUMP, diagonal, _JUMP_IN_STEPS * steps[(len(steps) - 1) // 2])
    return np.linalg.norm(corners - usual, axis=2).max(axis=1) > limit


def straight_poses(count: int, length: float, pixel: tuple[float, float]) -> np.ndarray:
    """Return parallel frames at even steps along z. `pixel` is (height, width) in mm."""
    poses = np.tile(np.diag([pixel[1], pixel[0], 1, 1]), (count, 1, 1))
    poses[:, 2, 3] = np.linspace(0, length, count)
    return poses


def name_frames(indices: Sequence[int]) -> str:
    """Name a few frames, counting from 1."""
    numbers = ", ".join(f"{index + 1}" for index in indices[:_MOST_NAMED])
    more = f" and {len(indices) - _MOST_NAMED:,} more" if len(indices) > _MOST_NAMED else ""
    return f"frame{'s' if len(indices) > 1 else ''} {numbers}{more}"


class Gap(NamedTuple):
    width: float
    before: int  # The index of the frame that follows it.
    points: np.ndarray  # Some places in its middle.


class Track:
    """Follows the placed frames in constant memory. It notes the gaps that are wider than `largest_gap`."""

    def __init__(self, rectangle: Rectangle, largest_gap: float) -> None:
        self._rectangle = rectangle
        self._largest_gap = largest_gap
        self._first: np.ndarray | None = None  # The first frame's axes: across, and down.
        self._axes = np.zeros((2, 3))  # Their sum over the frames.
        self._last = np.empty((0, 4, 4))
        self._gaps: list[Gap] = []

    def follow(self, poses: np.ndarray, indices: Sequence[int]) -> None:
        axes = poses[:, :3, :2].transpose(0, 2, 1)
        axes = axes / np.linalg.norm(axes, axis=2, keepdims=True)
        if self._first is None:
            self._first = axes[0]
        self._axes += axes.sum(axis=0)
        joined = np.concatenate([self._last, poses])
        self._last = poses[-1:].copy()
        points = _GAP_POINTS @ self._rectangle.corners(joined)
        moves = np.diff(points, axis=0)
        widths = np.abs(moves @ normals_of(joined[1:])[:, :, None]).max(axis=(1, 2))
        for n in np.flatnonzero(widths > self._largest_gap).tolist():
            self._gaps.append(Gap(float(widths[n]), indices[n - len(widths)], points[n] + moves[n] / 2))
        if len(self._gaps) > _MOST_GAPS:
            self._gaps = sorted(self._gaps, key=lambda gap: -gap.width)[:_MOST_GAPS]

    def directions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean directions across the frames and down them, square to each other, in RAS."""
        assert self._first is not None
        spanned = np.linalg.norm(np.cross(*self._axes)) > 0.1 * np.linalg.norm(self._axes[1]) ** 2 + 0.1
        # A probe that turned right round has no mean direction across, and perhaps none down.
        across, down = self._axes if spanned else self._first
        down = down / np.linalg.norm(down)
        across = across - down * (across @ down)
        to_ras = LPS_TO_RAS[:3, :3]
        return to_ras @ across / np.linalg.norm(across), to_ras @ down

    def open_gaps(self, grid: Grid, known: np.ndarray) -> list[Gap]:
        """Return the gaps that neither filling nor another pass has closed, given the `known` voxels."""

        def is_open(gap: Gap) -> bool:
            voxels = np.rint(grid.to_voxels(gap.points)).astype(int)
            inside = voxels[((voxels >= 0) & (voxels < grid.size)).all(axis=1)]
            return not known[tuple(inside.T[::-1])].all()

        return [gap for gap in self._gaps if is_open(gap)]
