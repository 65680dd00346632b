"""Seconds from Quit or Ctrl+C, during a first compilation, until the process has ended.

Each case runs in a new process with an empty cache. The window's cases need a screen.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# It prints a line once the compiler has had a second of CPU time. The window then quits by itself.
_PROGRAM = """
import sys, threading, time
from numba.core import event
from echolume.cli.main import main

due = threading.Event()

def announce():
    started = time.process_time()
    while time.process_time() < started + 1:
        time.sleep(0.02)
    print(flush=True)
    due.set()

class Listener(event.Listener):
    timer = threading.Thread(target=announce, daemon=True)

    def on_start(self, _):
        if self.timer.ident is None:
            self.timer.start()

    def on_end(self, _):
        pass

event.register("numba:compile", Listener())
if sys.argv[1] == "open":
    from PySide6.QtCore import QTimer
    from echolume.app.main_window import MainWindow

    def show(window, plain_show=MainWindow.show):
        timer = QTimer(window, interval=10)
        timer.timeout.connect(lambda: window.quit() if due.is_set() else None)
        timer.start()
        plain_show(window)

    MainWindow.show = show
main()
"""
_CASES = (
    "open",
    "open --tab omp",
    "open counts.csv --tab spectrum",
    "despeckle frames.npy --preset natural -o out.tif",
    "smooth frames.npy -o out.npy",
    "segment frames.npy --seed 60,60,16 -o out.npy",
    "unfold counts.csv -o out.csv",
    "reconstruct -o out.csv",
)


def measure(case: str, folder: Path) -> str:
    random = np.random.default_rng(0)
    frames = random.integers(0, 60, (32, 128, 128), np.uint8)
    frames[4:28, 40:80, 40:80] += 150
    np.save(folder / "frames.npy", frames)
    counts = 50 + 900 * np.exp(-(((np.arange(512) - 200) / 8) ** 2))
    np.savetxt(folder / "counts.csv", random.poisson(counts), "%d")
    names = ("NUMBA_CACHE_DIR", "ECHOLUME_DATA_DIR", "ECHOLUME_LOG_DIR", "XDG_CONFIG_HOME")
    variables = os.environ | {name: str(folder / "kept") for name in names}
    command = [sys.executable, "-c", _PROGRAM, *case.split(), "--backend", "cpu"]
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if process.stdout.readline().strip() or process.poll() is not None:
            return "it ended before it could be stopped"
        started = time.perf_counter()
        if not case.startswith("open"):
            process.send_signal(signal.SIGINT)
        status = process.wait()
        seconds = time.perf_counter() - started
    left = {path.name for path in folder.iterdir()} - {"frames.npy", "counts.csv", "kept"}
    return f"{seconds:.2f} s, status {status}, {len(left)} files left"


def main() -> None:
    for case in sys.argv[1:] or _CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{case:50} {measure(case, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
