"""Ray shaders are compiled off the GUI thread, and software OpenGL's large textures allocated there."""

import threading

import numpy as np
import pytest
from OpenGL import GL

from echolume import compiling
from echolume.app.volume.raycast import renderer
from echolume.app.volume.raycast.view import RaycastView
from echolume.gl_interop.raycaster import Raycaster
from echolume.gl_interop.texture import is_software
from support.raycasting import shown_rig

CUBE = np.random.default_rng(0).random((9, 10, 11))


def on_gui_thread():
    return threading.current_thread() is threading.main_thread()


@pytest.fixture
def any_rig(themed, qtbot, monkeypatch):
    monkeypatch.setattr(renderer, "_compiled", set())
    return shown_rig(RaycastView(), qtbot, (120, 90))


@pytest.fixture
def rig(any_rig, monkeypatch):
    any_rig.view.makeCurrent()
    if not is_software():
        pytest.skip("needs software OpenGL")
    monkeypatch.setattr(renderer, "_LARGE_BYTES", 2 * CUBE.size)
    return any_rig


def test_the_texture_is_allocated_on_a_thread(rig, monkeypatch):
    allocations = []
    allocate = GL.glTexStorage3D
    monkeypatch.setattr(
        GL,
        "glTexStorage3D",
        lambda *given: (allocations.append((given[3:], on_gui_thread())), allocate(*given)),
    )
    rig.load(CUBE)
    assert rig.frame().any()
    assert [gui for size, gui in allocations if size == CUBE.shape[::-1]] == [False]


@pytest.mark.usefixtures("backend")  # So that it runs on a card too.
def test_a_shader_is_first_run_on_a_thread_even_if_the_mode_changes_meanwhile(
    any_rig, monkeypatch, gate, qtbot
):
    first_runs = {}
    trace = Raycaster.trace

    def note(raycaster, target, region, volume, rays):
        trace(raycaster, target, region, volume, rays)
        first_runs.setdefault(rays.macros["MODE"], on_gui_thread())

    monkeypatch.setattr(Raycaster, "trace", gate.before(note))
    any_rig.load(CUBE)
    qtbot.waitUntil(gate.reached.is_set)
    qtbot.waitUntil(compiling.notice_is_due)
    any_rig.view.appearance.change(mode="maximum")
    gate.open()
    assert any_rig.frame().any()
    assert list(first_runs.values()) == [False, False]


def test_the_picture_is_the_same_if_the_thread_fails(rig, monkeypatch):
    rig.load(CUBE)
    expected = rig.frame()
    rig.view.release_gl()
    rig.view.makeCurrent()
    rig.view.initializeGL()
    renderer._compiled.clear()
    generate = GL.glGenTextures
    monkeypatch.setattr(GL, "glGenTextures", lambda count: generate(count) if on_gui_thread() else 1 / 0)
    np.testing.assert_array_equal(rig.frame(), expected)


def test_events_are_handled_meanwhile_and_closing_waits_for_the_thread(rig, monkeypatch, qtbot):
    begun, resumed = threading.Event(), threading.Event()
    allocate = GL.glTexStorage3D
    monkeypatch.setattr(
        GL, "glTexStorage3D", lambda *given: (begun.set(), resumed.wait(60), allocate(*given))
    )
    rig.load(CUBE)
    qtbot.waitUntil(begun.is_set)
    assert not rig.view.settled
    resumed.set()
    rig.view.release_gl()
    assert "echolume-opengl" not in [thread.name for thread in threading.enumerate()]
    assert rig.view.smoothed.textures.codes.shape == ()


def test_a_draft_is_traced_without_the_blending_that_qt_enables(rig, monkeypatch):
    blended = []
    finish = Raycaster.finish
    rig.load(CUBE)
    rig.frame()
    monkeypatch.setattr(
        Raycaster, "finish", lambda self: (blended.append(GL.glIsEnabled(GL.GL_BLEND)), finish(self))
    )
    rig.view.redraw()
    rig.view.grabFramebuffer()
    assert blended and not any(blended)
