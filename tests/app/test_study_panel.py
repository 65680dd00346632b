"""The study panel, in the real window."""

import csv
import shutil

import numpy as np
import pydicom.examples
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest

from echolume.app.ultrasound.study import thumbnails
from echolume.app.ultrasound.study.delegate import OPEN_MARK
from echolume.app.ultrasound.study.rows import describe
from echolume.study import index
from support.study_tree import clinic, ct_series, image, report
from support.window import LEFT, NO_KEY, pixels_of

CTRL = Qt.KeyboardModifier.ControlModifier


class Panel:
    def __init__(self, ui):
        self.ui = ui
        self.browsing = ui.tab.browsing
        self.panel = self.browsing.panel
        self.model = self.browsing.model
        self.tree = self.panel.tree

    def open(self, folder, first):
        self.ui.window.open_path(folder)
        self.wait_for(first)
        self.ui.wait_until(lambda: not self.browsing.listing.busy)

    def wait_for(self, path):
        view = self.ui.view
        self.ui.wait_until(lambda: self.ui.error() or (view.picture and view.picture.frame.clip.path == path))
        assert not self.ui.error()

    def lines(self, rows=None):
        """The titles of the rows that the search shows, from top to bottom."""
        shown = filter(self.model.is_shown, self.model.top if rows is None else rows)
        return [
            line for row in shown for line in (describe(row, self.model.root)[0], *self.lines(row.children))
        ]

    def status(self):
        return self.panel.status.text().replace("\N{NO-BREAK SPACE}", " ")

    def rect(self, row):
        self.tree.reveal(row)
        return self.tree.visualRect(self.model.index_of(row))

    def click(self, row, keys=NO_KEY):
        QTest.mouseClick(self.tree.viewport(), LEFT, keys, self.rect(row).center())

    def pixels(self, row):
        return pixels_of(self.tree.viewport().grab(self.rect(row)).toImage())

    def is_marked(self, path):
        return (self.pixels(self.model.row_of(path)) == OPEN_MARK.getRgb()[:3]).all(-1).sum() > 200

    def search(self, text):
        self.ui.press("Ctrl+F")
        self.panel.search.setText(text)
        self.panel.apply_search()


@pytest.fixture
def it(make_window):
    return Panel(make_window())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clinic").mkdir()
    return tmp_path / "clinic"


def test_a_tree_is_listed_by_patient_and_study_and_keys_go_through_its_clips(it, folder):
    clips = clinic(folder)
    (folder / "m" / "cut.dcm").write_bytes(clips[3].read_bytes()[:-100])
    ct_series(folder / "ct")
    Image.new("L", (40, 30), 240).save(picture := folder / "liver.png")
    it.open(folder, clips[0])
    assert it.panel.isVisible()
    assert it.lines() == [
        *("Adams, Zoe", "2024-03-02", "Still 1", "2023-01-01", "Still 1"),
        *("Doe, Jane", "2024-01-31 · Thyroid", "Cine 2", "Still 10", "cut.dcm", "CT series 7"),
        *("Müller, Jörg", "2024-01-31", "Still 1"),
        *("clinic", "liver.png"),
    ]
    assert it.status() == "3 patients, 4 studies, 11 files, 1 damaged"
    for path, level in zip([*clips[1:], picture], (80, 120, 160, 200, 240), strict=True):
        it.ui.press("PgDown")
        it.wait_for(path)
        assert it.ui.view.picture.frame.pixels[5, 5] == level
        assert it.is_marked(path) and not it.is_marked(clips[0])
        assert it.browsing.selected_files() == [path]
    it.ui.press("PgDown")
    assert "no clip after" in it.ui.messages()
    it.ui.type("PgUp", "PgUp")
    it.wait_for(clips[3])
    assert folder in it.ui.tab.preferences.recent_files()[:2]


def test_thumbnails_are_made_for_rows_on_show_only_and_few_are_kept(it, folder, monkeypatch):
    monkeypatch.setattr(thumbnails, "MOST_KEPT", 20)
    made = []
    make = thumbnails.thumbnail
    monkeypatch.setattr(thumbnails, "thumbnail", lambda path, *size: made.append(path) or make(path, *size))
    paths = [image(folder / f"{n}.dcm", level=100 + n, number=n, frames=2) for n in range(60)]
    before = sorted(folder.parent.rglob("*.*"))
    it.open(folder, paths[0])
    for number in (1, 59, 30):
        row = it.model.row_of(paths[number])
        it.ui.wait_until(lambda row=row, number=number: (it.pixels(row)[20, 20] == 100 + number).all())
    assert paths[16] not in made and len(it.panel.thumbnails) <= 20
    assert [path for path in sorted(folder.parent.rglob("*.*")) if path.suffix != ".ini"] == before


