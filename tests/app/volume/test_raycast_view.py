"""The 3D view's response to the mouse and the keys, its drafts, and its uploads."""

import numpy as np
import pytest
from OpenGL import GL
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy.ndimage import center_of_mass

from echolume.app.volume.raycast import overlay
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.slices.model import Comparison
from echolume.backends import CUDA
from echolume.gl_interop import cuda_link
from echolume.gl_interop.raycaster import Raycaster
from echolume.volume_view.appearance import MODES
from echolume.volume_view.packing import Packer
from support.raycasting import shown_rig
from support.window import pixels_of

Button, Modifier = Qt.MouseButton, Qt.KeyboardModifier


def ball(centre=(15, 24, 15), radius=5):
    return np.clip(radius + 0.5 - np.linalg.norm(np.indices((31, 31, 31)).T - centre, axis=-1).T, 0, 1)


@pytest.fixture
def rig(themed, qtbot):
    rig = shown_rig(RaycastView(), qtbot, (300, 200))
    rig.load(ball(), oriented=True)
    rig.look_from("anterior")
    return rig


def drag(view, start, end, button=Button.LeftButton, modifier=Modifier.NoModifier):
    QTest.mousePress(view, button, modifier, QPoint(*start))
    position = QPointF(*end)
    move = QMouseEvent(QEvent.Type.MouseMove, position, position, Button.NoButton, button, modifier)
    QApplication.sendEvent(view, move)
    QTest.mouseRelease(view, button, modifier, QPoint(*end))


def spot(rig):
    """The ball's column, row and radius on the screen."""
    shown = rig.frame().max(axis=-1) > 20
    return np.array([*np.add(center_of_mass(shown)[::-1], 0.5), np.sqrt(shown.sum() / np.pi)])


