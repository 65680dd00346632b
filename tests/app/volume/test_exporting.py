import csv

import numpy as np
import pytest
import trimesh

from echolume import Volume, read_volume, write_volume
from echolume.app.volume.export.dialog import ExportDialog
from echolume.formats.masks.reading import read_segmentation
from echolume.segmentation.files import write_segmentation
from support.masks import NAMED, two_blocks


@pytest.fixture
def ui(ui, tmp_path, noisy):
    """With two blocks as segments."""
    write_volume(tmp_path / "scan.mha", Volume.from_array(noisy, spacing=(2, 0.5, 0.5)))
    ui.open(tmp_path / "scan.mha")
    assert not ui.tab.exporting.save_surface.isEnabled()
    ui.segments = ui.tab.segmenting.model
    ui.segments.replace(two_blocks(ui.session.volume.header))
    return ui


def save(ui, command, path, **choices):
    ui.trigger(command)
    dialog = ui.dialog(ExportDialog)
    for name, value in choices.items():
        dialog.choices[name].setCurrentIndex(dialog.choices[name].findData(value))
    dialog.save.click()
    offered = ui.choose_file(path)
    ui.wait()
    return offered


def test_a_mask_is_saved_in_the_chosen_format(ui, tmp_path):
    assert save(ui, "Save Segments as Mask…", tmp_path / "a") == "scan_segments.seg.nrrd"
    assert read_segmentation(tmp_path / "a.seg.nrrd").segments == NAMED
    assert save(ui, "Save Segments as Mask…", tmp_path / "b", mask_format=".nii.gz") == "scan_segments.nii.gz"
    np.testing.assert_array_equal(read_volume(tmp_path / "b.nii.gz").data, ui.segments.segmentation.labels)


def test_the_current_or_the_visible_segments_are_saved_as_a_surface(ui, tmp_path):
    ui.segments.change(current=1)
    assert save(ui, "Save Surface…", tmp_path / "a") == "scan_Knot é 超声.stl"
    ui.segments.change(hidden=frozenset({1}))
    save(ui, "Save Surface…", tmp_path / "b", mesh_segments="visible", mesh_format=".ply", mesh_space="RAS")
    current, visible = (trimesh.load_mesh(tmp_path / name) for name in ("a.stl", "b.ply"))
    assert current.is_volume and visible.is_volume
    assert (current.volume, visible.volume) == pytest.approx((52, 12), rel=0.005)
    assert current.center_mass[0] < 0 < visible.center_mass[0]
    ui.segments.change(current=3)
    save(ui, "Save Surface…", tmp_path / "c", mesh_segments="current")
    assert "c.ply: the segment is empty" in ui.error()


def test_the_table_is_of_the_values_on_show(ui, tmp_path):
    ui.press_and_settle("End")
    ui.trigger("Save Segment Statistics…")
    assert ui.choose_file(tmp_path / "a") == "scan_segments.csv"
    ui.settle()
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        first, *others = csv.DictReader(file)
    assert float(first["mean"]) == pytest.approx(ui.values()[ui.segments.segmentation.labels == 1].mean())
    assert (first["volume_ml"], len(others)) == ("0.052", 2) and float(first["smoothing_time"]) > 0


def test_opened_segments_go_on_the_volume_and_can_be_undone(ui, tmp_path):
    volume = ui.session.volume
    write_segmentation(tmp_path / "one.seg.nrrd", ui.segments.snapshot(), labels=[7])
    ui.window.open_path(tmp_path / "one.seg.nrrd")
    ui.wait_until(lambda: "Opened 1 segment" in ui.messages() or ui.session.volume is not volume)
    assert ui.session.volume is volume and ui.segments.segments == NAMED[1:2]
    ui.tab.history.undo()
    assert ui.segments.segments == NAMED
    np.save(tmp_path / "other.npy", np.ones((4, 4, 4), "u1"))
    ui.trigger("Open Segments…")
    ui.choose_file(tmp_path / "other.npy")
    ui.wait()
    assert "is not the volume's" in ui.error() and ui.segments.segments == NAMED
