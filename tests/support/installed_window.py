"""Run in an installed Echolume: start the window as its command does, and save a picture of each tab's view.

The arguments are a file for each tab, in the tabs' order.
"""

import sys
from pathlib import Path

from PySide6.QtCore import QTimer

from echolume.app.main_window import MainWindow
from echolume.app.widgets.banner import Banner
from echolume.cli.main import main

FIRST, *OTHERS = sys.argv[1:]
READY = {
    "ultrasound": lambda tab: tab.view.picture,
    "volume": lambda tab: (
        tab.session.snapshot and tab.session.snapshot.packed is not None and tab.view.settled
    ),
    "spectrum": lambda tab: tab.session.peaks,
    "omp": lambda tab: tab.signals.shown,
}


def errors(window):
    banners = window.findChildren(Banner)
    return [it.label.text() for it in banners if it.isVisible() and it.property("tone") == "error"]


def tour(window):
    for name, path in zip(READY, (None, *OTHERS), strict=True):
        if path:
            window.open_path(Path(path))
        while not (window.tabs.current_name == name and READY[name](window.tabs.current)):
            if errors(window):
                print(errors(window), file=sys.stderr)
                return
            yield True
        yield True
        window.tabs.current.focusProxy().grab().save(f"{name}.png")


def show(window, plain_show=MainWindow.show):
    steps, timer = tour(window), QTimer(window, interval=100)
    timer.timeout.connect(lambda: next(steps, False) or (timer.stop(), window.quit()))
    timer.start()
    plain_show(window)


MainWindow.show = show
main([FIRST, "--backend", "cpu"])
