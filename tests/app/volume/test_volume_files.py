"""Opening and saving, in the real window."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from echolume import read_volume, smooth_volume, write_volume
from echolume.app.volume import opening, saving
from echolume.app.volume.opening import RawDialog
from echolume.app.volume.saving import SaveDialog
from echolume.formats.volume import Volume

AFFINE = np.array([[-0.5, 0, 0, 10], [0, 0.75, 0, -4], [0, 0.25, 2, 7], [0, 0, 0, 1]])


def save(ui, target, kind=None, dtype=None):
    ui.window.activateWindow()
    ui.wait_until(ui.window.isActiveWindow)
    ui.press("Ctrl+S")
    dialog = ui.dialog(SaveDialog)
    if kind:
        dialog.formats.setCurrentIndex(dialog.formats.findData(kind))
    if dtype:
        dialog.types.setCurrentText(dtype)
    dialog.save.click()
    return ui.choose_file(target)


def type_into(box, text):
    box.selectAll()
    QTest.keyClicks(box, text)


def test_with_no_file_the_phantom_is_offered(ui):
    for key in ("Space", "Up", "Right", "F8", "F8", "3", "1", "+", "Ctrl+S"):
        ui.press(key)
    assert ui.tab.welcome.isVisible()
    ui.tab.welcome.example.click()
    ui.settle()
    assert ui.window.windowTitle() == "Noisy phantom — Echolume" and not ui.tab.welcome.isVisible()
    assert ui.pixels(ui.axial).std() > 30 and ui.pixels_3d().max() > 100
    assert [action.text() for action in ui.window.examples_menu.actions()] == ["&Noisy Phantom"]


def test_a_failure_keeps_the_open_volume(ui, noisy_file, tmp_path):
    ui.open(noisy_file)
    ui.press_and_settle("End")
    before = ui.values()
    (tmp_path / "<b>cut.npy").write_bytes(noisy_file.read_bytes()[:900])
    ui.tab.open_path(tmp_path / "<b>cut.npy")
    ui.wait()
    assert "<b>cut.npy" in ui.error() and "cut short" in ui.error()
    assert ui.values() is before and ui.tab.toolbar.title.text() == "noisy.npy"


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_slow_file_can_be_cancelled_or_replaced(ui, noisy_file, tmp_path, monkeypatch, gate, cancelled):
    np.save(tmp_path / "slow.npy", np.zeros((4, 5, 6)))
    with monkeypatch.context() as patch:
        patch.setattr(opening, "read_volume", gate.before(read_volume))
        ui.tab.open_path(tmp_path / "slow.npy")
        ui.wait_until(lambda: ui.tab.banner.isVisible() and gate.reached.is_set())
    assert ui.tab.banner.label.text() == "Opening slow.npy…"
    ui.tab.banner.button.click() if cancelled else ui.open(noisy_file)
    gate.open()
    ui.tab.files.opener.join()
    ui.idle(50)
    assert ui.tab.toolbar.title.text() == ("" if cancelled else "noisy.npy") and ui.tab.banner.isHidden()


def test_a_4d_file_lets_one_choose_and_keeps_the_place(ui, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    series = np.random.default_rng(0).integers(0, 999, (8, 7, 6, 3), np.int16)
    nibabel.save(nibabel.Nifti1Image(series, AFFINE), tmp_path / "series.nii")
    ui.open(tmp_path / "series.nii")
    ui.slices.set_cursor((1, 2, 3))
    choices = ui.tab.toolbar.choices
    assert choices.isVisible() and choices.count() == 3
    choices.setFocus()
    ui.press_and_settle("Down", "Down")
    np.testing.assert_array_equal(ui.values(), series[..., 2].T)
    assert ui.tab.captions.readout.text().endswith(f"original {series[3, 2, 1, 2]}")
    (tmp_path / "series.nii").unlink()
    ui.press("Up")
    ui.wait()
    assert ui.error() and choices.currentIndex() == 2


def test_the_raw_dialog_checks_as_one_types(ui, tmp_path):
    data = np.arange(-9, 201, dtype=">i2").reshape(5, 6, 7)
    (tmp_path / "scan.raw").write_bytes(bytes(11) + data.tobytes())
    ui.tab.open_path(tmp_path / "scan.raw")
    dialog = ui.dialog(RawDialog)
    dialog.kind.setCurrentText("int16")
    dialog.order.setCurrentText("Big endian")
    for box, text in zip((*dialog.sides, dialog.offset), ("7", "6", "50", "11"), strict=True):
        type_into(box, text)
    assert (
        dialog.fit_message.text() == "This needs 4,211 bytes, and the file has 431. z = 5 would fit exactly."
    )
    assert not dialog.confirm.isEnabled()
    type_into(dialog.sides[2], "4")
    assert "leaves 84 " in dialog.fit_message.text()
    type_into(dialog.sides[2], "5")
    type_into(dialog.steps[0], "0,05")
    assert not dialog.confirm.isEnabled()
    type_into(dialog.steps[1], "0.7")
    type_into(dialog.steps[2], "2")
    assert "exactly" in dialog.fit_message.text()
    dialog.confirm.click()
    ui.settle()
    np.testing.assert_array_equal(ui.values(), data)
    assert ui.session.volume.spacing == pytest.approx((2, 0.7, 0.05))


def test_the_raw_dialog_starts_from_a_guess_and_escape_leaves_it(ui, tmp_path):
    np.zeros((4, 6, 8), "<f4").tofile(tmp_path / "foot_8x6x4_float32.xyz")
    ui.trigger("Open as Raw…")
    ui.choose_file(tmp_path / "foot_8x6x4_float32.xyz")
    dialog = ui.dialog(RawDialog)
    assert (dialog.raw_layout().shape, dialog.raw_layout().dtype) == ((4, 6, 8), np.dtype("<f4"))
    dialog.activateWindow()
    ui.wait_until(dialog.isActiveWindow)
    with ui.qtbot.waitSignal(dialog.rejected):
        ui.press("Esc")
    assert ui.session.volume is None and not ui.tab.files.opener.busy


def test_the_raw_dialog_starts_from_a_header_beside_the_file(ui, tmp_path):
    np.arange(105, dtype=">u2").tofile(tmp_path / "scan.raw")
    fields = (
        "type: ushort",
        "dimension: 3",
        "sizes: 7 5 3",
        "endian: big",
        "encoding: raw",
        "data file: scan.raw",
    )
    (tmp_path / "scan.nhdr").write_text("\n".join(["NRRD0004", *fields, ""]))
    ui.trigger("Open as Raw…")
    ui.choose_file(tmp_path / "scan.raw")
    layout = ui.dialog(RawDialog).raw_layout()
    assert (layout.shape, layout.dtype) == ((3, 5, 7), np.dtype(">u2"))


def test_a_clip_is_sent_as_a_stack(make_window, make_tab, cine, frames):
    ultrasound = make_window()
    ultrasound.trigger("Send to Volume Tab")
    assert "two frames or more" in ultrasound.error()
    ultrasound.open(cine)
    ultrasound.trigger("Send to Volume Tab")
    dialog = ultrasound.dialog(QDialog)
    dialog.placing.setCurrentText("Stacked in time")
    dialog.confirm.click()
    tab = ultrasound.window.tabs.current
    ultrasound.wait_until(lambda: tab.session.volume)
    np.testing.assert_array_equal(tab.session.volume.data, frames)
    assert tab.banner.isVisible() and "time" in tab.banner.label.text()


def test_the_displayed_step_is_saved_in_the_inputs_type_and_place(make_tab, backend, noisy, tmp_path):
    ui, data = make_tab(backend), noisy.astype(np.int16)
    write_volume(tmp_path / "head.nii.gz", Volume.from_array(data, affine=AFFINE))
    ui.open(tmp_path / "head.nii.gz")
    ui.press_and_settle("End", "Left")
    assert save(ui, tmp_path / "out") == "head_smoothed.nii.gz"
    ui.settle()
    saved = read_volume(tmp_path / "out.nii.gz")
    assert 0 < saved.header.record["time"] < 0.35 and saved.data.dtype == np.int16
    expected = smooth_volume(data, spacing=ui.session.volume.spacing, backend=backend, **saved.header.record)
    np.testing.assert_array_equal(saved.data, np.rint(expected))
    np.testing.assert_allclose(saved.affine, AFFINE, atol=1e-6)
    assert save(ui, tmp_path / "exact.v2", "NumPy", "float64") == "head_smoothed.npy"
    ui.settle()
    np.testing.assert_array_equal(np.load(tmp_path / "exact.v2.npy"), ui.values())
    assert "Saved exact.v2.npy" in ui.tab.saver.banner.label.text()


def test_an_input_is_never_saved_over(ui, noisy_file, noisy, monkeypatch):
    ui.open(noisy_file)
    ui.press_and_settle("End")
    monkeypatch.setattr(ui.tab.files, "choose_output", lambda *arguments: arguments[-1](noisy_file))
    ui.press("Ctrl+S")
    ui.dialog(SaveDialog).save.click()
    ui.wait()
    assert "it is an input" in ui.error()
    np.testing.assert_array_equal(np.load(noisy_file), noisy)


def test_saving_holds_up_closing_and_can_be_cancelled(ui, noisy_file, tmp_path, monkeypatch, gate):
    ui.open(noisy_file)
    monkeypatch.setattr(saving, "on_host", gate.before(saving.on_host))
    (tmp_path / "out").mkdir()
    save(ui, tmp_path / "out" / "never.npy")
    ui.wait_until(ui.tab.saver.banner.isVisible)
    assert "being saved" in " ".join(ui.tab.unfinished_work())
    ui.tab.saver.banner.button.click()
    gate.open()
    ui.settle()
    assert not list((tmp_path / "out").iterdir()) and not ui.tab.unfinished_work()


WITHOUT_OPENGL = """
import sys, time
from pathlib import Path
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences

