"""The lighting of translucent matter, which segments and neighbouring rays share, against a fine integral."""

import functools

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from echolume.app.volume.raycast.view import RaycastView
from echolume.gl_interop.raycaster import RenderTarget
from echolume.volume_view.camera import Camera
from echolume.volume_view.rays import plan_rays
from echolume.volume_view.transfer import Point, TransferFunction
from support.raycasting import half_diagonal, header_for, reference_rays, shown_rig

SIZE = (44, 36)
FAR = Camera(half_extent=0.6).orbited(0.5, 0.3)
CLOSE = FAR.zoomed(4)  # Four rays to a voxel.
# A faint cloud, with a few opaque spots in it.
TRANSFER = TransferFunction(
    (Point(0.2, 0, (1, 0.5, 0.2)), Point(3, 0.012, (1, 1, 0.8)), Point(3.6, 0.4, (0.6, 0.8, 1)))
)


@pytest.fixture(params=["fragment", "compute", pytest.param("default", marks=pytest.mark.gpu)])
def rig(request, themed, qtbot):
    rig = shown_rig(RaycastView(), qtbot, SIZE)
    if request.param != "default":
        rig.view.renderer.raycaster.compute = request.param == "compute"
    rig.load(speckle())
    rig.view.appearance.change(transfer=TRANSFER)
    rig.view.lighting.change(ambient=0.2, diffuse=0.8, specular=0)
    rig.view.move_camera(CLOSE)
    rig.frame()
    if request.param == "compute" and not rig.view.renderer.raycaster.compute:
        pytest.skip("needs compute shaders")
    return rig


@functools.cache
def speckle():
    noise = gaussian_filter(np.random.default_rng(0).standard_normal((30, 30, 30)), 0.8)
    return np.pad(0.6 + noise / noise.std(), 3)


@functools.cache
def lit_reference(camera):
    data, step = speckle(), 0.15
    header = header_for(data)
    radius = half_diagonal(header)
    origins, directions = reference_rays(header, camera, SIZE)
    distances = 4 * radius + np.arange(-radius, radius, step)
    voxels = np.moveaxis(origins + np.multiply.outer(distances, directions), -1, 0)[::-1] + 17.5
    values, *slopes = (map_coordinates(field, voxels, order=1) for field in (data, *np.gradient(data)))
    gradients = 2 * np.stack(slopes[::-1], axis=-1)
    length = np.linalg.norm(gradients, axis=-1)
    facing = -np.sum(gradients * directions, axis=-1)
    key = np.sign(facing) * (gradients @ (np.array([-0.42, 0.52, 0.7438]) @ camera.axes))
    diffuse = (0.62 * np.maximum(key, 0) + 0.42 * abs(facing)) / np.maximum(length, 1e-12)
    found = TRANSFER.at(values)
    through = (1 - found[..., 3]) ** (step / (2 * radius / 256))
    weights = np.cumprod(through, axis=0) / through * (1 - through)
    return 255 * np.einsum("nyx,nyxc->yxc", weights * (0.2 + 0.8 * diffuse), found[..., :3])


@pytest.mark.parametrize("camera", [CLOSE, FAR], ids=["close", "far"])
def test_a_lit_cloud_matches_the_integral(rig, camera):
    rig.view.move_camera(camera)
    expected = lit_reference(camera)
    error = abs(rig.frame() - expected)
    slack = 1 if rig.view.renderer.raycaster.compute else 1.6  # Software OpenGL takes fewer samples.
    assert expected.std() > 15
    assert np.median(error) < slack  # The faint matter decides this,
    assert error.mean() < 2 * slack  # and the opaque spots this.


def test_neither_regions_nor_skipping_change_a_magnified_picture(rig):
    whole, (part,) = rig.frame(), rig.view.parts()
    rays = plan_rays(rig.view.render_state(), part.uploader.loaded, part.pane.to_screen, (1, 1), moving=False)
    assert rays.uniforms["magnified"]
    caster, target = rig.view.renderer.raycaster, RenderTarget()
    target.resize(*SIZE)
    caster.skipping = False
    for region in ((0, 0, 13, 36), (13, 0, 44, 11), (13, 11, 44, 36)):
        caster.trace(target, region, part.uploader.textures, rays)
    np.testing.assert_array_equal(target.read()[..., :3], whole)
    target.close()
