"""window.ini as a crash, an editor or a newer version may leave it."""

import random
import struct

import pytest
from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QSplitter, QWidget

from echolume.app.preferences import Preferences
from echolume.app.tab_list import TABS
from support.desks import DESKS, said

SPLITTERS = ("ultrasound/splitter", "volume/splitter", "spectrum/splitter", "spectrum/stage", "omp/splitter")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "window.ini"


def store(file):
    return QSettings(str(file), QSettings.Format.IniFormat)


def open_all(make_window):
    window = make_window().window
    for name in TABS:
        window.tab(name)
    return window


@pytest.fixture(scope="module")
def sound():
    """A sound file's bytes, once a test has made them."""
    return []


@pytest.fixture
def saved(sound, make_window, file, qtbot, tmp_path):
    if not sound:
        window = open_all(make_window)
        desk = DESKS["spectrum"](window, qtbot)
        desk.open(desk.write(tmp_path / "φάσμα 1", 0))
        assert window.close()
        store(file).sync()
        sound.append(file.read_bytes())
    file.write_bytes(sound[0])
    return sound[0]


def garbage(file):
    file.write_bytes(random.Random(0).randbytes(3000))


def cut_short(file):
    content = file.read_bytes()
    file.write_bytes(content[: content.index(b"@ByteArray") + 14])


def wrong_types(file):
    settings, wrong = store(file), ["a", "b"]
    for key in (*settings.allKeys(), "live/address", "live/recordings", "live/serving_port", "save/format"):
        settings.setValue(key, QByteArray(b"x") if key == "recent" else wrong)
    settings.sync()


def out_of_range(file):
    """Each splitter in its own way. The window is huge, and far from any screen."""
    settings = store(file)
    for key, (place, value) in zip(
        SPLITTERS, [(8, 2**31 - 1), (12, -(2**31)), (21, 10**6), (16, 2**30), (26, 2)], strict=True
    ):
        state = bytearray(settings.value(key).data())
        struct.pack_into(">i", state, place, value)
        settings.setValue(key, QByteArray(bytes(state)))
    geometry = bytearray(settings.value("geometry").data())
    for place in (8, 24, 50):
        struct.pack_into(">4i", geometry, place, -90_000, 70_000, -20_000, 130_000)
    settings.setValue("geometry", QByteArray(bytes(geometry)))
    settings.setValue("recent", ["a\0b", "x" * 10**5])
    settings.sync()


@pytest.mark.parametrize("damage", [garbage, cut_short, wrong_types, out_of_range])
def test_a_damaged_file_gives_a_notice_and_a_usual_window(saved, file, damage, make_window, qtbot, tmp_path):
    damage(file)
    window = open_all(make_window)
    assert "saved settings were damaged" in said(window, "notice")
    assert window.screen().geometry().contains(window.geometry()) and window.width() > 800
    assert not window.recent_menu.isEnabled()
    for tab in window.tabs.existing:
        assert (tab.orientation(), tab.handleWidth()) == (Qt.Orientation.Horizontal, 1)
    desk = DESKS["ultrasound"](window, qtbot)
    desk.open(desk.write(tmp_path / "a clip", 1))
    desk.assert_shows(1)
    assert min(desk.tab.sizes()) > 200
    window.close()
    store(file).sync()
    again = Preferences(file)
    assert not again.problem and again.recent_files() == [tmp_path / "a clip.npy"]


def test_a_sound_file_gives_no_notice_and_remembers_odd_names(saved, make_window):
    window = open_all(make_window)
    assert not said(window) and window.recent_menu.actions()[0].text().startswith("φάσμα 1.txt")


def test_a_newer_versions_file_is_neither_used_nor_changed(saved, file, make_window):
    file.write_bytes(newer := saved.replace(b"version=1", b"version=12"))
    window = make_window().window
    assert "newer Echolume" in said(window, "notice") and not window.recent_menu.isEnabled()
    window.close()
    store(file).sync()
    assert file.read_bytes() == newer


def test_no_seeded_damage_raises_or_bends_a_splitter(saved, tmp_path, qtbot):
    draw, splitter = random.Random(1), QSplitter(childrenCollapsible=False, handleWidth=1)
    qtbot.addWidget(splitter)
    for _ in range(2):
        splitter.addWidget(QWidget())
    pieces = [
        b"@Variant(",
        b"@Invalid()",
        b"@Rect(1 2",
        b"\\0",
        b"\\xff",
        b",",
        b'"',
        b"\n",
        b"[",
        b"=",
        b"\xff",
    ]
    for number in range(300):
        content = bytearray(saved)
        for _ in range(draw.randint(1, 6)):
            start = draw.randrange(len(content))
            content[start : start + draw.randint(0, 8)] = draw.choice(pieces)
        (path := tmp_path / f"{number}.ini").write_bytes(content)
        preferences = Preferences(path)
        for key in SPLITTERS:
            preferences.restore_splitter(key, splitter)
        assert (splitter.orientation(), splitter.handleWidth()) == (Qt.Orientation.Horizontal, 1)
        assert all("\0" not in str(name) for name in preferences.recent_files())
        assert isinstance(preferences.get("ultrasound/view", ""), str)
