"""The window's state, as the first release stored it."""

import shutil

from echolume import SpeckleSettings
from echolume.app.preferences import Preferences
from support.desks import said
from support.released import FIRST_RELEASE


def test_the_window_starts_as_it_was_left(make_window, tmp_path):
    file = shutil.copyfile(FIRST_RELEASE / "window.ini", tmp_path / "window.ini")
    app = make_window(preset=None)
    assert app.view.mode.value == "filtered" and app.tab.panel.advanced.isChecked()
    assert app.tab.panel.filter.settings == SpeckleSettings.from_preset("natural")
    assert app.window.show_tab("volume").slices.comparison.value == "difference"
    assert not said(app.window)
    assert app.window.close()
    preferences = Preferences(file)
    assert not preferences.problem
    assert preferences.get("live/address", "") == "igtl://127.0.0.1:28961"
    assert preferences.get("save/format", "") == "dicom"


def test_the_released_panel_width_is_used_until_the_user_drags_it(make_window, tmp_path):
    file = shutil.copyfile(FIRST_RELEASE / "window.ini", tmp_path / "window.ini")
    app = make_window()
    assert app.tab.preferences.splitter_sizes("ultrasound/splitter", app.tab) == [626, 253]
    app.tab.moveSplitter(app.tab.width() - 451, 1)
    app.press("C")  # A hidden panel keeps its width.
    assert app.window.close()
    app = make_window()
    app.press("C")
    app.wait_until(lambda: app.tab.sizes()[1])
    assert app.tab.sizes()[1] == 450 and not said(app.window)
    assert Preferences(file).get("ultrasound/splitter_sizes", "").endswith(" 450")
