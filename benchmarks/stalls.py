"""The longest time for which the window does not answer, in each step of a user's first visit.

    python benchmarks/stalls.py [VISIT ...] [--no-drawing] [--data FOLDER]

Each visit starts the real program anew. A timer ticks on the GUI thread, and a step's stall is the longest
gap between ticks. Beside it are the most processor time that the GUI thread used in one gap, and the longest
gap less the time that the thread queued for a core (Linux only), which matter on a busy computer.

Without a graphics card, Mesa compiles shaders and draws on the processor. `--no-drawing` has it accept
every OpenGL call and do nothing, so the difference between two runs is the software renderer's share.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from stall_visits import VISITS, User, write_data

from echolume.app.main_window import MainWindow
from echolume.cli.main import main as run_program

_LIMIT_MS = 100
_TICK_MS = 4
_QUIET_SECONDS = 0.6  # A step ends once nothing has been at work for this long.
_PATIENCE_SECONDS = 300  # A first use compiles.
_SCHEDULER = Path("/proc/thread-self/schedstat")


class Clocks(NamedTuple):
    wall: float
    unqueued: float
    processor: float

    @classmethod
    def now(cls) -> "Clocks":
        wall = time.perf_counter()
        queued = int(os.pread(_scheduler, 80, 0).split()[1]) / 1e9 if _scheduler else 0
        return cls(wall, wall - queued, time.thread_time())


_scheduler = os.open(_SCHEDULER, os.O_RDONLY) if _SCHEDULER.exists() else None


class Heartbeat:
    """Takes a visit's steps one after the other, and prints the longest gap of each."""

    def __init__(self, window: MainWindow, visit: str, data: Path) -> None:
        self._user = User(window, data)
        self._steps = VISITS[visit](self._user)
        self._imports: list[str] = []
        self._timer = QTimer(window, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._step = None
        sys.meta_path.insert(0, self)
        self._timer.start()

    def find_spec(self, name: str, *_: object) -> None:
        """Note an import on the GUI thread. Python's own finders then go on with it."""
        if threading.current_thread() is threading.main_thread():
            self._imports.append(name)

    def _tick(self) -> None:
        try:
            if self._step is None:
                self._start_step()
            else:
                self._watch_step()
        except Exception as error:
            print(f"  failed after {self._step and self._step.name!r}: {error!r}", flush=True)
            os._exit(1)

    def _start_step(self) -> None:
        self._last = Clocks.now()
        self._started = self._last_busy = self._last_look = self._last.wall
        self._longest = Clocks(0, 0, 0)
        self._imports.clear()
        self._step = next(self._steps, None)  # This does what the user does.
        if self._step is None:
            os._exit(0)

    def _watch_step(self) -> None:
        now = Clocks.now()
        gaps = (after - before for after, before in zip(now, self._last, strict=True))
        self._longest = Clocks(*map(max, gaps, self._longest))
        self._last = now
        if now.wall - self._last_look < 0.1:
            return
        self._last_look = now.wall
        if now.wall - self._started > _PATIENCE_SECONDS:
            raise TimeoutError(self._user.messages())
        if not self._step.done() or (self._step.waits and self._user.busy()):
            self._last_busy = now.wall
        elif not self._step.waits or now.wall - self._last_busy > _QUIET_SECONDS:
            self._report()
            self._step = None

    def _report(self) -> None:
        figures = "".join(f"{1000 * seconds:10.0f}" for seconds in self._longest)
        mark = " *" if 1000 * self._longest.unqueued > _LIMIT_MS else "  "
        imports = f" imports {self._imports[0]} ({len(self._imports)})" if self._imports else ""
        print(f"  {self._step.name:<48}{figures}{mark}{imports} {self._user.errors()}".rstrip(), flush=True)


def _visit(name: str, data: Path) -> None:
    plain_show = MainWindow.show

    def show(window: MainWindow) -> None:
        plain_show(window)
        window.activateWindow()  # Xvfb has no window manager.
        window.heartbeat = Heartbeat(window, name, data)

    MainWindow.show = show
    run_program([])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("visits", nargs="*", metavar="VISIT", help=", ".join(VISITS))
    parser.add_argument("--no-drawing", action="store_true", help="leave out Mesa's drawing")
    parser.add_argument("--data", type=Path, help="keep the generated files here, for the next run")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        _visit(options.visits[0], options.data)
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        data = options.data or Path(scratch, "data")
        if not data.exists():
            write_data(data)
        print(f"{'The longest gap, in ms':<50}{'wall':>10}{'unqueued':>10}{'processor':>10}")
        for name in options.visits or VISITS:
            print(name, flush=True)
            folders = ("ECHOLUME_DATA_DIR", "ECHOLUME_LOG_DIR", "XDG_CONFIG_HOME")
            own = dict.fromkeys(folders, tempfile.mkdtemp(dir=scratch))
            if options.no_drawing:
                own["GALLIUM_NOOP"] = "1"
            command = [sys.executable, sys.argv[0], name, "--inside", "--data", str(data)]
            failed |= subprocess.run(command, env=os.environ | own).returncode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
