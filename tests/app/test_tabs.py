"""Several tabs in one window."""

import numpy as np

from echolume import Volume, write_volume


def menu_titles(window):
    return [action.text().replace("&", "") for action in window.menuBar().actions()]


def test_a_file_opens_on_the_tab_that_suits_it(make_window, tmp_path, frames, cine):
    ui = make_window()
    window = ui.window
    write_volume(tmp_path / "head.nii", Volume.from_array(frames))
    window.open_path(tmp_path / "head.nii")
    ui.wait_until(lambda: window.windowTitle().startswith("head.nii"))
    assert window.tabs.current_name == "volume"
    window.open_path(cine)  # A stack suits both, so it stays.
    ui.wait_until(lambda: window.windowTitle().startswith("cine.npy"))
    np.testing.assert_array_equal(window.tabs.current.session.volume.data, frames)
    window.start(cine)
    ui.wait_for_clip("cine.npy")
    assert window.tabs.current is window.ultrasound


def test_menus_keys_title_and_status_follow_the_tab(make_window, cine):
    ui = make_window()
    window = ui.window
    ui.open(cine)
    assert window.tabs.existing == [window.ultrasound] and "Smoothing" not in menu_titles(window)
    ui.press("Ctrl+2")
    volume = window.tabs.current
    assert "Smoothing" in menu_titles(window) and window.windowTitle() == "Echolume"
    assert volume.status.isVisible() and not window.ultrasound.status.isVisible()
    ui.press("4")
    assert volume.slices.comparison.value == "split"
    ui.press("Ctrl+1")
    ui.press("2")
    assert volume.slices.comparison.value == "split" and ui.tab.captions.isVisible()
    assert window.windowTitle() == "cine.npy — Echolume" and "Smoothing" not in menu_titles(window)


def test_a_clip_rests_while_its_tab_is_out_of_sight(make_window, cine):
    ui = make_window()
    ui.open(cine)
    ui.wait_until(lambda: ui.session.index)
    for was_playing in (True, False):
        ui.press("Ctrl+2")
        assert not ui.session.playing
        ui.press("Ctrl+1")
        assert ui.session.playing == was_playing
        ui.press("Space")


def test_no_side_panel_is_cut_off_on_a_small_screen(make_window, tmp_path, frames):
    ui = make_window()
    ui.window.resize(1024, 640)
    tab = ui.window.show_tab("volume")
    write_volume(tmp_path / "head.nii", Volume.from_array(frames))
    tab.open_path(tmp_path / "head.nii")
    ui.wait_until(lambda: tab.session.volume)
    for panel in (tab.appearance, tab.panel):
        tab.pages.setCurrentWidget(panel)
        ui.idle(50)
        assert panel.widget().width() <= panel.viewport().width()
