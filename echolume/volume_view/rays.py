"""Computing the macros and uniforms of shaders/raycast.glsl."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.volume_view.appearance import MODES, Appearance, Lighting, SegmentAppearance, SegmentUse
from echolume.volume_view.camera import DISTANCE, Camera
from echolume.volume_view.packing import BRICK, PackedVolume
from echolume.volume_view.slices import Voxel
from echolume.volume_view.transfer import LAYER, segment_table
from echolume.volume_view.unit_space import UnitSpace

_MIN_CODE = 0.5 / 65535  # Below this a voxel is empty.
_NARROWEST = 1e-5
# A segment's length in voxels, and how many faint segments share one lighting calculation. Texture reads
# limit a long ray's speed, and a gradient takes six.
_STILL = (0.75, 3)
_MOVING = (0.98, 12)
_SEARCHING = (0.5, 1)
# Rays this close, in voxels, may average the lighting of faint matter. Further apart, that would blur it.
_CLOSE_RAYS = 0.4
# Levels of the segments' field. Removal reaches nearly a voxel further, or interpolation would leave a shell.
_SURFACE_LEVEL = 0.5
_REMOVAL_LEVEL = 0.12

_table = functools.lru_cache(maxsize=1)(segment_table)


class Pane(NamedTuple):
    """The columns of a surface that a camera's view fills, in pixels."""

    left: float
    width: float
    height: float

    @property
    def to_screen(self) -> np.ndarray:
        """A matrix from (x, y, 1), in pixels from the bottom left, to the camera's screen coordinates."""
        half = min(self.width, self.height) / 2
        return np.array([[1, 0, -self.left - self.width / 2], [0, 1, -self.height / 2], [0, 0, half]]) / half

    def pixels_of(self, camera: Camera, points: np.ndarray) -> np.ndarray:
        """Project rows of points in unit space to pixels from the surface's bottom left."""
        middle = (self.left + self.width / 2, self.height / 2)
        return camera.project(points) * min(self.width, self.height) / 2 + middle


@dataclass(frozen=True)
class RenderState:
    space: UnitSpace
    camera: Camera
    appearance: Appearance
    lighting: Lighting
    segments: SegmentAppearance | None = None


@dataclass
class Rays:
    macros: dict[str, int]
    uniforms: dict[str, ArrayLike]
    table: np.ndarray | None  # The same object while its contents are unchanged, which saves an upload.
    palette: np.ndarray | None = None  # Likewise.


@functools.lru_cache(maxsize=1)
def _palette(colours: tuple[tuple[int, str], ...]) -> np.ndarray:
    """Return one row of RGBA, with a column for each label."""
    palette = np.ones((1, 256, 4), np.float32)
    for label, colour in colours:
        palette[0, label, :3] = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    palette[0, 0] = palette[0, colours[0][0]]  # For a rare spot of surface with no label beside it.
    return palette


