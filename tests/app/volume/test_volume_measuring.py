"""Distances and angles on the slices, against the geometry of the file."""

import csv
import math

import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest

from echolume import write_volume
from echolume.app.volume.raycast.overlay import label_pixels
from echolume.app.widgets import calipers
from echolume.formats.volume import Volume
from echolume.volume_view.measurements import VolumeMeasurement

# Unequal voxels, and slices that are tilted by 30 degrees.
AFFINE = np.array([[0.5, 0, 0, 7], [0, 0.8, 2 * 0.5, -3], [0, 0, 2 * math.sqrt(0.75), 1], [0, 0, 0, 1]])


def world(voxel):
    return (AFFINE @ (*voxel[::-1], 1))[:3]


@pytest.fixture
def ui(ui, tmp_path):
    data = np.random.default_rng(0).integers(0, 100, (12, 30, 48), np.uint8)
    write_volume(tmp_path / "tilted.nrrd", Volume.from_array(data, affine=AFFINE))
    ui.open(tmp_path / "tilted.nrrd")
    ui.press("F7")
    ui.idle(20)
    ui.model, ui.list = ui.tab.measuring.model, ui.tab.measuring.page.measurement_list
    return ui


def click(ui, view, voxel):
    ui.drag_on(view, ui.point_of(view, voxel), ui.point_of(view, voxel))


def listed(ui):
    return [
        (item.text(0), item.text(1)) for item in map(ui.list.topLevelItem, range(ui.list.topLevelItemCount()))
    ]


def has_colour(ui, view, colour):
    return (ui.pixels(view) == colour.getRgb()[:3]).all(axis=2).any()


def test_measurements_are_drawn_in_3d_and_their_labels_do_not_cover_each_other(ui):
    ui.press("F6")
    ui.view.appearance.change(crop=((0, 0.03), (0, 0.04), (0, 0.1)))  # So that little is behind them.
    line = VolumeMeasurement("D1", ((6, 15, 5), (6, 15, 40)))

    def lit(*measurements):
        ui.model.replace(measurements)
        return np.count_nonzero(
            np.abs(ui.pixels_3d() - np.array(calipers.PLAIN.getRgb()[:3])).max(axis=2) < 60
        )

    none, one, two = lit(), lit(line), lit(line, line)
    label = np.abs(label_pixels("17.5 mm", calipers.PLAIN.name(), 1.0)[..., 3]) > 235
    assert one > none + 100 and two > one + label.sum() / 2


def test_the_crop_box_dims_no_measurement(ui):
    ui.model.replace([VolumeMeasurement("D1", ((6, 15, 30), (6, 15, 40)))])
    ui.view.appearance.change(crop=((0, 0.2), (0, 1), (0, 1)))
    assert has_colour(ui, ui.axial, calipers.PLAIN)


def test_a_distance_in_each_plane_is_that_in_the_world(ui):
    for view, start, end in (
        (ui.axial, (6, 4, 5), (6, 20, 41)),
        (ui.coronal, (1, 15, 5), (10, 15, 30)),
        (ui.sagittal, (1, 25, 24), (10, 3, 24)),
    ):
        ui.press("D")
        ui.drag_on(view, ui.point_of(view, start), ui.point_of(view, end))
        length = math.dist(world(start), world(end))
        assert listed(ui)[-1][1] == f"{length:.1f} mm"
        measured = ui.tab.measuring.model.measurements[-1].value(ui.tab.session.volume.header)
        assert measured == pytest.approx(length, abs=1e-3)
        assert has_colour(ui, view, calipers.SELECTED)
    assert [name for name, _ in listed(ui)] == ["D1", "D2", "D3"]
    assert ui.slices.cursor == (6, 15, 24)


def test_an_angle_across_slices_shows_only_where_it_has_a_point(ui):
    points = (6, 4, 5), (6, 20, 20), (9, 8, 40)
    ui.press("A")
    for point in points:
        ui.slices.set_cursor((point[0], 15, 24))
        click(ui, ui.axial, point)
    a, b, c = (math.dist(world(points[m]), world(points[n])) for m, n in ((0, 1), (1, 2), (0, 2)))
    assert listed(ui) == [("A1", f"{math.degrees(math.acos((a * a + b * b - c * c) / (2 * a * b))):.1f}°")]
    assert has_colour(ui, ui.axial, calipers.SELECTED)
    ui.press("Down")
    assert not has_colour(ui, ui.axial, calipers.SELECTED)
    ui.press("N")
    assert ui.slices.cursor == points[0] and has_colour(ui, ui.axial, calipers.SELECTED)
    ui.press("L")
    assert not has_colour(ui, ui.axial, calipers.SELECTED)


def test_the_keyboard_alone_measures_and_escape_cancels(ui):
    ui.type("D", "Return", "Esc")
    assert ui.slices.tool and not ui.model.shown
    ui.type("Return", "Up", "Up", "Up", "Return")
    assert listed(ui) == [("D1", "6.0 mm")]
    ui.type("A", "Esc")
    assert ui.slices.tool is None


def test_edits_are_undone_and_exported_as_text(ui, tmp_path):
    ui.press("D")
    click(ui, ui.axial, (6, 10, 4))
    click(ui, ui.axial, (6, 10, 14))
    ui.drag_on(ui.axial, ui.point_of(ui.axial, (6, 10, 14)), ui.point_of(ui.axial, (6, 10, 900)))
    assert listed(ui) in ([("D1", "21.7 mm")], [("D1", "21.8 mm")])  # It stops at the volume's side.
    ui.press("F2")
    QTest.keyClicks(ui.window.focusWidget(), "=<b>cyst")
    QTest.keyClick(ui.window.focusWidget(), Qt.Key.Key_Return)
    ui.wait_until(lambda: listed(ui)[0][0] == "=<b>cyst")
    ui.press("Ctrl+E")
    ui.choose_file(tmp_path / "table.csv")
    ui.settle()
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    assert (row["name"], row["unit"], float(row["i1"]), float(row["k2"])) == ("'=<b>cyst", "mm", 4, 6)
    assert float(row["value"]) == pytest.approx(21.75, abs=1e-3)
    ui.tab.setFocus()
    ui.press("Delete")
    assert not listed(ui)
    ui.type("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert listed(ui) == [("D1", "5.0 mm")]


def test_an_uncalibrated_volume_is_measured_in_voxels_and_starts_empty(ui, noisy_file):
    ui.press("D")
    ui.drag_on(ui.axial, ui.point_of(ui.axial, (6, 1, 1)), ui.point_of(ui.axial, (6, 4, 5)))
    ui.press("D")
    ui.mouse(ui.axial, QEvent.Type.MouseButtonPress, ui.point_of(ui.axial, (6, 9, 9)))
    ui.open(noisy_file)
    ui.mouse(ui.axial, QEvent.Type.MouseButtonRelease, ui.point_of(ui.axial, (12, 20, 20)))
    assert not ui.model.shown and not ui.tab.history.canUndo()
    ui.press("D")
    ui.drag_on(ui.axial, ui.point_of(ui.axial, (12, 1, 1)), ui.point_of(ui.axial, (12, 4, 5)))
    assert listed(ui) == [("D1", "5.0 voxels")]
