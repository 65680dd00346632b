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


def splitters_of(window):
    splitters = {f"{name}/splitter": window.tab(name) for name in TABS}
    return splitters | {"spectrum/stage": window.tab("spectrum").findChild(QSplitter)}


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
        for key, splitter in splitters_of(window).items():
            splitter.splitterMoved.emit(0, 1)
            store(file).setValue(key, splitter.saveState())  # As the first release stored it.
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
        settings.remove(f"{key}_sizes")
        state = bytearray(settings.value(key).data())
        struct.pack_into(">i", state, place, value)
        settings.setValue(key, QByteArray(bytes(state)))
    geometry = bytearray(settings.value("geometry").data())
    for place in (8, 24, 50):
        struct.pack_into(">4i", geometry, place, -90_000, 70_000, -20_000, 130_000)
    settings.setValue("geometry", QByteArray(bytes(geometry)))
    settings.setValue("recent", ["a\0b", "x" * 10**5])
    settings.sync()


def wrong_sizes(file):
    settings = store(file)
    for key, sizes in zip(SPLITTERS, ["900 -1", "900", "1 2 3", "wide 5", f"{2**40} 5"], strict=True):
        settings.setValue(f"{key}_sizes", sizes)
    settings.remove("recent")
    settings.sync()


@pytest.mark.parametrize("damage", [garbage, cut_short, wrong_types, out_of_range, wrong_sizes])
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


@pytest.mark.parametrize(
    ("place", "value"), [(0, 7), (8, 2**31 - 1), (8, -2), (8, 3), (16, 2**30), (21, 10**6), (26, 2)]
)
def test_each_kind_of_damage_to_qts_splitter_state_is_noticed(file, qtbot, place, value):
    splitter = QSplitter(handleWidth=1)
    qtbot.addWidget(splitter)
    for _ in range(2):
        splitter.addWidget(QWidget())
    splitter.setSizes([700, 400])
    state = bytearray(splitter.saveState().data())
    preferences = Preferences(file)
    preferences.set("splitter", QByteArray(bytes(state)))
    assert preferences.splitter_sizes("splitter", splitter) == [700, 400] and not preferences.problem
    struct.pack_into(">i", state, place, value)
    preferences.set("splitter", QByteArray(bytes(state)))
    assert preferences.splitter_sizes("splitter", splitter) == [] and preferences.problem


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
        if number % 2:  # Qt's state is read only where there are no plain sizes.
            content = content.replace(b"_sizes=", b"_other=")
        (path := tmp_path / f"{number}.ini").write_bytes(content)
        preferences = Preferences(path)
        for key in SPLITTERS:
            sizes = preferences.splitter_sizes(key, splitter)
            assert len(sizes) in (0, 2) and all(0 <= size <= 100_000 for size in sizes)
        assert (splitter.orientation(), splitter.handleWidth()) == (Qt.Orientation.Horizontal, 1)
        assert all("\0" not in str(name) for name in preferences.recent_files())
        assert isinstance(preferences.get("ultrasound/view", ""), str)
