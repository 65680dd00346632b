"""Each tab's main job, from opening to saving, with no mouse."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog

import echolume
from echolume.app.widgets.range_slider import RangeSlider
from echolume.volume.phantom import noisy_phantom
from support.omp_tab import OmpDriver
from support.outputs import filtered, frames_of
from support.spectrum_files import peaked, spe
from support.spectrum_tab import SpectrumDriver
from support.volume_tab import VolumeDriver


def enter(ui, kind):
    dialog = ui.dialog(kind)
    dialog.activateWindow()
    ui.wait_until(dialog.isActiveWindow)
    return dialog


def type_and_enter(ui, text):
    QTest.keyClicks(QApplication.focusWidget(), str(text))
    if suggestions := QApplication.activePopupWidget():  # Closed before it is up, it takes the focus back.
        ui.wait_until(suggestions.windowHandle().isExposed)
        ui.idle(100)
    QTest.keyClick(suggestions or QApplication.focusWidget(), Qt.Key.Key_Return)


def answer(ui, path):
    """Type a name into the file dialog."""
    dialog = enter(ui, QFileDialog)
    ui.press("Ctrl+A")
    type_and_enter(ui, path)
    assert not dialog.isVisible()
    ui.refocus()


def open_by_keys(ui, path):
    ui.press("Ctrl+O")
    answer(ui, path)
    ui.wait_until(lambda: ui.window.windowTitle().startswith(path.name))


def save_by_keys(ui, path, key="Ctrl+S", *, options=False):
    ui.press(key)
    if options:
        enter(ui, QDialog)
        ui.press("Return")
    answer(ui, path)
    ui.wait_until(path.exists)
    return path


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def still(make_window, cine):
    """The cine's first frame, at one screen pixel to each of its own."""
    ui = make_window()
    open_by_keys(ui, cine)
    ui.wait_for_clip(cine.name)
    ui.type("Space", "Home", "0")
    ui.settle()
    return ui


def test_filtering_measuring_and_saving_a_cine(still, cine, tmp_path):
    ui = still
    ui.tab_to(ui.tab.panel.preset.box)
    ui.type("Down", "Esc")
    ui.type("D", "Left", "Return", *["Right"] * 3, *["Down"] * 4, "Shift+Right", "Shift+Left", "Return")
    ui.type("P", "Up", "Return", *["Left"] * 2, "Return", *["Up"] * 3, "Shift+Up", "Return", "Return")
    line, triangle = rows_of(save_by_keys(ui, tmp_path / "sizes.csv", "Ctrl+E"))
    assert float(line["length"]) == 50 and float(triangle["area"]) == 20 * 31 / 2
    assert ui.session.index == 0 and ui.view.keyboard_cursor.is_blank()
    saved = save_by_keys(ui, tmp_path / "filtered.dcm", options=True)
    np.testing.assert_array_equal(frames_of(saved), filtered(cine, "strong", "cpu"))


def test_an_empty_tab_offers_an_example(make_window):
    ui = make_window()
    ui.wait_until(ui.tab.welcome.isVisible)
    ui.tab_to(ui.tab.welcome.example)
    ui.press("Space")
    ui.wait_for_clip("Simulated scanner")
    assert not ui.tab.welcome.isVisible() and ui.view.hasFocus()


def test_drawing_the_scan_region(still):
    ui = still
    plain = ui.framebuffer()
    ui.type("Shift+M", *["Left"] * 20, *["Up"] * 20)  # The cross stops at the frame's corner.
    left, top, _, _ = map(round, ui.view.frame_boxes()[0])
    assert plain[top, left - 8].max() == 0 and ui.framebuffer()[top, left - 8].min() > 200
    ui.type("Return", *["Right"] * 6, "Return", *["Down"] * 5, "Return", "Return")
    assert ui.tab.panel.filter.settings.mask.points == ((0, 0), (60, 0), (60, 50))


def test_moving_the_picture_and_the_split(still):
    ui, before = still, still.view.frame_boxes()[0]
    ui.type("Shift+Right", "Shift+Up", "4", "]", "]", "[")
    after = ui.view.frame_boxes()[0]
    assert after.left < before.left and after.top > before.top
    assert ui.view.split == pytest.approx(0.55)