def plan_rays(
    state: RenderState, packed: PackedVolume, to_screen: np.ndarray, scale: tuple[float, float], moving: bool
) -> Rays:
    """Plan a ray for every `scale` pixels. Rays run in texels, of which the first spans 0 to 1."""
    camera = state.camera
    appearance = state.appearance
    factors = np.array(packed.factors[::-1])
    size = state.space.size / factors
    axes = state.space.axes * factors
    to_texels = np.linalg.inv(axes)
    origins, directions = (to_texels @ matrix @ to_screen * (*scale, 1) for matrix in camera.rays())
    origins[:, 2] += size / 2
    ray_distance = np.linalg.norm((origins + DISTANCE * directions)[:, :2], axis=0).max()  # At the target.
    crop = np.array(appearance.crop).T * size
    clip = np.array([0.0, 0, 0, -1])
    if appearance.clip:
        normal = np.array(appearance.clip.normal) @ axes
        clip = np.append(normal, -appearance.clip.offset - normal @ size / 2) / np.linalg.norm(normal)
    zero, full = packed.coded_range

    def coded(low: float, high: float) -> tuple[float, float]:
        first = max((low - zero) / (full - zero), _MIN_CODE)
        return first, max((high - zero) / (full - zero), first + _NARROWEST)

    table = None
    spacing, sharing = _SEARCHING
    if appearance.mode == "composite":
        low, high = coded(*appearance.transfer.span)
        span = low, max(min(high, 1.0), low + _NARROWEST)
        table = _table(appearance.transfer, *(zero + code * (full - zero) for code in span))
        spacing, sharing = _MOVING if moving else _STILL
    elif appearance.mode == "maximum":
        span = coded(*appearance.window)
    else:
        span = coded(appearance.level, appearance.level)
    uniforms: dict[str, ArrayLike] = {
        "origins": origins,
        "directions": directions,
        "texel": 1 / np.array(packed.codes.shape[::-1]),
        "last_brick": np.array(packed.ranges.shape[2::-1]) - 1,
        "box_low": crop[0],
        "box_high": crop[1],
        "clip": clip,
        "to_view": camera.axes @ axes / LAYER,
        "gradient_to_view": camera.axes @ to_texels.T * np.cbrt(abs(np.linalg.det(axes))),
        "span": span,
        "spacing": spacing,
        "sharing": sharing,
        "magnified": ray_distance <= _CLOSE_RAYS,
        "picking": 0,
        "light": (state.lighting.ambient, state.lighting.diffuse, state.lighting.specular),
    }
    macros = {"MODE": list(MODES).index(appearance.mode), "BRICK": BRICK, "SEGMENTS": 0}
    if state.segments is None:
        return Rays(macros, uniforms, table)
    use = state.segments.use
    macros["SEGMENTS"] = 2 if use in (SegmentUse.KEEP, SegmentUse.REMOVE) else 1
    uniforms["field_level"] = _REMOVAL_LEVEL if use is SegmentUse.REMOVE else _SURFACE_LEVEL
    uniforms["keep_inside"] = use is SegmentUse.KEEP
    uniforms["volume_shown"] = use is not SegmentUse.SURFACES_ALONE
    return Rays(macros, uniforms, table, _palette(state.segments.colours))


def picking_rays(
    state: RenderState, packed: PackedVolume, to_screen: np.ndarray, pixel: tuple[float, float]
) -> Rays:
    """Plan rays of which the first passes through `pixel`, and returns the position that it hits."""
    shift = np.array([[1, 0, pixel[0] - 0.5], [0, 1, pixel[1] - 0.5], [0, 0, 1]])
    rays = plan_rays(state, packed, to_screen @ shift, scale=(1, 1), moving=False)
    rays.uniforms["picking"] = 1
    return rays


def voxel_projection(state: RenderState, pane: Pane) -> np.ndarray:
    """Return the matrix from (i, j, k, 1) to (x·w, y·w, depth, w), with x and y in pixels from the top left.

    The depth grows away from the eye, and w is positive in front of it.
    """
    camera = state.camera
    first = state.space.from_voxels(np.zeros(3)) - camera.target
    right, up, back = camera.axes @ np.column_stack([state.space.axes, first])
    depth = np.array([0, 0, 0, DISTANCE]) - back
    w = depth / DISTANCE if camera.perspective else np.array([0.0, 0, 0, 1])
    zoom = min(pane.width, pane.height) / 2 / camera.half_extent
    x = (pane.left + pane.width / 2) * w + zoom * right
    y = pane.height / 2 * w - zoom * up
    return np.array([x, y, depth, w])


def picked_voxel(space: UnitSpace, packed: PackedVolume, position: np.ndarray) -> Voxel:
    """Convert a position in the texture to the volume's (k, j, i)."""
    i, j, k = np.clip(position * packed.factors[::-1], 0, space.size - 1).astype(int).tolist()
    return k, j, i
