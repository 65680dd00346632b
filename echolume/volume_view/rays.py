"""Turning a scene into the numbers that shaders/raycast.glsl asks for."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echolume.volume_view.appearance import MODES, Appearance, Lighting
from echolume.volume_view.camera import Camera
from echolume.volume_view.packing import BRICK, VolumePicture
from echolume.volume_view.transfer import LAYER, segment_table
from echolume.volume_view.unit_space import Stage

_LEAST_CODE = 0.5 / 65535  # Below this a voxel is empty.
_NARROWEST = 1e-5
# A segment's length in voxels, and how many faint ones share one lighting. Texture reads bound a long ray,
# and a gradient takes six.
_STILL, _MOVING, _SEARCHING = (0.75, 3), (0.98, 12), (0.5, 1)

_table = functools.lru_cache(maxsize=1)(segment_table)


class Pane(NamedTuple):
    """The columns of a surface that a camera's view fills, in pixels."""

    left: float
    width: float
    height: float

    @property
    def to_screen(self) -> np.ndarray:
        """Takes (x, y, 1), in pixels from the surface's bottom left, to the camera's screen coordinates."""
        half = min(self.width, self.height) / 2
        return np.array([[1, 0, -self.left - self.width / 2], [0, 1, -self.height / 2], [0, 0, half]]) / half

    def pixels_of(self, camera: Camera, points: np.ndarray) -> np.ndarray:
        """Where rows of points on the stage appear, from the surface's bottom left."""
        middle = (self.left + self.width / 2, self.height / 2)
        return camera.project(points) * min(self.width, self.height) / 2 + middle


@dataclass(frozen=True)
class RenderState:
    stage: Stage
    camera: Camera
    appearance: Appearance
    lighting: Lighting


class Rays(NamedTuple):
    macros: dict[str, int]
    uniforms: dict[str, Any]
    table: np.ndarray | None  # The same array for as long as it holds the same.


def plan_rays(
    render_state: RenderState,
    picture: VolumePicture,
    to_screen: np.ndarray,
    scale: tuple[float, float] = (1, 1),
    *,
    moving: bool = False,
) -> Rays:
    """A ray for every `scale` pixels. They run in the texture's voxels, where the first spans 0 to 1."""
    stage, camera, look = render_state.stage, render_state.camera, render_state.appearance
    factors = np.array(picture.factors[::-1])
    size, axes = stage.size / factors, stage.axes * factors
    to_texels = np.linalg.inv(axes)
    origins, directions = (to_texels @ matrix @ to_screen * (*scale, 1) for matrix in camera.rays())
    origins[:, 2] += size / 2
    crop = np.array(look.crop).T * size
    clip = np.array([0.0, 0, 0, -1])
    if look.clip:
        normal = np.array(look.clip.normal) @ axes
        clip = np.append(normal, -look.clip.offset - normal @ size / 2) / np.linalg.norm(normal)
    zero, full = picture.coded_range

    def coded(low: float, high: float) -> tuple[float, float]:
        first = max((low - zero) / (full - zero), _LEAST_CODE)
        return first, max((high - zero) / (full - zero), first + _NARROWEST)

    spans = {"composite": look.transfer.span, "maximum": look.window, "isosurface": (look.level,) * 2}
    span = coded(*spans[look.mode])
    table = None
    if look.mode == "composite":
        span = span[0], max(min(span[1], 1.0), span[0] + _NARROWEST)
        table = _table(look.transfer, *(zero + code * (full - zero) for code in span))
    spacing, sharing = _SEARCHING if table is None else _MOVING if moving else _STILL
    uniforms = {
        "origins": origins,
        "directions": directions,
        "texel": 1 / np.array(picture.codes.shape[::-1]),
        "last_brick": np.array(picture.ranges.shape[2::-1]) - 1,
        "box_low": crop[0],
        "box_high": crop[1],
        "clip": clip,
        "to_view": camera.axes @ axes / LAYER,
        "gradient_to_view": camera.axes @ to_texels.T * np.cbrt(abs(np.linalg.det(axes))),
        "span": span,
        "spacing": spacing,
        "sharing": sharing,
        "picking": 0,
        "light": (
            render_state.lighting.ambient,
            render_state.lighting.diffuse,
            render_state.lighting.specular,
        ),
    }
    return Rays({"MODE": list(MODES).index(look.mode), "BRICK": BRICK}, uniforms, table)


def picking_rays(
    render_state: RenderState, picture: VolumePicture, to_screen: np.ndarray, pixel: tuple[float, float]
) -> Rays:
    """The first of them goes through this place on the surface, and tells where it ends."""
    shift = np.array([[1, 0, pixel[0] - 0.5], [0, 1, pixel[1] - 0.5], [0, 0, 1]])
    rays = plan_rays(render_state, picture, to_screen @ shift)
    rays.uniforms["picking"] = 1
    return rays


def picked_voxel(stage: Stage, picture: VolumePicture, place: np.ndarray) -> tuple[int, int, int]:
    """The volume's (k, j, i) at a place in the texture."""
    i, j, k = np.clip(place * picture.factors[::-1], 0, stage.size - 1).astype(int).tolist()
    return k, j, i
