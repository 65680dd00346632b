"""Opening files, and the window around the picture."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox, QTextBrowser

from echolume import read_clip
from echolume.app.ultrasound.image_view import ViewMode
from support.reference import assert_same_pixels, reference


@pytest.fixture
def app(make_window):
    """None of this depends on the back end."""
    return make_window()


def test_with_no_file_the_simulated_scanner_runs(app):
    app.window.start(None)
    app.wait_for_clip("Simulated scanner")
    app.idle(50)  # The banner closes.
    first, tick = app.framebuffer(), app.view.picture.frame.tick
    assert 15 < first.mean() < 80
    app.wait_until(lambda: app.view.picture.frame.tick > tick)
    assert (app.framebuffer() != first).mean() > 0.1


def test_the_examples_menu_offers_a_real_cine(app):
    app.window.examples_menu.actions()[1].trigger()
    app.wait_for_clip("examples_ybr_color.dcm")
    assert len(app.session.clip) == 30
    assert app.session.playing


def test_open_by_dialog(app, cine):
    app.press("Ctrl+O")
    app.choose_file(cine)
    app.wait_for_clip("cine.npy")
    assert app.window.windowTitle() == "cine.npy — Echolume"


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent:DeprecationWarning")
def test_open_by_drop(app, cine):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(cine)])
    details = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    entering = QDragEnterEvent(QPoint(99, 99), *details)
    QApplication.sendEvent(app.window, entering)
    assert entering.isAccepted()
    QApplication.sendEvent(app.window, QDropEvent(QPointF(99, 99), *details))
    app.wait_for_clip("cine.npy")


@pytest.mark.parametrize(("size", "cause"), [(0, "empty"), (3, "not DICOM"), (900, "cut short")])
def test_a_bad_file_is_explained_and_what_was_open_stays(frozen, cine, frames, tmp_path, size, cause):
    bad = tmp_path / "<b>bad & worse.npy"
    bad.write_bytes(cine.read_bytes()[:size])
    frozen.window.open_path(bad)
    frozen.wait_until(frozen.error)
    assert cause in frozen.error() and bad.name in frozen.error()
    assert frozen.tab.banner.label.textFormat() == Qt.TextFormat.PlainText
    frozen.press("Right")
    frozen.settle()
    assert_same_pixels(frozen.shown(), reference(frames[1]))
    assert frozen.window.windowTitle() == "cine.npy — Echolume"


def test_a_file_that_vanishes_while_playing_is_reported(app, cine):
    app.open(cine)
    cine.unlink()
    app.wait_until(app.error)
    assert "cine.npy, frame" in app.error()
    app.wait_until(lambda: app.tab.captions.state.text() == "FROZEN")
    app.press("Right")
    app.idle(100)
    app.type_number(app.tab.panel.controls["step"], "3")
    app.wait_until(lambda: app.view.picture.settings.step == 3)
    assert app.tab.playback_bar.position.text() == f"{app.view.picture.frame.index + 1} / 6"


def test_a_back_end_that_cannot_load_stays_reported(make_window, cine, monkeypatch):
    monkeypatch.setattr("echolume.live.pipeline.get_backend", lambda *_: __import__("no_such_library"))
    app = make_window()
    app.window.open_path(cine)
    app.wait_until(lambda: app.session.clip and app.session.pipeline.broken and app.error())
    app.idle(50)
    assert "no_such_library" in app.error()


def test_slow_opening_shows_progress_and_can_be_cancelled(frozen, cine, monkeypatch):
    release, late = threading.Event(), read_clip(cine)
    monkeypatch.setattr("echolume.app.ultrasound.tab.read_clip", lambda path: release.wait(60) and late)
    before, banner = frozen.session.clip, frozen.tab.banner
    frozen.window.open_path(cine.with_name("slow.dcm"))
    frozen.wait_until(banner.isVisible)
    assert (banner.label.text(), banner.button.text()) == ("Opening slow.dcm…", "Cancel")
    QTest.mouseClick(banner.button, Qt.MouseButton.LeftButton)
    release.set()
    frozen.idle(200)
    assert frozen.session.clip is before
    assert not banner.isVisible()


def test_the_layout_and_recent_files_are_remembered(make_window, frames, tmp_path):
    path = tmp_path / "R&D, снимок.npy"
    np.save(path, frames)
    first = make_window()
    first.open(path)
    first.window.resize(1000, 640)
    first.press("4")
    first.press("C")
    first.idle(50)
    first.window.close()

    second = make_window()
    assert second.window.size().toTuple() == (1000, 640)
    assert second.view.mode is ViewMode.SPLIT
    assert not second.tab.panel.isVisible()
    recent = second.window.recent_menu.actions()[0]
    assert recent.text().startswith("R&&D, снимок.npy")
    recent.trigger()
    second.wait_for_clip(path.name)
    assert "version=1" in (tmp_path / "window.ini").read_text()


def test_damaged_preferences_are_ignored(make_window, tmp_path):
    (tmp_path / "window.ini").write_text(
        "geometry=7\nrecent=@Invalid()\n[ultrasound]\nview=3d\nsplitter=@ByteArray(x)\n"
    )
    app = make_window()
    assert app.view.mode is ViewMode.FILTERED
    assert app.tab.panel.isVisible()
    assert not app.window.recent_menu.isEnabled()


def test_everything_fits_a_small_laptop_with_the_image_dominant(app, cine):
    app.window.resize(1366, 690)  # 768 less a title bar and a task bar.
    app.open(cine)
    app.idle(300)
    assert app.window.size().toTuple() == (1366, 690)
    assert app.view.width() * app.view.height() > 0.55 * 1366 * 690
    assert app.tab.panel.verticalScrollBar().maximum() == 0


def test_about_says_that_this_is_no_medical_device(app):
    app.window.about_action.trigger()
    assert "research software, not a medical device" in app.window.findChild(QMessageBox).text()


def test_the_shortcuts_are_listed(app):
    app.press("F1")
    text = app.window.findChild(QTextBrowser).toPlainText()
    assert all(words in text for words in ("Hold O", "Freeze or Play", "Side by Side"))
