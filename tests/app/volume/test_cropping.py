"""The crop box on the slices, and cropping the data."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from echolume import write_volume
from echolume.formats.segmentation import Segment, Segmentation
from echolume.formats.volume import Volume
from echolume.segmentation.patches import patches_adding
from echolume.volume_view.measurements import VolumeMeasurement

AFFINE = np.array([[0, -1.5, 0, 7], [1, 0, 0.3, -3], [0, 0, 2, 1], [0, 0, 0, 1]])
DATA = np.random.default_rng(1).integers(150, 250, (10, 20, 30), np.uint8)
CROP = ((6 / 30, 21 / 30), (0.0, 15 / 20), (2 / 10, 1.0))
BOX = np.s_[2:, :15, 6:21]


@pytest.fixture
def ui(ui, tmp_path):
    write_volume(tmp_path / "whole.nrrd", Volume.from_array(DATA, affine=AFFINE))
    ui.open(tmp_path / "whole.nrrd")
    ui.type("F7", "H")
    ui.slices.set_window(127.5, 255)
    ui.idle(20)
    return ui


def test_dragging_the_box_dims_just_what_it_leaves_out(ui):
    ui.type("Q", "Shift+X")  # The box puts Seed away.
    for start, end in (((5, 9.5, -0.5), (5, 9.5, 5.6)), ((5, 19.5, 17.5), (5, 14.4, 17.5))):
        ui.drag_on(ui.axial, *(QPointF(ui.point_of(ui.axial, each)) for each in (start, end)))
    assert ui.view.appearance.settings.crop == ((6 / 30, 1), (0, 15 / 20), (0, 1))
    assert ui.slices.cursor == (5, 10, 15)
    kept, dimmed = [(5, 3, 6), (5, 14, 26)], [(5, 3, 5), (5, 15, 26)]
    assert ui.greys(ui.axial, kept) == [DATA[voxel] for voxel in kept]
    assert max(ui.greys(ui.axial, dimmed)) < 120
    ui.press("Shift+X")
    assert ui.greys(ui.axial, dimmed) == [DATA[voxel] for voxel in dimmed]


def test_cropped_data_and_its_work_keep_their_place_and_can_be_restored(ui):
    labels = np.zeros(DATA.shape, np.uint8)
    labels[1:5, 3:9, 4:12] = 1
    segments, measuring = ui.tab.segmenting.model, ui.tab.measuring.model
    segments.replace(Segmentation(labels.copy(), (Segment(1, "Cyst", "#e6b45a"),), ui.session.volume.header))
    distance = VolumeMeasurement("D1", ((3.0, 4.0, 7.0), (3.0, 8.5, 11.0)))
    measuring.replace([distance])
    ui.view.appearance.change(crop=CROP)
    ui.press_and_settle("Ctrl+Shift+X")
    part = ui.session.volume
    assert np.array_equal(part.data, DATA[BOX])
    np.testing.assert_allclose(part.affine @ (1, 2, 3, 1), AFFINE @ (7, 2, 5, 1))
    assert np.array_equal(segments.segmentation.labels, labels[BOX])
    assert measuring.measurements[0].points == ((1, 4, 1), (1, 8.5, 5))
    assert (ui.slices.cursor, ui.slices.level) == ((3, 10, 9), 127.5)

    labels[8, 1, 7] = segments.begin("Paint", 1)
    voxel = np.s_[6:7, 1:2, 1:2]
    segments.apply(patches_adding(segments.segmentation.labels, 1, voxel, np.ones((1, 1, 1), bool)))
    segments.commit_edit()
    ui.trigger("Restore What Was Cropped")
    ui.settle()
    assert np.array_equal(ui.session.volume.data, DATA)
    assert np.array_equal(segments.segmentation.labels, labels)
    assert measuring.measurements == (distance,)
    assert not ui.tab.cropping.restore.isEnabled()
