"""The Volume tab: what drawing costs a long run, and how quickly the slices answer."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import backends, median_ms, report
from PySide6.QtCore import QEventLoop, QTimer

from echolume import smooth_volume
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.volume.tab import VolumeTab
from echolume.volume.phantom import noisy_phantom

_RUN_SECONDS = 10


def _wait_until(condition: Callable[[], object]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=20)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def _long_run(tab: VolumeTab, data: np.ndarray) -> None:
    session, drawn = tab.session, []
    steps = round(_RUN_SECONDS / session.flow_thread.step_seconds)
    session.reset()
    session.settings.change(time=steps / 8)
    _wait_until(lambda: not session.working and tab.view.settled)
    tab.view.drawn.connect(drawn.append)
    started = time.perf_counter()
    session.run()
    _wait_until(lambda: not session.working)
    watched, pictures = time.perf_counter() - started, len(drawn)
    _wait_until(lambda: tab.view.settled)
    started = time.perf_counter()
    smooth_volume(data, time=steps / 8)
    plain = time.perf_counter() - started
    report(f"{steps:,} RK4 steps in smooth_volume", f"{plain:8.2f} s")
    report(
        f"the same in the tab, with {pictures} pictures in 3D", f"{watched:8.2f} s, {watched / plain:.2f}×"
    )


def _slices(tab: VolumeTab) -> None:
    def move() -> None:
        tab.slices.set_cursor([(index + 1) % 100 for index in tab.slices.cursor])
        for view in tab.grid.slices:
            view.repaint()

    tab.grid.arrange(tab.grid.arrangement.SLICES)
    _wait_until(lambda: not tab.view.isVisible())
    report("moving the crosshair: three new slices on the screen", f"{median_ms(move):8.2f} ms")


def main() -> None:
    _application = create_application()
    side = 256 if "cuda" in backends() else 128
    data = noisy_phantom(side).data
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "phantom.npy"), data)
        window = MainWindow(preferences=Preferences(Path(folder, "window.ini")))
        window.resize(1366, 768)
        window.show()
        window.start(path, "volume")
        tab = window.tab("volume")
        for source in (tab.session, tab.view):
            source.failed.connect(lambda error: sys.exit(str(error)))
        _wait_until(lambda: tab.session.volume)
        tab.session.run()
        _wait_until(lambda: not tab.session.working and tab.view.settled)
        device, route = (tab.status.fields[name].text() for name in ("device", "route"))
        print(f"{side}³ in a 1366 × 768 window: {device}, {route}")
        _long_run(tab, data)
        _slices(tab)
        window.close()
        window.wait_for_threads()


if __name__ == "__main__":
    main()
