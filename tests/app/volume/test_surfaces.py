"""Segments in the 3D view, and its tools and layers: pixels against exact shapes and a float64 raycaster."""

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from scipy.ndimage import binary_erosion, center_of_mass, gaussian_filter

from echolume.app.threads import Worker
from echolume.app.volume.raycast.layers import Polyline, ViewTool
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.segments.model import Masking, SegmentModel
from echolume.app.volume.slices.model import Comparison
from echolume.app.volume.surfaces.link import SegmentLink
from echolume.formats.segmentation import Segment, Segmentation
from echolume.volume_view.appearance import MODES, ClipPlane
from echolume.volume_view.transfer import Point, TransferFunction
from support.raycasting import header_for, reference_rays, shown_rig, world_grid
from support.window import PATIENCE_MS, pixels_of

SHEARED = np.array([[-0.9, 0.2, 0], [0, 1.1, 0.3], [0.1, -0.2, 1.4]])
SHAPE = (40, 48, 56)
SEGMENTS = (Segment(1, "Red", "#ff0000"), Segment(7, "Green", "#00ff00"))
OPAQUE_BLUE = TransferFunction((Point(0.4, 0, (0, 0, 1)), Point(0.6, 0.95, (0, 0, 1))))
LEFT = Qt.MouseButton.LeftButton
X, Y, Z = world_grid(header_for(np.empty(SHAPE), SHEARED))


@pytest.fixture(params=["fragment", "compute"])
def rig(request, themed, qtbot):
    rig = shown_rig(RaycastView(), qtbot, (96, 80))
    rig.view.renderer.raycaster.compute = request.param == "compute"
    rig.model = SegmentModel(rig.view)
    rig.worker = Worker(rig.view, "surfaces")
    rig.worker.failed.connect(rig.errors.append)
    SegmentLink(rig.view, rig.model, rig.worker)
    yield rig
    rig.worker.stop()
    rig.worker.join()


def ball(x, y, z, radius):
    return (X - x) ** 2 + (Y - y) ** 2 + (Z - z) ** 2 < radius**2


def load(rig, data, labels, **options):
    rig.load(data.astype(np.float32), SHEARED, **options)
    rig.look_from("anterior", half_extent=0.6)  # The eye is at +Y, with +X on the left.
    rig.unlit()
    rig.view.appearance.change(mode="composite", transfer=OPAQUE_BLUE, window=(0.4, 1), level=0.5)
    rig.model.replace(Segmentation(labels.astype(np.uint8), SEGMENTS, rig.header))


def frame(rig):
    rig.qtbot.waitUntil(lambda: not rig.worker.busy, timeout=PATIENCE_MS)
    return rig.frame()


def rays(rig):
    return reference_rays(rig.header, rig.view.camera.settings, rig.view.device_size())


def miss(rig, *centre):
    """How far each pixel's ray passes from a point."""
    origins, directions = rays(rig)
    return np.linalg.norm(np.cross(origins - centre, directions), axis=-1)


@pytest.mark.parametrize("mode", MODES)
def test_surfaces_cover_what_is_behind_them_and_show_faintly_through_what_is_in_front(rig, mode):
    load(rig, abs(Y) < 3, ball(-11, 14, 0, 7) + 7 * ball(11, -14, 0, 7))
    rig.view.appearance.change(mode=mode)
    picture = frame(rig)
    rig.model.replace(None)
    wall = frame(rig)
    front, behind = miss(rig, -11, 14, 0), miss(rig, 11, -14, 0)
    assert (picture[front < 6.5] == (255, 0, 0)).all()
    expected = 0.55 * 0.65 * wall[behind < 2] + 0.45 * np.array([0, 255, 0])
    assert wall[behind < 2].max() > 200 and abs(picture[behind < 2] - expected).max() < 4
    elsewhere = (front > 7.5) & (behind > 7.5)
    assert abs(picture - wall)[elsewhere].max() <= 1


