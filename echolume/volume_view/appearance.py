"""How a volume is drawn. None of this changes its voxels."""

import enum
from dataclasses import dataclass
from typing import Self

import numpy as np

from echolume.parameters import Number, check_fields, setting
from echolume.volume_view.camera import Camera
from echolume.volume_view.transfer import Point, TransferFunction
from echolume.volume_view.unit_space import WHOLE, Crop, Vector

MODES = {"composite": "Shaded volume", "maximum": "Maximum intensity", "isosurface": "Isosurface"}
_GREY_RAMP = TransferFunction((Point(0, 0, (0, 0, 0)), Point(1, 1, (1, 1, 1))))


@dataclass(frozen=True)
class ClipPlane:
    """A plane in unit space that hides everything further than `offset` along the unit vector `normal`."""

    normal: Vector
    offset: float = 0.0

    @classmethod
    def facing(cls, camera: Camera, axis: Vector) -> Self:
        """Return the plane through the camera's target, normal to `axis`, that hides the near side."""
        plane = cls(axis, float(np.dot(axis, camera.target)))
        return plane if np.dot(axis, camera.back) >= 0 else plane.flipped()

    def flipped(self) -> Self:
        x, y, z = self.normal
        return type(self)((-x, -y, -z), -self.offset)


@dataclass(frozen=True, kw_only=True)
class Appearance:
    """The drawing settings. Compositing uses `transfer`, maximum intensity `window`, isosurface `level`."""

    mode: str = "composite"
    transfer: TransferFunction = _GREY_RAMP
    window: tuple[float, float] = (0.0, 1.0)
    level: float = 0.5
    crop: Crop = WHOLE
    clip: ClipPlane | None = None


class SegmentUse(enum.Enum):
    """What the visible segments do in the 3D view."""

    SURFACES = enum.auto()
    SURFACES_ALONE = enum.auto()  # Without the volume.
    KEEP = enum.auto()  # Only their voxels are rendered.
    REMOVE = enum.auto()


@dataclass(frozen=True)
class SegmentAppearance:
    """`colours` pairs each label with a colour such as "#e6b45a"."""

    colours: tuple[tuple[int, str], ...]
    use: SegmentUse = SegmentUse.SURFACES


def _fraction(default: float, label: str, help: str) -> float:
    number = Number(label=label, help=help, limits=(0, 1), useful=(0, 1), shown_as_percent=True)
    return setting(default, number)


@dataclass(frozen=True, kw_only=True)
class Lighting:
    ambient: float = _fraction(0.22, "Ambient", "Light that reaches every surface alike.")
    diffuse: float = _fraction(0.85, "Diffuse", "Light from above your left shoulder, which shows shape.")
    specular: float = _fraction(0.22, "Gloss", "How bright the highlights are.")

    def __post_init__(self) -> None:
        check_fields(self)
