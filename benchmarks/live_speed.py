"""Streams on loopback: receiving and recording, and in the window latency, marks and memory."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from common import report, tissue
from PySide6.QtCore import QEventLoop, QTimer

from echolume import SpeckleSettings
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.ultrasound.live.marks import State
from echolume.live.address import Address
from echolume.live.igtl_stream import IgtlStream
from echolume.live.recorder import Recorder
from echolume.live.server import IgtlServer

_SECONDS = 5


def _recording(folder: Path, pixels: np.ndarray, what: str) -> None:
    """Each frame is sent when the one before it has come."""
    with IgtlServer(0) as server, IgtlStream(Address(server.host, server.port)) as stream:
        while not server.clients:
            time.sleep(0.01)
        started = time.perf_counter()
        with Recorder(stream, folder / "benchmark") as recorder:
            for _ in range(300):
                server.send(pixels)
                stream.receive()
        rate = recorder.written / (time.perf_counter() - started)
    report(f"sent, received and recorded: {what}", f"{rate:8.0f} fps, {recorder.lost} lost")


def _run_until(condition: Callable[[], bool], each_frame: Callable[[], object] = lambda: None) -> None:
    loop, poll, frames = QEventLoop(), QTimer(interval=5), QTimer(interval=33)
    poll.timeout.connect(lambda: condition() and loop.quit())
    frames.timeout.connect(each_frame)
    poll.start()
    frames.start()
    loop.exec()


def _window(window: MainWindow) -> None:
    tab, delays, frame = window.ultrasound, [], tissue(512)

    def in_state(state: State) -> Callable[[], bool]:
        return lambda: tab.live.layer.mark.state is state

    def stream_for(seconds: float, pixels: np.ndarray) -> None:
        end = time.perf_counter() + seconds
        _run_until(lambda: time.perf_counter() > end, lambda: server.send(pixels))

    def measure_delay(preset: str) -> None:
        tab.panel.filter.set_settings(settings := SpeckleSettings.from_preset(preset))
        _run_until(lambda: tab.view.picture.settings == settings, lambda: server.send(frame))
        delays.clear()
        stream_for(_SECONDS, frame)
        median, tail = np.percentile(1000 * np.array(delays), (50, 95))
        what = f"{preset}, 512 × 512 at 30 fps, from sending to drawing"
        report(what, f"{median:8.2f} ms, 95% within {tail:.2f}")

    with IgtlServer(0) as server:
        tab.live.connect_to(Address(server.host, server.port))
        _run_until(in_state(State.LIVE), lambda: server.send(frame))
        tab.view.drawn.connect(lambda picture: delays.append(time.time() - picture.frame.timestamp))
        for preset in ("natural", "classic"):  # The rest is measured with the last.
            measure_delay(preset)
        _run_until(in_state(State.STALLED))
        report("age of the frame when a stall is marked", f"{tab.view.picture.frame.age:8.2f} s")

        marks = [psutil.Process().memory_info().rss]
        for _ in range(3):
            stream_for(2 * _SECONDS, np.dstack([tissue(1080)] * 3))
            marks.append(psutil.Process().memory_info().rss)
        resident = ", ".join(f"{mark / 2**20:.0f}" for mark in marks)
        report(f"memory with 1080 × 1080 colour, every {2 * _SECONDS} s", f"{resident} MiB")
        lost_at = time.perf_counter()
        server.stop()
        _run_until(in_state(State.LOST))
        report("from a lost connection to its mark", f"{time.perf_counter() - lost_at:8.2f} s")
        tab.session.close_stream()


def main() -> None:
    _application = create_application()
    with tempfile.TemporaryDirectory() as folder:
        _recording(Path(folder), tissue(512), "512 × 512 grey")
        _recording(Path(folder), np.dstack([tissue(1080)] * 3), "1080 × 1080 colour")
        window = MainWindow(preferences=Preferences(Path(folder, "window.ini")))
        window.ultrasound.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))
        window.resize(1366, 768)
        window.show()
        _window(window)
        window.close()
        window.wait_for_threads()


if __name__ == "__main__":
    main()