def test_the_mouse_orbits_pans_rolls_and_zooms(rig):
    view, radius = rig.view, spot(rig)[2]
    arm = 100 * 9 / (15.5 * np.sqrt(3))
    drag(view, (150, 100), (250, 100))
    np.testing.assert_allclose(spot(rig), (150 + arm, 100, radius), atol=0.7)
    drag(view, (250, 100), (150, 0), modifier=Modifier.ControlModifier)
    np.testing.assert_allclose(spot(rig), (150, 100 - arm, radius), atol=0.7)
    drag(view, (150, 100), (170, 110), modifier=Modifier.ShiftModifier)
    drag(view, (150, 100), (160, 120), Button.MiddleButton)
    np.testing.assert_allclose(spot(rig), (180, 130 - arm, radius), atol=0.7)
    at = QPointF(180, 130 - arm)
    wheel = QWheelEvent(
        at,
        at,
        QPoint(),
        QPoint(0, 240),
        Button.NoButton,
        Modifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(view, wheel)
    np.testing.assert_allclose(spot(rig), (180, 130 - arm, 1.44 * radius), atol=0.9)
    QTest.keyClick(view, Qt.Key.Key_Left, Modifier.ShiftModifier)
    assert spot(rig)[0] == pytest.approx(170, abs=0.7)


@pytest.mark.parametrize("mode", MODES)
def test_a_double_click_picks_the_voxel_that_is_seen(rig, mode):
    rig.load(np.exp(-np.sum((np.indices((31, 31, 31)).T - (20, 24, 8)) ** 2, axis=-1).T / 20))
    rig.look_from("anterior")
    rig.view.appearance.change(mode=mode, level=0.45)
    picks = []
    rig.view.picked.connect(lambda *voxel: picks.append(voxel))
    for position in (spot(rig)[:2].astype(int), (5, 5)):
        QTest.mouseDClick(rig.view, Button.LeftButton, pos=QPoint(*position))
    [(k, j, i)] = picks
    assert (k, i) == (20, 8)
    assert j in {"maximum": [24], "isosurface": [28], "composite": range(27, 31)}[mode]


def test_comparisons_put_the_original_on_the_left(rig):
    view = rig.view
    smoothed = rig.frame()
    view.set_original(rig.packer.pack(ball(radius=12, centre=(15, 15, 15))))
    view.set_comparison(Comparison.ORIGINAL)
    original = rig.frame()
    assert original.any(axis=-1).sum() > 4 * smoothed.any(axis=-1).sum()
    view.set_comparison(Comparison.SPLIT)
    drag(view, (152, 50), (141, 50))
    np.testing.assert_array_equal(rig.frame(), np.hstack([original[:, :141], smoothed[:, 141:]]))
    view.set_comparison(Comparison.SIDE_BY_SIDE)
    for half, whole in zip(np.hsplit(rig.frame().any(axis=-1), 2), (original, smoothed), strict=True):
        assert half.sum() == pytest.approx(0.75**2 * whole.any(axis=-1).sum(), rel=0.05)
        np.testing.assert_allclose(center_of_mass(half), (99.5, 74.5), atol=0.3)


def test_the_screen_shows_the_frame_with_the_marker_and_the_cursor(rig):
    rig.view.set_cursor((25, 15, 5))
    changed = (pixels_of(rig.view.screenshot()) != rig.frame()).any(axis=-1)
    marker = changed[-overlay.MARKER_SIDE :, : overlay.MARKER_SIDE]
    assert marker.sum() > 1000
    marker[...] = False
    step = 100 * 10 / (15.5 * np.sqrt(3))
    np.testing.assert_allclose(center_of_mass(changed), (99.5 - step, 149.5 + step), atol=0.6)


def test_the_marker_names_the_patients_sides_only_if_the_file_knows_them(rig):
    def names():
        ends = overlay.axis_ends(rig.view.camera.settings, rig.summary.space.ends)
        left = min(ends, key=lambda end: end.position.x())
        top = min(ends, key=lambda end: end.position.y())
        return left.name, top.name, ends[-1].name

    assert names() == ("R", "S", "A")
    rig.load(ball())
    rig.look_from("anterior")
    assert names() == ("X", "Z", "Y")


def test_a_slow_renderer_drafts_and_then_refines_in_bands(rig, monkeypatch, qtbot):
    full, budget, regions = rig.frame(), rig.view.renderer.budget, []
    budget.record_frame(300 * 200, 0.4)
    monkeypatch.setattr(budget, "record_frame", lambda *_: None)
    trace = Raycaster.trace
    monkeypatch.setattr(Raycaster, "trace", lambda *given: (regions.append(given[2]), trace(*given)))
    rig.view.redraw()
    draft = pixels_of(rig.view.grabFramebuffer()).astype(int)
    assert rig.view.renderer.shown.size[0] < 100
    assert 0 < abs(draft - full)[:, 100:].mean() < 2
    rig.settle()
    assert max((right - left) * (top - bottom) for left, bottom, right, top in regions) <= 7500
    np.testing.assert_array_equal(pixels_of(rig.view.grabFramebuffer())[:, 100:], full[:, 100:])


def test_the_newest_volume_wins_even_when_uploads_go_in_pieces(rig, monkeypatch, qtbot):
    rig.settle()
    monkeypatch.setattr("echolume.gl_interop.texture._PIECE_BYTES", 5000)
    monkeypatch.setattr("echolume.app.volume.raycast.surface._UPLOAD_SECONDS", 0)
    pictures, drawn = [rig.packer.pack(ball(radius=radius)) for radius in (2, 3, 4)], []
    rig.view.drawn.connect(drawn.append)
    rig.view.show_packed(pictures[0])
    while rig.view.smoothed.loaded is not None:
        QApplication.processEvents()
    for picture in pictures[1:]:
        rig.view.show_packed(picture)
    rig.settle()
    assert drawn == [pictures[0], pictures[2]]
    assert spot(rig)[2] == pytest.approx(100 * 4.1 / (15.5 * np.sqrt(3)), abs=1)


def test_the_picture_survives_a_new_context_and_a_hidden_view_gives_a_screenshot(rig, qtbot):
    before = rig.frame()
    rig.view.release_gl()
    rig.view.makeCurrent()
    rig.view.initializeGL()
    np.testing.assert_array_equal(rig.frame(), before)

    hidden = RaycastView()
    qtbot.addWidget(hidden, before_close_func=RaycastView.release_gl)
    hidden.resize(300, 200)
    assert hidden.max_side >= 256
    hidden.set_volume(rig.summary)
    hidden.camera.set_settings(rig.view.camera.settings)
    hidden.show_packed(rig.view.smoothed.wanted)
    np.testing.assert_array_equal(pixels_of(hidden.screenshot())[:, 100:], before[:, 100:])


def test_a_texture_that_the_driver_refuses_is_reported_once_and_the_next_volume_shows(rig, qtbot):
    rig.load(np.ones((1, 2, rig.view.max_side + 1)), max_side=10**6)
    rig.settle()
    rig.view.screenshot()
    [error] = rig.errors
    assert "OpenGL could not hold a volume" in str(error)
    rig.errors.clear()
    rig.load(ball())
    assert rig.frame().any()


def test_a_driver_that_cannot_compile_the_shaders_is_reported(themed, qtbot, monkeypatch):
    monkeypatch.setattr("echolume.gl_interop.program.resource_text", lambda name: "#version 330\nnonsense")
    rig = shown_rig(RaycastView(), qtbot, (200, 200))
    rig.load(ball())
    rig.settle()
    assert "OpenGL 3.3 is not available" in str(rig.errors[0])


@pytest.mark.gpu
def test_interop_fills_the_texture_without_going_through_the_host(rig, monkeypatch):
    import cupy

    rig.view.makeCurrent()
    if b"NVIDIA" not in GL.glGetString(GL.GL_VENDOR):
        pytest.skip("needs a screen that the NVIDIA card draws; try --no-xvfb")
    assert rig.view.renderer.raycaster.compute
    for data in (ball()[3:, :, 2:29], ball(radius=9)[3:, :, 2:29], ball()[15:16]):
        rig.load(data)
        expected = rig.frame()
        rig.view.show_packed(rig.packer.pack(0 * data))
        assert not rig.frame().any()
        with monkeypatch.context() as patch:
            patch.setattr(GL, "glTexSubImage3D", None)
            rig.view.show_packed(Packer(rig.summary, CUDA, 2048).pack(cupy.asarray(data)))
            assert abs(rig.frame() - expected).max() <= 1
        assert rig.view.through_interop
    assert rig.view.renderer.raycaster.compute


@pytest.mark.gpu
def test_without_interop_the_picture_is_shown_all_the_same(rig, monkeypatch, qtbot):
    import cupy

    def refuse(device):
        raise cuda_link.InteropError("OpenGL does not run on the GPU that filters")

    monkeypatch.setattr(cuda_link, "check_same_device", refuse)
    expected = rig.frame()
    with qtbot.waitSignal(rig.view.interop_failed):
        rig.view.show_packed(Packer(rig.summary, CUDA, 2048).pack(cupy.asarray(ball())))
    assert abs(rig.frame() - expected).max() <= 1
    assert not rig.view.through_interop
