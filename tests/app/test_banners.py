"""Banners float over the view, and what they say about a file goes with that file."""

import pkgutil
import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton

from echolume.app.widgets.banner import Banner
from echolume.batch.export import Saved
from echolume.errors import InputError
from echolume.formats import Clip
from support.desks import DESKS, said
from support.tour import controls_of
from support.window import pixels_of

LONG = "A message that is too long for one line of a small window. " * 3


@pytest.fixture(params=DESKS)
def desk(request, make_window, qtbot):
    return DESKS[request.param](make_window(tab=request.param).window, qtbot)


def place(widget):
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def test_banners_neither_move_the_view_nor_cover_a_control(desk, tmp_path):
    desk.open(desk.write(tmp_path / "first", 1))
    tab, view = desk.tab, desk.tab.focusProxy()
    desk.ui.idle(50)
    before, bare = place(view), pixels_of(desk.window.grab().toImage())
    controls = list(controls_of(tab))
    tab.banner.show_error(LONG)
    tab.saver.banner.show_notice("Saved.")
    desk.ui.idle(50)
    assert place(view) == before
    covered = place(tab.banner).united(place(tab.saver.banner))
    assert before.contains(covered) and not place(tab.banner).intersects(place(tab.saver.banner))
    captions = [tab.captions] if hasattr(tab, "captions") else []
    assert not [it for it in (*controls, *captions) if place(it).intersects(covered)]
    assert tab.banner.label.height() >= tab.banner.label.heightForWidth(tab.banner.label.width())
    corner = place(tab.banner).topLeft() + QPoint(3, 3)
    spot = (round(corner.y() * view.devicePixelRatioF()), round(corner.x() * view.devicePixelRatioF()))
    assert pixels_of(desk.window.grab().toImage())[spot].tolist() == [0x4A, 0x25, 0x28]
    assert isinstance(desk.window.childAt(place(tab.banner.button).center()), QAbstractButton)

    for banner in (tab.banner, tab.saver.banner):
        banner.button.click()
    desk.ui.idle(50)
    assert place(view) == before and tab.banner_stack.height() == 0
    assert (pixels_of(desk.window.grab().toImage())[spot] == bare[spot]).all()


def test_messages_go_with_their_file_but_a_failed_save_stays(desk, tmp_path, gate, monkeypatch):
    desk.open(desk.write(tmp_path / "first", 1))
    tab = desk.tab
    tab.saver.save("Save", "out.txt", lambda path, _: Saved([path], ["It holds no scale."]))
    desk.ui.choose_file(tmp_path / "out.txt")
    desk.ui.refocus()
    desk.ui.wait_until(lambda: "no scale" in desk.said())
    tab.saver.banner.show_notice("The batch has ended.")
    tab.solver_banner.show_error("The first file cannot be solved.")
    tab.banner.show_save_failure(InputError("The disk is full"))

    monkeypatch.setattr(desk.reader, gate.before(pkgutil.resolve_name(desk.reader)))
    tab.open_path(desk.write(tmp_path / "second", 2))
    desk.ui.wait_until(gate.reached.is_set)
    tab.banner.show_error("The first file is damaged.")  # It arrives while the second is being read.
    at_opening = []
    tab.opened.connect(lambda: at_opening.append(desk.said()))
    gate.open()
    desk.wait()
    for text in (at_opening[0], desk.said()):
        assert "first file" not in text and "no scale" not in text
        assert "The disk is full" in text and "The batch has ended." in text


def test_an_example_replaces_the_request_for_a_second_file(make_window, qtbot, tmp_path):
    desk = DESKS["omp"](make_window().window, qtbot)
    np.save(tmp_path / "matrix.npy", np.eye(8))
    desk.tab.open_path(tmp_path / "matrix.npy")
    desk.wait()
    assert desk.said() == "Now open the measurements."
    desk.ui.trigger(desk.tab.signals.example_title.replace("&", ""))
    desk.wait()
    assert not desk.said()


def test_an_error_that_was_on_its_way_is_not_shown_for_the_next_clip(make_window, frames):
    ui = make_window()
    damaged = Clip("damaged", 1, lambda _: frames[0])
    damaged.close()
    sent = threading.Event()
    ui.session._player_failed.connect(lambda: sent.set(), Qt.ConnectionType.DirectConnection)
    ui.session.open(damaged)
    assert sent.wait(60)  # The GUI thread has not taken the error yet.
    ui.session.open(Clip("sound", 1, lambda _: frames[1]))
    ui.wait_until(lambda: ui.view.clip and ui.view.clip.name == "sound")
    assert not ui.error()


def test_the_windows_own_banner_floats_on_every_tab(make_window):
    ui = make_window()
    for name in ("ultrasound", "spectrum"):
        view = ui.window.show_tab(name).focusProxy()
        ui.idle(50)
        before = place(view)
        ui.window.alerts.add_error(LONG)
        ui.idle(50)
        assert place(view) == before and before.contains(place(ui.window.alerts))
    ui.window.show_tab("ultrasound")
    assert ui.window.alerts.isVisible()


def test_progress_that_was_hidden_does_not_come_back(themed, qtbot):
    banner = Banner()
    qtbot.addWidget(banner)
    banner.show_busy("Solving the first file…")
    banner.hide()
    qtbot.wait(600)
    assert banner.isHidden()


def test_a_banner_leaves_the_hint_for_drawing_in_sight(make_window, cine):
    ui = make_window()
    ui.open(cine)
    ui.freeze_on(0)
    ui.tab.banner.show_error(LONG)
    plain = ui.framebuffer()
    ui.press("Shift+M")
    ui.idle(50)
    rows = np.flatnonzero((ui.framebuffer() != plain).any(axis=(1, 2))) / ui.view.devicePixelRatioF()
    assert place(ui.tab.banner).bottom() < place(ui.view).top() + rows.min()
    assert said(ui.window) == LONG


def test_a_banner_can_be_clicked_as_soon_as_it_shows(make_window):
    banner = make_window().tab.banner
    banner.show_error(LONG)
    QTest.mouseClick(banner.button, Qt.MouseButton.LeftButton)
    assert banner.isHidden()
