"""The three planes of a volume's own grid, and how each lies on the screen."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echolume.backends import is_device_array, on_host
from echolume.formats.volume import VolumeHeader

Voxel = tuple[int, int, int]  # (k, j, i)

_LETTERS = ("LR", "PA", "IS")  # The negative and positive ends of x, y and z.
_OBLIQUE = np.sin(np.radians(15))  # Past this, a direction gets a second letter.
_X, _Y, _Z = np.eye(3)


class _Standpoint(NamedTuple):
    name: str
    side: str
    right: np.ndarray
    down: np.ndarray


# Looking along z, y and x in turn. A patient is shown as radiologists expect.
_PATIENT = (
    _Standpoint("Axial", "from the feet", -_X, -_Y),
    _Standpoint("Coronal", "from the front", -_X, -_Z),
    _Standpoint("Sagittal", "from the left", -_Y, -_Z),
)
_SPECIMEN = (
    _Standpoint("XY", "with x to the right and y down", _X, _Y),
    _Standpoint("XZ", "with x to the right and z up", _X, -_Z),
    _Standpoint("YZ", "with y to the right and z up", _Y, -_Z),
)


@dataclass(frozen=True, eq=False)
class Plane:
    """A family of slices. Lengths count in the volume's smallest spacing, from the top left.

    Attributes
    ----------
    name, side : such as "Axial" and "from the feet".
    axis : the array axis that numbers the slices.
    forward : 1 or -1; the way along it that leads towards S, A or R.
    placing : takes (column, row, 1) to (right, down, 1). A voxel's corners are whole numbers.
    size : the width and height of the box round a slice.
    letters : the patient's sides at the left, top, right and bottom; empty if they are not known.
    """

    name: str
    side: str
    axis: int
    forward: int
    placing: np.ndarray
    size: tuple[float, float]
    letters: tuple[str, ...]

    @property
    def own_axes(self) -> tuple[int, int]:
        """The array axes of a slice's rows and columns."""
        rows, columns = (axis for axis in range(3) if axis != self.axis)
        return rows, columns

    def cut(self, values: Any, voxel: Voxel) -> np.ndarray:
        """The slice through a voxel, on the host. Nothing else leaves a GPU that has room."""
        where = (slice(None),) * self.axis + (voxel[self.axis],)
        try:
            return _fetch(values[where])
        except MemoryError:  # A full GPU has no room to gather a slice, but can still send whole planes.
            return np.stack([on_host(plane)[where[1:]].copy() for plane in values])

    def place_of(self, voxel: Voxel) -> tuple[float, float]:
        rows, columns = self.own_axes
        right, down, _ = self.placing @ (voxel[columns] + 0.5, voxel[rows] + 0.5, 1)
        return float(right), float(down)

    def voxel_at(self, right: float, down: float, through: Voxel) -> Voxel:
        """In the slice through a given voxel. It may lie outside the volume."""
        column, row, _ = np.floor(np.linalg.solve(self.placing, (right, down, 1)))
        (rows, columns), voxel = self.own_axes, list(through)
        voxel[rows], voxel[columns] = int(row), int(column)
        return voxel[0], voxel[1], voxel[2]


def planes_of(header: VolumeHeader) -> tuple[Plane, ...]:
    """Axial, coronal and sagittal, or the planes of the grid that come closest to them."""
    steps = header.affine[:3, 2::-1].T / min(header.spacing)  # A row for each array axis.
    likeness = np.abs(_unit(steps))[:, ::-1]
    axes = max(itertools.permutations(range(3)), key=lambda order: likeness[order, range(3)].sum())
    # For each standpoint: the array axes that run through, across and down the screen.
    roles = ((axes[0], axes[2], axes[1]), (axes[1], axes[2], axes[0]), (axes[2], axes[1], axes[0]))
    standpoints = _PATIENT if header.oriented else _SPECIMEN
    return tuple(_plane(header, steps, *both) for both in zip(standpoints, roles, strict=True))


def are_siblings(one: VolumeHeader, other: VolumeHeader) -> bool:
    """Whether they are volumes of one file on one grid, such as two time points."""
    same_file = bool(one.choices) and (one.path, one.shape) == (other.path, other.shape)
    return same_file and np.allclose(one.affine, other.affine)