def wait():  # QTest.qWait would keep the interpreter from the worker threads.
    time.sleep(0.02)
    application.processEvents()

application = create_application()
window = MainWindow(backend="cpu", preferences=Preferences(Path("window.ini")))
window.show()
window.start(Path(sys.argv[1]), "volume")
tab = window.tab("volume")
while tab.session.volume is None or not tab.view.broken:
    wait()
tab.session.finish()
while tab.session.working:
    wait()
for _ in range(10):
    wait()
corner = tab.grid.slices[0].mapTo(window, tab.grid.slices[0].rect().center())
window.screen().grabWindow(window.winId(), corner.x() - 60, corner.y() - 60, 120, 120).save("seen.png")
print(tab.session.snapshot.step, tab.banner.label.text())
window.close()
window.wait_for_threads()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="turns OpenGL off through Qt's X11 plug-in")
def test_slices_and_smoothing_work_without_opengl(qapp, noisy_file, tmp_path):
    environment = os.environ | {"QT_XCB_GL_INTEGRATION": "none", "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", WITHOUT_OPENGL, noisy_file]
    done = subprocess.run(
        command, env=environment, cwd=tmp_path, capture_output=True, timeout=180, check=True
    )
    assert done.stdout.startswith(b"3 ") and b"OpenGL 3.3 is not available" in done.stdout
    assert np.array(Image.open(tmp_path / "seen.png").convert("L")).mean() > 60
