"""Listing 10,000 DICOM files: beside a plain pydicom walk, and in the window's study panel.

Run it with a screen, or under xvfb-run. The files are in the system's cache, as they have just been written.
pydicom is imported already; a window that has opened no DICOM yet must first do that.
"""

import copy
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import pydicom
import pydicom.examples
from common import report
from PySide6.QtCore import QEventLoop, Qt, QTimer

from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.formats.dicom.identity import KEYWORDS
from echolume.study.index import index_folder

FILES = 10_000
FILES_A_STUDY = 25
TICK_MS = 5


def write_archive(folder: Path) -> None:
    """Write a real scanner's header with small pixels: `tree` by patient and study, `flat` together."""
    data = copy.deepcopy(pydicom.examples.palette_color)
    data.Rows = data.Columns = 64
    data.PixelData = np.random.default_rng(0).bytes(64 * 64)
    (folder / "flat").mkdir()
    for number in range(FILES):
        study = number // FILES_A_STUDY
        patient = study // 2
        data.PatientName = f"Family{patient * 37 % 200}^Given"
        data.PatientID = f"P{patient}"
        data.StudyInstanceUID = f"2.25.{study + 1}"
        data.SeriesInstanceUID = f"2.25.{study + 1}.1"
        data.SOPInstanceUID = f"2.25.{study + 1}.1.{number}"
        data.InstanceNumber = number % FILES_A_STUDY + 1
        path = folder / "tree" / f"P{patient}" / f"S{study}" / f"IM{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        data.save_as(path)
        os.link(path, folder / "flat" / path.name)


def pydicom_walk(folder: Path) -> int:
    """Read the same fields as a script would, without checking for damage."""
    rows = []
    for parent, _, names in os.walk(folder):
        for name in names:
            header = pydicom.dcmread(Path(parent, name), stop_before_pixels=True)
            rows.append([str(header.get(keyword, "")) for keyword in KEYWORDS.values()])
    return len(rows)


def time_listing(name: str, count_files: Callable[[], int]) -> None:
    started = time.perf_counter()
    processor = time.process_time()
    assert count_files() == FILES
    seconds = time.perf_counter() - started
    report(name, f"{seconds:.1f} s ({time.process_time() - processor:.1f} s of processor time)")


def wait_until(condition: Callable[[], object]) -> list[float]:
    """Run the window until the condition holds. Return the seconds between a quick timer's ticks."""
    ticks = [time.perf_counter()]
    loop = QEventLoop()
    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)

    def tick() -> None:
        ticks.append(time.perf_counter())
        if condition():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return list(np.diff(ticks))


def time_panel(window: MainWindow, folder: Path) -> None:
    browsing = window.ultrasound.browsing
    process = psutil.Process()
    sizes = []

    def is_listed() -> bool:
        sizes.append(process.memory_info().rss)
        return not browsing.listing.busy

    started = time.perf_counter()
    processor = time.process_time()
    window.open_path(folder)
    wait_until(lambda: browsing.model.root == folder)
    used = f"{time.process_time() - processor:.2f} s of processor time"
    report(f"{folder.name}: first rows", f"{time.perf_counter() - started:.2f} s ({used})")
    gaps = 1000 * np.array(wait_until(is_listed))
    report(f"{folder.name}: all rows", f"{time.perf_counter() - started:.1f} s")
    assert browsing.model.file_count == FILES
    figures = f"{np.percentile(gaps, 99):.0f} ms, {gaps.max():.0f} ms"
    report(f"{folder.name}: wait for the window, 99th percentile and longest", figures)
    report(f"{folder.name}: most memory, the first clip's filter included", f"{max(sizes) / 1e6:.0f} MB")
    for text in ("family17", "i", ""):
        started = time.perf_counter()
        browsing.panel.search.setText(text)
        browsing.panel.apply_search()
        browsing.panel.repaint()
        report(f"{folder.name}: search for {text!r}", f"{1000 * (time.perf_counter() - started):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_archive(folder)
        application = create_application()
        window = MainWindow(backend="cpu", preferences=Preferences(folder / "window.ini"))
        window.show()
        application.processEvents()
        print(f"{FILES:,} files in the window")
        time_panel(window, folder / "tree")
        time_panel(window, folder / "flat")
        window.quit()
        window.wait_for_threads()
        print(f"{FILES:,} files from Python")
        time_listing("index_folder", lambda: len(list(index_folder(folder / "tree"))))
        time_listing("pydicom, stopping before the pixels", lambda: pydicom_walk(folder / "tree"))


if __name__ == "__main__":
    main()
