"""The slice views, by their pixels."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest

from echolume import write_volume
from echolume.formats.volume import Volume

Button, Key = Qt.MouseButton, Qt.KeyboardModifier
SPACING = (1.0, 1.5, 3.0)  # Along R, A and S.


def open_array(ui, folder, data, affine, name="volume.nii"):
    write_volume(folder / name, Volume.from_array(data, affine=affine))
    ui.open(folder / name)


@pytest.fixture
def ramp(ui, tmp_path):
    """Every voxel has a value of its own: 1000 k + 30 j + i."""
    data = np.tensordot((1000, 30, 1), np.indices((9, 20, 25)), 1).astype(np.int16)
    open_array(ui, tmp_path, data, np.diag([*SPACING, 1]))
    ui.press("F7")
    ui.idle(20)
    return data


def box_of(pixels, grey):
    """The centre and size of the solid patch of one grey."""
    match = (pixels == grey).all(axis=2)
    columns, rows = (np.flatnonzero(match.sum(axis=axis) > 8) for axis in (0, 1))
    return np.array([columns.mean(), rows.mean()]), np.array([len(columns), len(rows)])


def test_a_marked_body_looks_the_same_however_it_is_stored(ui, tmp_path):
    body = np.full((37, 21, 11), 50, np.uint8)  # Indexed along R, A and S.
    body[27:33, 14:18, 5] = body[27:33, 10, 8:10] = body[18, 14:18, 8:10] = 250  # Right, front and top.
    ui.press("F7")
    first = None
    for order, signs in (
        ((0, 1, 2), (1, 1, 1)),
        ((0, 1, 2), (-1, 1, 1)),
        ((1, 2, 0), (-1, -1, 1)),
        ((2, 1, 0), (1, -1, -1)),
        ((0, 2, 1), (-1, -1, -1)),
    ):
        stored = body.transpose(order)[tuple(slice(None, None, sign) for sign in signs)].T
        affine = np.eye(4)
        affine[:3, :3] = np.diag(SPACING)[:, order] * signs
        open_array(ui, tmp_path, stored, affine, f"{order}{signs}.nii")
        ui.slices.change(crosshair=False)
        ui.slices.set_window(127.5, 255)
        ui.idle(20)
        found = []
        for view in ui.tab.grid.slices:
            (centre, size), pixels = box_of(ui.pixels(view), 250), ui.pixels(view)
            assert (centre < 0.4 * np.array(pixels.shape[1::-1])).all()  # R or A is left; A or S is up.
            assert abs(size[0] - size[1]) <= 2  # Each mark is 6 mm square.
            found.append([*centre, *size])
        first = first or found
        np.testing.assert_allclose(found, first, atol=1)


def test_a_tilted_slice_is_drawn_sheared(ui, tmp_path):
    data = np.zeros((11, 41, 9), np.uint8)
    data[5] = 200
    open_array(ui, tmp_path, data, [[1, 0, 0, 0], [0, 0.96, 0, 0], [0, 0.28, 1, 0], [0, 0, 0, 1]])
    ui.press("H")
    ui.slices.set_window(127.5, 255)
    rows, columns = np.nonzero((ui.pixels(ui.sagittal) == 200).all(axis=2))
    assert np.polyfit(columns, rows, 1)[0] == pytest.approx(0.28 / 0.96, abs=0.01)  # The front is higher.


def test_pixels_are_the_voxels_through_the_window(ui, ramp):
    ui.press("H")
    ui.type_number(ui.tab.panel.window_controls.span, "510")
    ui.type_number(ui.tab.panel.window_controls.level, "4300,5")
    assert ui.tab.panel.window_controls.preset.box.currentIndex() == -1
    voxels = [(4, j, i) for j in range(3, 17) for i in range(3, 22)]
    expected = [int(np.clip((ramp[voxel] - 4300.5) / 2 + 128, 0, 255)) for voxel in voxels]
    assert ui.greys(ui.axial, voxels) == expected
    ui.tab.panel.window_controls.preset.box.setCurrentText("Full range")
    assert ui.slices.width == ramp.max()
    assert ui.greys(ui.sagittal, [(2, 5, 12)]) == [round(int(ramp[2, 5, 12]) * 255 / ramp.max())]


def test_a_click_moves_the_other_views_and_the_readout(ui, ramp):
    before = ui.pixels(ui.coronal)
    ui.drag_on(ui.axial, ui.point_of(ui.axial, (4, 9, 9)), ui.point_of(ui.axial, (4, 15, 3)))
    assert ui.slices.cursor == (4, 15, 3)
    assert (ui.pixels(ui.coronal) != before).mean() > 0.2
    readout = ui.tab.captions.readout
    assert readout.text() == "i 3  j 15  k 4  ·  R 3.00  A 22.50  S 12.00 mm  ·  original 4453"
    ui.mouse(ui.sagittal, QEvent.Type.MouseMove, ui.point_of(ui.sagittal, (7, 1, 3)), Button.NoButton)
    assert readout.text().endswith("original 7033") and ui.slices.cursor == (4, 15, 3)
    ui.drag_on(ui.axial, QPointF(200, 200), QPointF(-500, -500))
    assert ui.slices.cursor == (4, 19, 24)
    ui.view.picked.emit(1, 2, 3)
    assert readout.text().endswith("original 1063")


def test_the_wheel_and_the_keys_page(ui, ramp):
    ui.press("Up")
    assert ui.slices.cursor == (5, 10, 12)
    for _ in range(4):
        ui.wheel(ui.coronal, QPointF(50, 50), -0.5)
    assert ui.slices.cursor == (5, 8, 12)
    ui.press("PgUp")
    ui.press("PgUp")
    ui.press("Down")
    assert ui.slices.cursor == (5, 18, 12)
    ui.tab.panel.window_controls.level.box.setFocus()
    level = ui.slices.level
    ui.press("Up")
    assert ui.slices.cursor == (5, 18, 12) and ui.slices.level > level


def test_zoom_pan_and_window_by_mouse(ui, ramp):
    view, voxel, other = ui.axial, (4, 8, 9), (4, 8, 10)
    start, pitch = ui.point_of(view, voxel), (ui.point_of(view, voxel) - ui.point_of(view, other)).x()
    ui.wheel(view, start, 2, Key.ControlModifier)
    assert (ui.point_of(view, voxel) - start).manhattanLength() <= 1
    assert (ui.point_of(view, voxel) - ui.point_of(view, other)).x() == pytest.approx(pitch * 1.25**2)
    ui.drag_on(view, start, start + QPointF(30, -20), keys=Key.ShiftModifier)
    assert (ui.point_of(view, voxel) - start - QPointF(30, -20)).manhattanLength() <= 2
    ui.press("F")
    assert ui.point_of(view, voxel) == start
    level, width, (grey,) = ui.slices.level, ui.slices.width, ui.greys(view, [voxel])
    ui.drag_on(view, start, start + QPointF(-150, 30), Button.RightButton)
    assert (ui.slices.level, ui.slices.width) == pytest.approx((level + width / 10, width / 2), abs=1)
    assert ui.greys(view, [voxel])[0] < grey - 30
    assert ui.tab.panel.window_controls.span.box.value() == ui.slices.width and ui.slices.cursor == (
        4,
        10,
        12,
    )


def test_the_scale_bar_is_as_long_as_it_says(ui, ramp):
    ui.slices.set_window(1e5, 1)
    per_mm = (ui.point_of(ui.axial, (4, 0, 0)) - ui.point_of(ui.axial, (4, 0, 1))).x()
    assert 5 <= ui.axial.width() / 4 / per_mm < 10
    assert (ui.pixels(ui.axial)[-7] == (0xC3, 0xCB, 0xD4)).all(axis=1).sum() == pytest.approx(
        5 * per_mm, abs=1
    )


def test_a_reduced_slice_is_averaged(ui, tmp_path):
    open_array(ui, tmp_path, (np.indices((2, 1500, 1500)).sum(axis=0) % 2 * 200).astype(np.uint8), np.eye(4))
    ui.press("H")
    ui.slices.set_window(127.5, 255)
    assert ui.greys(ui.axial, [(1, j, 700) for j in range(400, 1100, 9)]) == pytest.approx([100] * 78, abs=8)


def test_layouts_fill_the_grid_and_are_remembered(ui, ramp, make_tab, noisy_file):
    def shown(ui):
        ui.idle(20)
        views = [view for view in (ui.view, *ui.tab.grid.slices) if view.isVisible()]
        area = sum(view.width() * view.height() for view in views)
        assert area == pytest.approx(ui.tab.grid.width() * ui.tab.grid.height(), rel=0.01)
        return views

    assert shown(ui) == [ui.axial, ui.coronal, ui.sagittal]
    ui.press("F5")
    assert len(shown(ui)) == 4 and ui.pixels_3d().max() > 100
    QTest.mouseClick(ui.coronal, Button.LeftButton)
    QTest.mouseDClick(ui.coronal, Button.LeftButton)
    assert shown(ui) == [ui.coronal]
    ui.press("F8")
    assert len(shown(ui)) == 4
    for key in ("F6", "4", "C"):
        ui.press(key)
    assert shown(ui) == [ui.view]
    ui.window.close()
    again = make_tab()
    again.open(noisy_file)
    assert shown(again) == [again.view] and again.view.comparison == "split" and again.tab.pages.isHidden()
