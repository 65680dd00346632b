"""A plain float64 raycaster that works in millimetres, and a way to drive the real one."""

import itertools

import numpy as np
from scipy.ndimage import map_coordinates

from echolume.backends import CPU
from echolume.formats.volume import VolumeHeader
from echolume.volume_view.packing import Packer
from echolume.volume_view.summary import summarise_volume
from support.window import PATIENCE_MS


def header_for(data, axes=None, **facts):
    affine = np.eye(4)
    if axes is not None:
        affine[:3, :3], affine[:3, 3] = axes, np.dot(axes, (7, -30, 11))
    return VolumeHeader(name="test", shape=data.shape, dtype=data.dtype, affine=affine, **facts)


def world_grid(header):
    """Each voxel's place in millimetres from the volume's middle, as (3, k, j, i)."""
    indices = np.indices(header.shape)[::-1] - (np.array(header.shape[::-1]) - 1).reshape(3, 1, 1, 1) / 2
    return np.einsum("ab,b...->a...", header.affine[:3, :3], indices)


def half_diagonal(header):
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * header.shape[::-1]
    return np.linalg.norm(corners @ header.affine[:3, :3].T, axis=1).max()


def reference_rays(header, camera, size):
    """Each pixel's origin and unit direction, the top row first."""
    (width, height), radius = size, half_diagonal(header)
    rows, columns = np.mgrid[:height, :width] + 0.5
    back, up = np.array(camera.back, float), np.array(camera.up, float)
    across = np.multiply.outer(columns - width / 2, np.cross(up, back)) + np.multiply.outer(
        height / 2 - rows, up
    )
    through = radius * (camera.target + across * camera.half_extent / (min(size) / 2))
    origins = (
        radius * np.array(camera.target) + 0 * through if camera.perspective else through
    ) + 4 * radius * back
    return origins, (through - origins) / np.linalg.norm(through - origins, axis=-1, keepdims=True)


def reference_picture(data, header, camera, appearance, size, samples=500):
    """Unlit, from 0 to 255. An isosurface is 255 where it is hit."""
    origins, directions = reference_rays(header, camera, size)
    radius, extent = half_diagonal(header), np.array(data.shape[::-1])
    to_voxels, (low, high) = np.linalg.inv(header.affine[:3, :3]), np.array(appearance.crop).T * extent - 0.5
    step = 2 * radius / samples
    nearest = -np.sum(origins * directions, axis=-1, keepdims=True)
    colour, clear, best = np.zeros(origins.shape), np.ones(size[::-1]), np.full(size[::-1], -np.inf)
    positions, opacities, colours = (
        np.array(column) for column in zip(*appearance.transfer.points, strict=True)
    )
    for index in range(samples):
        points = origins + (nearest - radius + (index + 0.5) * step) * directions
        voxels = points @ to_voxels.T + (extent - 1) / 2
        inside = np.all((voxels >= low) & (voxels <= high), axis=-1)
        if appearance.clip:
            inside &= points @ appearance.clip.normal <= appearance.clip.offset * radius
        values = map_coordinates(data, voxels[inside].T[::-1], order=1, mode="nearest", output=float)
        best[inside] = np.maximum(best[inside], values)
        through = (1 - np.interp(values, positions, opacities, left=0)) ** (step / (2 * radius / 256))
        shade = np.stack([np.interp(values, positions, channel) for channel in colours.T], axis=-1)
        colour[inside] += (clear[inside] * (1 - through))[:, None] * shade
        clear[inside] *= through
    if appearance.mode == "composite":
        return 255 * colour
    black, white = appearance.window
    grey = (
        np.clip((best - black) / (white - black), 0, 1)
        if appearance.mode == "maximum"
        else best >= appearance.level
    )
    return 255.0 * grey[..., None].repeat(3, axis=-1)


class Rig:
    """A 3D view on the screen."""

    def __init__(self, view, qtbot):
        self.view, self.qtbot, self.errors = view, qtbot, []
        view.failed.connect(self.errors.append)

    def load(self, data, axes=None, *, max_side=2048, **facts):
        self.header = header_for(data, axes, **facts)
        self.summary = summarise_volume(data, self.header)
        self.packer = Packer(self.summary, CPU, max_side)
        self.view.set_volume(self.summary)
        self.view.show_packed(self.packer.pack(data))

    def unlit(self):
        self.view.lighting.change(ambient=1, diffuse=0, specular=0)

    def look_from(self, name, **fields):
        self.view.move_camera(self.view.camera.settings.seen_from(name))
        self.view.camera.change(**{"target": (0, 0, 0), "half_extent": 1.0, "perspective": False, **fields})

    def frame(self):
        """The full-quality picture, without what is drawn over it."""
        self.view.screenshot()
        assert not self.errors
        self.view.makeCurrent()
        return self.view.renderer.shown.read()[..., :3].astype(int)

    def reference(self, data, **options):
        view = self.view
        settings = view.camera.settings, view.appearance.settings
        return reference_picture(data, self.header, *settings, view.device_size(), **options)

    def settle(self):
        self.qtbot.waitUntil(lambda: self.view.settled or bool(self.errors), timeout=PATIENCE_MS)


def shown_rig(view, qtbot, size):
    """The body of a fixture."""
    view.setMinimumSize(1, 1)
    view.resize(*size)
    rig, window = Rig(view, qtbot), view.window()
    qtbot.addWidget(window, before_close_func=lambda _: view.release_gl())
    with qtbot.waitExposed(window):
        window.show()
    return rig
