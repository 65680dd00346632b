"""How a volume is drawn. None of this changes its voxels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echolume.parameters import Number, check_fields, setting
from echolume.volume_view.camera import Camera, Vector
from echolume.volume_view.transfer import TransferFunction
from echolume.volume_view.unit_space import WHOLE, Crop

MODES = {"composite": "Shaded volume", "maximum": "Maximum intensity", "isosurface": "Isosurface"}


@dataclass(frozen=True)
class ClipPlane:
    """It removes what lies further than `offset` along the unit vector `normal`, on the stage."""

    normal: Vector
    offset: float = 0.0

    @classmethod
    def facing(cls, camera: Camera, axis: Vector) -> Self:
        """Through the camera's target and across `axis`, removing the side that the eye is on."""
        plane = cls(axis, float(np.dot(axis, camera.target)))
        return plane if np.dot(axis, camera.back) >= 0 else plane.flipped()

    def flipped(self) -> Self:
        x, y, z = self.normal
        return type(self)((-x, -y, -z), -self.offset)


@dataclass(frozen=True, kw_only=True)
class Appearance:
    """`transfer` is for compositing, `window` for maximum intensity and `level` for the isosurface."""

    mode: str = "composite"
    transfer: TransferFunction
    window: tuple[float, float]
    level: float
    crop: Crop = WHOLE
    clip: ClipPlane | None = None


def _share(default: float, label: str, help: str) -> float:
    number = Number(label=label, help=help, limits=(0, 1), useful=(0, 1), shown_as_percent=True)
    return setting(default, number)


@dataclass(frozen=True, kw_only=True)
class Lighting:
    ambient: float = _share(0.22, "Ambient", "Light that reaches every surface alike.")
    diffuse: float = _share(0.85, "Diffuse", "Light from above your left shoulder, which shows shape.")
    specular: float = _share(0.22, "Gloss", "How bright the highlights are.")

    def __post_init__(self) -> None:
        check_fields(self)
