"""Work that comes back with its clip, reports that open again, and quitting."""

import contextlib
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QMessageBox

from echolume import read_clip
from echolume.app.ultrasound.keep import keeper
from echolume.live.address import Address
from echolume.measure import Worksheet, write_csv
from echolume.measure.report import read_measurements, write_report
from echolume.study.database import kept_worksheet
from echolume.study.database_file import database_path
from echolume.tissue.user_masks import Outline
from support.kept import EVERY_KIND, Window, line, save_cine
from support.measuring import Measurer
from support.scanner import Scanner
from support.scanner import image as image_message

RELEASED = Path(__file__).parents[1] / "released" / "d28f76d" / "measurements.csv"
KILLED = """
import os, signal, sys
from pathlib import Path
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume import SpeckleSettings
from echolume.measure import Distance

application = create_application()
window = MainWindow(backend="cpu")
tab = window.ultrasound
tab.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))
store = tab.measuring.store

def draw():
    store.preview(Distance((10, 10), (60, 10)), new=True)
    store.commit("Draw")

def kill_when_idle():
    if store.measurements and not tab.keeping.keeper.unkept():
        os.kill(os.getpid(), signal.SIGKILL)

store.record_shown.connect(draw)
tab.keeping.keeper.changed.connect(kill_when_idle)
window.show()
window.open_path(Path(sys.argv[1]))
application.exec()
"""


class User(Measurer):
    def __init__(self, app):
        super().__init__(app)
        self.keeping = app.tab.keeping
        self.filter = app.tab.panel.filter

    def open(self, path, *, wait=True):
        earlier = self.store.record
        self.app.window.open_path(path)
        self.app.wait_until(lambda: self.store.record is not earlier)
        self.app.freeze_on(0)
        if wait:
            self.wait()

    def wait(self):
        self.app.wait_until(lambda: not self.keeping.keeper.busy)

    def line(self, y):
        self.draw("D", (10, y), (60, y))

    def names(self):
        return [name for name, *_ in self.rows()]

    def hear(self, text):
        self.app.wait_until(lambda: text in self.app.messages())

    def answer(self, label):
        """Click a button of the question, and give its text."""
        box = self.app.dialog(QMessageBox)
        text = box.text()
        next(button for button in box.buttons() if button.text() == label).click()
        return text


@pytest.fixture
def start(make_window):
    return lambda: User(make_window(preset="classic"))


@pytest.fixture
def user(start):
    return start()


@pytest.fixture
def anna(tmp_path):
    return save_cine(tmp_path / "anna" / "IM1")


@pytest.fixture
def bert(tmp_path):
    """The same name, pixels and UID, of another patient."""
    return save_cine(tmp_path / "bert" / "IM1", patient="77")


def kept(path):
    with read_clip(path) as clip:
        return [each.name for each in kept_worksheet(clip).measurements]


def report_of(path, target, measurements):
    with read_clip(path) as clip:
        write_report(target, Worksheet(clip, measurements))
    return target


def test_the_work_is_there_after_a_restart_and_a_move(user, start, anna, tmp_path):
    user.open(anna)
    user.draw("K", (10, 10), (60, 10))
    user.type_length("20")
    user.app.freeze_on(2)
    user.box(20, 20, 60, 50)
    user.app.press("Shift+M")
    user.click((5, 5), (140, 5), (70, 95))
    user.app.press("Return")
    rows, mask, measurements = user.rows(), user.filter.settings.mask, user.store.measurements
    assert user.app.window.close() and isinstance(mask, Outline)
    assert list(anna.parent.iterdir()) == [anna]

    user = start()
    user.open(anna.rename(tmp_path / "moved.dcm"))
    assert (user.rows(), user.filter.settings.mask, user.store.measurements) == (rows, mask, measurements)
    assert [user.store.is_made_on_frame(each) for each in user.store.measurements] == [True, False]
    assert user.feature.hand_spacing() == pytest.approx((0.4, 0.4)) and not user.feature.undo.isEnabled()
    user.line(80)
    assert len(set(user.names())) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_the_work_outlives_a_killed_program(user, anna):
    assert subprocess.run([sys.executable, "-c", KILLED, anna], timeout=180).returncode == -signal.SIGKILL
    user.open(anna)
    assert user.rows() == [("D1", "10.0 mm", "1")]


def test_work_on_an_m_mode_comes_back_with_its_line(start, anna):
    def open_m_mode(user):
        user.store.select(0)
        user.feature.over_time.show_m_mode.trigger()
        user.app.wait_until(lambda: user.feature.over_time.view)
        user.feature.over_time.view.command.click()
        user.app.wait_for_clip("IM1 M-mode 20,10 to 20,90")
        user.back_to_window()
        user.wait()

    user = start()
    user.open(anna)
    user.draw("D", (20, 10), (20, 90))
    open_m_mode(user)
    user.draw("D", (0, 10), (3, 60))
    assert user.app.window.close()

    user = start()
    user.open(anna)
    open_m_mode(user)
    assert user.sizes() == ["0.12 s, 10.0 mm"]


