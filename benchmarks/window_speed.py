"""The real window: from a frame's arrival to the screen, and memory over a long run.

With the argument `1080p`, it measures only the large colour frame, and then each of its stages.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
from common import backends, colour_1080p, report, tissue
from PySide6.QtCore import QEventLoop

from echolume import Clip, SpeckleSettings
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.formats.clip import describe_frame
from echolume.live.frame import Picture

_WARM_UP, _SOAK_FRAMES = 30, 10_000


def _small(index: int) -> np.ndarray:
    return tissue(512, index)


def _play(
    window: MainWindow,
    preset: str,
    make_frame: Callable[[int], np.ndarray],
    rate: float,
    count: int,
    on_drawn: Callable[[Picture], None],
) -> None:
    frames, loop, drawn = [make_frame(index) for index in range(4)], QEventLoop(), 0

    def note(picture: Picture) -> None:
        nonlocal drawn
        drawn += picture.frame.clip is clip
        if drawn > _WARM_UP:
            on_drawn(picture)
        if drawn == _WARM_UP + count:
            loop.quit()

    tab = window.ultrasound
    tab.panel.filter.set_settings(SpeckleSettings.from_preset(preset))
    tab.view.drawn.connect(note)
    for source in (tab.session, tab.view):
        source.failed.connect(lambda error: sys.exit(str(error)))
    clip = Clip("benchmark", 4, lambda index: frames[index].copy(), times=np.arange(4) / rate)
    tab.open_clip(clip.name, lambda: clip, None)
    loop.exec()
    tab.view.drawn.disconnect(note)


def _latency(window: MainWindow, preset: str, make_frame: Callable[[int], np.ndarray], count: int) -> None:
    from OpenGL import GL  # Only now, so that the program has set it up.

    view, drawn, swapped = window.ultrasound.view, [], []

    def record_drawn(picture: Picture) -> None:
        GL.glFinish()
        drawn.append((picture.frame.arrived, time.perf_counter()))

    def note_swapped() -> None:
        if len(swapped) < len(drawn):
            swapped.append((drawn[-1][0], time.perf_counter()))

    view.frameSwapped.connect(note_swapped)
    _play(window, preset, make_frame, 30, count, record_drawn)
    view.frameSwapped.disconnect(note_swapped)
    device, route = (window.ultrasound.status.fields[name].text() for name in ("device", "route"))
    frames = describe_frame(view.picture.frame.pixels.shape, view.picture.frame.pixels.dtype)
    print(f"{preset}, {frames} at 30 fps in a 1366 × 768 window: {device}, {route}")
    for what, moments in (("drawn", drawn), ("handed to the window system", swapped)):
        median, tail = np.percentile(1000 * np.diff(moments), (50, 95))
        report(f"from arrival to {what}", f"{median:8.2f} ms, 95% within {tail:.2f}")


@contextlib.contextmanager
def _timing(what: str, owner: object, method: str) -> Iterator[None]:
    """Report the median time of a method's calls."""
    call, seconds = getattr(owner, method), []

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        result = call(*arguments)
        seconds.append(time.perf_counter() - started)
        return result

    with mock.patch.object(owner, method, timed):
        yield
    report(what, f"{1000 * np.median(seconds):8.2f} ms")


def _stages(window: MainWindow, count: int) -> None:
    """What these leave of the time until drawn is spent in waking threads and in Qt."""
    from OpenGL import GL

    from echolume.gl_interop.frame_renderer import FrameRenderer

    view, pipeline = window.ultrasound.view, window.ultrasound.session.pipeline
    stages = {
        "copying the frame in and starting the filter": (pipeline, "_start"),
        "waiting for the filter": (pipeline, "_publish"),
        "making the OpenGL context current": (view, "make_current"),
        "filling the texture": (FrameRenderer, "load"),
        "issuing the drawing": (view, "draw"),
        "waiting for the texture": (FrameRenderer, "end"),
        "waiting for the drawing": (GL, "glFinish"),
    }
    with contextlib.ExitStack() as timings:
        for what, place in reversed(stages.items()):  # They report as they close.
            timings.enter_context(_timing(what, *place))
        _latency(window, "natural", colour_1080p, count)


def _memory(window: MainWindow) -> None:
    process, marks, drawn = psutil.Process(), [], 0

    def note(_: Picture) -> None:
        nonlocal drawn
        drawn += 1
        if drawn in (1, _SOAK_FRAMES // 2, _SOAK_FRAMES):
            marks.append((process.memory_info().rss, _free_gpu_bytes(window)))

    window.resize(640, 360)  # Software OpenGL gets through the frames sooner.
    _play(window, "classic", _small, 400, _SOAK_FRAMES, note)
    resident = ", ".join(f"{host / 2**20:.1f}" for host, _ in marks)
    report(f"memory at frames 1, {_SOAK_FRAMES // 2:,} and {_SOAK_FRAMES:,}", f"{resident} MiB")
    if marks[0][1]:
        report("growth of GPU memory", f"{(marks[0][1] - marks[-1][1]) / 2**20:8.1f} MiB")


def _free_gpu_bytes(window: MainWindow) -> int:
    if window.ultrasound.session.pipeline.backend != "cuda":
        return 0
    import cupy

    return cupy.cuda.runtime.memGetInfo()[0]


def main() -> None:
    _application = create_application()
    with tempfile.TemporaryDirectory() as folder:
        window = MainWindow(preferences=Preferences(Path(folder, "window.ini")))
        window.resize(1366, 768)
        window.show()
        only_large, count = sys.argv[1:] == ["1080p"], 300 if "cuda" in backends() else 30
        for preset in () if only_large else ("classic", "natural"):
            _latency(window, preset, _small, 300)
        _latency(window, "natural", colour_1080p, count)
        if only_large:
            _stages(window, count)
        else:
            _memory(window)
        window.close()
        window.wait_for_threads()


if __name__ == "__main__":
    main()