def test_a_ball_is_lit_as_a_ball_and_a_tilted_sheet_evenly(rig):
    load(rig, X, ball(0, 0, 0, 17))
    rig.model.change(volume_shown=False)
    rig.view.lighting.change(ambient=0, diffuse=0.9)
    origins, _ = rays(rig)
    right, up = -origins[..., 0] / 17, origins[..., 2] / 17
    towards = np.sqrt(np.maximum(1 - right**2 - up**2, 0))
    expected = (
        255 * 0.9 * (0.62 * np.maximum(-0.42 * right + 0.52 * up + 0.7438 * towards, 0) + 0.42 * towards)
    )
    error = abs(frame(rig)[..., 0] - expected)[towards > 0.3]
    assert error.mean() < 3 and error.max() < 10
    k, j, i = np.indices(SHAPE)
    sheet = abs(j - 14 - 0.3 * i - 0.1 * k) < 0.5
    rig.model.replace(Segmentation(sheet.astype(np.uint8), SEGMENTS, rig.header))
    middle = frame(rig)[20:60, 25:70, 0]
    assert middle.min() > 80 and middle.std() < 2.5


def test_the_crop_box_and_the_clip_plane_cut_surfaces_and_show_what_they_enclose(rig):
    load(rig, X, ball(0, 0, 0, 16) + 6 * ball(0, 0, 0, 7))
    rig.model.change(volume_shown=False)
    assert not frame(rig)[..., 1].any()
    rig.view.appearance.change(clip=ClipPlane((0.0, 1.0, 0.0)))
    picture, distance = frame(rig), miss(rig, 0, 0, 0)
    assert (picture[distance < 4.5] == (0, 255, 0)).all()
    assert (picture[(distance > 9.5) & (distance < 15)] == (255, 0, 0)).all()
    rig.view.appearance.change(clip=None, crop=((0, 1), (0, 1), (0, 0.5)))
    picture = frame(rig)
    assert not picture[:33].any() and picture[50, 48, 0] == 255


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("masking", [Masking.INSIDE, Masking.OUTSIDE])
def test_masking_renders_what_a_volume_without_the_rest_would(rig, mode, masking):
    shapes = [ball(0, 16, 3, 6), ball(3, 0, 0, 6), ball(-2, -16, -4, 6)]
    one, two, three = (gaussian_filter(shape.astype(float), 0.6) for shape in shapes)
    load(rig, 0.7 * one + two + 0.9 * three, ball(0, 16, 3, 8) | ball(-2, -16, -4, 8))
    faint = TransferFunction((Point(0.3, 0, (1, 0, 0)), Point(1, 0.03, (0, 0.5, 1))))
    rig.view.appearance.change(mode=mode, transfer=faint)
    rig.model.change(masking=masking)
    expected = rig.reference(0.7 * one + 0.9 * three if masking is Masking.INSIDE else two, samples=300)
    picture = frame(rig)
    if mode == "isosurface":
        assert np.sum(picture.any(axis=-1) != expected.any(axis=-1)) < 0.03 * expected[..., 0].sum() / 255
    else:
        assert expected.max() > 100 and abs(picture - expected)[expected.any(axis=-1)].mean() < 2
        assert abs(picture - expected).mean() < 0.2


def test_removing_a_bright_slab_leaves_no_shell(rig):
    slab = abs(Y - 0.2 * X - 8) < 3
    load(rig, slab, slab)
    assert frame(rig).any()
    rig.model.change(masking=Masking.OUTSIDE)
    assert not frame(rig).any()


@pytest.mark.parametrize("masking", Masking)
def test_skipping_empty_bricks_changes_no_pixel(rig, masking):
    clouds = gaussian_filter(np.random.default_rng(0).standard_normal(SHAPE), 3)
    load(rig, np.hypot(X, Y) < 15, (clouds > 2 * clouds.std()) | (Z < -10))
    rig.view.move_camera(rig.view.camera.settings.orbited(0.5, 0.3))
    rig.model.change(masking=masking)
    skipped = frame(rig)
    rig.view.renderer.raycaster.skipping = False
    rig.view.redraw()
    assert skipped.any() and abs(frame(rig) - skipped).max() <= 1


