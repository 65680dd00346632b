"""Drawing, editing and calibrating in the window."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from echolume.app.ultrasound.measure.dialogs import LengthDialog
from echolume.app.ultrasound.measure.drawing import SELECTED
from support.dicom import dataset, region, save
from support.measuring import Measurer


@pytest.fixture
def app(make_window):
    return make_window()


@pytest.fixture
def user(frozen):
    return Measurer(frozen)


def points(user, index=0):
    return np.round(user.store.measurements[index].shape.points, 6).tolist()


@pytest.mark.parametrize(
    ("name", "line", "size", "scale"),
    [
        ("ob_palette_rle.dcm", [(459, 290), (498, 301)], "10.6 mm", "DICOM region 1"),
        ("echo_mono_jpegll.dcm", [(629, 319), (689, 435)], "33.3 mm", "DICOM region 1"),
        ("thyroid_ybrfull_rle.dcm", [(100, 99), (200, 99)], "9.54 mm", "DICOM region 2"),
        ("echo_cine_ybr422_jpeg.dcm", [(100, 100), (140, 130)], "50 px", "stale"),
        ("convex_bk.igs.mha", [(100, 100), (140, 130)], "50 px", "no scale"),
    ],
)
def test_known_answers(app, sample, name, line, size, scale):
    app.open(sample(name))
    user = Measurer(app)
    user.draw("D", *line)
    assert user.sizes() == [size]
    assert scale in user.page.scale.text() and user.page.scale.isVisible()


def test_each_shape_in_pixels_that_are_not_square(app, tmp_path):
    regions = [region((0, 0, 99, 59), (0.01, 0.02)), region((0, 60, 99, 99), (0.004, 0.8), (4, 7), layout=3)]
    data = dataset(np.zeros((1, 100, 100), np.uint8), SequenceOfUltrasoundRegions=regions)
    app.open(save(data, tmp_path / "duplex.dcm"))
    user = Measurer(app)
    user.draw("D", (5, 5), (35, 25))
    user.box(70, 2, 90, 12)
    user.draw("D", (10, 65), (50, 95))
    user.draw("E", (40, 20), (70, 40))
    user.drag(user.store.current.shape.handles[2], (55 - 8, 30 + 3))
    assert user.sizes() == ["5.0 mm", "4.0 mm²", "0.160 s, 24.0 cm/s", "8 mm²"]
    assert user.page.details.text() == "Area 8 mm²\nAxes 5.0 × 2.0 mm\nCircumference 11.5 mm"


def test_the_ways_to_draw(user):
    user.app.press("D")
    user.click((10, 10))
    user.hover((10, 30))
    assert user.sizes() == ["20 px"]
    user.click((400, 10))  # Beyond the frame.
    for close in (lambda: user.click((60, 20), (20, 20)), lambda: user.double_click((60, 20))):
        user.app.press("P")
        user.click((20, 20), (20, 50), (90, 90))
        user.app.press("Backspace")
        close()
    user.draw("P", (70, 40), (100, 40), (100, 70), (70, 70), (71, 42))
    user.app.press("P")
    user.click((110, 20), (140, 50), (140, 20), (110, 50))
    user.app.press("Return")
    assert user.sizes() == ["140 px", "600 px²", "600 px²", "880 px²", "crosses itself"]
    assert not any(action.isChecked() for action in user.feature.tools.values())


def test_escape_backs_out_a_step_at_a_time(user):
    user.draw("D", (10, 10), (50, 10))
    user.drag((50, 10), (90, 10), release=False)
    assert user.sizes() == ["80 px"]
    user.app.press("Esc")
    user.mouse(QEvent.Type.MouseButtonRelease, (90, 10))
    user.app.press("P")
    user.click((20, 40), (60, 40), (60, 80))
    user.app.press("Esc")
    assert user.sizes() == ["40 px"] and user.feature.layer.drawer.tool
    user.app.press("Esc")
    assert user.store.current and not user.feature.layer.drawer.tool
    user.app.press("Esc")
    assert user.store.current is None and not user.page.measurement_list.selectedItems()


def test_every_change_is_undone_and_redone(user):
    def rename():
        user.app.press("F2")
        editor = user.page.measurement_list.findChild(QLineEdit)
        QTest.keyClicks(editor, "<b>Deep</b>")
        QTest.keyClick(editor, Qt.Key.Key_Return)
        user.app.wait_until(lambda: user.rows()[0][0] == "<b>Deep</b>")

    def nudge():
        for key in (".", "Shift+Right", "Shift+Right", "Shift+Up"):
            user.app.press(key)

    history = [()]
    for change, outcome in (
        (lambda: user.draw("D", (10, 10), (70, 10)), [[10, 10], [70, 10]]),
        (lambda: user.drag((71, 11), (71, 31)), [[10, 10], [70, 30]]),
        (lambda: user.drag((40, 20), (45, 60)), [[15, 50], [75, 70]]),
        (nudge, [[17, 49], [75, 70]]),
        (rename, [[17, 49], [75, 70]]),
        (lambda: user.box(90, 10, 140, 40), [[17, 49], [75, 70]]),
        (lambda: user.choose_background("P2"), [[17, 49], [75, 70]]),
        (lambda: user.app.press("Delete"), [[17, 49], [75, 70]]),
    ):
        change()
        assert points(user) == outcome and user.store.measurements != history[-1]
        history.append(user.store.measurements)
    assert user.app.session.index == 0
    for key, states in (("Ctrl+Z", history[-2::-1]), ("Ctrl+Shift+Z", history[1:])):
        for state in states:
            user.app.press(key)
            assert user.store.measurements == state and len(user.rows()) == len(state)


def test_a_polygon_gains_and_loses_corners_and_moves_by_its_inside(user):
    user.box(20, 20, 80, 60)
    user.double_click((49.5, 19.5))
    user.drag((49.5, 19.5), (49.5, 9.5))
    assert user.sizes() == ["2700 px²"]
    user.double_click((19.5, 59.5))
    assert user.sizes() == ["1500 px²"]
    user.drag((60, 30), (70, 35))
    assert points(user) == [[29.5, 24.5], [59.5, 14.5], [89.5, 24.5], [89.5, 64.5]]


def test_with_no_tool_the_view_still_pans_and_splits(user):
    view = user.app.view
    user.box(40, 20, 110, 80)
    drawn = points(user)
    user.app.press("4")
    middle = (view.width() / 2, view.height() / 2)
    user.app.drag(middle, (middle[0] + 100, middle[1]))
    assert view.split > 0.55
    before = user.on_screen((0, 0))
    user.app.drag((20, 20), (50, 30))
    assert user.on_screen((0, 0)) - before == QPointF(30, 10)
    assert points(user) == drawn


@pytest.mark.parametrize("grey", [0, 255])
def test_calipers_stay_on_the_anatomy_in_both_panes(app, tmp_path, grey):
    Image.new("L", (150, 100), grey).save(tmp_path / "flat.png")
    app.open(tmp_path / "flat.png")
    user, bare = Measurer(app), app.framebuffer()
    user.draw("D", (60, 40), (90, 55))
    app.press("L")
    assert user.feature.layer.is_blank() and (app.framebuffer() == bare).all()
    app.press("L")
    for key in "3+":
        app.press(key)
    app.drag((5, 5), (22, 34))
    screen, ratio = app.framebuffer(), app.view.devicePixelRatioF()
    for user.pane in (0, 1):
        x, y = (round(length * ratio) for length in user.on_screen((60, 40)).toTuple())
        across_the_arm = screen[y - round(4 * ratio), x - 4 : x + 4].tolist()
        assert list(SELECTED.getRgb()[:3]) in across_the_arm
        assert min(max(pixel) for pixel in across_the_arm) < 60
    user.drag((90, 55), (90, 40))
    assert user.sizes() == ["30 px"]


def test_frames_do_not_repaint_the_layer(user, monkeypatch):
    layer, paints = user.feature.layer, []
    assert layer.is_blank()
    user.draw("E", (20, 20), (60, 60))
    user.app.press("Space")
    user.app.framebuffer()
    monkeypatch.setattr(layer, "paint", lambda *_: paints.append(1))
    tick = user.app.view.picture.frame.tick
    user.app.wait_until(lambda: user.app.view.picture.frame.tick > tick + 8)
    assert not paints


def test_a_measurement_remembers_its_frame(user):
    def outline_pixels():
        return (user.app.framebuffer()[..., 0] > user.app.framebuffer()[..., 2]).sum()

    user.app.freeze_on(3)
    user.draw("E", (20, 20), (90, 80))
    solid = outline_pixels()
    user.app.freeze_on(1)
    assert user.rows()[0][2] == "4" and outline_pixels() < 0.9 * solid
    user.feature.go_to_frame.trigger()
    user.app.settle()
    assert user.app.session.index == 3 and outline_pixels() == solid


def test_calibration_by_hand(app, tmp_path):
    app.open(save(dataset(np.zeros((1, 90, 120), np.uint8), PixelAspectRatio=[4, 3]), tmp_path / "tall.dcm"))
    user = Measurer(app)
    user.box(60, 10, 70, 40)
    user.draw("K", (10, 10), (40, 40))
    user.type_length("12,5")
    calibrated = ["25 mm² (hand)", "12.5 mm (hand)"]
    assert user.sizes() == calibrated and "by hand" in user.page.scale.text()
    app.press("Ctrl+Z")
    assert user.sizes() == ["300 px²"]
    app.press("Ctrl+Shift+Z")
    user.drag((40, 40), (10, 10))  # A line of no length cannot calibrate.
    assert user.sizes() == calibrated
    user.feature.remove_calibration.trigger()
    assert user.sizes() == ["300 px²", "42 px"]
    user.feature.set_length.trigger()
    user.type_length("25")
    assert user.sizes()[0] == "100 mm² (hand)"


def test_a_calibration_that_is_cancelled_or_impossible_leaves_nothing(user):
    user.draw("K", (10, 10), (40, 40))
    dialog = user.app.dialog(LengthDialog)
    dialog.activateWindow()
    user.app.wait_until(lambda: QApplication.focusWidget() is dialog.length)
    user.app.press("Esc")
    user.back_to_window()
    assert not user.rows()
    user.draw("K", (10, 10), (40, 40))
    user.type_length("0")
    user.app.wait_until(user.app.error)
    assert "above 0" in user.app.error() and not user.rows()
