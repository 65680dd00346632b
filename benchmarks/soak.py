"""Live play with all four tabs at work, under seeded random clicks, keys and drags.

    python benchmarks/soak.py [SECONDS] [--seed N] [--backend cpu|cuda|auto]

Between rounds the tabs are put back on the same data, and what the process holds is counted. The run fails
on an unexpected exception, on work that never ends, and if a count has grown since the middle of the run.
"""

import argparse
import contextlib
import os
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import report, tissue
from PIL import Image
from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from random_user import RandomUser
from vitals import Vitals, take_vitals

from echolume.app.exception_hook import ExceptionHook
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.tab_list import TABS
from echolume.app.threads import Worker
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import BACKENDS
from echolume.error_log import log_path
from echolume.live.address import LOOPBACK, Address
from echolume.live.server import IgtlServer
from echolume.spectrum.example import example_spectrum
from echolume.volume.phantom import noisy_phantom

_ROUND_SECONDS, _MOST_ROUNDS = 8, 15
_LEAST_ROUNDS = 9  # In fewer, first uses outweigh any leak.
_PAUSE_MS = 25
_PATIENCE_SECONDS = 240  # A first use compiles.
_FRAME_RATE = 30
# What first uses may still add: libraries, kernels, shader variants, and the threads of idle workers.
_ALLOWED = Vitals(resident_mb=60, gpu_mb=60, threads=3, qt_objects=40, gl_objects=4, gl_programs=12)


