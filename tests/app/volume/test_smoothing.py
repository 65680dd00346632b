"""Running, going back and comparing, in the real window."""

import time

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from echolume import smooth_volume
from echolume.backends import is_device_array
from echolume.gl_interop.cuda_link import InteropError
from echolume.volume_view import history

VOXELS = [(12, j, i) for j in range(5, 21) for i in (5, 7, 9, 18, 20, 22)]


def greys_of(ui, values, level=None, width=None):
    level, width = ui.slices.level if level is None else level, width or ui.slices.width
    return [int(np.clip((values[voxel] - level) * 255 / width + 128, 0, 255)) for voxel in VOXELS]


def start_long_run(ui):
    ui.type_number(ui.tab.panel.controls["time"], "500000")
    ui.press("Space")
    ui.wait_until(lambda: ui.session.snapshot.step or ui.error())


def test_a_run_is_seen_step_by_step_and_ends_as_the_function_does(opened, noisy, backend):
    ui, seen = opened, []
    before = ui.pixels_3d()
    ui.session.snapshot_ready.connect(lambda snapshot: seen.append((snapshot.step, time.perf_counter())))
    ui.press("H")
    ui.press_and_settle("End", "Home")
    seen.clear()
    started = time.perf_counter()
    QTest.mouseClick(ui.tab.panel.button, Qt.MouseButton.LeftButton)
    assert ui.tab.panel.button.text() == "Pause"
    ui.settle()
    assert len({step for step, _ in seen} - {0}) >= 2 and seen[-1][1] - started > 1
    expected = smooth_volume(noisy, backend=backend)
    np.testing.assert_array_equal(ui.values(), expected)
    assert ui.greys(ui.axial, VOXELS) == greys_of(ui, expected) != greys_of(ui, noisy)
    assert np.abs(ui.pixels_3d().astype(int) - before).mean() > 0.3
    assert ui.tab.captions.content.text() == "PROCESSED · time 0.35"
    assert ui.tab.captions.readout.text().endswith(f"smoothed {expected[12, 13, 14]:.6g}")
    assert ui.tab.status.fields["step_time"].text().endswith("s a step")
    assert ui.tab.status.fields["device"].text().startswith("CPU") == (backend == "cpu")
    assert is_device_array(ui.session.snapshot.values) == ui.view.through_interop == (backend == "cuda")
    assert ui.tab.status.fields["route"].text() == (
        "CUDA–OpenGL interop" if backend == "cuda" else "Host upload"
    )


