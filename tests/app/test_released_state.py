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
