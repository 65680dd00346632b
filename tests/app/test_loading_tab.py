"""What a user may do while a tab is still loading."""

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent

from echolume.app import main_window, tab_widget
from echolume.app.tab import Tab
from echolume.app.tab_list import TABS, TabEntry
from echolume.errors import InputError


@pytest.fixture
def ui(make_window):
    return make_window()


def test_several_dropped_files_do_not_wait_for_the_tab(ui, held_import, tmp_path):
    ui.trigger("Spectrum Tab")
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(tmp_path / name) for name in "ab"])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    ui.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, *keys))
    tabs = ui.window.tabs
    assert tabs.current_if_ready is None
    held_import.open()
    ui.wait_until(lambda: tabs.current_if_ready and "one file at a time" in tabs.current.banner.text)


def test_a_failure_to_open_is_shown_on_the_tab_once_it_has_loaded(ui, held_import, tmp_path, monkeypatch):
    def refuse(path):
        raise InputError("it is unreadable")

    monkeypatch.setattr(main_window, "tabs_for", refuse)
    ui.window.open_path(tmp_path / "a")
    ui.window.tabs.switch_to("spectrum")
    tabs = ui.window.tabs
    ui.wait_until(lambda: not ui.tab.banner.busy)
    assert tabs.current_if_ready is None
    held_import.open()
    ui.wait_until(lambda: tabs.current_if_ready and "unreadable" in tabs.current.banner.text)


def test_a_file_that_another_has_replaced_is_no_longer_said_to_be_opening(ui, gate, tmp_path, monkeypatch):
    monkeypatch.setattr(main_window, "tabs_for", gate.before(main_window.tabs_for))
    ui.window.open_path(tmp_path / "a")
    assert ui.tab.banner.busy
    spectrum = ui.window.show_tab("spectrum")
    ui.window.open_path(tmp_path / "b")
    assert spectrum.banner.busy and not ui.tab.banner.busy


def test_a_tab_that_fails_half_way_is_removed(ui, monkeypatch):
    class Broken(Tab):
        def build(self, backend):
            QTimer(self, interval=1).start()
            yield
            raise MemoryError

    monkeypatch.setattr(tab_widget, "Broken", Broken, raising=False)
    monkeypatch.setitem(TABS, "omp", TabEntry("OMP", "echolume.app.tab_widget:Broken"))
    with ui.qtbot.capture_exceptions() as errors:
        ui.window.tabs.switch_to("omp")
        ui.wait_until(lambda: errors)
    ui.wait_until(lambda: ui.window.tabs.currentWidget().count() == 1)
