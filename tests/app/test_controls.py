"""Playback and the filter's controls."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from echolume import Despeckler, read_clip
from support.reference import assert_same_pixels, reference


def test_the_doppler_cine_plays_despeckled_by_its_own_clock(app, sample, backend):
    path, drawn = sample("echo_doppler_cine_palette_rle"), []
    # The first frame is shown once before the clock starts.
    app.view.drawn.connect(lambda picture: drawn.append(picture.frame) if picture.frame.tick else None)
    app.open(path)
    app.wait_until(lambda: drawn and drawn[-1].tick >= drawn[0].tick + 15)
    assert all(frame.index == frame.tick % 10 for frame in drawn)
    missing = drawn[-1].tick - len(drawn)
    assert missing - (drawn[0].tick - 1) <= app.session.statistics.dropped <= missing
    # How late a frame is depends on the machine. None may be early.
    assert drawn[-1].arrived - drawn[0].arrived > 0.076 * (drawn[-1].tick - drawn[0].tick - 4)
    app.press("Space")
    app.settle()
    app.press("0")
    with read_clip(path) as clip:
        expected = list(Despeckler(backend=backend).filter_clip(clip))[app.session.index]
    np.testing.assert_array_equal(app.shown(), expected)


def test_the_status_bar_reports_playback(app, cine, backend):
    app.open(cine)
    status = app.tab.status
    app.wait_until(lambda: status.fields["rate"].text()[:1] in list("123456789"))
    assert status.fields["device"].text().startswith("CPU") == (backend == "cpu")
    assert status.fields["route"].text() in ("Host upload", "Host upload (no interop)", "CUDA–OpenGL interop")
    assert float(status.fields["filter_time"].text().split()[1]) > 0
    assert status.fields["dropped"].text().endswith(" dropped")
    assert status.summary.text() == "150 × 101 grey uint8 · uncalibrated · no timing, played at 25 fps"


def test_freeze_step_scrub_and_play(frozen, frames):
    assert frozen.tab.captions.state.text() == "FROZEN"
    for key, index in (("Right", 1), ("Right", 2), ("End", 5), ("Right", 0), ("Left", 5), ("Home", 0)):
        frozen.press(key)
        frozen.settle()
        assert_same_pixels(frozen.shown(), reference(frames[index]))
        assert frozen.tab.playback_bar.position.text() == f"{index + 1} / 6"
    frozen.tab.playback_bar.scrubber.setValue(4)
    frozen.settle()
    assert_same_pixels(frozen.shown(), reference(frames[4]))
    frozen.press("Space")
    assert frozen.tab.captions.state.text() == ""
    frozen.wait_until(lambda: frozen.view.picture.frame.tick > 6)
    frozen.press("Space")
    frozen.settle()
    held = frozen.view.picture.frame.index
    frozen.idle(150)
    assert frozen.view.picture.frame.index == held


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("iterations", "50", 50),
        ("step", "6.5", 6.5),
        ("threshold", "2,5", 2.5),
        ("window", "50", 31),
        ("threshold", "12", 12),
        ("window", "8", 9),
        ("blend", "60", 0.6),
    ],
)
def test_a_typed_number_acts_on_the_frozen_frame(frozen, frames, name, typed, value):
    control = frozen.tab.panel.controls[name]
    frozen.type_number(control, typed)
    frozen.settle()
    assert_same_pixels(frozen.shown(), reference(frames[0], **{name: value}))
    assert frozen.tab.captions.left.text() == "PROCESSED · custom · no mask"
    assert frozen.tab.panel.preset.box.currentIndex() == -1
    assert control.toolTip() and control.box.suffix()
    assert frozen.view.hasFocus()


def test_sliders_act_and_keep_the_arrow_keys_when_focused(frozen, frames):
    controls = frozen.tab.panel.controls
    controls["window"].slider.setFocus()
    frozen.press("Right")
    controls["threshold"].slider.setValue(controls["threshold"].slider.maximum())
    frozen.settle()
    assert (controls["window"].box.value(), controls["threshold"].box.value()) == (7, 40)
    assert_same_pixels(frozen.shown(), reference(frames[0], window=7, threshold=40))


def test_a_click_on_the_scrubber_goes_straight_there(frozen):
    scrubber = frozen.tab.playback_bar.scrubber
    QTest.mouseClick(scrubber, Qt.MouseButton.LeftButton, pos=QPoint(int(scrubber.width() * 0.8), 9))
    frozen.settle()
    assert frozen.view.picture.frame.index == 4
    assert not scrubber.isSliderDown()
    QTest.mousePress(scrubber, Qt.MouseButton.LeftButton, pos=QPoint(8, 9))
    QTest.mouseMove(scrubber, QPoint(int(scrubber.width() * 0.4), 9))
    frozen.settle()
    assert frozen.view.picture.frame.index == 2
    QTest.mouseRelease(scrubber, Qt.MouseButton.LeftButton)


def test_a_number_box_leaves_letters_and_space_to_the_window(frozen, frames):
    box = frozen.tab.panel.controls["step"].box
    box.setFocus()
    QTest.keyPress(box, Qt.Key.Key_O)
    np.testing.assert_array_equal(frozen.shown(), frames[0])
    QTest.keyRelease(box, Qt.Key.Key_O)
    assert frozen.tab.captions.left.text().startswith("PROCESSED")
    frozen.press("Space")
    assert frozen.session.playing
    box.selectAll()
    QTest.keyClicks(box, "9")
    frozen.press("Esc")
    assert frozen.view.hasFocus()
    assert frozen.tab.panel.filter.settings.step == 1.5


def test_the_wheel_changes_no_unfocused_setting(frozen):
    model, controls = frozen.tab.panel.filter, frozen.tab.panel.controls
    before = model.settings
    for widget in (controls["step"].box, controls["step"].slider, controls["diffusivity"].box):
        frozen.scroll(widget, QPointF(5, 5), -1)
    assert model.settings == before


def test_choices_and_presets(frozen, frames):
    panel = frozen.tab.panel
    panel.controls["diffusivity"].box.setCurrentText("Weickert")
    QTest.keyClick(panel.controls["smoothing"].box, Qt.Key.Key_Down)
    frozen.settle()
    assert_same_pixels(frozen.shown(), reference(frames[0], diffusivity="weickert", smoothing="gaussian"))
    panel.preset.box.setCurrentText("Classic")
    frozen.settle()
    assert_same_pixels(frozen.shown(), reference(frames[0]))
    assert panel.controls["blend"].box.value() == 0
    assert frozen.tab.captions.left.text() == "PROCESSED · classic"
