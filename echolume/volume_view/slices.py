"""The three planes of a volume's own grid: their geometry on the screen, and their values as pixels."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import is_device_array, on_host
from echolume.formats.volume import Volume, VolumeHeader

Voxel = tuple[int, int, int]  # (k, j, i)
Position = tuple[float, float, float]  # The same, with voxels' centres at whole numbers.

_LETTERS = ("LR", "PA", "IS")  # The negative and positive ends of x, y and z.
_OBLIQUE = np.sin(np.radians(15))  # Past this, a direction gets a second letter.
_X, _Y, _Z = np.eye(3)
DIFFERENCE_GAIN = 4
_OPAQUE = np.uint32(0xFF000000)
_GREY = np.uint32(0x010101)
_GAP = 0xFF1B2A4A  # A dark blue, which no value has.


class _Viewpoint(NamedTuple):
    name: str
    right: np.ndarray
    down: np.ndarray


# Looking along z, y and x. Radiologists expect a patient from the feet, the front and the left.
_PATIENT = (_Viewpoint("Axial", -_X, -_Y), _Viewpoint("Coronal", -_X, -_Z), _Viewpoint("Sagittal", -_Y, -_Z))
_SPECIMEN = (_Viewpoint("XY", _X, _Y), _Viewpoint("XZ", _X, -_Z), _Viewpoint("YZ", _Y, -_Z))
# Along a sweep's `probe_axes`. The front is the frames' own plane, and the top is seen from the skin.
_SWEEP = (_Viewpoint("Top", _X, -_Y), _Viewpoint("Front", _X, -_Z), _Viewpoint("Side", _Y, -_Z))


@dataclass(frozen=True, eq=False)
class Plane:
    """A stack of parallel slices. Lengths are in units of the smallest spacing, from the top left.

    Attributes
    ----------
    name : such as "Axial".
    axis : the array axis that numbers the slices.
    forward : 1 or -1; the direction along it that leads towards S, A or R.
    transform : maps (column, row, 1) to (right, down, 1). A voxel's corners are whole numbers.
    size : the width and height of a slice's bounding box.
    letters : the patient's sides at the left, top, right and bottom; empty if they are not known.
    """

    name: str
    axis: int
    forward: int
    transform: np.ndarray
    size: tuple[float, float]
    letters: tuple[str, ...]

    @property
    def own_axes(self) -> tuple[int, int]:
        """The array axes of a slice's rows and columns."""
        rows, columns = (axis for axis in range(3) if axis != self.axis)
        return rows, columns

    def cut(self, values: Array, voxel: Voxel) -> np.ndarray:
        """Return the slice through a voxel, on the host. Only that is downloaded, unless the GPU is full."""
        where = (slice(None),) * self.axis + (voxel[self.axis],)
        try:
            return _fetch(values[where])
        except MemoryError:  # A full GPU has no room to gather a slice, but can still send whole planes.
            return np.stack([on_host(plane)[where[1:]].copy() for plane in values])

    def to_plane(self, voxel: Position) -> tuple[float, float]:
        rows, columns = self.own_axes
        right, down, _ = self.transform @ (voxel[columns] + 0.5, voxel[rows] + 0.5, 1)
        return float(right), float(down)

    def voxel_at(self, right: float, down: float, through: Voxel) -> Voxel:
        """Return the voxel at a position in the slice that holds `through`. It may be outside the volume."""
        column, row, _ = np.floor(np.linalg.solve(self.transform, (right, down, 1)))
        rows, columns = self.own_axes
        voxel = list(through)
        voxel[rows], voxel[columns] = int(row), int(column)
        return voxel[0], voxel[1], voxel[2]


def planes_of(header: VolumeHeader) -> tuple[Plane, ...]:
    """Return the axial, coronal and sagittal planes, or the planes of the grid closest to them."""
    steps = header.affine[:3, 2::-1].T / min(header.spacing)  # A row for each array axis.
    viewpoints = _PATIENT if header.oriented else _SPECIMEN
    if (probe := header.probe_axes) is not None:
        steps = steps @ probe.T
        viewpoints = _SWEEP
    alignment = np.abs(_unit(steps))[:, ::-1]
    axes = max(itertools.permutations(range(3)), key=lambda order: alignment[order, range(3)].sum())
    # For each viewpoint: the array axes that run through, across and down the screen.
    roles = ((axes[0], axes[2], axes[1]), (axes[1], axes[2], axes[0]), (axes[2], axes[1], axes[0]))
    return tuple(_plane(header, steps, *both) for both in zip(viewpoints, roles, strict=True))


