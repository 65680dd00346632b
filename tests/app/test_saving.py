"""Saving and batches, through the window."""

import threading

import numpy as np
import pydicom
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QLabel,
    QMenu,
    QMessageBox,
    QTreeWidgetItemIterator,
)

from echolume import Despeckler, SpeckleSettings, despeckle_file, load_settings, save_settings
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from echolume.batch import export
from echolume.batch.api import recorded_settings
from echolume.cli.main import main
from echolume.tissue.user_masks import Outline
from support import dicom
from support.frames import stack
from support.measuring import Measurer
from support.outputs import filtered, frames_of, in_memory, tree


def command(app, text):
    actions = [action for menu in app.window.findChildren(QMenu) for action in menu.actions()]
    next(action for action in actions if action.text().replace("&", "") == text).trigger()


def start_saving(app, path, file_format, *, this_frame=False, crop=False, original=False):
    command(app, "Save…")
    dialog = app.dialog(SaveDialog)
    dialog.output.format.setCurrentText(file_format)
    dialog.output.crop.setChecked(crop)
    dialog.frames.setCurrentIndex(this_frame)
    dialog.pixels.setCurrentIndex(original)
    dialog.save.click()
    return app.choose_file(path)


def answer(app):
    """Return the window's message once the work has ended, and dismiss it."""
    banners = [app.tab.saver.banner, app.tab.saving.clip_saver.banner]
    app.wait_until(
        lambda: app.error() or any(it.isVisible() and it.property("tone") == "notice" for it in banners)
    )
    text = app.error() or " ".join(it.label.text() for it in banners if it.isVisible())
    for banner in app.tab.banners:
        banner.button.click()
    return text


@pytest.fixture
def gate(monkeypatch):
    """Clips are held after two frames, until it is set or they are cancelled."""
    gate, write = threading.Event(), export.write_frames

    def held(frames):
        for number, frame in enumerate(frames):
            if number == 1:
                gate.wait(120)
            yield frame

    monkeypatch.setattr(export, "write_frames", lambda frames, *rest: write(held(frames), *rest))
    yield gate
    gate.set()


def test_window_command_and_python_give_the_same_pixels_from_one_settings_file(
    frozen, cine, tmp_path, backend
):
    outline = Outline([(10, 5), (140.5, 12), (70, 95)], (101, 150))
    settings = SpeckleSettings.from_preset(blend=0.37, persistence=0.7, mask=outline)
    save_settings(settings, tmp_path / "theirs.json")
    command(frozen, "Load Settings…")
    frozen.choose_file(tmp_path / "theirs.json")
    assert "theirs.json" in answer(frozen)
    command(frozen, "Save Settings…")
    frozen.choose_file(tmp_path / "mine")
    assert "Saved mine.json" in answer(frozen)
    mine = tmp_path / "mine.json"
    assert load_settings(mine) == frozen.tab.panel.filter.settings == settings
    assert start_saving(frozen, tmp_path / "window.dcm", "DICOM") == "cine_despeckled.dcm"
    assert answer(frozen) == f"Saved window.dcm in {tmp_path}."
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "despeckle",
                str(cine),
                "-o",
                f"{tmp_path}/command.tif",
                "--settings",
                str(mine),
                "--backend",
                backend,
            ]
        )
    despeckle_file(cine, tmp_path / "python.npy", preset=load_settings(mine), backend=backend)
    for name in ("window.dcm", "command.tif", "python.npy"):
        np.testing.assert_array_equal(frames_of(tmp_path / name), filtered(cine, settings, backend))


def test_loaded_steered_settings_are_shown_saved_and_recorded(frozen, cine, tmp_path, backend):
    settings, panel = SpeckleSettings.from_preset("clean", sharpen=0.45), frozen.tab.panel
    save_settings(settings, tmp_path / "theirs.json")
    command(frozen, "Load Settings…")
    frozen.choose_file(tmp_path / "theirs.json")
    assert "theirs.json" in answer(frozen)
    assert (panel.method.box.currentText(), panel.controls["sharpen"].box.value()) == ("Steered", 45)
    assert not panel.controls["threshold"].isVisible()
    start_saving(frozen, tmp_path / "window.dcm", "DICOM")
    assert "Saved window.dcm" in answer(frozen)
    assert recorded_settings(tmp_path / "window.dcm") == settings
    frozen.settle()
    np.testing.assert_array_equal(frames_of(tmp_path / "window.dcm"), filtered(cine, settings, backend))
    np.testing.assert_array_equal(frames_of(tmp_path / "window.dcm")[0], frozen.shown())


