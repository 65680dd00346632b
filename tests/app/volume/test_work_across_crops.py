"""No order of cropping, restoring, saving and opening loses work, or gives it to the wrong segment."""

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from echolume.app.volume.crop import feature as cropping
from echolume.app.volume.keep import keeper
from echolume.app.volume.saving import SaveDialog
from echolume.formats.segmentation import Segment, Segmentation
from echolume.formats.volume import Volume
from echolume.volume_view.measurements import VolumeMeasurement
from echolume.volume_view.summary import summarise_volume
from echolume.volume_view.unit_space import WHOLE
from support.segment_page import LARGE, LARGE_CENTRE, SMALL, SPACING, SegmentDriver, two_balls
from support.volume_tab import kept, open_kept

LEFT_PART = ((0.0, 16 / 48), (0.0, 1.0), (0.0, 1.0))  # It cuts through the large ball.
BOX = np.s_[:, :, :16]
BOTH = (LARGE + 2 * SMALL).astype(np.uint8)
WIDTH = (VolumeMeasurement("Width", ((12.0, 20.0, 4.0), (12.0, 20.0, 24.0))),)


@pytest.fixture
def ui(make_window, qtbot, tmp_path):
    """With each ball as a segment, and a measurement."""
    ui = SegmentDriver(make_window(tab="volume").window, qtbot)
    ui.window.resize(1100, 560)  # Software OpenGL is slow to draw surfaces.
    ui.show(tmp_path / "balls.nrrd", two_balls(), spacing=SPACING)
    kept(ui)
    names = (Segment(1, "Large", "#e6b45a"), Segment(2, "Small", "#5ab4e6"))
    ui.model.replace(Segmentation(BOTH.copy(), names, ui.session.volume.header))
    ui.tab.measuring.model.replace(WIDTH)
    np.save(tmp_path / "other.npy", two_balls() + 1)
    return ui


def crop(ui, box=LEFT_PART):
    ui.view.appearance.change(crop=box)
    ui.trigger("Crop the Data")
    kept(ui)


def restore(ui):
    ui.trigger("Restore What Was Cropped")
    kept(ui)


def delete(ui, label):
    ui.model.change(current=label)
    ui.trigger("Delete the Segment")
    ui.finish()


def answer(ui, text):
    box = ui.dialog(QMessageBox)
    question = box.text()
    next(button for button in box.buttons() if button.text() == text).click()
    ui.refocus()
    kept(ui)
    return question


def test_a_new_segment_does_not_inherit_a_deleted_ones_cut_off_part(ui):
    crop(ui)
    delete(ui, 2)
    ui.trigger("New Segment")
    restore(ui)
    assert len(ui.model.segments) == 2
    np.testing.assert_array_equal(ui.labels(), LARGE)


@pytest.mark.parametrize("undone", [False, True])
def test_opened_segments_do_not_inherit_cut_off_parts(ui, undone):
    crop(ui, ((0.0, 0.5), (0.0, 1.0), (0.0, 1.0)))
    crop(ui)
    header = ui.session.volume.header
    other = Segmentation(np.zeros(header.shape, np.uint8), (Segment(1, "Other", "#ffffff"),), header)
    ui.model.replace(other, undoable=True)
    if undone:
        ui.press("Ctrl+Z")
    restore(ui)
    restore(ui)
    np.testing.assert_array_equal(ui.labels(), BOTH * undone)


def test_what_was_deleted_in_a_crop_stays_deleted(ui, tmp_path):
    crop(ui)
    delete(ui, 1)
    delete(ui, 2)
    ui.trigger("Delete All")
    restore(ui)
    for _ in range(2):
        assert not (ui.model.segments or ui.tab.measuring.model.measurements)
        assert ui.view.appearance.settings.crop == WHOLE
        open_kept(ui, tmp_path / "other.npy")
        open_kept(ui, tmp_path / "balls.nrrd")


def test_a_crop_waits_for_the_kept_work(ui, tmp_path, gate, monkeypatch):
    open_kept(ui, tmp_path / "other.npy")
    monkeypatch.setattr(keeper, "volume_fingerprint", gate.before(keeper.volume_fingerprint))
    ui.open(tmp_path / "balls.nrrd")
    ui.view.appearance.change(crop=LEFT_PART)
    ui.press_and_settle("Ctrl+Shift+X")
    gate.open()
    ui.wait_until(ui.tab.cropping.restore.isEnabled)
    np.testing.assert_array_equal(ui.labels(), BOTH[BOX])
    restore(ui)
    np.testing.assert_array_equal(ui.labels(), BOTH)
    assert ui.tab.measuring.model.measurements == WIDTH


def test_a_stroke_made_while_cropping_is_carried_over(ui, gate, monkeypatch):
    monkeypatch.setattr(cropping, "cropped", gate.before(cropping.cropped))
    ui.view.appearance.change(crop=LEFT_PART)
    ui.type("Ctrl+Shift+X", "Shift+W")
    ui.click(LARGE_CENTRE)
    erased = ui.labels()
    gate.open()
    ui.wait_until(ui.tab.cropping.restore.isEnabled)
    assert not erased[LARGE_CENTRE]
    np.testing.assert_array_equal(ui.labels(), erased[BOX])


def test_opening_another_volume_asks_before_a_crops_work_is_lost(ui, tmp_path):
    crop(ui)
    part = ui.session.volume
    ui.window.open_path(tmp_path / "other.npy")
    assert "its segments would be lost" in answer(ui, "Cancel")
    assert ui.session.volume is part
    ui.trigger("Noisy Phantom")
    answer(ui, "Open Anyway")
    assert ui.session.volume.name == "Noisy phantom"


def test_cropping_again_leaves_the_work_on_a_saved_crop_alone(ui, tmp_path):
    crop(ui)
    ui.trigger("Save…")
    ui.dialog(SaveDialog).save.click()
    ui.choose_file(tmp_path / "part.nrrd")
    kept(ui)
    delete(ui, 2)
    open_kept(ui, tmp_path / "balls.nrrd")
    crop(ui)
    restore(ui)
    open_kept(ui, tmp_path / "part.nrrd")
    assert [segment.name for segment in ui.model.segments] == ["Large"]


def test_segments_do_not_outlast_the_grid_of_a_growing_volume(ui):
    grown = Volume.from_array(np.pad(two_balls(), 4, "edge"), spacing=SPACING)
    ui.session.follow(grown, summarise_volume(grown.data, grown.header))
    assert not ui.model.segments and "still growing" in ui.messages()
