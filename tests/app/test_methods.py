"""The steered method in the window, and the way between it and the gradient method."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from echolume import SpeckleSettings
from echolume.app.ultrasound.speed_notices import PREPARING
from echolume.formats import Clip
from echolume.speckle.engine import Engine
from support.desks import said
from support.measuring import Measurer
from support.outputs import filtered
from support.scanner import FedStream


def advanced_controls(panel):
    return [name for name, control in panel.forms[2].controls.items() if control.isVisible()]


def test_the_heart_cine_plays_with_natural(make_window, sample, backend):
    from OpenGL import GL

    app, path = make_window(backend, preset=None), sample("echo_cine_ybr422_jpeg.dcm")
    expected = filtered(path, "natural", backend)
    app.window.start(path)
    app.wait_for_clip(path.name)
    app.press("0")
    seen = set()

    def has_played():
        index = app.view.picture.frame.index
        np.testing.assert_array_equal(
            np.broadcast_to(np.atleast_3d(app.shown()), expected[0].shape), expected[index]
        )
        seen.add(index)
        return len(seen) >= 5

    while not has_played():
        app.wait_until(lambda: app.view.picture.frame.index not in seen)
    assert app.session.playing and app.tab.captions.left.text() == "PROCESSED · natural"
    assert (expected[app.view.picture.frame.index] != app.view.picture.frame.pixels).mean() > 0.05
    app.view.makeCurrent()
    assert app.view.through_interop == (backend == "cuda" and b"NVIDIA" in GL.glGetString(GL.GL_VENDOR))


def test_natural_and_clean_come_first_and_every_preset_is_explained(make_window):
    box = make_window().tab.panel.preset.box
    assert [box.itemText(row) for row in range(2)] == ["Natural", "Clean"]
    assert len({box.itemData(row, Qt.ItemDataRole.ToolTipRole) for row in range(box.count())} - {None}) == 7


def test_only_the_controls_with_an_effect_are_shown_and_sharpen_acts(frozen, cine, backend):
    panel, width = frozen.tab.panel, frozen.tab.panel.width()
    assert {"threshold", "sharpen"} < set(advanced_controls(panel))
    panel.preset.box.setCurrentText("Clean")
    assert advanced_controls(panel) == ["blend", "sharpen", "scale"]
    assert panel.method.isVisible() and panel.method.box.currentText() == "Steered"
    frozen.type_number(panel.controls["sharpen"], "150")
    frozen.settle()
    settings = SpeckleSettings.from_preset("clean", sharpen=1.5)
    np.testing.assert_array_equal(frozen.shown(), filtered(cine, settings, backend)[0])
    assert panel.width() == width


def test_each_method_starts_from_its_preset_for_reading_and_keeps_its_own_settings(make_window):
    panel = make_window(preset=None).tab.panel
    panel.filter.change(persistence=0.5, mask="off", blend=0.9)
    steered = panel.filter.settings
    panel.method.box.setCurrentText("Gradient")
    assert panel.filter.settings == SpeckleSettings.from_preset("balanced", persistence=0.5, mask="off")
    panel.filter.change(threshold=9, strength=1.2)
    gradient = panel.filter.settings
    panel.method.box.setCurrentText("Steered")
    assert panel.filter.settings == steered.changed(strength=1.2)
    panel.method.box.setCurrentText("Gradient")
    assert panel.filter.settings == gradient


@pytest.fixture
def compile_slowly(gate, monkeypatch):
    return lambda: monkeypatch.setattr(Engine, "submit", gate.before(Engine.submit))


def test_the_earlier_picture_stays_until_a_new_method_has_run(frozen, gate, compile_slowly):
    frozen.tab.banner.show_error("An earlier failure.")
    compile_slowly()
    frozen.tab.panel.preset.box.setCurrentText("Natural")
    frozen.wait_until(gate.reached.is_set)
    assert frozen.tab.captions.left.text() == "PROCESSED · classic"  # That is still what is shown.
    gate.open()
    frozen.settle()
    assert frozen.tab.captions.left.text() == "PROCESSED · natural"
    assert said(frozen.window) == "An earlier failure."


def test_nothing_is_measured_on_the_clip_before_while_the_next_is_awaited(frozen, gate, compile_slowly):
    user = Measurer(frozen)
    corners = [user.on_screen(point).toTuple() for point in ((20, 20), (60, 40))]
    compile_slowly()
    frozen.tab.panel.preset.box.setCurrentText("Natural")
    frozen.tab.open_clip("next", lambda: Clip("next", 1, lambda _: np.zeros((48, 64), np.uint8)))
    frozen.wait_until(lambda: frozen.tab.status.summary.text().startswith("64 × 48"))
    assert frozen.view.clip is None and not frozen.tab.playback_bar.position.text()
    frozen.press("D")
    frozen.drag(*corners)
    assert not user.store.measurements
    gate.open()


def test_the_wait_for_a_streams_first_picture_is_announced(make_window, gate, compile_slowly):
    app = make_window(preset=None)
    compile_slowly()
    app.tab.live.open_stream(FedStream())
    app.wait_until(lambda: said(app.window, "busy") == PREPARING)
    gate.open()
    app.wait_until(lambda: app.view.picture)
    assert app.view.picture.settings.method == "steered" and not said(app.window)