def test_this_frame_is_the_one_that_is_shown(frozen, tmp_path):
    frozen.tab.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))
    frozen.freeze_on(4)
    shown_frame = frozen.shown()
    assert start_saving(frozen, tmp_path / "one.png", "PNG", this_frame=True) == "cine_frame5_despeckled.png"
    answer(frozen)
    np.testing.assert_array_equal(Image.open(tmp_path / "one.png"), shown_frame)


def test_the_dialog_freezes_the_clip_warns_and_offers_only_formats_that_fit(app, tmp_path):
    np.save(tmp_path / "deep.npy", stack(9, dtype=np.float32))
    app.open(tmp_path / "deep.npy")
    app.press("Ctrl+S")
    dialog = app.dialog(SaveDialog)
    formats = dialog.output.format
    assert not app.session.playing and formats.currentText() == "TIFF"
    assert [formats.model().item(row).isEnabled() for row in range(5)] == [False, True, True, False, True]
    formats.setCurrentText("MP4")
    words = " ".join(label.text() for label in dialog.findChildren(QLabel))
    assert "keeps the patient's details" in words and "Lossy" in words


def test_a_cropped_original_is_saved_with_its_notices(app, tmp_path):
    frames = np.zeros((1, 120, 160), np.uint8)
    frames[:, 20:100, 30:140] = stack(1, (80, 110))
    data = dicom.dataset(frames, SequenceOfUltrasoundRegions=[dicom.region((30, 20, 139, 99))])
    app.open(dicom.save_with_raw(data, tmp_path / "scan.dcm", PatientSex=("CS", b"Male")))
    start_saving(app, tmp_path / "out.v2", "DICOM", crop=True, original=True)
    assert answer(app).endswith("Left out as malformed: Patient's Sex (0010,0040).")
    result = pydicom.dcmread(tmp_path / "out.v2.dcm").pixel_array
    assert result.shape == pytest.approx((80, 110), abs=4)
    assert result.sum() == pytest.approx(frames.sum(), rel=0.05) and result.max() == frames.max()


def test_saving_a_clip_with_no_file_outlives_it_and_playback_goes_on(
    app, cine, frames, tmp_path, gate, backend
):
    app.session.open(in_memory(frames[::-1], spacing=(0.2, 0.2)))
    app.wait_for_clip("buffer")
    start_saving(app, tmp_path / "out.dcm", "DICOM")
    app.wait_until(app.tab.saving.clip_saver.banner.isVisible)
    app.open(cine)
    app.wait_until(lambda: app.view.picture.frame.tick > 2)
    assert (
        app.tab.saving.clip_saver.banner.label.text() == "Saving out.dcm…"
        and not (tmp_path / "out.dcm").exists()
    )
    gate.set()
    assert "Saved out.dcm" in answer(app)
    expected = list(Despeckler(backend=backend).filter_clip(in_memory(frames[::-1])))
    np.testing.assert_array_equal(frames_of(tmp_path / "out.dcm"), expected)


def test_quitting_asks_first_and_cancelling_leaves_nothing(frozen, tmp_path, gate):
    (tmp_path / "out").mkdir()
    start_saving(frozen, tmp_path / "out" / "clip.tif", "TIFF")
    frozen.wait_until(lambda: tree(tmp_path / "out") and frozen.tab.saving.clip_saver.banner.isVisible())
    assert not frozen.window.close()
    question = frozen.dialog(QMessageBox)
    assert "being saved" in question.text()
    question.reject()
    frozen.tab.saving.clip_saver.banner.button.click()
    gate.set()
    frozen.wait_until(lambda: not frozen.tab.unfinished_work())
    assert not list((tmp_path / "out").iterdir()) and not frozen.error()


def test_a_screenshot_does_not_wait_for_a_clip_that_is_being_saved(frozen, tmp_path, gate):
    start_saving(frozen, tmp_path / "clip.tif", "TIFF")
    frozen.refocus()
    command(frozen, "Save View…")
    frozen.choose_file(tmp_path / "view.png")
    frozen.wait_until(lambda: "Saved view.png" in frozen.messages("notice"))
    assert not (tmp_path / "clip.tif").exists()


def test_nothing_is_replaced_unasked(frozen, cine, frames, tmp_path):
    (tmp_path / "f_0002.png").write_text("old")
    start_saving(frozen, tmp_path / "f.png", "PNG")
    assert "f_0002.png: it exists already" in answer(frozen)
    command(frozen, "Save…")
    frozen.dialog(SaveDialog).output.format.setCurrentText("NumPy")
    frozen.dialog(SaveDialog).save.click()
    frozen.dialog(QFileDialog).setOption(QFileDialog.Option.DontConfirmOverwrite)
    frozen.choose_file(cine)
    assert "it is an input, and is never overwritten" in answer(frozen)
    assert (tmp_path / "f_0002.png").read_text() == "old"
    np.testing.assert_array_equal(np.load(cine), frames)