def test_smoothing_looking_through_and_saving_a_volume(make_window, qtbot, tmp_path):
    noisy = noisy_phantom(20).data
    echolume.write_volume(tmp_path / "noisy.nii", echolume.Volume.from_array(noisy))
    first = make_window()
    open_by_keys(first, tmp_path / "noisy.nii")
    ui = VolumeDriver(first.window, qtbot)
    ui.tab_to(ui.tab.panel.controls["time"].box)
    type_and_enter(ui, 0.5)
    ui.press_and_settle("End")
    saved = echolume.read_volume(save_by_keys(ui, tmp_path / "smooth.nii.gz", options=True))
    np.testing.assert_allclose(saved.data, echolume.smooth_volume(noisy, time=0.5), atol=1e-2)

    ui.tab_to(ui.sagittal)
    ui.type("Up", "Up")
    assert ui.slices.cursor[:2] == (10, 10) and abs(ui.slices.cursor[2] - 10) == 2
    half_extent, zoom = ui.view.camera.settings.half_extent, ui.axial.viewport.zoom(ui.axial.panes()[0])
    ui.press("+")
    assert (
        ui.view.camera.settings.half_extent < half_extent
        and ui.axial.viewport.zoom(ui.axial.panes()[0]) > zoom
    )
    ui.press("F")
    assert ui.view.camera.settings.half_extent == half_extent
    ui.tab_to(ui.tab.pages.tabBar())
    ui.press("Right")
    ui.tab_to(next(it for it in ui.tab.findChildren(RangeSlider) if it.isVisible()))
    ui.type("Right", "Right", "Down")
    assert ui.view.appearance.settings.crop[0] == (2 / 20, 19 / 20)


def test_calibrating_a_spectrum_and_saving_its_peaks(make_window, qtbot, tmp_path):
    (tmp_path / "source.spe").write_bytes(spe(peaked({330.3: 8e4, 665.7: 3.5e4}), (0, 1.9)))
    first = make_window()
    open_by_keys(first, tmp_path / "source.spe")
    ui = SpectrumDriver(first.window, qtbot)
    ui.settle()
    for line in ("661.66", "1332.49"):
        ui.type("Right", "Insert")
        ui.settle()
        type_and_enter(ui, line)
        ui.wait_until(ui.tab.hasFocus)
        ui.settle()
    peaks = rows_of(save_by_keys(ui, tmp_path / "peaks.csv"))
    assert [float(peak["energy_keV"]) for peak in peaks] == pytest.approx([661.66, 1332.49], abs=0.3)

    QTest.keyPress(QApplication.focusWidget(), Qt.Key.Key_O)
    assert [name for name, curve in ui.chart.curves.items() if curve.isVisible()] == ["measured", "residuals"]
    QTest.keyRelease(QApplication.focusWidget(), Qt.Key.Key_O)
    assert ui.chart.curves["unfolded"].isVisible()


def test_recovering_a_signal_and_saving_it(make_window, qtbot, tmp_path):
    dictionary = np.random.default_rng(0).standard_normal((32, 96))
    np.savez(tmp_path / "problem.npz", A=dictionary, y=2 * dictionary[:, 7] - dictionary[:, 40])
    first = make_window()
    open_by_keys(first, tmp_path / "problem.npz")
    ui = OmpDriver(first.window, qtbot)
    ui.settle()
    steps = rows_of(save_by_keys(ui, tmp_path / "x.csv"))
    assert {int(row["atom"]): float(row["coefficient"]) for row in steps} == pytest.approx({7: 2, 40: -1})

    plot = ui.signals.view.coefficients
    whole = plot.viewRect()
    ui.type("+", "+", "Shift+Right")
    assert plot.viewRect().width() < whole.width() / 2 and plot.viewRect().center().x() > whole.center().x()
    ui.press("F")
    assert plot.viewRect() == whole


def test_holding_o_shows_the_original_in_place_of_a_reconstruction(make_window, qtbot, tmp_path, frames):
    np.save(tmp_path / "still.npy", frames[0, :40, :56])
    ui = OmpDriver(make_window(tab="omp").window, qtbot)
    ui.press("2")
    ui.open(tmp_path / "still.npy")
    pixels = list(np.ndindex(40, 56))[::7]
    original = ui.grey_at(0, pixels)
    QTest.keyPress(QApplication.focusWidget(), Qt.Key.Key_O)
    np.testing.assert_array_equal(ui.grey_at(2, pixels), original)
    QTest.keyRelease(QApplication.focusWidget(), Qt.Key.Key_O)
    assert (ui.grey_at(2, pixels) != original).any()