def test_deleting_undoing_and_redoing_are_kept(user, anna):
    user.open(anna)
    user.line(10)
    user.line(50)
    for key, names in (("Delete", ["D1"]), ("Ctrl+Z", ["D1", "D2"]), ("Ctrl+Shift+Z", ["D1"])):
        user.app.press(key)
        user.wait()
        assert kept(anna) == names


def test_a_file_that_is_overwritten_shows_and_exports_none_of_the_old_ones_work(user, anna, bert, tmp_path):
    user.open(anna)
    user.line(10)
    user.filter.change(mask=Outline([(1, 1), (90, 5), (50, 80)], (101, 150)))
    original = shutil.copy(anna, tmp_path / "original")
    shutil.copy(bert, anna)
    user.open(anna)
    assert user.names() == [] and user.filter.settings.mask == "off"  # As the preset has it.
    (row,) = user.export(tmp_path / "all.csv", user.feature.export_all)
    assert row["patient_id"] == "'0042"
    user.open(original)
    assert user.names() == ["D1"] and isinstance(user.filter.settings.mask, Outline)
    with read_clip(original) as clip:
        assert read_measurements(tmp_path / "all.csv")[0].worksheet(clip).measurements
    user.filter.change(mask="auto")
    user.wait()
    assert Window(original).work.mask is None


def test_a_preset_without_a_mask_does_not_discard_the_drawn_one(user, anna, bert):
    outline = Outline([(1, 1), (90, 5), (50, 80)], (101, 150))
    Window(anna).keep(mask=outline)
    user.open(anna)
    for preset, mask in (("Balanced", outline), ("Classic", "off"), ("Balanced", outline)):
        user.app.tab.panel.preset.box.setCurrentText(preset)
        user.app.settle()
        user.wait()
        assert (user.filter.settings.mask, Window(anna).work.mask) == (mask, outline)
    user.open(bert)
    assert user.filter.settings.mask == "auto"


def test_an_edit_before_the_kept_work_has_loaded_loses_neither(user, anna, gate, monkeypatch):
    Window(anna).keep(line("D1", 90))
    monkeypatch.setattr(keeper, "fingerprint_of", gate.before(keeper.fingerprint_of))
    user.open(anna, wait=False)
    user.line(10)
    user.app.press("P")
    user.click((80, 30), (120, 30))
    gate.open()
    user.wait()
    user.click((100, 70))
    user.app.press("Return")
    user.wait()
    assert sorted(kept(anna)) == sorted(user.names()) == ["D1", "D2", "P2"]
    user.app.type("Ctrl+Z", "Ctrl+Z")
    user.wait()
    assert user.store.measurements == (line("D1", 90),) and kept(anna) == ["D1"]


def test_what_another_window_adds_is_kept_and_shown(user, anna):
    user.open(anna)
    Window(anna).keep(line("theirs", 90))
    user.line(10)
    user.wait()
    assert kept(anna) == user.names() == ["D1", "theirs"]


def test_forgetting_asks_first(user, anna, bert):
    Window(bert).keep(line("other"))
    user.open(anna)
    user.line(10)
    for command, answer, left in (
        ("Forget This Clip's Work…", "Cancel", ["D1", "other"]),
        ("Forget This Clip's Work…", "Forget", ["other"]),
        ("Forget All Kept Work…", "Forget All", []),
    ):
        user.app.trigger(command)
        user.answer(answer)
        user.wait()
        assert kept(anna) + kept(bert) == left
    assert user.names() == [] and not user.feature.undo.isEnabled()


def test_a_failed_write_is_told_and_quitting_offers_to_export(user, anna, tmp_path):
    user.open(anna)
    database_path().parent.parent.mkdir(parents=True, exist_ok=True)
    database_path().parent.touch()  # A file where the folder belongs stops even root.
    user.line(10)
    user.hear("Your work is not being kept")
    assert user.names() == ["D1"] and not user.app.window.close()
    assert "IM1 are not kept" in user.answer("Export…")
    user.app.choose_file(tmp_path / "rescued.csv")
    user.app.wait_until(lambda: not user.app.window.isVisible())
    assert read_measurements(tmp_path / "rescued.csv")[0].measurements[0].name == "D1"


def test_a_failed_write_is_tried_again(user, anna):
    user.open(anna)
    database_path().parent.parent.mkdir(parents=True, exist_ok=True)
    database_path().parent.touch()
    user.line(10)
    user.hear("Your work is not being kept")
    database_path().parent.unlink()
    assert not user.keeping.unfinished_work() and kept(anna) == ["D1"] and not user.app.error()


def test_damage_is_told_and_all_the_windows_work_is_written_again(user, anna, bert):
    for path in (anna, bert):
        user.open(path)
        user.line(10)
    user.wait()
    database_path().write_bytes(b"x" * 4096)
    user.line(50)
    user.hear("set aside")
    user.wait()
    assert (kept(anna), kept(bert)) == (["D1"], ["D1", "D2"])


