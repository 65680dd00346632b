"""Live play with all four tabs at work, under whole jobs and seeded random clicks, keys and drags.

    python benchmarks/soak.py [SECONDS] [--seed N] [--backend cpu|cuda|auto]
    python benchmarks/soak.py --repeat 100 [--jobs NAME ...]

A first pass does every job, so that libraries, kernels and shaders are loaded. After each round the tabs are
put back on the same data, and what the process holds is counted. The run fails on an unexpected exception, on
work that never ends, and if a count has grown over the last hour. `--repeat` counts what each job alone
leaves behind.
"""

import argparse
import contextlib
import faulthandler
import itertools
import os
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from common import report
from memory_growth import Record
from PySide6.QtCore import QCoreApplication, Qt
from random_user import RandomUser
from tab_layout import TabLayout
from user_driver import Driver, idle, wait_for
from user_inputs import archive, make_inputs, scanner
from user_jobs import Job
from user_other_jobs import OtherJobs
from user_ultrasound_jobs import UltrasoundJobs
from user_volume_jobs import VolumeJobs

from echolume.app.exception_hook import ExceptionHook
from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.tab_list import TABS
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import BACKENDS
from echolume.error_log import log_path
from echolume.live.address import Address

_PLAY_SECONDS = 40
_JOBS_A_ROUND = 3
_LEAST_SECONDS = 120  # A shorter run has no time for the first pass, and only plays.


def _count_threads(name: str) -> int:
    return sum(thread.name == name for thread in threading.enumerate())


class Soak:
    """What goes wrong is added to `problems`, and the run goes on."""

    def __init__(
        self, driver: Driver, inputs: dict[str, Path], address: Address, seed: int, problems: list[str]
    ) -> None:
        self._driver = driver
        self._window = window = driver.window
        self._inputs = inputs
        self._address = address
        self._problems = problems
        self._ultrasound, self._volume, self._spectrum, self._omp = map(window.tab, TABS)
        self._usual = {
            model: model.settings for model in window.findChildren(SettingsModel) if model.settings
        }
        self._volume_jobs = VolumeJobs(driver, inputs)
        self._ultrasound_jobs = UltrasoundJobs(driver, inputs)
        groups = (self._ultrasound_jobs, self._volume_jobs, OtherJobs(driver, inputs))
        self.jobs = {job: turns for group in groups for job, turns in group.turns().items()}
        self.user = RandomUser(driver, seed, list(inputs.values()))
        # At their ends these ask for most of the machine's memory, rightly.
        self.user.avoided = [self._omp.signals.controls[name] for name in ("m", "n")]
        self._layouts: dict[str, TabLayout] = {}
        self.jobs_done = 0
        self.frames = 0
        self._ultrasound.session.picture_ready.connect(self._count_frame)

    @property
    def device(self) -> str:
        return self._ultrasound.session.pipeline.device

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._problems.append(f"{what}: {traceback.format_exc()}")
            messages = [it.text for it in self._window.tabs.current.banners if it.isVisible()]
            print(f"  {what} failed: {error!r}; the window says {messages}", flush=True)

    def do(self, job: Job, turn: int) -> None:
        with self.attempt(f"{job.__name__}({turn})"):
            self._reset()
            job(turn)
            self.jobs_done += 1

    def play(self, seconds: float) -> None:
        """Every tab is set to work, and the user is led to each in turn. Frames never stop for long."""
        with self.attempt("playing"):
            self._volume.session.run()
            self._spectrum.session.toggle()
            self._omp.signals.draw_map()
            visits = ("ultrasound", *reversed(TABS))
            for name in visits:
                self._driver.close_dialogs()
                if not self._ultrasound.session.live:
                    self._ultrasound.live.connect_to(self._address)
                self._window.show_tab(name)
                end = time.monotonic() + seconds / len(visits)
                while time.monotonic() < end:
                    self.user.act()
                    idle()

    def settle(self) -> None:
        """Come to the same state each time: a clip, a volume, a spectrum and OMP's three jobs."""
        window, omp = self._window, self._omp
        with self.attempt("settling"):
            self._reset()
            window.show_tab("omp")
            self._restore_layout()
            for job in reversed(omp.jobs):
                omp.show_job(job)
                job.open_path(self._inputs["picture"]) if job is omp.images else job.open_example()
                self._driver.finish()
            window.show_tab("spectrum").opening.open_example()
            self._restore_layout()
            self._volume_jobs.show_volume()
            self._restore_layout()
            wait_for("the end of the last volume's step", lambda: _count_threads("echolume-smooth") == 1)
            window.show_tab("ultrasound").live.connect_to(self._address)
            view, stream = self._ultrasound.view, self._ultrasound.session.stream
            wait_for(
                "a live picture", lambda: view.picture and getattr(view.picture.frame, "source", 0) is stream
            )
            self._ultrasound_jobs.show_clip()  # A stream's buffer would hold more or less at each count.
            self._restore_layout()

    def _restore_layout(self) -> None:
        """Give the current tab the layout that it had the first time."""
        self._driver.finish()
        name = self._window.tabs.current_name
        if name not in self._layouts:
            self._layouts[name] = TabLayout(self._driver)
        self._layouts[name].restore()
        self._driver.finish()

    def _reset(self) -> None:
        self._driver.close_dialogs()
        self._ultrasound.live.recording.stop()
        for model, settings in self._usual.items():
            model.set_settings(settings)
        self._driver.finish(cancel=True)
        self._driver.close_dialogs()  # A file that was being opened may have asked something.
        self._ultrasound.comparing.close()
        self._ultrasound.measuring.store.forget()  # Measurements are the user's data, and each holds a frame.
        shutil.rmtree(self._driver.outputs, ignore_errors=True)
        self._driver.outputs.mkdir(exist_ok=True)

    def _count_frame(self) -> None:
        self.frames += 1


