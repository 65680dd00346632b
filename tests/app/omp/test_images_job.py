import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF

from echolume import inpaint
from support.frames import stack
from support.omp_tab import OmpDriver

FRAMES = stack(3, (48, 64))
EVERY = np.argwhere(np.ones((48, 64)))


@pytest.fixture
def still(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "still.png")
    return tmp_path / "still.png"


def test_four_pictures_show_their_own_pixels_and_scores(make_tab, backend, still):
    ui = make_tab(backend)
    ui.window.open_path(still)
    ui.wait_until(lambda: ui.images.result)
    ui.settle()
    result = ui.images.result
    assert ui.window.tabs.current is ui.tab and ui.tab.job is ui.images and result.backend == backend
    np.testing.assert_allclose(result.omp, inpaint(FRAMES[0], result.known, backend=backend), atol=1e-3)
    for panel, picture in ((0, FRAMES[0]), (2, result.omp), (3, result.cubic)):
        np.testing.assert_array_equal(ui.grey_at(panel, EVERY)[:, 0], np.rint(picture).ravel())
    assert (np.ptp(ui.grey_at(1, EVERY), axis=1) == 0).tolist() == result.known.ravel().tolist()
    assert ui.images.view.panels[3].detail.startswith(f"PSNR {result.scores['cubic'].psnr:.2f} dB, SSIM 0.")
    ui.images.errors.click()
    errors = np.clip(127.5 + 4 * (result.omp - FRAMES[0]), 0, 255)
    np.testing.assert_allclose(ui.grey_at(2, EVERY)[:, 0], errors.ravel(), atol=0.51)


def test_the_verdict_reports_when_cubic_is_better(ui, tmp_path):
    Image.fromarray(FRAMES[0]).resize((192, 144), Image.Resampling.BICUBIC).save(tmp_path / "smooth.png")
    ui.open(tmp_path / "smooth.png")
    ui.set(sampling="Sensed blocks", detail=5)
    assert "behind cubic" in ui.images.verdict.text()
    assert [panel.best for panel in ui.images.view.panels] == [False, False, False, True]
    ui.set(sampling="Scan lines")
    assert (ui.images.result.known == ui.images.result.known[0]).all()


def test_the_panes_zoom_together(ui, still):
    ui.open(still)
    view, before = ui.images.view, ui.images.view.picture_box(3)
    ui.wheel(view, QPointF(100, 100), 2)
    assert view.picture_box(3).width == pytest.approx(1.25**2 * before.width)
    ui.press("F")
    assert view.picture_box(3) == before


def test_a_mask_is_filled_in_without_a_score_and_exported(ui, still, tmp_path):
    ui.open(still)
    missing = np.zeros((48, 64), bool)
    missing[10:14, 20:40] = True
    Image.fromarray(missing).save(tmp_path / "mask.png")
    ui.images.mask_button.click()
    ui.answer(tmp_path / "mask.png")
    assert "no truth" in ui.images.view.panels[2].detail and not ui.images.controls["keep"].isEnabled()
    ui.export(tmp_path / "filled.png")
    np.testing.assert_array_equal(
        Image.open(tmp_path / "filled.png"), np.rint(inpaint(FRAMES[0], ~missing, backend="cpu"))
    )
    ui.export(tmp_path / "view.png", "Save View…")
    assert Image.open(tmp_path / "view.png").width == ui.images.view.width()


def test_the_ultrasound_tabs_frame_is_taken_and_its_clip_learnt_from(make_window, qtbot, cine, frames):
    ultrasound = make_window()
    ultrasound.trigger("Send Frame to OMP Tab")
    ui = OmpDriver(ultrasound.window, qtbot)
    assert "shows no frame" in ui.error()
    ui.press("Ctrl+1")
    ultrasound.open(cine)
    ultrasound.freeze_on(4)
    ultrasound.trigger("Send Frame to OMP Tab")
    ui.settle()
    np.testing.assert_array_equal(ui.images.original.picture, frames[4])
    ui.set(patch=6, atoms="Learnt (K-SVD)")
    assert "other frames" in ui.images.verdict.text()
    ui.press("Left")
    ui.settle()
    np.testing.assert_array_equal(ui.images.result.original.picture, frames[3])


def test_the_example_starts_by_itself_and_a_bad_file_leaves_it(ui, tmp_path):
    ui.press("2")
    ui.settle()
    assert "ahead of cubic" in ui.images.verdict.text()
    (tmp_path / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    ui.tab.open_path(tmp_path / "cut.png")
    ui.wait()
    assert "cut.png" in ui.error() and ui.images.result.original.name == "Simulated scanner"


def test_a_colour_picture_is_shown_and_saved_in_colour(ui, tmp_path):
    picture = np.dstack([FRAMES[0]] * 3)
    picture[10:30, 10:40] = 200, 30, 20
    Image.fromarray(picture).save(tmp_path / "doppler.png")
    ui.open(tmp_path / "doppler.png")
    expected = np.rint(inpaint(picture, ui.images.result.known, backend="cpu"))
    np.testing.assert_array_equal(ui.grey_at(2, EVERY)[:, :3], expected.reshape(-1, 3))
    for name in ("filled.png", "filled.tif"):
        ui.export(tmp_path / name)
        np.testing.assert_array_equal(Image.open(tmp_path / name), expected)