def test_a_newer_database_is_told_on_opening(user, anna):
    Window(anna).keep(line("D1"))
    with contextlib.closing(sqlite3.connect(database_path())) as connection:
        connection.execute("PRAGMA user_version = 9")
    user.open(anna)
    assert "a newer Echolume wrote it" in user.app.error() and user.app.window.close()


def test_a_streams_measurements_warn_and_open_on_its_recording(user, frames, cine, tmp_path):
    with contextlib.closing(Scanner()) as scanner:
        user.app.tab.live.connect_to(Address.parse(scanner.url))
        scanner.send(image_message(frames[3], (0.25, 0.25)))
        user.app.wait_until(lambda: user.store.frame and user.store.frame.live)
        user.line(10)
        assert not user.app.window.close() and "not been exported" in user.answer("Cancel")
        user.export(tmp_path / "live.csv")
        assert not user.keeping.unfinished_work() and not database_path().exists()
        user.open(cine)
    user.app.window.open_path(tmp_path / "live.csv")
    user.hear("Added 1 measurement")
    assert [each.frame for each in user.store.measurements] == [3]


def test_a_report_opens_its_renamed_clip_once_and_can_be_undone(user, anna):
    report = report_of(anna, anna.parent / "report.dcm", EVERY_KIND)
    moved = anna.rename(anna.with_name("renamed.dcm"))
    user.open(report)
    assert user.store.measurements == EVERY_KIND and user.store.record.path == moved
    user.hear("Added 8 measurements from report.dcm to renamed.dcm.")
    user.app.window.open_path(report)
    user.hear("already")
    assert user.store.measurements == EVERY_KIND
    user.app.press("Ctrl+Z")
    user.wait()
    assert user.names() == kept(moved) == []


def test_the_window_exports_a_study_and_finds_its_clips_where_it_saw_them(user, start, anna, bert, tmp_path):
    second = save_cine(tmp_path / "far" / "IM2", instance="1.2.7")
    for path in (bert, anna, second):
        user.open(path)
        user.line(10)
    report = tmp_path / "out" / "study.dcm"
    report.parent.mkdir()
    user.choose_file(user.keeping.export_study, report)
    user.hear("Saved 2 measurements of 2 clips")
    user = start()
    user.open(report)
    user.hear("The measurements of study.dcm are on 2 clips already.")
    assert user.store.record.path == anna and user.names() == ["D1"]


def test_another_patients_clip_is_refused_until_the_right_one_is_chosen(user, anna, bert):
    report = report_of(anna, bert.parent / "report.dcm", [line("D1")])
    user.open(bert)
    user.app.window.open_path(report)
    assert "The open clip is refused: it is another patient's" in user.answer("Choose the Clip…")
    user.app.dialog(QFileDialog).reject()
    user.answer("Choose the Clip…")
    user.app.choose_file(bert)
    assert "IM1 is refused: it is another patient's" in user.answer("Choose the Clip…")
    user.app.choose_file(anna)
    user.hear("Added 1 measurement")
    user.app.wait_until(lambda: user.store.record.path == anna and user.names() == ["D1"])
    assert kept(bert) == []


def test_a_table_of_several_clips_goes_to_each_and_names_what_is_missing(user, anna, bert, tmp_path):
    gone = save_cine(tmp_path / "gone.dcm", instance="1.2.7")
    with contextlib.ExitStack() as files:
        clips = [files.enter_context(read_clip(path)) for path in (anna, gone, bert)]
        sheets = [Worksheet(clip, [line(name)]) for clip, name in zip(clips, "agb", strict=True)]
        write_csv(tmp_path / "all.csv", sheets, preset="classic", backend="cpu")
    gone.unlink()
    user.app.window.open_path(tmp_path / "all.csv")
    user.answer("Skip the Missing Clips")
    user.hear("Added 2 measurements from all.csv to 2 clips. Left out as not found: gone.dcm.")
    user.app.wait_until(lambda: user.store.frame)
    user.wait()
    assert (kept(anna), kept(bert), user.names()) == (["a"], ["b"], ["a"])


def test_the_released_table_opens_on_its_phantom(user):
    user.open(RELEASED)
    assert user.app.window.tabs.current is user.app.tab and user.names() == ["Width", "Lesion"]
    assert [size.length or size.area for size in user.store.worksheet.sizes] == pytest.approx([9, 12 * np.pi])


def test_a_released_table_that_cannot_prove_its_clip_asks(user, anna, tmp_path):
    heading, width, _ = RELEASED.read_text(encoding="utf-8").splitlines()
    table = tmp_path / "old.csv"
    table.write_text(f"{heading}\n{width.replace('Speckle phantom', 'IM1').replace('0.1,', '0.2,')}", "utf-8")
    user.open(anna)
    user.app.window.open_path(table)
    assert "only you can tell" in user.answer("Use the Open Clip")
    user.app.wait_until(lambda: user.names() == ["Width"])


def test_several_dropped_files_go_to_the_study_panel(user, anna, bert, monkeypatch):
    added = []
    monkeypatch.setattr(user.app.tab.browsing, "open_paths", added.extend)
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(path) for path in (anna, bert)])
    buttons = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    user.app.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, *buttons))
    assert added == [anna, bert]