def test_searching_narrows_the_list_the_keys_and_the_selection(it, folder):
    clips = clinic(folder)
    it.open(folder, clips[0])
    for text, titles in {
        "muller": ["Müller, Jörg", "2024-01-31", "Still 1"],
        "ADAMS, zoe 2023": ["Adams, Zoe", "2023-01-01", "Still 1"],
        "thyroid cine": ["Doe, Jane", "2024-01-31 · Thyroid", "Cine 2"],
        "007 20240302": ["Adams, Zoe", "2024-03-02", "Still 1"],
        "(.*": [],
    }.items():
        it.search(text)
        assert it.lines() == titles
    assert "Nothing matches" in it.status() and not it.tree.selected_rows()
    it.search("still 2024-01")
    it.ui.press("Return")
    it.wait_for(clips[3])
    it.click(it.model.top[1])
    assert it.browsing.selected_files() == [clips[3]]
    it.ui.press("PgDown")
    it.wait_for(clips[4])
    it.ui.type("Ctrl+F", "Esc")
    assert len(it.lines()) == 12


def test_the_selection_holds_reports_and_slices_but_no_damaged_file(it, folder, tmp_path):
    clips = clinic(folder)
    slices = ct_series(folder / "ct")
    notes = report(folder / "report.dcm")
    (cut := folder / "cut.dcm").write_bytes(clips[3].read_bytes()[:-100])
    it.open(folder, clips[0])
    it.search("thyroid")  # Only the clips have this description.
    it.click(it.model.row_of(notes).parent)
    it.search("")
    assert it.browsing.selected_files() == [*clips[2:4], *slices, notes]
    it.click(it.model.row_of(clips[4]), CTRL)
    it.click(it.model.row_of(clips[2]), CTRL)
    assert it.browsing.selected_files() == [*clips[2:4], *slices, notes, clips[4]]
    assert it.ui.session.clip.path == clips[0]
    it.ui.press("F9")
    assert it.panel.isHidden() and it.browsing.selected_files() == [clips[0]]
    it.ui.press("F9")
    it.click(it.model.row_of(cut))
    assert it.browsing.selected_files() == []
    it.ui.press("Return")
    assert "cut.dcm: the file is cut short" in it.ui.error()
    it.ui.tab.banner.hide()

    it.click(it.model.row_of(clips[1]))
    it.wait_for(clips[1])
    it.ui.window.open_path(outside := image(tmp_path / "other.dcm"))
    it.wait_for(outside)
    assert it.browsing.selected_files() == [outside] and not it.is_marked(clips[1])


def test_a_series_opens_on_the_volume_tab(it, folder):
    clips = clinic(folder)
    slices = ct_series(folder / "ct")
    it.open(folder, clips[0])
    row = it.model.row_of(slices[2])
    assert describe(row, None) == ["CT series 7", "4 slices"]
    it.click(row)
    QTest.mouseDClick(it.tree.viewport(), LEFT, NO_KEY, it.rect(row).center())
    window = it.ui.window
    it.ui.wait_until(lambda: window.windowTitle().startswith("ct "))
    assert window.tabs.current_name == "volume"


def test_numbered_frames_stay_one_clip_and_can_be_listed(it, folder):
    for n in range(3):
        Image.new("L", (40, 30), 50 * n).save(folder / f"frame{n}.png")
    it.open(folder, folder)
    assert len(it.ui.session.clip) == 3 and it.panel.isHidden()
    assert it.browsing.selected_files() == sorted(folder.iterdir())
    it.ui.trigger("Study Panel")
    it.ui.wait_until(lambda: it.lines() == ["clinic", "frame0.png", "frame1.png", "frame2.png"])
    assert it.ui.session.clip.path == folder


def test_dicom_frames_play_as_one_clip_and_stills_do_on_request(it, folder):
    for n in range(3):
        image(folder / "frames" / f"IM{n}", number=n, ContentTime=f"101500.{n}")
    stills = [image(folder / "stills" / f"IM{n}", number=n, ContentTime=f"101{n}00") for n in range(3)]
    it.open(folder / "frames", folder / "frames")
    assert len(it.ui.session.clip) == 3 and len(it.lines()) == 5
    it.open(folder / "stills", stills[0])
    it.ui.trigger("Play Folder as One Clip")
    it.wait_for(folder / "stills")
    assert len(it.ui.session.clip) == 3


def test_numbered_pictures_above_patients_do_not_play(it, folder):
    clips = clinic(folder)
    for n in range(2):
        Image.new("L", (40, 30)).save(folder / f"contact-sheet-{n}.png")
    it.open(folder, clips[0])


def test_a_list_without_a_clip_says_that_the_picture_is_an_earlier_one(it, folder, tmp_path):
    it.ui.open(image(tmp_path / "earlier.dcm", name="Roe^Ann"))
    for study in ("1.1", "1.2"):
        ct_series(folder / study, study=study)
    it.ui.window.open_path(folder)
    it.ui.wait_until(lambda: "on the Volume tab. What was open before is still shown." in it.ui.messages())


def test_fetched_files_are_shown_whatever_is_searched_for(it, folder, tmp_path):
    it.open(folder, clinic(folder)[0])
    it.search("adams")
    fetched = image(tmp_path / "fetched", name="Zed^Al")
    it.browsing.add_files([fetched], reveal=True)
    it.ui.wait_until(lambda: "Zed, Al" in it.lines())
    assert it.tree.viewport().rect().contains(it.tree.visualRect(it.model.index_of(it.model.row_of(fetched))))


