"""Run with resetting_driver.c preloaded. It resets the driver under a frozen picture and a resting volume."""

import ctypes
import time
from pathlib import Path

import numpy as np

from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from support.frames import speckled
from support.window import pixels_of


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        application.processEvents()


def on_screen(view):
    """What the X server has, so that Qt's putting together of the window counts too."""
    corner = view.mapTo(window, view.rect().topLeft())
    grabbed = window.screen().grabWindow(window.winId(), corner.x(), corner.y(), view.width(), view.height())
    return pixels_of(grabbed.toImage())


def wait_for_screen(tab, expected=None):
    def is_drawn():
        for _ in range(5):  # A banner that has just gone changes the layout, a level at a time.
            application.processEvents()
        if tab.banner.isVisible() or not getattr(tab.view, "settled", True):
            return False
        seen = on_screen(tab.view)
        wanted = pixels_of(tab.view.grabFramebuffer()) if expected is None else expected
        return seen.mean() > 3 and np.array_equal(seen, wanted)

    wait_until(is_drawn)
    return on_screen(tab.view)


application = create_application()
window = MainWindow(backend="cpu", preferences=Preferences(Path("window.ini")))
window.ultrasound.panel.preset.box.setCurrentText("Balanced")
window.resize(900, 600)
window.show()
np.save("ultrasound.npy", speckled((101, 150)))
np.save("volume.npy", np.pad(np.ones((8, 9, 10)), 4))
before = {}
for name in ("ultrasound", "volume"):
    window.start(Path(f"{name}.npy"), name)
    wait_until(lambda name=name: window.windowTitle().startswith(name))
    before[name] = wait_for_screen(window.tab(name))
for in_sight, hidden in (("volume", "ultrasound"), ("ultrasound", "volume")):
    ctypes.CDLL(None).reset_driver()
    for name in (in_sight, hidden):
        tab = window.show_tab(name)
        wait_until(tab.banner.isVisible)
        print(tab.banner.label.text())
        tab.banner.button.click()
        wait_for_screen(tab, before[name])
window.quit()
window.wait_for_threads()
