"""The 3D view's panel and commands."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QColorDialog, QHBoxLayout, QMenu, QWidget

from echolume.app.volume.actions import ViewCommands
from echolume.app.volume.raycast.panel import AppearancePanel
from echolume.app.volume.raycast.view import RaycastView
from support.raycasting import shown_rig

LEFT, Key = Qt.MouseButton.LeftButton, Qt.Key
DISTANCE = np.linalg.norm(np.indices((32, 32, 32)) - 15.5, axis=0)
CT = np.interp(DISTANCE, (5, 7, 12, 14), (1000, 40, 40, -1000))


@pytest.fixture
def rig(themed, qtbot):
    window, view = QWidget(), RaycastView()
    panel, layout = AppearancePanel(view), QHBoxLayout(window)
    panel.setFixedSize(300, 640)
    view.setFixedHeight(120)
    layout.addWidget(view)
    layout.addWidget(panel)
    window.resize(460, 660)
    rig = shown_rig(view, qtbot, (120, 120))
    rig.window, rig.panel, rig.commands = window, panel, ViewCommands(window, view)
    assert not panel.isEnabled()
    assert not rig.commands.reset.isEnabled()
    rig.load(CT, np.diag([-1, 1, 1]), modality="CT", oriented=True)
    rig.look_from("anterior")
    rig.settle()
    return rig


def points(rig):
    return rig.view.appearance.settings.transfer.points


def covered(rig):
    return rig.frame().max(axis=-1) > 10


def type_into(box, text):
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Key.Key_Return)


def drag(widget, start, end):
    QTest.mousePress(widget, LEFT, pos=start)
    QTest.mouseMove(widget, end)
    QTest.mouseRelease(widget, LEFT, pos=end)


def test_presets_modes_and_levels_change_the_picture(rig):
    panel, bone = rig.panel, covered(rig).sum()
    assert panel.preset.box.currentText() == "CT bone"
    panel.preset.box.setCurrentText("CT skin")
    assert covered(rig).sum() / bone == pytest.approx((13.3 / 6.6) ** 2, rel=0.15)
    rig.commands.modes["isosurface"].trigger()
    assert panel.mode.box.currentText() == "Isosurface"
    assert panel.pages.level.box.text() == "-500 HU"
    type_into(panel.pages.level.box, "520")
    assert covered(rig).sum() == pytest.approx(np.pi * (60 * 6 / (16 * np.sqrt(3))) ** 2, rel=0.05)
    assert panel.preset.box.currentIndex() == -1
    panel.mode.box.setCurrentText("Maximum intensity")
    assert rig.commands.modes["maximum"].isChecked()
    type_into(panel.pages.black.box, "0")
    type_into(panel.pages.white.box, "2000")
    assert abs(rig.frame().max() - 127.5) <= 1


def test_points_are_dragged_added_coloured_and_deleted_with_the_mouse(rig):
    editor, count = rig.panel.pages.editor, len(points(rig))
    drag(editor, editor.position_of(*points(rig)[0][:2]).toPoint(), editor.position_of(-600, 0.25).toPoint())
    assert points(rig)[0].value == pytest.approx(-600, abs=10)
    assert points(rig)[0].opacity == pytest.approx(0.25, abs=0.02)
    drag(editor, editor.position_of(*points(rig)[1][:2]).toPoint(), QPoint(-50, -50))
    assert points(rig)[1][:2] == (points(rig)[0].value, 1)

    position = editor.position_of(-200, 0.04).toPoint()
    QTest.mouseDClick(editor, LEFT, pos=position)
    assert (len(points(rig)), editor.selected) == (count + 1, 2)
    before = points(rig)
    QTest.mouseDClick(editor, LEFT, pos=position)
    dialog = editor.findChild(QColorDialog)
    dialog.setCurrentColor(QColor("lime"))
    assert points(rig)[2].colour == (0, 1, 0)
    dialog.reject()
    assert points(rig) == before
    QTest.mouseClick(editor, Qt.MouseButton.RightButton, pos=position)
    assert points(rig) == before[:2] + before[3:]


def test_the_whole_function_shifts_and_stretches(rig):
    editor, before = rig.panel.pages.editor, np.array([point.value for point in points(rig)])
    start = editor.position_of(-600, 0.02).toPoint()
    drag(editor, start, start + QPoint(-20, -80))
    after = np.array([point.value for point in points(rig)])
    np.testing.assert_allclose(np.diff(after), 2 * np.diff(before))
    assert (after - before)[[0, -1]].mean() == pytest.approx(-20 / editor.area.width() * np.ptp(editor.axis))
    type_into(rig.panel.pages.centre.box, "100")
    assert points(rig)[0].value + points(rig)[-1].value == pytest.approx(200)


def test_the_keyboard_does_all_that_the_mouse_does(rig):
    pages, before = rig.panel.pages, points(rig)
    for key in (Key.Key_PageDown, Key.Key_Insert):
        QTest.keyClick(pages.editor, key)
    assert pages.value.text() == f"{(before[1].value + before[2].value) / 2:g} HU"
    type_into(pages.value, "300,5")
    type_into(pages.opacity, "2")
    assert points(rig)[2][:2] == (300.5, 0.02)
    for key in (Key.Key_Right, Key.Key_Up):
        QTest.keyClick(pages.editor, key)
    assert points(rig)[2].value > 301
    assert points(rig)[2].opacity > 0.021
    QTest.keyClick(pages.editor, Key.Key_Delete)
    assert points(rig) == before
    for _ in before:
        QTest.keyClick(pages.editor, Key.Key_Delete)
    assert len(points(rig)) == 2


def test_cropping_and_clipping_remove_the_sides_that_they_name(rig):
    crop_controls, whole = rig.panel.crop_controls, covered(rig)
    middle = whole.shape[1] // 2
    assert crop_controls.crops[0].accessibleName() == "Crop from R to L"
    crop_controls.crops[0].setValue((16, 32))  # The patient's right is on the left of the screen.
    assert not covered(rig)[:, :middle].any()
    np.testing.assert_array_equal(covered(rig)[:, middle + 1 :], whole[:, middle + 1 :])
    crop_controls.uncrop.click()
    assert crop_controls.crops[0].value() == (0, 32)

    rig.commands.views["superior"].trigger()
    crop_controls.plane.box.setCurrentText("Axial")
    rig.commands.views["anterior"].trigger()
    assert covered(rig)[60:].any()
    assert not covered(rig)[:60].any()
    crop_controls.flip.click()
    assert covered(rig)[:60].any()
    assert not covered(rig)[60:].any()
    crop_controls.position.setValue(0)
    np.testing.assert_array_equal(covered(rig), whole)
    crop_controls.position.setValue(crop_controls.position.maximum())
    assert not covered(rig).any()


def test_the_panel_fits_and_follows_another_volume(rig):
    rig.panel.crop_controls.plane.box.setCurrentText("Oblique")
    rig.panel.lighting_expander.click()
    rig.settle()
    assert rig.panel.widget().minimumSizeHint().width() <= 290
    rig.load(1e-6 * (DISTANCE < 9))
    assert rig.panel.preset.box.currentText() == "Automatic"
    assert rig.panel.crop_controls.plane.box.currentText() == "Off"
    assert rig.panel.pages.level.box.value() == pytest.approx(5e-7, rel=0.05)
    menu = QMenu()
    rig.commands.fill_menu(menu)
    assert rig.commands.views["left"].text() == "From −X"
    rig.commands.perspective.trigger()
    assert rig.view.camera.settings.perspective


def test_a_hidden_panel_makes_its_controls_once_it_is_shown(rig):
    rig.panel.hide()
    rig.load(CT / 1000)
    rig.view.appearance.change(level=0.25)
    assert rig.panel.pages is None
    rig.panel.show()
    assert rig.panel.pages.level.box.value() == 0.25
