"""The shaders' pixels, against a float64 raycaster and exact solutions."""

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, center_of_mass, gaussian_filter

from echolume.app.volume.raycast.view import RaycastView
from echolume.volume_view.appearance import MODES, ClipPlane
from echolume.volume_view.presets import fit_preset, preset_labels
from echolume.volume_view.transfer import Point, TransferFunction
from support.raycasting import half_diagonal, header_for, reference_rays, shown_rig, world_grid

SHEARED = np.array([[-0.9, 0.2, 0], [0, 1.1, 0.5], [0.1, -0.3, 1.7]])  # Left-handed, too.
WHITE = (1.0, 1.0, 1.0)
RAMP = TransferFunction((Point(0, 0, (1, 0, 0)), Point(0.8, 0.03, (0, 1, 0.2)), Point(2, 0.5, (0.3, 0.5, 1))))


@pytest.fixture(params=["fragment", "compute"])
def rig(request, themed, qtbot):
    rig = shown_rig(RaycastView(), qtbot, (75, 58))
    compute = rig.view.renderer.raycaster.compute = request.param == "compute"
    yield rig
    if compute and rig.view.renderer and not rig.view.renderer.raycaster.compute:
        pytest.skip("needs compute shaders")


def clouds(shape=(19, 30, 27), seed=0, blur=2.0):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), blur)
    return field / field.std()


def uniform(opacity):
    return TransferFunction((Point(-1, opacity, WHITE), Point(3, opacity, WHITE)))


@pytest.mark.parametrize("perspective", [True, False])
@pytest.mark.parametrize("mode", ["composite", "maximum"])
def test_a_sheared_cut_volume_matches_the_reference(rig, mode, perspective):
    data = clouds()
    rig.load(data, SHEARED)
    rig.unlit()
    rig.view.move_camera(
        rig.view.camera.settings.orbited(0.3, 0.5).rolled(0.4).panned(0.1, -0.05).zoomed(1.3)
    )
    rig.view.camera.change(perspective=perspective)
    cuts = {"crop": ((0.1, 1), (0, 0.8), (0, 1)), "clip": ClipPlane((0.6, 0.0, 0.8), 0.25)}
    rig.view.appearance.change(mode=mode, transfer=RAMP, window=(-1, 3), **cuts)
    expected = rig.reference(data, samples=900)
    error = abs(rig.frame() - expected)
    assert expected.std() > 30
    assert error.mean() < 0.4
    assert np.quantile(error, 0.995) < 4


def test_a_moving_frame_is_close_to_the_one_at_rest(rig):
    rig.load(clouds((40, 40, 40), blur=3), SHEARED)
    rig.view.appearance.change(transfer=RAMP)
    still, view, size = rig.frame(), rig.view, rig.view.device_size()
    list(view.renderer.frame(view.render_state(), view.parts(), size, size, moving=True))
    error = abs(view.renderer.shown.read()[..., :3] - still)[still.any(axis=-1)]
    assert 0 < error.mean() < 2


def test_the_isosurface_covers_what_the_reference_hits(rig):
    data = clouds()
    rig.load(data, SHEARED)
    rig.view.appearance.change(mode="isosurface", level=1.5, clip=ClipPlane((0.0, -1.0, 0.0), 0.2))
    expected = rig.reference(data, samples=2500).any(axis=-1)
    assert 0.1 < expected.mean() < 0.5
    assert np.sum(rig.frame().any(axis=-1) != expected) <= 0.01 * expected.sum()


