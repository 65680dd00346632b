"""Two clips side by side."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolButton

from echolume.app.ultrasound.compare.patients import Match, match_patients
from echolume.formats import Clip
from echolume.formats.identity import DicomIdentity
from echolume.tissue.user_masks import Outline
from support.dicom import dataset, region, save
from support.frames import stack
from support.measuring import Measurer
from support.reference import assert_same_pixels, reference
from support.scanner import FedStream
from support.window import Driver, pixels_of

FIRST, SECOND = stack(6, (101, 150)), stack(4, (80, 120))[:, ::-1]


def write(path, frames, millimetres, patient="1"):
    box = (0, 0, frames.shape[2] - 1, frames.shape[1] - 1)
    data = dataset(frames, PatientID=patient, PatientName=f"Name{patient}", FrameTime=40)
    data.SequenceOfUltrasoundRegions = [region(box, (millimetres / 10,) * 2)]
    return save(data, path)


class Pair:
    def __init__(self, ui):
        self.ui, self.feature = ui, ui.tab.comparing

    @property
    def other(self):
        """A driver for the pane that is not active."""
        driver = Driver(self.ui.window, self.ui.qtbot)
        driver.view, driver.session = self.feature.second.view, self.feature.second.session
        return driver

    def names(self):
        views = (self.ui.view, self.feature.second and self.feature.second.view)
        return tuple(view and view.clip and view.clip.name for view in views)

    def wait_for(self, *names):
        self.ui.wait_until(lambda: self.names() == names or self.ui.error())
        assert not self.ui.error(), self.ui.error()
        self.ui.idle(30)
        self.ui.wait_until(lambda: not self.ui.tab.keeping.keeper.busy)  # It brings a clip's measurements.

    def compare(self, path):
        active = self.names()[0]
        self.feature.compare_with(path)
        self.wait_for(active, path.name)

    def swap(self, how=None):
        names = self.names()
        (how or (lambda: self.ui.press("S")))()
        self.wait_for(*reversed(names))

    def millimetres_per_pixel(self, *spacings):
        views = (self.ui.view, self.other.view)
        return [
            mm * it.clip.shape[1] / it.frame_boxes()[0].width for mm, it in zip(spacings, views, strict=True)
        ]


@pytest.fixture
def pair(classic, tmp_path):
    classic.open(write(tmp_path / "first.dcm", FIRST, 0.2))
    pair = Pair(classic)
    pair.compare(write(tmp_path / "second.dcm", SECOND, 0.5))
    return pair


def test_clips_of_one_name_are_told_apart_unless_the_patient_is_hidden(pair, tmp_path):
    details = {"StudyDate": "20240325", "StudyTime": "140533", "StudyDescription": "<b>Neck"}
    pair.compare(save(dataset(SECOND, **details), tmp_path / "IM1"))
    label = pair.feature.second.name_bar.name
    assert label.text() == "2024-03-25 14:05 · <b>Neck · IM1"
    pair.ui.press("I")
    assert label.text() == "IM1" and "2024" not in label.toolTip()


def left_of(view):
    return view.mapTo(view.window(), QPoint()).x()


def test_both_go_through_the_same_filter_and_display_with_their_own_zoom(pair):
    ui, other = pair.ui, pair.other
    ui.freeze_on(2)
    other.freeze_on(3)
    fitted = other.view.zoom
    ui.press("0")
    assert other.view.zoom == fitted != 1 and ui.view.size() == other.view.size()
    other.view.set_zoom(1)
    assert_same_pixels(ui.shown(), reference(FIRST[2]))
    assert_same_pixels(other.shown(), reference(SECOND[3]))
    assert pair.feature.second.captions.left.text() == "PROCESSED · classic"
    ui.press("2")
    np.testing.assert_array_equal(other.shown(), SECOND[3])
    ui.tab.panel.tone.change(brightness=0.2)
    assert np.abs(other.shown() - np.minimum(SECOND[3] + 51.0, 255)).max() <= 1
    ui.tab.panel.filter.change(iterations=3)
    other.settle()
    ui.tab.panel.filter.change(mask=Outline(((5, 5), (90, 5), (50, 70)), FIRST.shape[1:]))
    ui.wait_until(lambda: other.view.picture.settings.mask == "auto")  # It was drawn on the first clip.

    picture = pixels_of(ui.tab.panes.screenshot())
    np.testing.assert_array_equal(
        picture[-len(ui.framebuffer()) :], np.hstack([ui.framebuffer(), other.framebuffer()])
    )


def test_space_acts_on_both_and_the_other_keys_on_the_active_clip(pair):
    ui, other = pair.ui, pair.other
    assert ui.session.playing and other.session.playing
    QTest.mouseClick(other.view, Qt.MouseButton.LeftButton)
    ui.press("Space")
    assert not ui.session.playing and not other.session.playing
    pair.feature.second.playback_bar.scrubber.setValue(1 if other.session.index != 1 else 2)
    index = other.session.index
    ui.type("Home", "Right", "Right", "Right")
    assert (ui.session.index, other.session.index) == (3, index)
    pair.feature.second.playback_bar.findChildren(QToolButton)[1].click()
    assert other.session.playing and not ui.session.playing
    ui.press("Space")
    assert not ui.session.playing and not other.session.playing
    ui.press("Space")
    assert ui.session.playing and other.session.playing
    ui.window.show_tab("spectrum")
    assert not other.session.playing
    ui.window.show_tab("ultrasound")
    assert other.session.playing


def test_swapping_leaves_each_clip_in_place_and_measures_with_its_own_scale(pair):
    ui, user = pair.ui, Measurer(pair.ui)
    ui.freeze_on(4)
    pair.other.freeze_on(1)
    ui.press("+")
    user.draw("D", (40, 50), (90, 50))
    ui.press("Esc")
    ui.idle(30)
    before = [(left_of(it.view), it.framebuffer()) for it in (ui, pair.other)]
    ui.press("D")
    pair.swap(lambda: QTest.mouseClick(pair.other.view, Qt.MouseButton.LeftButton))
    assert (ui.session.index, pair.other.session.index, ui.session.playing) == (1, 4, False)
    for (left, pixels), now in zip(before, (pair.other, ui), strict=True):
        assert left_of(now.view) == left
        np.testing.assert_array_equal(now.framebuffer(), pixels)
    assert pair.feature.name_bar.name.text() == "second.dcm" and not user.store.measurements
    user.drag((40, 50), (90, 50))
    assert user.store.worksheet.sizes[0].length == pytest.approx(25)
    pair.swap()
    assert user.store.worksheet.sizes[0].length == pytest.approx(10)
    assert left_of(ui.view) < left_of(pair.other.view)


def test_same_scale_holds_through_zooming_resizing_and_calibration(pair):
    ui = pair.ui
    ui.press("Space")
    own = pair.millimetres_per_pixel(0.2, 0.5)
    ui.trigger("Same Scale")
    assert pair.millimetres_per_pixel(0.2, 0.5) == pytest.approx([max(own)] * 2)
    for change in (
        lambda: ui.window.resize(1100, 700),
        lambda: ui.type("+", "+"),
        lambda: ui.scroll(pair.other.view, pair.other.view.rect().center().toPointF(), -1),
        lambda: ui.press("3"),
        lambda: ui.type("1", "F"),
    ):
        change()
        ui.idle(50)
        first, second = pair.millimetres_per_pixel(0.2, 0.5)
        assert first == pytest.approx(second)
    user = Measurer(ui)
    user.draw("K", (20, 50), (120, 50))
    user.type_length("80")
    assert np.ptp(pair.millimetres_per_pixel(0.8, 0.5)) < 1e-6
    pair.swap()
    assert np.ptp(pair.millimetres_per_pixel(0.5, 0.8)) < 1e-6
    assert pair.feature.second.ruler.axes[0].step == pytest.approx(0.8)
    ui.trigger("Same Scale")
    assert ui.view.zoom == ui.view.fitting_zoom


def test_another_patient_and_a_missing_scale_are_said(make_window, tmp_path, cine):
    ui = make_window()
    pair, bar = Pair(ui), ui.tab.comparing.bar
    ui.open(write(tmp_path / "first.dcm", FIRST, 0.2))
    ui.trigger("Compare with…")
    ui.choose_file(write(tmp_path / "other.dcm", SECOND, 0.2, patient="2"))
    ui.refocus()
    pair.wait_for("first.dcm", "other.dcm")
    assert bar.patients.isVisible() and bar.patients.text() == "DIFFERENT PATIENTS"
    assert pair.feature.second.patient.text() == "Name2 · ID 2"
    ui.press("I")
    assert not pair.feature.second.patient.isVisible() and bar.patients.text() == "DIFFERENT PATIENTS"
    ui.open(write(tmp_path / "later.dcm", FIRST, 0.2, patient="2"))
    assert bar.patients.text() == "Same patient"
    ui.trigger("Same Scale")
    pair.compare(cine)
    assert bar.patients.text() == "Not known to be the same patient"
    assert bar.note.text() == "Scales differ: none is known for cine.npy"

    (tmp_path / "bad.dcm").write_bytes(b"nothing")
    pair.feature.compare_with(tmp_path / "bad.dcm")
    ui.wait_until(ui.error)
    assert "bad.dcm" in ui.error() and pair.names() == ("later.dcm", "cine.npy")
    ui.trigger("Close Comparison")
    assert not ui.messages()


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"patient_name": "DOE^JOHN^^"}, Match.SAME),
        ({"patient_name": ""}, Match.SAME),
        ({"patient_name": "Doe^Jane"}, Match.DIFFERENT),
        ({"patient_id": "8"}, Match.DIFFERENT),
        ({"birth_date": "19700102"}, Match.DIFFERENT),
        ({"patient_id": ""}, Match.UNKNOWN),
    ],
)
def test_patients_are_the_same_only_if_nothing_disagrees(details, expected):
    john = {"patient_name": "Doe^John", "patient_id": "7", "birth_date": "19700101"}
    clips = [Clip("", 1, lambda _: FIRST[0], identity=DicomIdentity(**it)) for it in (john, john | details)]
    assert match_patients(*clips) is expected


@pytest.mark.parametrize("number", ["000000", "Anonymized", "UNKNOWN", "---"])
def test_an_id_that_many_patients_get_does_not_make_them_the_same(number):
    clip = Clip("", 1, lambda _: FIRST[0], identity=DicomIdentity(patient_id=number))
    assert match_patients(clip, clip) is Match.UNKNOWN


def test_closing_frees_the_threads_and_the_view(pair):
    ui = pair.ui

    def threads():
        return [it for it in threading.enumerate() if it.name in ("echolume-filter", "echolume-player")]

    pair.swap()
    clip, width = pair.other.session.clip, ui.view.width()
    ui.trigger("Close Comparison")
    ui.wait_until(lambda: len(ui.tab.findChildren(QOpenGLWidget)) == 1 and len(threads()) == 2)
    with pytest.raises(ValueError, match="closed"):
        clip[0]
    assert ui.view.width() > 2 * width and not pair.feature.bar.isVisible()
    ui.freeze_on(1)
    ui.press("0")
    assert_same_pixels(ui.shown(), reference(SECOND[1]))


def test_the_panels_selection_is_compared(make_window, tmp_path, monkeypatch):
    ui = make_window()
    pair = Pair(ui)
    a, b, c = (write(tmp_path / f"{name}.dcm", SECOND, 0.2) for name in "abc")
    for selected, names in (
        ([a, b], ("a.dcm", "b.dcm")),
        ([c], ("a.dcm", "c.dcm")),
        ([b, a], ("a.dcm", "b.dcm")),
    ):
        monkeypatch.setattr(ui.tab.browsing, "selected_files", selected.copy)
        pair.feature.row_action.trigger()
        pair.wait_for(*names)
    monkeypatch.setattr(ui.tab.browsing, "selected_files", [a, b, c].copy)
    pair.feature.row_action.trigger()
    assert ui.error().startswith("Select two clips")


def test_two_cines_fit_a_small_window_with_room_to_scrub(make_window, tmp_path):
    ui = make_window()
    pair = Pair(ui)
    ui.open(write(tmp_path / "first.dcm", FIRST, 0.2))
    pair.compare(write(tmp_path / "other.dcm", SECOND, 0.2, patient="2"))
    ui.window.resize(960, 472)
    ui.idle(100)
    assert ui.window.size().toTuple() == (960, 472) and abs(ui.view.width() - pair.other.view.width()) <= 1
    assert pair.feature.second.playback_bar.scrubber.width() >= 60


def test_kept_measurements_and_calibration_come_with_the_second_clip(make_window, tmp_path):
    ui = make_window()
    ui.open(earlier := write(tmp_path / "earlier.dcm", SECOND, 0.5))
    ui.freeze_on(0)
    user = Measurer(ui)
    user.draw("K", (10, 40), (110, 40))
    user.type_length("80")
    ui.window.quit()
    ui.window.wait_for_threads()
    pair = Pair(make_window())
    pair.ui.open(write(tmp_path / "today.dcm", FIRST, 0.2))
    pair.compare(earlier)
    assert pair.feature.second.ruler.axes[0].step == pytest.approx(0.8)
    assert np.ptp(pair.other.framebuffer(), axis=2).max() > 60  # The caliper has a colour.
    pair.ui.press("L")
    assert np.ptp(pair.other.framebuffer(), axis=2).max() == 0
    pair.ui.press("L")
    pair.ui.tab.keeping.keeper.forget(None, lambda: None)
    assert np.ptp(pair.other.framebuffer(), axis=2).max() == 0
    assert pair.feature.second.ruler.axes[0].step == pytest.approx(0.5)


def test_a_stream_stays_the_active_one(make_window, cine):
    ui = make_window()
    stream = FedStream()
    ui.tab.live.open_stream(stream)
    ui.wait_for_clip(stream.name)
    Pair(ui).compare(cine)
    assert not ui.tab.comparing.swap_action.isEnabled()