def test_a_dicomdir_is_listed(it):
    it.ui.window.open_path(pydicom.examples.get_path("dicomdir"))
    it.ui.wait_until(lambda: it.status() == "2 patients, 6 studies, 31 files")


def test_a_folder_without_pictures_is_an_error_and_the_list_stays(it, folder, tmp_path):
    clips = clinic(folder)
    it.open(folder, clips[0])
    (tmp_path / "empty").mkdir()
    it.ui.window.open_path(tmp_path / "empty")
    it.ui.wait_until(lambda: "empty: the folder holds no pictures" in it.ui.error())
    assert it.model.file_count == 5


def test_rows_show_while_the_search_goes_on_and_it_can_be_cancelled(it, folder, gate, monkeypatch):
    clips = clinic(folder)
    read = index.file_entry
    held = gate.before(read)
    monkeypatch.setattr(index, "file_entry", lambda path: (held if path == clips[1] else read)(path))
    it.ui.window.open_path(folder)
    it.wait_for(clips[2])
    assert it.status() == "Reading… 3 so far"
    it.panel.stop_button.click()
    gate.open()
    it.ui.idle(250)
    assert it.model.file_count == 3 and "incomplete" in it.status()
    assert it.panel.stop_button.isHidden()


def test_a_clip_that_does_not_open_shows_its_cause_and_is_stepped_over(it, folder):
    paths = [folder / name for name in ("heart.png", "kidney.png", "liver.png")]
    for path in paths:
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save(path)
    whole = paths[1].read_bytes()
    paths[1].write_bytes(whole[:60] + bytes(500) + whole[560:])
    it.open(folder, paths[0])
    it.ui.wait_until(lambda: "damaged" in it.panel.delegate.tool_tip(it.model.row_of(paths[1])))
    it.ui.press("PgDown")
    it.ui.wait_until(lambda: "kidney.png" in it.ui.error())
    it.ui.press("PgDown")
    it.ui.wait_until(lambda: it.ui.session.clip.path == paths[2])


def test_received_files_join_the_list_and_replace_what_was_there(it, folder):
    action = QAction("Send")
    it.browsing.add_row_action(action)
    assert action in it.browsing.row_menu.actions()
    first = image(folder / "1.dcm", name="<b>Bold</b>")
    it.browsing.add_files([first])
    it.browsing.add_files([image(folder / "2.dcm", name="Zed"), first])
    it.ui.wait_until(lambda: it.model.file_count == 2)
    assert it.panel.isVisible() and it.ui.session.clip is None
    assert "&lt;b&gt;Bold" in it.panel.delegate.tool_tip(it.model.top[0])
    it.browsing.add_files([image(first, name="Zed", number=2)])
    it.ui.wait_until(lambda: it.lines() == ["Zed", "2024-01-31", "Still 1", "Still 2"])
    assert it.model.shown.rowCount() == 1 and it.status() == "1 patient, 1 study, 2 files"


def test_several_files_and_folders_are_listed_together(it, folder):
    clips = clinic(folder)
    it.browsing.open_paths([clips[4], folder / "m"])
    it.wait_for(clips[2])
    assert it.status() == "2 patients, 2 studies, 3 files"


def test_a_long_list_starts_with_its_patients_closed(it, folder):
    clips = clinic(folder)
    for n in range(200):
        shutil.copy(clips[0], clips[0].with_name(f"copy{n}"))
    it.ui.window.open_path(folder)
    it.ui.wait_until(lambda: it.model.file_count == 205 and it.panel.open_row)

    def unfolded():
        return [it.tree.isExpanded(it.model.index_of(row)) for row in it.model.top]

    assert unfolded() == [it.panel.open_row.is_within(row) for row in it.model.top]
    it.search("muller")
    assert unfolded()[2]


def test_the_saved_list_is_the_commands(it, folder, tmp_path):
    clips = clinic(folder)
    it.open(folder, clips[0])
    it.ui.trigger("Save the List…")
    it.ui.choose_file(tmp_path / "panel.csv")
    it.ui.wait_until(lambda: "Saved" in it.ui.messages())
    index.write_index(tmp_path / "library.csv", index.index_folder(folder))
    text = (tmp_path / "panel.csv").read_text("utf-8-sig")
    assert text == (tmp_path / "library.csv").read_text("utf-8-sig")
    assert [row["file"] for row in csv.DictReader(text.splitlines())] == list(map(str, clips))


def test_the_keyboard_alone_works_the_panel(it, folder):
    clips = clinic(folder)
    it.open(folder, clips[0])
    it.ui.tab_to(it.panel.search)
    it.ui.tab_to(it.tree)
    it.ui.type("Down", "Left")
    assert not it.tree.isExpanded(it.model.index_of(it.model.row_of(clips[1]).parent))
    it.ui.type("Right", "Down", "Return")
    it.wait_for(clips[1])
    it.ui.press("PgDown")
    it.wait_for(clips[2])
    it.ui.freeze_on(0)
    it.ui.press("Right")
    assert it.tree.hasFocus() and it.ui.session.index == 1
