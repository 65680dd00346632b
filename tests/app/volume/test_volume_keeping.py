import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from echolume.app.volume.keep import keeper
from echolume.app.volume.saving import SaveDialog
from echolume.app.volume.segments.model import Masking
from echolume.study import volume_work
from echolume.study.database_file import database_path
from echolume.volume_view.measurements import VolumeMeasurement
from support.masks import NAMED, two_blocks
from support.volume_tab import kept, open_kept

WIDTH = (VolumeMeasurement("Width", ((2.0, 3.0, 4.0), (2.0, 8.0, 9.5))),)


def segment(ui):
    ui.tab.segmenting.model.replace(two_blocks(ui.session.volume.header), undoable=True)


def state(ui):
    model, view = ui.tab.segmenting.model, ui.view
    return {
        "segments": (model.segments, model.segmentation and model.segmentation.labels.tobytes()),
        "measurements": ui.tab.measuring.model.measurements,
        "shown": (model.current, model.hidden, model.masking),
        "3d": (view.camera.settings, view.appearance.settings, view.lighting.settings),
        "slices": (ui.slices.level, ui.slices.width, ui.slices.cursor),
    }


def work(ui):
    segment(ui)
    ui.tab.segmenting.model.change(current=7, hidden=frozenset({1}), masking=Masking.OUTSIDE)
    ui.tab.measuring.model.replace(WIDTH)
    ui.view.move_camera(ui.view.camera.settings.orbited(1, 0.4).zoomed(1.3))
    transfer = ui.view.appearance.settings.transfer.moved(5, 1.2)
    ui.view.appearance.change(transfer=transfer, crop=((0.0, 0.5), (0.0, 1.0), (0.25, 1.0)))
    ui.view.lighting.change(ambient=0.6)
    ui.slices.set_window(12, 34)
    ui.slices.set_cursor((3, 4, 5))


@pytest.fixture
def other_file(tmp_path, noisy):
    np.save(tmp_path / "other.npy", noisy + 1)
    return tmp_path / "other.npy"


def test_all_the_work_comes_back_after_quitting_at_once_and_renaming(make_tab, noisy_file):
    ui = make_tab()
    ui.open(noisy_file)
    work(ui)
    before = state(ui)
    assert ui.window.close()
    ui.window.wait_for_threads()
    ui = make_tab()
    open_kept(ui, noisy_file.rename(noisy_file.with_name("renamed.npy")))
    assert state(ui) == before and not ui.tab.history.canUndo()
    assert "3 segments, 1 measurement and the view" in ui.messages()


def test_looking_keeps_nothing_and_an_edit_is_kept_without_leaving(ui, noisy_file, other_file):
    open_kept(ui, noisy_file)
    ui.press_and_settle("Up", "Up")
    open_kept(ui, other_file)
    kept(ui)
    assert not database_path().exists()
    segment(ui)
    kept(ui)
    assert NAMED[1].colour.encode() in database_path().read_bytes()
    ui.tab.history.undo()
    open_kept(ui, noisy_file)
    open_kept(ui, other_file)
    assert not ui.tab.segmenting.model.segments and not ui.messages()


def test_resetting_the_view_and_forgetting(ui, noisy_file, other_file):
    open_kept(ui, noisy_file)
    first = state(ui)
    work(ui)
    ui.trigger("Reset the View")
    open_kept(ui, other_file)
    open_kept(ui, noisy_file)
    assert [name for name in first if state(ui)[name] == first[name]] == ["3d", "slices"]
    ui.trigger("Forget This Volume's Work…")
    next(button for button in ui.dialog(QMessageBox).buttons() if button.text() == "Forget").click()
    assert state(ui) == first
    open_kept(ui, other_file)
    open_kept(ui, noisy_file)
    assert state(ui) == first and b"Width" not in database_path().read_bytes()


def test_work_on_a_cropped_volume_is_found_only_once_that_is_saved(ui, noisy_file, tmp_path):
    open_kept(ui, noisy_file)
    work(ui)
    ui.trigger("Crop the Data")
    ui.settle()
    assert "is not saved, so its segments would be lost" in " ".join(ui.tab.unfinished_work())
    ui.trigger("Save…")
    dialog = ui.dialog(SaveDialog)
    dialog.types.setCurrentText("int16")  # So the file has other values than the volume.
    dialog.save.click()
    ui.choose_file(tmp_path / "part.mha")
    ui.settle()
    ui.tab.measuring.model.replace(())
    assert not ui.tab.unfinished_work()
    before = state(ui)
    open_kept(ui, noisy_file)
    assert ui.tab.measuring.model.measurements == WIDTH
    open_kept(ui, tmp_path / "part.mha")
    assert state(ui) == before


def test_work_on_a_later_time_point_comes_back_with_the_file(ui, noisy, other_file, tmp_path):
    np.save(tmp_path / "series.npy", np.stack([noisy, noisy * 2]))
    open_kept(ui, tmp_path / "series.npy")
    ui.tab.opening.open_path(tmp_path / "series.npy", 1)
    ui.settle()
    segment(ui)
    open_kept(ui, other_file)
    open_kept(ui, tmp_path / "series.npy")
    assert ui.tab.segmenting.model.segments == NAMED


def test_an_edit_before_the_kept_work_arrives_loses_neither(ui, noisy_file, other_file, gate, monkeypatch):
    open_kept(ui, noisy_file)
    segment(ui)
    open_kept(ui, other_file)
    monkeypatch.setattr(keeper, "volume_fingerprint", gate.before(keeper.volume_fingerprint))
    ui.open(noisy_file)
    ui.tab.segmenting.model.add()
    gate.open()
    kept(ui)
    assert ui.tab.segmenting.model.segments == NAMED
    ui.tab.history.undo()
    assert [each.name for each in ui.tab.segmenting.model.segments] == ["Segment 1"]


def test_a_failed_write_is_reported_holds_up_quitting_and_is_made_good(
    ui, noisy_file, other_file, data_folder
):
    open_kept(ui, noisy_file)
    data_folder.parent.mkdir(exist_ok=True)
    data_folder.write_text("A file is in the folder's place.")
    segment(ui)
    kept(ui)
    assert "noisy.npy is not being kept" in ui.error()
    ui.tab.open_path(other_file)
    kept(ui)
    assert ui.tab.unfinished_work() == ["The work on noisy.npy could not be kept."]
    data_folder.unlink()
    ui.tab.open_path(noisy_file)
    kept(ui)
    assert ui.tab.segmenting.model.segments == NAMED and not ui.error() and not ui.tab.unfinished_work()


def test_a_newer_echolumes_work_is_reported_and_left_alone(ui, noisy_file, other_file, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(volume_work, "VERSION", 2)
        open_kept(ui, noisy_file)
        segment(ui)
        open_kept(ui, other_file)
    before = database_path().read_bytes()
    ui.tab.open_path(noisy_file)
    kept(ui)
    assert "newer Echolume" in ui.error() and not ui.tab.segmenting.model.segments
    ui.tab.segmenting.model.add()
    assert ui.tab.unfinished_work() and database_path().read_bytes() == before
