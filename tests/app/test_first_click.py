"""A tab is made without stalling the window: imported on a thread, and built between events."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import shiboken6
from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QLabel, QTextBrowser

from echolume.app import tab_widget
from echolume.app.garbage import GarbageCollector
from echolume.app.tab_list import TABS, TabEntry
from echolume.errors import BackendError

FIRST_CLICKS = """
import gc, os, sys, threading, time
import shiboken6
from PySide6.QtCore import QObject, Qt
from PySide6.QtTest import QTest
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow

def note_import(event, arguments):
    if event == "import" and threading.current_thread() is threading.main_thread():
        print("imported", arguments[0])

application = create_application()
window = MainWindow(backend="cpu")
window.show()
QTest.qWaitForWindowExposed(window)
application.processEvents()
sys.addaudithook(note_import)
window.ultrasound.details.action.trigger()
bar = window.tabs.tabBar()
for index in range(1, bar.count()):
    QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())
    while window.tabs.current_if_ready is None:
        application.processEvents()
        time.sleep(0.001)
    window.grab()
    QTest.qWait(300)
    print(type(window.tabs.current).__name__)
gc.unfreeze()
for thing in gc.get_objects():
    if issubclass(type(thing), QObject) and shiboken6.isValid(thing) and thing.thread() != window.thread():
        print("made on another thread", type(thing))
sys.stdout.flush()
os._exit(0)
"""


def menu_titles(window):
    return [action.text().replace("&", "") for action in window.menuBar().actions()]


def page_text(window):
    page = window.tabs.currentWidget().currentWidget()
    return page.text() if isinstance(page, QLabel) else None


@pytest.fixture
def ui(make_window):
    return make_window()


def test_a_first_click_imports_nothing_on_the_gui_thread(qapp):
    command = [sys.executable, "-c", FIRST_CLICKS]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.stdout.splitlines() == ["VolumeTab", "SpectrumTab", "OmpTab"], run.stderr


def test_a_tab_says_that_it_is_loading_and_the_user_can_leave_it(ui, held_import):
    window = ui.window
    ui.trigger("Spectrum Tab")
    ui.type("Esc")
    assert page_text(window) == "Loading the Spectrum tab…"
    assert menu_titles(window) == ["File", "View", "Help"]
    assert not ui.tab.status.isVisible() and window.tabs.existing == [ui.tab]
    ui.trigger("Ultrasound Tab")
    held_import.open()
    ui.wait_until(lambda: len(window.tabs.existing) == 2)
    assert ui.tab.isVisible() and "Playback" in menu_titles(window)
    ui.trigger("Spectrum Tab")
    assert window.tabs.existing[1].isVisible() and "Nuclides" in menu_titles(window)


def test_the_keys_asked_for_while_a_tab_loads_are_listed_once_it_is_ready(ui, held_import):
    ui.trigger("Spectrum Tab")
    ui.trigger("Keyboard and Mouse")
    assert ui.window.tabs.existing == [ui.tab]
    held_import.open()
    ui.wait_until(lambda: ui.window.findChild(QTextBrowser))
    assert "Next Peak" in ui.window.findChild(QTextBrowser).toPlainText()


def test_a_file_opened_while_the_tab_loads_goes_to_it(ui, held_import, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("echolume.app.volume.tab.VolumeTab.open_path", lambda _, path: opened.append(path))
    np.save(tmp_path / "cube.npy", np.arange(512.0).reshape(8, 8, 8))
    ui.trigger("Volume Tab")
    ui.window.open_path(tmp_path / "cube.npy")
    held_import.open()
    ui.wait_until(lambda: opened)
    assert opened == [tmp_path / "cube.npy"] and ui.window.tabs.current_name == "volume"


@pytest.mark.parametrize("name", list(TABS)[1:])
def test_events_are_handled_between_steps_and_the_window_can_close_there(ui, name):
    tabs = ui.window.tabs
    seen = []

    def close_once_begun():
        if tabs.currentWidget().count() > 1 and not seen:
            seen.append(tabs.current_if_ready)
            ui.window.close()

    timer = QTimer(ui.window, interval=1, timeout=close_once_begun)
    timer.start()
    tabs.switch_to(name, seen.append)
    ui.wait_until(lambda: seen)
    ui.idle(20)
    assert seen == [None] and not ui.window.isVisible()


def test_a_tab_that_cannot_be_made_says_why_and_is_tried_again(ui, monkeypatch):
    def refuse(preferences):
        raise BackendError("a library is missing")

    with monkeypatch.context() as patch, ui.qtbot.capture_exceptions() as errors:
        patch.setattr(tab_widget, "refuse", refuse, raising=False)
        patch.setitem(TABS, "volume", TabEntry("Volume", "echolume.app.tab_widget:refuse"))
        ui.trigger("Volume Tab")
        ui.wait_until(lambda: errors)
    assert "library is missing" in page_text(ui.window)
    ui.trigger("Ultrasound Tab")
    ui.trigger("Volume Tab")
    ui.wait_until(lambda: "Smoothing" in menu_titles(ui.window))


def test_without_opengl_a_volume_tab_made_in_steps_says_so(ui, monkeypatch):
    monkeypatch.setattr("echolume.app.widgets.gl_surface._has_opengl", lambda: False)
    ui.trigger("Volume Tab")
    tabs = ui.window.tabs
    ui.wait_until(lambda: tabs.current_if_ready and "without the 3D view" in tabs.current.banner.text)


def test_old_objects_are_left_out_of_collections_and_new_cycles_are_not(qtbot):
    class Node:
        pass

    was_enabled = gc.isenabled()
    owner = QObject()
    GarbageCollector(owner)
    try:
        old = [Node() for _ in range(50_000)]
        qtbot.waitUntil(lambda: len(gc.get_objects()) < len(old))
        cycles = [Node() for _ in range(2000)]
        for node in cycles:
            node.me = node
        gone = weakref.ref(cycles[0])
        del cycles
        qtbot.waitUntil(lambda: gone() is None)
        assert not gc.isenabled()
    finally:
        shiboken6.delete(owner)
        gc.unfreeze()
        if was_enabled:
            gc.enable()
