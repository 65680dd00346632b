"""What a PLUS configuration's VolumeReconstruction element asks for."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.plus.config import PlusConfig, numbers_of
from echolume.freehand.grid import Grid, Rectangle

_LEAST_SPACING = 1e-9
_DEFAULT_RADIUS = 500.0  # As in PLUS.


class Fan(NamedTuple):
    """In pixels, and in degrees from straight down towards the right."""

    origin: np.ndarray
    angles: np.ndarray
    start: float
    stop: float


@dataclass(frozen=True, kw_only=True, eq=False)
class PlusOptions:
    spacing: np.ndarray | None = None
    bounds: np.ndarray | None = None  # The centres of the first and the last voxel, in mm.
    clip: Rectangle | None = None
    fan: Fan | None = None
    least: float = -math.inf  # Darker pixels are not placed.
    notices: tuple[str, ...] = ()

    def fixed_grid(self, spacing: np.ndarray) -> Grid | None:
        return None if self.bounds is None else Grid.around(self.bounds, spacing)

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether the clip rectangle lies in such frames. PLUS's own are often a pixel too generous."""
        return self.clip is None or (self.clip.right <= shape[1] and self.clip.bottom <= shape[0])

    def rectangle(self, shape: tuple[int, ...]) -> Rectangle:
        """Return the part of the clip rectangle that lies in a frame."""
        whole = Rectangle.of_frame(shape)
        wanted = self.clip or whole
        inside = Rectangle(*map(max, wanted[:2], whole[:2]), *map(min, wanted[2:], whole[2:]))
        if inside.left > inside.right or inside.top > inside.bottom:
            raise InputError(
                f"the configuration's clip rectangle lies outside frames of {shape[1]} × {shape[0]}"
            )
        return inside

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return True at the pixels within both the rectangle and the fan."""
        left, top, right, bottom = self.rectangle(shape)
        mask = np.zeros(shape[:2], bool)
        mask[top : bottom + 1, left : right + 1] = True
        if self.fan:
            across = np.arange(shape[1]) - self.fan.origin[0]
            down = np.arange(shape[0])[:, None] - self.fan.origin[1]
            angle = np.degrees(np.arctan2(across, down))
            radius = np.hypot(across, down)
            mask &= (self.fan.angles.min() <= angle) & (angle <= self.fan.angles.max())
            mask &= (self.fan.start <= radius) & (radius <= self.fan.stop)
            if not mask.any():
                raise InputError(f"the configuration's fan lies outside frames of {shape[1]} × {shape[0]}")
        return mask


def read_options(config: PlusConfig | None) -> PlusOptions:
    """Read the first VolumeReconstruction element. Without one, nothing is asked for."""
    elements = config.elements("VolumeReconstruction") if config else []
    if config and not elements and not config.elements("Transform"):
        return PlusOptions(notices=(f"{config.path.name} has nothing for a sweep, and is not used.",))
    if not (config and elements):
        return PlusOptions()
    fields = elements[0]
    with errors_prefixed(config.path.name):
        spacing = _numbers(fields, 3, "OutputSpacing")
        if spacing is not None and spacing.min() < _LEAST_SPACING:
            raise InputError("its OutputSpacing must be above zero")
        notices = []
        if fields.get("compoundingmode", "mean").strip().lower() != "mean":
            notices.append("Overlaps are averaged: the configuration’s CompoundingMode is not used.")
        return PlusOptions(
            spacing=spacing,
            bounds=_bounds(fields, spacing),
            clip=_clip(fields),
            fan=_fan(fields),
            least=_number(fields, -math.inf, "PixelRejectionThreshold"),
            notices=tuple(notices),
        )


def _numbers(fields: dict[str, str], count: int, *names: str) -> np.ndarray | None:
    """Read the first of these attributes that is there. The later names are older."""
    for name in names:
        if numbers := numbers_of(fields, name, count):
            return np.array(numbers)
    return None


def _number(fields: dict[str, str], default: float, *names: str) -> float:
    numbers = _numbers(fields, 1, *names)
    return default if numbers is None else float(numbers[0])


def _pair(fields: dict[str, str], *names: str) -> np.ndarray:
    numbers = _numbers(fields, 2, *names)
    return np.zeros(2) if numbers is None else numbers


def _bounds(fields: dict[str, str], spacing: np.ndarray | None) -> np.ndarray | None:
    extent = _numbers(fields, 6, "OutputExtent")
    if extent is None or not extent.any():
        return None
    ends = np.rint(extent).reshape(3, 2).T
    if spacing is None or (ends[0] > ends[1]).any():
        raise InputError(
            "its OutputExtent needs an OutputSpacing, and each axis's first voxel before its last"
        )
    origin = _numbers(fields, 3, "OutputOrigin")
    return ends * spacing + (0 if origin is None else origin)


def _clip(fields: dict[str, str]) -> Rectangle | None:
    left, top = np.rint(_pair(fields, "ClipRectangleOrigin")).astype(int).tolist()
    width, height = np.rint(_pair(fields, "ClipRectangleSize")).astype(int).tolist()
    return Rectangle(left, top, left + width - 1, top + height - 1) if min(width, height) > 0 else None


def _fan(fields: dict[str, str]) -> Fan | None:
    angles = _pair(fields, "FanAnglesDeg", "FanAngles")
    if not angles.any():
        return None
    start = _number(fields, 0, "FanRadiusStartPixel")
    stop = _number(fields, _DEFAULT_RADIUS, "FanRadiusStopPixel", "FanDepth")
    return Fan(_pair(fields, "FanOriginPixel", "FanOrigin"), angles, start, stop)
