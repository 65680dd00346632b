"""Doppler tools, angles, annotations, M-modes and curves, in the window."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtTest import QTest
from pytest import approx

from echolume import SpeckleSettings
from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure import over_time
from echolume.app.ultrasound.measure.dialogs import WordsDialog
from echolume.app.ultrasound.measure.drawing import ANNOTATION, PLAIN
from echolume.app.ultrasound.measure.painting import paint_measurements
from echolume.app.ultrasound.measure.tools import Tool
from echolume.formats import Clip
from support import doppler
from support.dicom import dataset, region, save
from support.measuring import Measurer
from support.window import pixels_of

TIMES = np.arange(41) / 20


@pytest.fixture
def app(make_window):
    return make_window(preset="classic")


@pytest.fixture
def user(app, tmp_path):
    app.open(doppler.save_duplex(tmp_path / "duplex.dcm"))
    return Measurer(app)


@pytest.fixture
def wall(app, tmp_path):
    """A cine of a bright row that sinks by 20 mm/s."""
    rows = 250 * np.exp(-((np.arange(120) - 20 - 40 * TIMES[:, None]) ** 2) / 8)
    frames = np.repeat(rows[..., None], 160, axis=2).astype(np.uint8)
    regions = [region((0, 0, 159, 119), (0.05, 0.05))]
    app.open(save(dataset(frames, FrameTime=50, SequenceOfUltrasoundRegions=regions), tmp_path / "wall.dcm"))
    app.freeze_on(0)
    return Measurer(app)


def size(user):
    return user.store.worksheet.sizes[-1]


def write(user, words, key=Qt.Key.Key_Return):
    box = user.app.dialog(WordsDialog).words
    QTest.keyClicks(box, words)
    QTest.keyClick(box, key)
    user.back_to_window()


def result_of(user):
    user.app.wait_until(lambda: user.feature.over_time.view is not None)
    return user.feature.over_time.view


def test_a_point_and_a_distance_on_a_spectrum(user):
    user.draw("X", (280, 220))
    user.draw("D", (240, 360), (280, 220))
    assert user.rows() == [("X1", "90.0 cm/s", "1"), ("D2", "0.160 s, 70.0 cm/s", "1")]
    assert "Slope 440 cm/s²" in user.page.details.text() and "Doppler region 2" in user.page.scale.text()
    user.drag((260, 290), (260, 190))
    assert user.sizes()[1].endswith(" px") and "leaves the trace" in user.page.scale.text()
    user.app.press("Ctrl+Z")
    assert user.sizes()[1] == "0.160 s, 70.0 cm/s"


def test_a_missing_baseline_is_explained(app, tmp_path):
    app.open(doppler.save_duplex(tmp_path / "duplex.dcm", ReferencePixelY0=None))
    user = Measurer(app)
    user.draw("X", (280, 220))
    assert user.sizes() == ["–"] and "where the baseline is" in user.page.scale.text()


@pytest.mark.parametrize("order", [1, -1])
def test_a_traced_envelope_forgives_a_shaky_hand_and_a_step_back(user, order):
    edge = doppler.envelope()[::order]
    edge[1:-1, 0] += np.random.default_rng(0).uniform(-2, 2, len(edge) - 2)
    slip = [(edge[100, 0] + order * step, 330) for step in (25, 50)]
    user.draw("V", *edge[:101], *slip, *edge[100:])
    found = size(user)
    assert (found.peak_velocity, found.end_diastolic_velocity) == approx((doppler.PEAK, doppler.END), abs=0.5)
    assert found.vti == approx(doppler.VTI, rel=0.03) and not found.note
    assert len(user.store.current.shape.points) < 60
    assert "Resistive index 0.77" in user.page.details.text()


def test_an_envelope_by_clicks_is_edited_and_undone(user):
    user.app.press("V")
    user.click((100, 400), (150, 240), (300, 360))
    user.app.press("Return")
    assert size(user).vti == approx(0.2 * 40 + 0.6 * 50)
    user.double_click((225, 300))
    user.drag((225, 300), (225, 360))
    assert size(user).vti == approx(0.2 * 40 + 0.3 * 50 + 0.3 * 20)
    user.app.press("Ctrl+Z")
    user.app.press("Ctrl+Z")
    assert len(user.store.current.shape.points) == 3


def test_an_angle_by_clicks_or_with_a_dragged_arm(user):
    user.app.press("A")
    user.click((320, 150), (220, 150), (320, 50))
    user.draw("A", (420, 40), (420, 120))
    user.click((360, 120))
    assert user.sizes() == ["45.0°", "90.0°"]


@pytest.mark.parametrize(
    ("key", "clicks", "kind"), [("X", 1, "point"), ("R", 2, "arrow"), ("A", 3, "angle"), ("V", 4, "envelope")]
)
def test_the_tools_work_by_keyboard(user, key, clicks, kind):
    user.app.press(key)
    for _ in range(clicks):
        user.app.type("Right", "Down", "Return")
    if kind == "envelope":
        user.app.type("Return")
    shape = user.store.current.shape
    assert (shape.kind, len(shape.points), user.store.previewing) == (kind, clicks, False)
    user.app.type("Shift+Right")
    assert user.store.current.shape.points[0][0] == approx(shape.points[0][0] + 1)


def test_words_are_plain_text_and_can_be_changed(user):
    user.draw("T", (100, 100))
    write(user, "dropped", Qt.Key.Key_Escape)
    assert not user.rows()
    user.draw("T", (100, 100))
    write(user, "<b>ICA</b> & 1")
    assert user.rows() == [("T1", "<b>ICA</b> & 1", "1")]
    user.double_click((100, 100))
    write(user, "ECA")
    assert user.sizes() == ["ECA"]
    user.app.press("Ctrl+Z")
    user.draw("R", (500, 60), (420, 100))
    user.app.press("Shift+F2")
    write(user, "plaque")
    assert [each.text for each in user.store.measurements] == ["<b>ICA</b> & 1", "plaque"]


def test_only_the_chosen_measurements_are_painted(user):
    user.draw("D", (240, 360), (440, 360))
    user.draw("R", (100, 50), (200, 50))

    def colours(indices):
        image = QImage(640, 480, QImage.Format.Format_RGB888)
        image.fill(0)
        with QPainter(image) as painter:
            frame = QRectF(image.rect())
            paint_measurements(painter, Placement(frame, frame, 480, 640), user.store.worksheet, indices)
        pixels = pixels_of(image)
        return [tuple(pixels[row, column, :3]) for column, row in ((340, 360), (150, 50))]

    assert colours([0]) == [PLAIN.getRgb()[:3], (0, 0, 0)]
    assert colours([1]) == [(0, 0, 0), ANNOTATION.getRgb()[:3]]


def test_a_still_has_no_m_mode(user):
    user.draw("D", (250, 50), (250, 150))
    assert not user.feature.tools[Tool.M_MODE].isEnabled()
    assert not any(action.isEnabled() for action in user.feature.over_time.actions)


def test_an_m_mode_is_shown_measured_and_left(wall):
    app = wall.app
    app.freeze_on(7)
    wall.draw("W", (80, 110), (80, 10))
    view = result_of(wall)
    assert (view.image.image.argmax(axis=0) == 10 + 40 * TIMES).all()
    assert np.ravel(view.plot.viewRange()) == approx([-0.025, 2.025, -0.25, 50.25])
    app.tab.panel.filter.set_settings(SpeckleSettings.from_preset("balanced"))  # It has a mask.
    view.command.click()
    app.wait_for_clip("wall M-mode 80,10 to 80,110")
    wall.back_to_window()
    assert wall.feature.over_time.view is None and not wall.rows()
    wall.draw("D", (0, 10), (40, 90))
    assert wall.sizes() == ["2.00 s, 40.0 mm"] and "Slope 20.0 mm/s" in wall.page.details.text()
    assert not wall.page.readout.isVisible()  # A profile would be against seconds and millimetres at once.
    app.wait_until(lambda: app.tab.status.summary.text().startswith("41 × 101"))
    assert app.tab.status.summary.text().endswith("calibrated trace")
    assert wall.feature.over_time.back.isEnabled()
    wall.feature.over_time.back.trigger()
    app.wait_for_clip("wall.dcm")
    app.wait_until(wall.rows)
    assert not app.session.playing and app.view.picture.frame.index == 7
    assert wall.sizes() == ["50.0 mm"] and not wall.feature.over_time.back.isEnabled()
    assert not app.messages("error")


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("neck.igs.mha", "neck"),
        ("1.2.840.77", "1.2.840.77"),
        ("igtl://10.0.0.5:18944", "igtl_10.0.0.5_18944"),
    ],
)
def test_an_export_is_named_after_the_whole_clip(app, tmp_path, name, stem):
    app.tab.open_clip(name, lambda: Clip(name, 1, lambda _: doppler.frame()[:48, :64]))
    app.wait_for_clip(name)
    user = Measurer(app)
    user.draw("D", (10, 10), (40, 30))
    user.feature.export.trigger()
    assert app.choose_file(tmp_path / "table.csv") == f"{stem}_measurements.csv"
    app.wait_until((tmp_path / "table.csv").exists)


def test_a_curve_is_plotted_and_exported(wall, tmp_path):
    wall.box(10, 50, 60, 70)
    wall.feature.over_time.show_curve.trigger()
    view = result_of(wall)
    seconds, greys = view.lines[0].getOriginalDataset()
    assert seconds == approx(TIMES)
    assert greys == approx([frame[50:70, 10:60].mean() for frame in wall.app.tab.session.clip])
    view.command.click()
    wall.app.choose_file(tmp_path / "curve.csv")
    wall.app.wait_until((tmp_path / "curve.csv").exists)
    with (tmp_path / "curve.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [float(row["mean_before"]) for row in csv.DictReader(file)] == approx(greys)


@pytest.mark.parametrize("way", ["cancel", "open another"])
def test_an_abandoned_m_mode_is_never_shown(wall, gate, monkeypatch, cine, way):
    monkeypatch.setattr(over_time, "m_mode", gate.before(over_time.m_mode))
    feature = wall.feature.over_time
    wall.draw("W", (80, 10), (80, 110))
    wall.app.wait_until(gate.reached.is_set)
    assert "M-mode" in feature.saver.banner.text
    if way == "cancel":
        feature.saver.banner.button.click()
    else:
        wall.app.open(cine)
    gate.open()
    wall.app.wait_until(lambda: not feature.worker.busy)
    assert feature.view is None and not feature.saver.banner.isVisible()