def value_at(values: Any, voxel: Voxel) -> float:
    k, j, i = voxel
    return _fetch(values[k, j, i : i + 1]).item()


def position_of(header: VolumeHeader, voxel: Voxel) -> np.ndarray:
    return (header.affine @ (*voxel[::-1], 1))[:3]


def nearest_inside(voxel: Any, shape: Voxel) -> Voxel:
    k, j, i = np.clip(np.rint(voxel), 0, np.subtract(shape, 1)).astype(int).tolist()
    return k, j, i


def _fetch(view: Any) -> np.ndarray:
    if is_device_array(view):
        from echolume.gpu.memory import download_finished

        return download_finished(view)
    return view


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _plane(header: VolumeHeader, steps: np.ndarray, standpoint: _Standpoint, roles: Voxel) -> Plane:
    axis, across, along = roles
    right, down = _screen_axes(_unit(steps[across]), _unit(steps[along]), standpoint)
    rows, columns = sorted((across, along))
    linear = np.array([right, down]) @ steps[[columns, rows]].T
    edges = linear * (header.shape[columns], header.shape[rows])
    placing = np.eye(3)
    placing[:2, :2], placing[:2, 2] = linear, -np.minimum(edges, 0).sum(axis=1)
    width, height = np.abs(edges).sum(axis=1).tolist()
    forward = 1 if steps[axis] @ np.abs(np.cross(standpoint.right, standpoint.down)) >= 0 else -1
    letters = tuple(map(_letters, (-right, -down, right, down))) if header.oriented else ()
    return Plane(standpoint.name, standpoint.side, axis, forward, placing, (width, height), letters)


def _screen_axes(across: np.ndarray, along: np.ndarray, wanted: _Standpoint) -> tuple[np.ndarray, np.ndarray]:
    """Right and down, in the world. Of a sheared slice's two edges, the truer one is kept straight."""
    right = across * np.copysign(1, across @ wanted.right)
    down = along * np.copysign(1, along @ wanted.down)
    if right @ wanted.right >= down @ wanted.down:
        return right, _unit(down - (down @ right) * right)
    return _unit(right - (right @ down) * down), down


def _letters(direction: np.ndarray) -> str:
    strongest = np.argsort(-np.abs(direction))
    return "".join(_LETTERS[n][int(direction[n] > 0)] for n in strongest if abs(direction[n]) > _OBLIQUE)


DIFFERENCE_GAIN = 4
_OPAQUE, _GREY = np.uint32(0xFF000000), np.uint32(0x010101)
_GAP = 0xFF1B2A4A  # A dark blue, which no value has.


def windowed(values: np.ndarray, level: float, width: float) -> np.ndarray:
    """0xAARRGGBB for each value: black half a width below the level, and white as far above."""
    with np.errstate(over="ignore", invalid="ignore"):
        greys = np.subtract(values, level, dtype=np.float64, order="C")
        greys *= 255 / width
        greys += 128  # The middle, and a half for rounding.
        pixels = greys.clip(0, 255, out=greys).astype(np.uint32) * _GREY | _OPAQUE
    if values.dtype.kind == "f":
        pixels[np.isnan(values)] = _GAP
    return pixels


def windowed_difference(original: np.ndarray, smoothed: np.ndarray, width: float) -> np.ndarray:
    """What smoothing has removed, amplified. Mid-grey is no change."""
    with np.errstate(invalid="ignore"):
        return windowed(np.subtract(original, smoothed, dtype=np.float64), 0, width / DIFFERENCE_GAIN)


def rounded_window(level: float, width: float) -> tuple[float, float]:
    """To four figures of the width, which is finer than a grey."""
    decimals = 3 - math.floor(math.log10(width))
    return round(level, decimals), round(width, decimals)


def round_length(most: float) -> float:
    """The longest of 1, 2, 5, 10, 20 and so on that fits, for a scale bar."""
    decade = 10.0 ** math.floor(math.log10(most))
    return max((factor * decade for factor in (2, 5) if factor * decade <= most), default=decade)
