import os
import sys
import threading

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QSettings, Qt

from echolume import SpeckleSettings
from echolume.app import tab_widget
from echolume.app.launch import configure_qt
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.theme import apply_theme
from support.frames import stack
from support.window import PATIENCE_MS, Driver

# PyOpenGL has these too, but Echolume must be the first to import it.
GL_RENDERER = 0x1F01
GL_RASTERIZER_DISCARD = 0x8C89


@pytest.fixture(scope="session")
def qapp_args(tmp_path_factory):
    """pytest-qt asks for this just before it makes the application."""
    if sys.platform == "linux":
        if not os.environ.get("DISPLAY"):
            pytest.skip("needs a screen or Xvfb")
        os.environ["QT_QPA_PLATFORM"] = "xcb"
    configure_qt()
    # Qt's file dialog keeps settings too.
    for kind in (QSettings.Format.IniFormat, QSettings.Format.NativeFormat):
        QSettings.setPath(kind, QSettings.Scope.UserScope, str(tmp_path_factory.mktemp("config")))
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    return ["echolume"]


@pytest.fixture(autouse=True)
def own_configuration(tmp_path, monkeypatch):
    """A program that a test starts must not meet the user's preferences."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


@pytest.fixture(scope="session")
def themed(qapp):
    apply_theme(qapp)


def skip_software_compositing(window):
    """Leave out Qt's last step, which copies the painted widgets and views into one picture for the screen.

    Without a graphics card it takes 12 ms for every repaint, and tests read the widgets and not the screen.
    The few that do read the screen start their own process.
    """
    view_context = window.ultrasound.view.context()
    compositor = view_context and view_context.shareContext()
    if compositor and compositor.makeCurrent(window.windowHandle()):
        if "llvmpipe" in compositor.functions().glGetString(GL_RENDERER):
            compositor.functions().glEnable(GL_RASTERIZER_DISCARD)
        compositor.doneCurrent()


@pytest.fixture
def make_window(themed, qtbot, tmp_path):
    windows = []

    def make(backend="cpu", preset="balanced", tab="ultrasound"):
        """The preset is a quick one. With None, the window starts as it would for a user."""
        window = MainWindow(backend=backend, preferences=Preferences(tmp_path / "window.ini"))
        windows.append(window)
        if preset:
            window.ultrasound.panel.filter.set_settings(SpeckleSettings.from_preset(preset))
        with qtbot.waitExposed(window, timeout=PATIENCE_MS):
            window.show()
            skip_software_compositing(window)
            window.show_tab(tab)
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow, timeout=PATIENCE_MS)
        return Driver(window, qtbot)

    yield make
    for window in windows:
        window.quit()
        window.wait_for_threads()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def app(make_window, backend):
    """A window on each back end."""
    return make_window(backend)


@pytest.fixture
def frames():
    return stack(6, (101, 150))


@pytest.fixture
def cine(tmp_path, frames):
    np.save(tmp_path / "cine.npy", frames)
    return tmp_path / "cine.npy"


@pytest.fixture
def classic(app):
    """A window on the preset that the reference knows."""
    app.tab.panel.preset.box.setCurrentText("Classic")
    app.tab.panel.advanced.setChecked(True)
    return app


@pytest.fixture
def frozen(classic, cine):
    """A classic window frozen on the cine's first frame, at its own size."""
    app = classic
    app.open(cine)
    app.freeze_on(0)
    app.press("0")
    return app


class Gate:
    """Holds a thread up at a function, as a slow disk or the compiler would."""

    def __init__(self):
        self.reached, self._opened = threading.Event(), threading.Event()
        self.open = self._opened.set

    def close(self):
        self.reached.clear()
        self._opened.clear()

    def before(self, function):
        def held(*arguments, **options):
            self.reached.set()
            self._opened.wait(60)
            return function(*arguments, **options)

        return held


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def held_import(gate, monkeypatch):
    """A tab that is clicked stays loading until this gate is opened."""
    monkeypatch.setattr(tab_widget, "_import_tab", gate.before(tab_widget._import_tab))
    return gate
