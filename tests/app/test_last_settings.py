"""The filter's settings from one run of the window to the next."""

import json

import numpy as np
import pytest

from echolume import SpeckleSettings
from echolume.app.preferences import Preferences
from echolume.speckle.settings_file import FORMAT
from echolume.tissue.user_masks import Outline
from support.desks import said

KEY = "ultrasound/filter"
NATURAL = SpeckleSettings.from_preset("natural")


@pytest.fixture
def start(make_window):
    return lambda: make_window(preset=None)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "window.ini"


def close_with(app, settings):
    app.tab.panel.filter.set_settings(settings)
    assert app.window.close()


def document(**entries):
    return json.dumps({"format": FORMAT, "version": 1} | entries)


def test_a_file_from_before_settings_were_kept_opens_whole_with_natural(start, file):
    file.write_text("[General]\nversion=1\n\n[ultrasound]\nadvanced=shown\ncontrols=shown\nview=split\n")
    app = start()
    assert app.tab.panel.filter.settings == NATURAL and not said(app.window)
    assert app.tab.panel.advanced.isChecked() and app.view.mode.value == "split"


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("clean", {"persistence": 0.3, "mask": "off"}),
        ("classic", {}),
        ("flat", {"step": 7}),
        ("natural", {"sharpen": 0.15}),
    ],
)
def test_the_last_settings_come_back(start, preset, changes):
    settings = SpeckleSettings.from_preset(preset, **changes)
    close_with(start(), settings)
    app = start()
    assert app.tab.panel.filter.settings == settings and not said(app.window)


def test_the_first_picture_has_the_last_settings(start, cine):
    close_with(start(), settings := SpeckleSettings.from_preset("strong"))
    app = start()
    app.open(cine)
    assert app.view.picture.settings == settings


@pytest.mark.parametrize(
    "mask", [Outline([(10, 5), (140.5, 12), (70, 95)], (101, 150)), np.eye(9, dtype=bool)]
)
def test_nothing_that_belongs_to_one_file_is_written(start, file, mask):
    close_with(start(), NATURAL.changed(mask=mask, value_range=(3, 77), blend=0.91))
    stored = json.loads(Preferences(file).get(KEY, ""))["settings"]
    assert (stored["mask"], stored["value_range"], stored["blend"]) == ("auto", None, 0.91)


def test_presets_and_weights_are_stored_so_that_they_follow_an_update(start, file):
    close_with(start(), NATURAL)
    stored = json.loads(Preferences(file).get(KEY, ""))
    assert (stored["preset"], set(stored["settings"])) == ("natural", {"mask", "persistence"})
    close_with(start(), NATURAL.changed(blend=0.91))
    assert "weights" not in Preferences(file).get(KEY, "")


@pytest.mark.parametrize(
    "text",
    [
        document(settings={"method": "steered", "weights": "00000000"}),
        document(settings={"mask": {"points": 3}}),
        document(preset=["clean"]),
        document(version=2),
        document(preset="clean")[:-9],
    ],
)
def test_unusable_settings_give_natural_and_one_notice(start, file, text):
    Preferences(file).set(KEY, text)
    app = start()
    assert app.tab.panel.filter.settings == NATURAL
    assert "last settings could not be used" in said(app.window, "notice")
    assert not said(start().window)