def test_stepping_and_scrubbing_are_exact(opened, noisy, backend):
    ui, transport = opened, opened.tab.transport
    ui.type_number(ui.tab.panel.controls["time"], "2.5")
    assert ui.tab.panel.plan.text() == "20 steps of 0.125" and not ui.session.working

    def check(step):
        ui.settle()
        expected = smooth_volume(noisy, time=step / 8, dt=0.125, backend=backend)
        np.testing.assert_array_equal(ui.values(), expected)
        assert transport.position.text() == f"step {step} / 20 · time {step / 8:.3f}"
        assert transport.scrubber.value() == step

    for keys, step in (
        ("Right Right Right", 3),
        ("Left", 2),
        ("End Right", 20),
        ("Left", 19),
        ("Home Left", 0),
    ):
        for key in keys.split():
            ui.press(key)
        check(step)
    middle = QPoint(transport.scrubber.width() // 2, transport.scrubber.height() // 2)
    QTest.mouseClick(transport.scrubber, Qt.MouseButton.LeftButton, pos=middle)
    check(10)
    ui.press("Space")
    check(20)


def test_comparisons_agree_in_the_slices_and_in_3d(opened, noisy):
    ui = opened
    ui.press("H")
    original_3d = ui.pixels_3d()
    ui.press_and_settle("End")
    original, smoothed, smoothed_3d = greys_of(ui, noisy), greys_of(ui, ui.values()), ui.pixels_3d()
    assert (original_3d != smoothed_3d).any()

    QTest.keyPress(ui.tab.focusWidget(), Qt.Key.Key_O)
    assert ui.greys(ui.axial, VOXELS) == original and ui.tab.captions.content.text() == "ORIGINAL"
    np.testing.assert_array_equal(ui.pixels_3d(), original_3d)
    QTest.keyRelease(ui.tab.focusWidget(), Qt.Key.Key_O)
    assert ui.greys(ui.axial, VOXELS) == smoothed
    ui.press("2")
    assert ui.greys(ui.axial, VOXELS) == original

    ui.press("3")
    assert (ui.greys(ui.axial, VOXELS, 0), ui.greys(ui.axial, VOXELS, 1)) == (original, smoothed)
    assert ui.view.comparison == "side-by-side"
    ui.press("4")
    left = [i < 14 for _, _, i in VOXELS]
    assert ui.greys(ui.axial, VOXELS) == np.where(left, original, smoothed).tolist()
    split, half = ui.pixels_3d(), original_3d.shape[1] // 2
    np.testing.assert_array_equal(split[:, : half - 8], original_3d[:, : half - 8])
    np.testing.assert_array_equal(split[:, half + 8 :], smoothed_3d[:, half + 8 :])
    ui.drag_on(ui.axial, QPointF(ui.axial.width() / 2, 50), QPointF(5, 50))
    assert ui.greys(ui.axial, VOXELS) == smoothed
    ui.press("5")
    assert ui.greys(ui.axial, VOXELS) == greys_of(ui, noisy - ui.values(), 0, ui.slices.width / 4)


def test_a_change_of_settings_smooths_again(opened, noisy, backend):
    ui, panel = opened, opened.tab.panel
    ui.press_and_settle("End")
    panel.advanced.click()
    for name, label in (("scheme", "Cubic"), ("integrator", "Euler"), ("precision", "Single")):
        panel.controls[name].box.setCurrentText(label)
    ui.type_number(panel.controls["epsilon"], "2,5e-3")
    panel.dt.source.box.setCurrentText("Typed")
    ui.type_number(panel.dt, "0.02")
    ui.settle()
    settings = {"scheme": "cubic", "integrator": "euler", "precision": "float32", "epsilon": 2.5e-3}
    np.testing.assert_array_equal(ui.values(), smooth_volume(noisy, dt=0.02, backend=backend, **settings))


def test_an_unstable_step_is_refused_with_the_limit(opened):
    ui, panel = opened, opened.tab.panel
    panel.advanced.click()
    panel.dt.source.box.setCurrentText("Typed")
    assert panel.plan.text() == "3 steps of 0.117"
    ui.type_number(panel.dt, "0.2")
    assert "at most 0.167" in panel.plan.text() and not panel.button.isEnabled()
    ui.press("Space")
    assert "at most 0.167" in ui.error() and not ui.session.working
    ui.type_number(panel.dt, "0.167")
    ui.press_and_settle("End")
    assert ui.session.snapshot.step == 3


def test_a_long_run_shows_progress_and_pauses_on_an_exact_step(opened, noisy, backend):
    ui = opened
    start_long_run(ui)
    ui.wait_until(lambda: "left" in ui.tab.transport.progress.text())
    ui.press_and_settle("Space")
    snapshot = ui.session.snapshot
    np.testing.assert_array_equal(ui.values(), smooth_volume(noisy, backend=backend, **snapshot.record()))
    ui.idle(100)
    assert ui.session.flow_thread.step == snapshot.step and ui.tab.panel.button.text() == "Continue"
    ui.press("End")
    ui.wait_until(lambda: ui.tab.panel.button.text() == "Pause")
    ui.press_and_settle("Space")
    assert snapshot.step < ui.session.snapshot.step < snapshot.schedule.count


def test_opening_or_closing_in_a_run_is_safe(opened, noisy, backend, tmp_path):
    ui, other = opened, noisy[:9, :, ::-1].copy()
    other[3:6, 10:14, 4:9] = np.nan
    np.save(tmp_path / "other.npy", other)
    start_long_run(ui)
    ui.open(tmp_path / "other.npy")
    np.testing.assert_array_equal(ui.values(), other)
    ui.type_number(ui.tab.panel.controls["time"], "0.5")
    ui.press_and_settle("End")
    np.testing.assert_array_equal(ui.values(), smooth_volume(other, time=0.5, backend=backend))
    gap = ui.point_of(ui.axial, (4, 11, 6))
    red, _, blue = ui.pixels(ui.axial)[int(gap.y()), int(gap.x())]
    assert blue > red
    start_long_run(ui)
    assert ui.window.close()


def test_a_volume_too_big_to_smooth_can_still_be_viewed(opened, noisy, monkeypatch):
    ui = opened
    with monkeypatch.context() as patch:
        patch.setattr(history, "bytes_needed", lambda *_: 5 * 10**13)
        ui.press("Space")
        ui.wait()
    assert "noisy.npy can be viewed, but smoothing it needs 50.0 TB" in ui.error()
    ui.press("H")
    assert ui.greys(ui.axial, VOXELS) == greys_of(ui, noisy)
    ui.press_and_settle("End")
    assert ui.session.snapshot.step == 3


def test_the_wait_for_the_compiler_is_announced_and_can_be_cancelled(opened, monkeypatch, gate):
    ui, banner = opened, opened.tab.solver_banner
    monkeypatch.setattr(history, "Flow", gate.before(history.Flow))
    ui.press("Space")
    ui.wait_until(banner.isVisible)
    assert "Preparing the solver" in banner.label.text()
    banner.button.click()
    gate.open()
    ui.settle()
    assert ui.session.snapshot.step == 0 and banner.isHidden()


def test_the_3d_view_catches_up_with_what_was_smoothed_while_it_was_hidden(opened):
    ui = opened
    ui.press_and_settle("End")
    expected = ui.pixels_3d()
    ui.press_and_settle("Home", "F7", "End")
    assert ui.session.snapshot.packed is None
    ui.press("F5")
    np.testing.assert_array_equal(ui.pixels_3d(), expected)


@pytest.mark.gpu
def test_without_interop_the_picture_comes_through_the_host(make_tab, noisy_file, monkeypatch):
    def refuse(*_):
        raise InteropError("OpenGL runs on another GPU")

    monkeypatch.setattr("echolume.gl_interop.cuda_link.CudaLink.__init__", refuse)
    ui = make_tab("cuda")
    ui.open(noisy_file)
    before = ui.pixels_3d()
    ui.press_and_settle("End")
    ui.wait_until(lambda: isinstance(ui.session.snapshot.packed.codes, np.ndarray))
    assert np.abs(ui.pixels_3d().astype(int) - before).mean() > 0.3
    assert ui.tab.status.fields["route"].text() == "Host upload (no interop)"