def _idle(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # As the program's own loop does.


def _wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    _idle(_PAUSE_MS)
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not come")
        _idle(_PAUSE_MS)


def _count_threads(name: str) -> int:
    return sum(thread.name == name for thread in threading.enumerate())


@contextlib.contextmanager
def _scanner() -> Iterator[Address]:
    """On loopback. For one second in seven, its frames are smaller and in colour."""
    frames, stop = [tissue(384, index) for index in range(8)], threading.Event()

    def send(server: IgtlServer) -> None:
        count = 0
        while not stop.wait(1 / _FRAME_RATE):
            count += 1
            grey = frames[count % len(frames)]
            other = count // _FRAME_RATE % 7 == 6
            server.send(np.dstack([grey[:200, :300]] * 3) if other else grey, spacing=(0.2, 0.2))

    with IgtlServer(0) as server:
        thread = threading.Thread(target=send, args=(server,))
        thread.start()
        try:
            yield Address(LOOPBACK, server.port)
        finally:
            stop.set()
            thread.join()


def _make_inputs(folder: Path) -> dict[str, Path]:
    folder.mkdir()
    names = {"clip": "пробный clip.npy", "volume": "体积.npy", "spectrum": "φάσμα.txt", "problem": "a b.npz"}
    paths = {
        kind: folder / name for kind, name in (names | {"picture": "é.png", "damaged": "damaged.dcm"}).items()
    }
    np.save(paths["clip"], [tissue(256, index) for index in range(8)])
    Image.fromarray(tissue(256)[:96, :96]).save(paths["picture"])
    np.save(paths["volume"], noisy_phantom(48).data)
    np.savetxt(paths["spectrum"], example_spectrum().counts, fmt="%d")
    dictionary = np.random.default_rng(0).normal(size=(60, 200))
    np.savez(paths["problem"], A=dictionary, y=dictionary[:, :4].sum(axis=1))
    paths["damaged"].write_bytes(bytes(128) + b"DICM" + bytes(range(200)))
    return paths


class Soak:
    def __init__(self, window: MainWindow, folder: Path, address: Address, seed: int) -> None:
        self._window, self._address, self._outputs = window, address, folder / "outputs"
        self._inputs = _make_inputs(folder / "inputs")
        self._ultrasound, self._volume, self._spectrum, self._omp = map(window.tab, TABS)
        self._usual = {
            model: model.settings for model in window.findChildren(SettingsModel) if model.settings
        }
        self.user = RandomUser(window, seed, list(self._inputs.values()), self._outputs)
        # At their ends these ask for most of the machine's memory, rightly.
        self.user.avoided = [self._omp.signals.controls[name] for name in ("m", "n")]
        self.frames = 0
        self._ultrasound.session.picture_ready.connect(self._count_frame)

    def play(self, seconds: float) -> None:
        """Every tab is set to work, and the user is led to each in turn. Frames never stop for long."""
        self._volume.session.run()
        self._spectrum.session.toggle()
        self._omp.signals.draw_map()
        visits = ("ultrasound", *reversed(TABS))
        for name in visits:
            self.user.close_dialogs()
            if not self._ultrasound.session.live:
                self._ultrasound.live.connect_to(self._address)
            self._window.show_tab(name)
            end = time.monotonic() + seconds / len(visits)
            while time.monotonic() < end:
                self.user.act()
                _idle(_PAUSE_MS)

    def settle(self) -> None:
        """Come to the same state each time: the live stream, a volume, a spectrum and OMP's three jobs."""
        window, volume, spectrum, omp = self._window, self._volume, self._spectrum, self._omp
        self.user.close_dialogs()
        self._ultrasound.live.recording.stop()
        for model, settings in self._usual.items():
            model.set_settings(settings)
        self._finish_work()
        shutil.rmtree(self._outputs, ignore_errors=True)
        self._outputs.mkdir()
        window.show_tab("omp")
        for job in reversed(omp.jobs):
            omp.show_job(job)
            job.open_path(self._inputs["picture"]) if job is omp.images else job.open_example()
            _wait_for("OMP's example", lambda job=job: not (omp.files.opener.busy or job.runner.busy))
        window.show_tab("spectrum").opening.open_example()
        _wait_for("the unfolding", lambda: not (spectrum.files.opener.busy or spectrum.session.working))
        window.show_tab("volume").open_path(self._inputs["volume"])
        _wait_for("the volume", lambda: not (volume.files.opener.busy or volume.session.working))
        _wait_for("the end of the last volume's step", lambda: _count_threads("echolume-smooth") == 1)
        window.show_tab("ultrasound").live.connect_to(self._address)
        view, stream = self._ultrasound.view, self._ultrasound.session.stream
        _wait_for(
            "a live picture", lambda: view.picture and getattr(view.picture.frame, "source", 0) is stream
        )

    def make_lazy_parts(self) -> None:
        """The Measure plot and the Batch dialog are made once. Left to chance, they would pass for growth."""
        tab = self._ultrasound
        tab.open_path(self._inputs["clip"])  # The stream changes size, which would cancel the drawing.
        _wait_for("the clip", lambda: tab.view.picture and tab.view.picture.frame.clip.shape == (256, 256))
        self._window.activateWindow()
        _wait_for("the focus", self._window.isActiveWindow)
        tab.view.setFocus()
        for key in ("E", "Left", "Return", "Right", "Right", "Return", "Ctrl+B"):
            QTest.keySequence(tab.view, QKeySequence(key))
            _idle(_PAUSE_MS)
        _wait_for("the plot", lambda: tab.measuring.page.readout.plot)

    def _finish_work(self) -> None:
        workers = self._window.findChildren(Worker)
        for worker in workers:
            worker.cancel()
        _wait_for("the end of all work", lambda: not any(worker.busy for worker in workers))
        _idle(200)  # A file that was being opened may still ask something.
        self.user.close_dialogs()

    def _count_frame(self) -> None:
        self.frames += 1


def _growth(samples: list[Vitals]) -> list[str]:
    """The last third's medians against the middle third's. The first is left to first uses."""
    third = len(samples) // 3
    middle, last = (
        map(statistics.median, zip(*part, strict=True)) for part in (samples[third:-third], samples[-third:])
    )
    return [
        f"{name} grew from {before:g} to {after:g}"
        for name, before, after, allowed in zip(Vitals._fields, middle, last, _ALLOWED, strict=True)
        if after - before > allowed
    ]


def _run(window: MainWindow, folder: Path, seconds: float, seed: int) -> list[str]:
    rounds = min(max(round(seconds / _ROUND_SECONDS), 1), _MOST_ROUNDS)
    with _scanner() as address:
        soak, samples = Soak(window, folder, address, seed), []
        print("  round", *(f"{name:>12}" for name in Vitals._fields))
        soak.settle()
        soak.make_lazy_parts()
        for number in range(rounds + 1):
            if number:
                soak.play(seconds / rounds)
            soak.settle()
            samples.append(take_vitals(window))
            print(f"  {number:5}", *(f"{count:12,}" for count in samples[-1]), flush=True)
    done = soak.user.done
    report("actions", f"{done.total():,} ({', '.join(f'{count:,} {kind}' for kind, count in done.items())})")
    report("ultrasound frames filtered", f"{soak.frames:,}, on {window.ultrasound.session.pipeline.device}")
    if rounds < _LEAST_ROUNDS:
        report("growth", "not judged in so short a run")
        return []
    return _growth(samples[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", choices=BACKENDS, default="auto")
    options = parser.parse_args()
    print(f"Soak: {options.seconds:g} s, seed {options.seed}, back end {options.backend}")
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = create_application()
    application.setQuitOnLastWindowClosed(False)
    problems: list[str] = []
    with tempfile.TemporaryDirectory() as name, ExceptionHook(problems.append):
        folder = Path(name)
        os.environ |= {"ECHOLUME_LOG_DIR": name, "XDG_CONFIG_HOME": name}  # The file dialog has settings too.
        preferences = Preferences(folder / "window.ini")
        preferences.set("live/recordings", str(folder / "outputs"))
        window = MainWindow(backend=options.backend, preferences=preferences)
        window.show()
        try:
            problems += _run(window, folder, options.seconds, options.seed)
        except TimeoutError as error:
            problems.append(str(error))
        finally:
            window.quit()
            window.wait_for_threads()
        if log_path().exists():
            problems.append(log_path().read_text("utf-8"))
    report("outcome", "failed" if problems else "passed")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