@pytest.mark.parametrize("mode", ["isosurface", "composite"])
def test_a_ball_is_round_and_lit_as_a_ball_on_any_grid(rig, mode):
    header = header_for(np.empty((40, 50, 60)), SHEARED)
    rig.load(18 - np.linalg.norm(world_grid(header), axis=0), SHEARED)
    colour = (0.93, 0.86, 0.75)
    solid = TransferFunction((Point(-0.1, 0, colour), Point(0.1, 0.99, colour), Point(1, 0.99, colour)))
    rig.view.appearance.change(mode=mode, level=0, transfer=solid)
    rig.view.lighting.change(ambient=0.1, diffuse=0.8, specular=0)
    rig.view.camera.change(perspective=False, target=(0, 0, 0), half_extent=20 / half_diagonal(header))
    camera = rig.view.camera.settings
    x, y = np.moveaxis(reference_rays(header, camera, (75, 58))[0] @ camera.axes[:2].T / 18, -1, 0)
    z = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    light = 0.1 + 0.8 * (0.62 * np.maximum(-0.42 * x + 0.52 * y + 0.7438 * z, 0) + 0.42 * z)
    frame = rig.frame()
    assert not frame[x**2 + y**2 > 1.03].any()
    assert abs(frame - 255 * light[..., None] * colour)[x**2 + y**2 < 0.95].max() < 3


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 4), (8, 2048, 8), (40, 40, 40)])
def test_fog_follows_beers_law_whatever_the_number_of_steps(rig, shape):
    rig.load(np.ones(shape), np.diag([1 / length for length in shape[::-1]]))
    rig.unlit()
    rig.look_from("anterior")
    rig.view.appearance.change(transfer=uniform(0.005))
    expected = 255 * (1 - 0.995 ** (256 / np.sqrt(3)))
    assert abs(rig.frame()[20:40, 28:48] - expected).max() <= 1


