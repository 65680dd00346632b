"""What the window draws, read back from its OpenGL framebuffer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from echolume import despeckle
from echolume.gl_interop import cuda_link
from support import dicom
from support.frames import speckled
from support.reference import assert_same_pixels, reference


def test_the_framebuffer_holds_the_filters_pixels(frozen, frames, backend):
    np.testing.assert_array_equal(frozen.shown(), despeckle(frames[0], preset="classic", backend=backend))
    assert_same_pixels(frozen.shown(), reference(frames[0]))
    assert frozen.tab.captions.left.text() == "PROCESSED · classic"


def test_the_pixels_are_right_on_a_hidpi_screen(themed):
    test = f"{Path(__file__)}::test_the_framebuffer_holds_the_filters_pixels"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:xvfb", "-p", "no:cacheprovider", test]
    for scale in ("1.5", "2"):
        outcome = subprocess.run(
            command, env=os.environ | {"QT_SCALE_FACTOR": scale}, capture_output=True, text=True
        )
        assert outcome.returncode == 0 and " passed" in outcome.stdout, outcome.stdout


@pytest.mark.parametrize("shape", [(1, 1), (37, 51, 3), (37, 51)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_every_kind_of_frame_is_drawn(classic, tmp_path, shape, dtype):
    app, frame = classic, speckled(shape, dtype)
    np.save(tmp_path / "frame.npy", frame)
    app.open(tmp_path / "frame.npy")
    app.press("0")
    low, high = app.session.clip.value_range
    expected = (reference(frame).astype(float) - low) / (high - low) * 255
    np.testing.assert_allclose(app.shown(), expected, atol=1)


def test_original_view_and_holding_the_key(frozen, frames):
    QTest.keyPress(frozen.view, Qt.Key.Key_O)
    np.testing.assert_array_equal(frozen.shown(), frames[0])
    assert frozen.tab.captions.left.text() == "ORIGINAL"
    QTest.keyRelease(frozen.view, Qt.Key.Key_O)
    assert_same_pixels(frozen.shown(), reference(frames[0]))
    frozen.press("2")
    np.testing.assert_array_equal(frozen.shown(), frames[0])


def test_side_by_side(frozen, frames):
    frozen.press("3")
    np.testing.assert_array_equal(frozen.shown(0), frames[0])
    assert_same_pixels(frozen.shown(1), reference(frames[0]))
    assert frozen.view.frame_boxes()[0].left < frozen.view.frame_boxes()[1].left
    assert (frozen.tab.captions.left.text(), frozen.tab.captions.right.text()) == (
        "ORIGINAL",
        "PROCESSED · classic",
    )


def test_the_split_can_be_dragged(frozen, frames):
    frozen.press("4")
    middle, ratio = frozen.view.width() / 2, frozen.view.devicePixelRatioF()
    frozen.drag((middle, 20), (middle + 40 / ratio, 20))
    shown = frozen.shown()
    np.testing.assert_array_equal(shown[:, :105], frames[0][:, :105])
    assert_same_pixels(shown[:, 127:], reference(frames[0])[:, 127:])


def test_difference(frozen, frames):
    filtered = frozen.shown().astype(int)
    frozen.press("5")
    np.testing.assert_array_equal(frozen.shown(), np.clip(128 + 4 * (frames[0] - filtered), 0, 255))
    assert frozen.tab.captions.left.text().startswith("PROCESSED")


def test_brightness_contrast_and_gamma(frozen):
    plain, controls = frozen.shown(), frozen.tab.panel.controls
    for name, text in (("brightness", "20"), ("contrast", "1.5"), ("gamma", "2")):
        frozen.type_number(controls[name], text)
    expected = 255 * np.clip((plain / 255 - 0.5) * 1.5 + 0.7, 0, 1) ** 0.5
    np.testing.assert_allclose(frozen.shown(), expected, atol=1)
    QTest.mouseClick(frozen.tab.panel.reset_tone, Qt.MouseButton.LeftButton)
    np.testing.assert_array_equal(frozen.shown(), plain)


def test_the_wheel_zooms_at_the_pointer_and_dragging_pans(frozen):
    view, ratio = frozen.view, frozen.view.devicePixelRatioF()
    before = view.frame_boxes()[0]
    pointer = QPointF(before.left + 30, before.top + 20) / ratio
    frozen.scroll(view, pointer, 2)
    zoomed = view.frame_boxes()[0]
    assert zoomed.width == pytest.approx(150 * 1.25**2)
    assert (zoomed.left, zoomed.top) == pytest.approx(
        (before.left + 30 - 30 * 1.25**2, before.top + 20 - 20 * 1.25**2), abs=1
    )
    picture = frozen.shown()
    frozen.drag((100, 100), (100 + 24 / ratio, 100 - 12 / ratio))
    assert view.frame_boxes()[0][:2] == (zoomed.left + 24, zoomed.top - 12)
    np.testing.assert_allclose(frozen.shown(), picture, atol=1)
    frozen.press("F")
    width, height = view.device_size()
    assert max(view.frame_boxes()[0].width / width, view.frame_boxes()[0].height / height) == pytest.approx(1)


def test_enlarged_pixels_can_be_shown_as_they_are(frozen):
    plain = frozen.shown()
    frozen.tab.commands.smooth.trigger()
    frozen.view.set_zoom(3)
    np.testing.assert_array_equal(frozen.shown(), np.kron(plain, np.ones((3, 3))))


def test_tall_pixels_are_drawn_tall(app, tmp_path):
    data = dicom.dataset(np.full((1, 90, 120), 200, np.uint8), PixelAspectRatio=[4, 3])
    app.open(dicom.save(data, tmp_path / "tall.dcm"))
    lit = app.framebuffer()[..., 0] == 200
    assert lit.any(axis=0).sum() == pytest.approx(lit.any(axis=1).sum(), abs=1)


def test_a_shrunken_frame_is_averaged_and_not_aliased(app, tmp_path):
    np.save(tmp_path / "stripes.npy", np.tile(np.array([0, 0, 240], np.uint8), (100, 1700)))
    app.open(tmp_path / "stripes.npy")
    app.press("2")
    app.view.set_zoom(1 / 6)
    row = app.framebuffer()[app.view.device_size()[1] // 2, 200:-200, 0]
    np.testing.assert_allclose(row, 80, atol=2)


@pytest.mark.gpu
def test_interop_draws_the_result_without_a_download(make_window, cine, frames, monkeypatch):
    from OpenGL import GL

    app = make_window("cuda")
    app.tab.panel.preset.box.setCurrentText("Classic")
    app.view.makeCurrent()
    if b"NVIDIA" not in GL.glGetString(GL.GL_VENDOR):
        pytest.skip("needs a screen that the NVIDIA card draws; try --no-xvfb")
    monkeypatch.setattr(GL, "glTexSubImage3D", None)
    app.open(cine)
    app.press("0")
    for index in (0, 3, 5):
        app.freeze_on(index)
        assert_same_pixels(app.shown(), reference(frames[index]))
    assert not isinstance(app.view.picture.layers, np.ndarray)
    app.wait_until(lambda: app.tab.status.fields["route"].text() == "CUDA–OpenGL interop")
    assert "NVIDIA" in app.tab.status.fields["device"].text()


@pytest.mark.gpu
def test_without_interop_the_host_route_is_taken_and_named(make_window, cine, frames, monkeypatch):
    def refuse(device):
        raise cuda_link.InteropError("OpenGL does not run on the GPU that filters")

    monkeypatch.setattr(cuda_link, "check_same_device", refuse)
    app = make_window("cuda")
    app.tab.panel.preset.box.setCurrentText("Classic")
    app.open(cine)
    app.wait_until(lambda: isinstance(app.view.picture.layers, np.ndarray))
    app.freeze_on(2)
    app.press("0")
    assert_same_pixels(app.shown(), reference(frames[2]))
    app.wait_until(lambda: app.tab.status.fields["route"].text() == "Host upload (no interop)")
    assert "does not run on the GPU" in app.tab.status.fields["route"].toolTip()


def test_a_failure_to_set_up_opengl_is_shown_and_stays(make_window, monkeypatch, cine):
    monkeypatch.setattr("echolume.gl_interop.program.resource_text", lambda name: "#version 330\nnonsense")
    app = make_window()
    app.window.open_path(cine)
    app.wait_until(lambda: app.view.picture)
    assert "OpenGL 3.3" in app.error()