def _run(soak: Soak, record: Record, seconds: float) -> list[str]:
    is_long = seconds >= _LEAST_SECONDS
    soak.settle()
    record.sample()
    if is_long:
        for job, turns in soak.jobs.items():
            started = record.seconds
            for turn in range(turns):
                soak.do(job, turn)
            print(f"  first pass: {job.__name__}, {record.seconds - started:.0f} s", flush=True)
        soak.settle()
        record.sample()
        record.end_first_pass()
    rotation = ((job, turn) for turn in itertools.count() for job in soak.jobs)
    while True:
        soak.play(min(_PLAY_SECONDS, seconds))
        for job, turn in itertools.islice(rotation, _JOBS_A_ROUND if is_long else 0):
            soak.do(job, turn)
        soak.settle()
        record.sample()
        if record.seconds >= seconds:
            break
    done = soak.user.done
    report("actions", f"{done.total():,} ({', '.join(f'{count:,} {kind}' for kind, count in done.items())})")
    report("whole jobs", f"{soak.jobs_done:,}")
    report("ultrasound frames filtered", f"{soak.frames:,}, on {soak.device}")
    return record.judge()


def _repeat(soak: Soak, record: Record, names: list[str], times: int) -> None:
    soak.settle()
    for job, turns in soak.jobs.items():
        if not names or job.__name__ in names:
            print(job.__name__)
            for count in (turns + 1, times):  # The first turns load what the job needs.
                for turn in range(count):
                    soak.do(job, turn)
                soak.do(job, 0)
                record.sample()
            record.report_last_change()


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=float, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", choices=BACKENDS, default="auto")
    parser.add_argument("--repeat", type=int, default=0, metavar="TIMES")
    parser.add_argument("--jobs", nargs="+", default=[], metavar="NAME")
    return parser.parse_args()


def main() -> None:
    options = _parse_options()
    print(f"Soak: {options.seconds:g} s, seed {options.seed}, back end {options.backend}")
    faulthandler.enable()
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = create_application()
    application.setQuitOnLastWindowClosed(False)
    problems: list[str] = []

    def note(problem: str) -> None:
        problems.append(problem)
        print(f"  {problem}", flush=True)

    with contextlib.ExitStack() as stack:
        name = stack.enter_context(tempfile.TemporaryDirectory())
        folder = Path(name)
        # The user's own kept work, keys and PACS servers stay out of reach. The file dialog has settings too.
        os.environ |= dict.fromkeys(("ECHOLUME_DATA_DIR", "ECHOLUME_LOG_DIR", "XDG_CONFIG_HOME"), name)
        stack.enter_context(ExceptionHook(note))
        inputs = make_inputs(folder / "inputs")
        stack.enter_context(archive([inputs["cine"], inputs["still"]]))
        address = stack.enter_context(scanner())
        preferences = Preferences(folder / "window.ini")
        preferences.set("live/recordings", str(folder / "outputs"))
        window = MainWindow(backend=options.backend, preferences=preferences)
        window.show()
        try:
            soak = Soak(Driver(window, folder / "outputs"), inputs, address, options.seed, problems)
            record = Record(window, folder)
            if options.repeat:
                _repeat(soak, record, options.jobs, options.repeat)
            else:
                problems += _run(soak, record, options.seconds)
        finally:
            window.quit()
            window.wait_for_threads()
        if log_path().exists():
            problems.append(log_path().read_text("utf-8"))
    report("outcome", "failed" if problems else "passed")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