@pytest.mark.parametrize("skipping", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_the_longest_ray_reaches_its_end(rig, mode, skipping):
    """Software OpenGL ends a shader's loops after a fixed number of turns."""
    data = np.random.default_rng(0).uniform(0, 0.3, (8, rig.view.max_side, 8)).astype(np.float32)
    data[:, :3] = 1
    rig.load(data, np.diag([1, 8 / data.shape[1], 1]), max_side=rig.view.max_side)
    rig.unlit()
    rig.look_from("anterior")
    rig.view.renderer.raycaster.skipping = skipping
    points = (Point(0.2, 0, (0, 0, 0)), Point(0.4, 0.001, (0, 0, 0)), Point(0.5, 0.999, WHITE))
    rig.view.appearance.change(mode=mode, transfer=TransferFunction(points), window=(0, 1), level=0.6)
    assert rig.frame()[20:40, 28:48].min() > (40 if mode == "composite" else 180)


def test_a_peak_thinner_than_a_step_is_seen_evenly(rig):
    data = np.indices((16, 16, 16))[1] / 15
    rig.load(data)
    rig.unlit()
    rig.look_from("anterior")
    peak = (Point(0.495, 0, WHITE), Point(0.5, 0.6, WHITE), Point(0.505, 0, WHITE))
    rig.view.appearance.change(transfer=TransferFunction(peak))
    layers = 0.01 * 15 / (16 * np.sqrt(3) / 256)
    expected = 255 * (1 - np.exp(layers * np.log1p(-np.linspace(0, 0.6, 1001)).mean()))
    assert abs(rig.frame()[20:40, 28:48] - expected).max() <= 2  # Cards interpolate with 8-bit weights.


@pytest.mark.parametrize("seed", range(3))
def test_skipping_changes_no_pixel(rig, seed):
    random = np.random.default_rng(seed)
    data = np.maximum(clouds((41, 70, 53), seed, 4) - 0.8, 0)
    data[tuple(random.integers(0, 41, (3, 60)))] = random.uniform(
        0, 3, 60
    )  # Lone voxels, some on bricks' edges.
    data[30:, :9, :9] = np.nan
    rig.load(data, SHEARED)
    rig.view.resize(160, 120)
    rig.view.move_camera(rig.view.camera.settings.orbited(*random.uniform(-3, 3, 2)).zoomed(1.4))
    if not seed:
        rig.look_from("left", half_extent=0.6)
    band = TransferFunction(
        (Point(0.1, 0, WHITE), Point(0.3, 0.2, (1, 0, 0)), Point(0.5, 0, WHITE), Point(1, 0, WHITE))
    )
    for appearance in ({}, {"transfer": band}, {"mode": "maximum"}, {"mode": "isosurface"}):
        rig.view.appearance.change(**appearance)
        frames = []
        for rig.view.renderer.raycaster.skipping in (True, False):
            rig.view.redraw()
            frames.append(rig.frame())
        assert frames[0].any(axis=-1).mean() > 0.03
        np.testing.assert_array_equal(*frames)


# Which of R, A and S runs to the right and up on the screen, as one sees a person from there.
SEEN = {
    "anterior": ((-1, 0, 0), (0, 0, 1)),
    "posterior": ((1, 0, 0), (0, 0, 1)),
    "left": ((0, -1, 0), (0, 0, 1)),
    "right": ((0, 1, 0), (0, 0, 1)),
    "superior": ((1, 0, 0), (0, 1, 0)),
    "inferior": ((-1, 0, 0), (0, 1, 0)),
}


@pytest.mark.parametrize(
    "axes",
    [
        np.eye(3),
        np.diag([-1, 1, 1.5]),
        SHEARED,
        SHEARED * 1e-7,
        np.array([[0, 0, 1], [0, -1, 0], [-1.2, 0, 0]]) * 1e3,
    ],
)
def test_nothing_is_mirrored_or_out_of_scale(rig, axes):
    header = header_for(np.empty((28, 30, 32)), axes)
    radius = half_diagonal(header)
    position = np.array([0.3, 0.2, 0.1])
    distance = np.linalg.norm(world_grid(header) / radius - position[:, None, None, None], axis=0)
    rig.load(np.exp(-((distance / 0.08) ** 2)), axes)
    rig.view.appearance.change(mode="maximum", window=(0.05, 1))
    for name, directions in SEEN.items():
        rig.look_from(name)
        row, column = center_of_mass(rig.frame()[..., 0])
        np.testing.assert_allclose(
            (column + 0.5 - 37.5, 28.5 - row), 29 * np.dot(directions, position), atol=0.15
        )


def test_what_is_nearer_hides_what_is_further(rig):
    data = np.ones((10, 10, 10))
    data[:, 5:] = 2  # The anterior half.
    rig.load(data)
    rig.unlit()
    rig.view.appearance.change(
        transfer=TransferFunction((Point(0.9, 0.9, (1, 0, 0)), Point(2, 0.9, (0, 0, 1))))
    )
    for name, channel in (("anterior", 2), ("posterior", 0)):
        rig.look_from(name)
        assert rig.frame()[29, 37, channel] > 225


@pytest.mark.parametrize("mode", MODES)
def test_voxels_without_a_value_are_empty_even_if_all_values_show(rig, mode):
    data = 2 + clouds((16, 16, 16)) / 10
    data[:8, :, :8], data[:8, :, 8:] = np.nan, np.inf
    rig.load(data)
    rig.look_from("anterior")
    rig.view.appearance.change(mode=mode, transfer=uniform(0.5), window=(-50, 3), level=-50)
    frame = rig.frame()
    assert frame[16:26, 25:50].all()
    assert not frame[31:].any()


def test_a_reduced_volume_keeps_its_place_and_size(rig):
    data = clouds((31, 50, 41), blur=7)
    rig.load(data, SHEARED, max_side=20)
    rig.view.appearance.change(mode="maximum", window=(-3, 3))
    expected, frame = rig.reference(data), rig.frame()
    assert np.sum(frame.any(axis=-1) != expected.any(axis=-1)) < 25
    assert abs(frame - expected)[binary_erosion(expected.any(axis=-1))].mean() < 3


def test_every_preset_shows_something_of_a_ct_and_of_the_same_as_bytes(rig):
    distance = np.linalg.norm(np.indices((32, 32, 32)) - 15.5, axis=0)
    hounsfield = np.select([distance < 6, distance < 13], [1100.0, 40], -1000) + 15 * clouds((32, 32, 32))
    for data in (hounsfield, ((hounsfield + 1100) / 9).astype(np.uint8)):
        rig.load(data)
        sizes = {}
        for name in preset_labels():
            rig.view.appearance.change(transfer=fit_preset(name, rig.summary)[0])
            sizes[name] = np.sum(rig.frame().max(axis=-1) > 12)
        assert min(sizes.values()) > 100
        assert sizes["ct-bone"] / sizes["ct-skin"] == pytest.approx((6.3 / 13) ** 2, rel=0.25)