def test_bad_settings_and_an_empty_window_are_explained(app, tmp_path):
    for key in ("Ctrl+S", "Ctrl+Shift+S"):
        app.press(key)
        assert "Open a file first" in answer(app)
    (tmp_path / "bad.json").write_text("{")
    command(app, "Load Settings…")
    app.choose_file(tmp_path / "bad.json")
    assert "bad.json: it is not JSON" in answer(app)


@pytest.mark.parametrize(
    ("view", "processed"), [("1", [True, False]), ("2", [False, False]), ("3", [False, True])]
)
def test_the_view_is_saved_as_shown_and_says_what_is_processed(frozen, tmp_path, view, processed):
    frozen.press(view)
    bare = frozen.framebuffer()
    frozen.press("D")
    Measurer(frozen).drag((20, 20), (120, 80))
    frozen.idle(30)
    shown_frame = frozen.framebuffer()
    frozen.press("Ctrl+Shift+S")
    assert frozen.choose_file(tmp_path / "view.png") == "cine_view.png"
    answer(frozen)
    saved = np.asarray(Image.open(tmp_path / "view.png").convert("RGB")).astype(int)
    np.testing.assert_array_equal(saved[-len(shown_frame) :], shown_frame)
    assert np.ptp(bare, axis=2).max() < 60 < np.ptp(shown_frame, axis=2).max()  # The caliper has a colour.
    amber = (np.abs(saved[: -len(shown_frame)] - (0xE6, 0xB4, 0x5A)) < 8).all(axis=2)
    assert [half.any() for half in np.array_split(amber, 2, axis=1)] == processed


@pytest.fixture
def batch(app, tmp_path):
    """The dialog, with a folder and a file dropped on it."""
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for seed, name in enumerate(["in/a.npy", "in/sub/c.npy", "lone.npy"]):
        np.save(tmp_path / name, stack(1 if seed == 0 else 4) + seed)
    (tmp_path / "in" / "bad.dcm").touch()
    (tmp_path / "in" / "<b>notes.txt").touch()
    app.press("Ctrl+B")
    dialog, data = app.tab.saving.batch, QMimeData()
    data.setUrls([QUrl.fromLocalFile(tmp_path / name) for name in ("in", "lone.npy")])
    keys = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    dialog.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, *keys))
    assert not dialog.start.isEnabled()
    dialog.folder.setText(str(tmp_path / "out"))
    dialog.output.format.setCurrentText("TIFF")
    return dialog


def rows(dialog):
    items = (place.value() for place in QTreeWidgetItemIterator(dialog.list))
    return {item.text(0).replace("\\", "/"): item.text(1) for item in items if item.text(1)}


def test_a_batch_reports_each_file_and_can_be_stopped_and_resumed(gate, app, batch, tmp_path, backend):
    batch.start.click()
    app.wait_until(lambda: rows(batch).get("bad.dcm") == "Failed" and rows(batch)["sub/c.npy"] == "2 of 4")
    assert "batch is running" in " ".join(app.tab.unfinished_work()) and not batch.folder.isEnabled()
    batch.stop.click()
    gate.set()
    app.wait_until(batch.start.isEnabled)
    assert batch.summary.text().startswith("Stopped: 1 written, 1 failed, 2 not done. Read ")
    assert tree(tmp_path / "out") == ["in/a.tif"]
    batch.start.click()
    batch.close()
    assert "Finished: 2 written, 1 skipped, 1 failed." in answer(app)
    assert rows(batch) == {
        "a.npy": "Done already",
        "bad.dcm": "Failed",
        "sub/c.npy": "Written",
        "<b>notes.txt": "Ignored",
        "lone.npy": "Written",
    }
    assert batch.progress.value() == batch.progress.maximum()
    for name in ("in/a", "in/sub/c", "lone"):
        expected = filtered(tmp_path / f"{name}.npy", backend=backend)
        np.testing.assert_array_equal(frames_of(tmp_path / "out" / f"{name}.tif"), expected)


def test_a_batchs_inputs_can_be_edited_and_a_bad_output_is_explained(app, batch, tmp_path):
    batch.activateWindow()
    batch.list.setFocus()
    app.wait_until(batch.list.hasFocus)
    batch.list.setCurrentItem(batch.list.topLevelItem(1))
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Delete)
    assert batch.list.inputs == [tmp_path / "in"]
    for folder, cause in ((str(tmp_path / "in"), "is an input folder"), ("out", "whole path")):
        batch.folder.setText(folder)
        batch.start.click()
        app.wait_until(batch.start.isEnabled)
        assert cause in batch.summary.text()