@pytest.mark.parametrize("max_side", [2048, 30])
def test_it_follows_edits_hiding_and_colours_and_survives_a_new_context(rig, max_side):
    load(rig, X, ball(-11, 0, 0, 7), max_side=max_side)
    rig.model.change(volume_shown=False)
    first = frame(rig)
    added = ball(11, 0, 5, 7)
    rig.model.segmentation.labels[added] = 7
    rig.model.voxels_changed.emit(tuple(slice(axis.min(), axis.max() + 1) for axis in added.nonzero()))
    both = frame(rig)
    assert (both[miss(rig, 11, 0, 5) < 6] == (0, 255, 0)).all()
    assert not both[miss(rig, 11, 0, 5) > 9.5, 1].any()
    for kind in (QEvent.Type.WindowAboutToChangeInternal, QEvent.Type.WindowChangeInternal):
        QCoreApplication.sendEvent(rig.view, QEvent(kind))
    assert abs(frame(rig) - both).max() <= 1
    rig.model.change(hidden=frozenset({7}))
    assert abs(frame(rig) - first).max() <= 1
    rig.model.restyle(Segment(1, "Blue", "#0000ff"))
    assert abs(frame(rig) - first[..., ::-1]).max() <= 1


def test_a_double_click_picks_a_voxel_of_the_surface_or_of_what_a_mask_keeps(rig):
    inside = ball(0, -10, 0, 8)
    load(rig, Y < 20, inside)
    picked = []
    rig.view.picked.connect(lambda *voxel: picked.append(voxel))
    for masking in (Masking.NONE, Masking.INSIDE):
        rig.model.change(masking=masking)
        frame(rig)
        QTest.mouseDClick(rig.view, LEFT, pos=QPoint(48, 40))
    assert inside[picked[0]] and not binary_erosion(inside, iterations=2)[picked[0]]
    assert abs(np.subtract(*picked)).max() <= 1


@pytest.mark.parametrize("perspective", [True, False])
def test_the_projection_says_where_a_voxel_is_drawn(rig, perspective):
    data = np.zeros(SHAPE)
    data[9:12, 29:32, 39:42] = 1
    load(rig, data, np.zeros(SHAPE))
    rig.view.move_camera(rig.view.camera.settings.orbited(0.4, 0.3).rolled(0.2).panned(0.1, 0.2))
    rig.view.camera.change(perspective=perspective, half_extent=0.9)
    rig.view.set_comparison(Comparison.SIDE_BY_SIDE)
    x, y, _, w = rig.view.projection(QPointF(70, 10)) @ (40, 30, 10, 1)
    row, column = center_of_mass(frame(rig)[:, 48:, 2])
    assert (x / w, y / w) == pytest.approx((48 + column + 0.5, row + 0.5), abs=0.5)


def test_a_tool_takes_the_plain_left_button_and_outlines_and_layers_are_drawn(rig):
    calls = []

    class Tool(ViewTool):
        def press(self, point):
            calls.append("press")
            return True

        def drag(self, point):
            calls.append("drag")

        def release(self, point):
            calls.append(point.toTuple())

        def polylines(self):
            yield Polyline([(30, 20, 5), (30, 20, 50)], "#ff00ff", width=3)

    view = rig.view
    view.resize(300, 200)
    load(rig, X / 1000, np.zeros(SHAPE))
    rig.model.change(volume_shown=False)
    frame(rig)
    view.set_tool(Tool())
    camera = view.camera.settings
    for keys in (Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.AltModifier):
        assert view.camera.settings == camera
        QTest.mousePress(view, LEFT, keys, QPoint(10, 10))
        QTest.mouseMove(view, QPoint(20, 15))
        QTest.mouseRelease(view, LEFT, keys, QPoint(20, 15))
    assert calls == ["press", "drag", (20, 15)] and view.camera.settings != camera
    view.layers.append(view.tool)
    view.set_outline([QPointF(240, 10), QPointF(290, 10), QPointF(290, 60)])
    picture = pixels_of(view.screenshot())
    x, y, _, w = view.projection(QPointF()) @ (27, 20, 30, 1)
    assert tuple(picture[int(y / w), int(x / w)]) == (255, 0, 255)
    assert picture[20, 280].any() and not picture[50, 250].any()
    view.set_tool(None)
    assert not pixels_of(view.screenshot())[20, 280].any()