def content_labels(volume: Volume, *, smoothed: bool) -> tuple[str, str]:
    """Return what the original and the processed values are."""
    if not volume.header.sweep_record.get("despeckle"):
        return "Original", "Smoothed" if smoothed else "Original"
    original = "Despeckled" if volume.raw is None else "Original"
    return original, "Despeckled, smoothed" if smoothed else "Despeckled"


def share_file_and_grid(one: VolumeHeader, other: VolumeHeader) -> bool:
    """Return whether both are volumes of one file on one grid, such as two time points."""
    same_file = bool(one.choices) and (one.path, one.shape) == (other.path, other.shape)
    return same_file and np.allclose(one.affine, other.affine)


def value_at(values: Array, voxel: Voxel) -> float:
    k, j, i = voxel
    return _fetch(values[k, j, i : i + 1]).item()


def position_of(header: VolumeHeader, voxel: Position) -> np.ndarray:
    return (header.affine @ (*voxel[::-1], 1))[:3]


def voxel_of(header: VolumeHeader, place: np.ndarray) -> np.ndarray:
    """Return the fractional (k, j, i) at (x, y, z, 1)."""
    return np.linalg.solve(header.affine, place)[2::-1]


def nearest_inside(voxel: ArrayLike, shape: Voxel) -> Voxel:
    k, j, i = np.clip(np.rint(voxel), 0, np.subtract(shape, 1)).astype(int).tolist()
    return k, j, i


def _fetch(view: Array) -> np.ndarray:
    if is_device_array(view):
        from echolume.gpu.memory import download_finished

        return download_finished(view)
    return view


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _plane(header: VolumeHeader, steps: np.ndarray, viewpoint: _Viewpoint, roles: Voxel) -> Plane:
    axis, across, along = roles
    right, down = _screen_axes(_unit(steps[across]), _unit(steps[along]), viewpoint)
    rows, columns = sorted((across, along))
    linear = np.array([right, down]) @ steps[[columns, rows]].T
    edges = linear * (header.shape[columns], header.shape[rows])
    transform = np.vstack([np.column_stack([linear, -np.minimum(edges, 0).sum(axis=1)]), (0, 0, 1)])
    width, height = np.abs(edges).sum(axis=1).tolist()
    forward = 1 if steps[axis] @ np.abs(np.cross(viewpoint.right, viewpoint.down)) >= 0 else -1
    letters = tuple(map(_letters, (-right, -down, right, down))) if header.oriented else ()
    return Plane(viewpoint.name, axis, forward, transform, (width, height), letters)


def _screen_axes(across: np.ndarray, along: np.ndarray, wanted: _Viewpoint) -> tuple[np.ndarray, np.ndarray]:
    """Return right and down, in world axes. A sheared slice keeps its better aligned edge straight."""
    right = across * np.copysign(1, across @ wanted.right)
    down = along * np.copysign(1, along @ wanted.down)
    if right @ wanted.right >= down @ wanted.down:
        return right, _unit(down - (down @ right) * right)
    return _unit(right - (right @ down) * down), down


def _letters(direction: np.ndarray) -> str:
    strongest = np.argsort(-np.abs(direction))
    return "".join(_LETTERS[n][int(direction[n] > 0)] for n in strongest if abs(direction[n]) > _OBLIQUE)


def windowed(values: np.ndarray, level: float, width: float) -> np.ndarray:
    """Return 0xAARRGGBB for each value: black half a width below the level, and white as far above."""
    with np.errstate(over="ignore", invalid="ignore"):
        greys = np.subtract(values, level, dtype=np.float64, order="C")
        greys *= 255 / width
        greys += 128  # The middle, and a half for rounding.
        pixels = greys.clip(0, 255, out=greys).astype(np.uint32) * _GREY | _OPAQUE
    if values.dtype.kind == "f":
        pixels[np.isnan(values)] = _GAP
    return pixels


def windowed_difference(original: np.ndarray, smoothed: np.ndarray, width: float) -> np.ndarray:
    """Return pixels that show what smoothing has removed, amplified. Mid-grey is no change."""
    with np.errstate(invalid="ignore"):
        return windowed(np.subtract(original, smoothed, dtype=np.float64), 0, width / DIFFERENCE_GAIN)


def rounded_window(level: float, width: float) -> tuple[float, float]:
    """Round both to four figures of the width, which is finer than one grey level."""
    decimals = 3 - math.floor(math.log10(width))
    return round(level, decimals), round(width, decimals)


def round_length(most: float) -> float:
    """Return the longest of 1, 2, 5, 10, 20 and so on that is at most `most`, for a scale bar."""
    decade = 10.0 ** math.floor(math.log10(most))
    return max(factor * decade for factor in (0.5, 1, 2, 5) if factor * decade <= most)  # log10 may round up.
