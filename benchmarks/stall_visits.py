"""What the user of stalls.py does. Nothing here imports a tab, or a library that the program would not."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit, QMenu, QTabWidget

from echolume.app.main_window import MainWindow
from echolume.app.tab_list import TABS
from echolume.app.threads import Worker


class Step(NamedTuple):
    """It lasts until `done`, and then, if it `waits`, until the program is at rest."""

    name: str
    done: Callable[[], object] = lambda: True
    waits: bool = True


Steps = Iterator[Step]


def write_data(folder: Path) -> None:
    """A study of two cines, 10,000 files, RF lines, a 512 × 512 × 300 CT, 16,384 channels and a picture."""
    import nibabel
    import pydicom.examples
    from common import colour_1080p, tissue
    from index_speed import write_archive
    from PIL import Image

    (folder / "study").mkdir(parents=True)
    (folder / "archive").mkdir()
    write_archive(folder / "archive")
    cine = pydicom.examples.palette_color
    cine.Rows, cine.Columns, cine.NumberOfFrames, cine.FrameTime = 600, 800, 30, 33
    cine.PixelData = np.stack([tissue(800, index)[:600] for index in range(30)]).tobytes()
    for number in (1, 2):
        cine.SOPInstanceUID = f"2.25.{number}"
        cine.save_as(folder / "study" / f"IM{number}")
    np.save(folder / "1080p.npy", np.stack([colour_1080p(index) for index in range(4)]))
    random = np.random.default_rng(0)
    rf = random.normal(size=(10, 192, 3000)).astype(np.float32)
    np.savez(folder / "rf.npz", rf=rf, dz=0.02, dx=0.2)
    j, i = np.ogrid[:512, :512]
    plane = 1000 * np.sin(j / 17) * np.sin(i / 23)
    ct = [(plane * np.sin(k / 20) + random.normal(0, 60, plane.shape)).astype(np.int16) for k in range(300)]
    nibabel.Nifti1Image(np.stack(ct).T, np.eye(4)).to_filename(folder / "ct.nii")
    (folder / "cube.raw").write_bytes(bytes(64**3))
    channels = np.arange(16384)
    peaks = sum(3000 * np.exp(-0.5 * ((channels - at) / 4) ** 2) for at in random.uniform(200, 16000, 80))
    np.savetxt(folder / "hpge.txt", random.poisson(peaks + 2000 * np.exp(-channels / 4000)), "%d")
    Image.fromarray(tissue(512)).save(folder / "still.png")


class User:
    def __init__(self, window: MainWindow, data: Path) -> None:
        self.window = window
        self.data = data
        self.outputs = Path(os.environ["ECHOLUME_DATA_DIR"])
        self._workers: dict[object, list[Worker]] = {}

    def busy(self) -> bool:
        for tab in self.window.tabs.existing:
            if tab not in self._workers:
                self._workers[tab] = tab.findChildren(Worker)
            if any(part.busy for part in (*self._workers[tab], *tab.banners)):
                return True
        return False

    def messages(self, tone: str | None = None) -> str:
        banners = [banner for tab in self.window.tabs.existing for banner in tab.banners]
        shown = [banner for banner in (self.window.alerts, *banners) if banner.isVisible()]
        return " ".join(banner.text for banner in shown if tone in (None, banner.property("tone")))

    def errors(self) -> str:
        return self.messages("error")

    def type(self, *keys: str) -> None:
        for key in keys:
            combination = QKeySequence(key)[0]
            target = QApplication.focusWidget() or self.window
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def press(self, name: str, *keys: str) -> Steps:
        """A step of several keys, each in a turn of the event loop of its own."""
        remaining = list(keys)

        def press_next() -> bool:
            if remaining:
                self.type(remaining.pop(0))
                return False
            return True

        yield Step(name, press_next)

    def choose(self, text: str) -> Step:
        menus = [QMenu.menuInAction(action) for action in self.window.menuBar().actions()]
        for menu in menus:
            menus += filter(None, map(QMenu.menuInAction, menu.actions()))
        action = next(it for menu in menus for it in menu.actions() if it.text().replace("&", "") == text)
        if not action.isEnabled():
            raise RuntimeError(f"{text} is disabled")
        action.trigger()
        return Step(text)

    def open(self, name: str, done: Callable[[], object] = lambda: True) -> Step:
        self.window.open_path(self.data / name)
        return Step(f"open {name}", done)

    def click_tab(self, name: str, when: str) -> Step:
        bar = self.window.tabs.tabBar()
        tabs = self.window.tabs
        count = len(tabs.existing)
        bar.setCurrentIndex(list(TABS).index(name))
        return Step(f"first click, {when}", lambda: len(tabs.existing) > count and tabs.current.isVisible())

    def dialog(self) -> QDialog:
        shown = [it for it in QApplication.topLevelWidgets() if isinstance(it, QDialog) and it.isVisible()]
        return QApplication.activeModalWidget() or shown[-1]

    def close_dialog(self) -> Step:
        self.dialog().reject()
        self.window.activateWindow()
        return Step("  close it", waits=False)

    def dialogs(self, *commands: str) -> Steps:
        for command in commands:
            yield self.choose(command)
            yield self.close_dialog()

    def save_as(self, name: str) -> Step:
        dialog = self.dialog()
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(self.outputs / name))
        dialog.accept()
        self.window.activateWindow()
        return Step(f"  write {name}")

    def pages(self, pages: QTabWidget) -> Steps:
        for index in [*range(1, pages.count()), 0]:
            pages.setCurrentIndex(index)
            yield Step(f"page {pages.tabText(index)}")

    def watch(self, name: str, seconds: float) -> Step:
        end = time.perf_counter() + seconds
        return Step(name, lambda: time.perf_counter() > end, waits=False)

    def start(self) -> Steps:
        yield Step("start, to the first frame", lambda: self.window.ultrasound.view.picture)


def at_once(name: str, user: User) -> Steps:
    yield Step("the window appears", waits=False)
    yield user.click_tab(name, "at once")


def ultrasound(user: User) -> Steps:
    tab = user.window.ultrasound
    yield from user.start()
    yield user.watch("the simulated scanner plays", 4)
    yield from user.dialogs("Open…", "Keyboard and Mouse", "About Echolume", "Tags…", "Save…", "Batch…")
    yield from user.dialogs("Connect to a Scanner…", "Capture from a Card or Camera…")
    yield from user.dialogs("Serve the Filtered Stream…", "Send to Volume Tab", "Figure or Movie…")
    yield user.open("study/IM1")
    yield user.choose("First Frame")
    yield from user.press("draw an ellipse, with its plot", "E", "Left", "Return", "Up", "Return")
    tab.measuring.over_time.show_curve.trigger()
    yield Step("plot over time")
    yield user.close_dialog()
    yield from user.press("M-mode", "W", "Up", "Return", "Down", "Down", "Return")
    yield user.close_dialog()
    yield from user.press("calibrate", "K", "Left", "Return", "Right", "Right", "Return")
    yield user.close_dialog()
    yield user.choose("Show Tissue Mask")
    yield user.open("1080p.npy")
    yield user.choose("Save View…")
    yield user.save_as("view.png")
    yield user.open("rf.npz")
    yield from user.pages(tab.pages)
    yield from user.dialogs("Scan Geometry…")
    yield user.choose("Send Frame to OMP Tab")._replace(done=lambda: len(user.window.tabs.existing) > 1)


def studies(user: User) -> Steps:
    tab = user.window.ultrasound
    yield from user.start()
    yield user.open("study")
    yield from user.dialogs("Tags…", "Save…")
    tab.comparing.compare_with(user.data / "study" / "IM2")
    yield Step("compare two clips")
    yield user.choose("Close Comparison")
    yield from user.dialogs("Get from PACS…", "Send to PACS…", "Manage PACS Servers…")
    yield from user.dialogs("Receive from a Scanner…")
    yield user.choose("Freeze or Play")
    yield user.choose("De-identify…")
    tab.sharing.dialog.folder.setText(str(user.outputs / "copies"))
    tab.sharing.dialog.start.click()
    yield Step("  review the blanking")
    yield user.close_dialog()
    yield Step("  cancel")
    yield user.close_dialog()
    for folder in ("archive/tree", "archive/flat"):
        yield user.open(folder, lambda: not tab.browsing.listing.busy)
        for text in ("family17", "i", ""):
            tab.browsing.panel.search.setText(text)
            yield Step(f"  search 10,000 files for {text!r}")


def volume(user: User) -> Steps:
    yield from user.start()
    yield user.click_tab("volume", "later")
    tab = user.window.tabs.current

    def is_drawn() -> bool:
        return bool(tab.session.snapshot) and not tab.session.working and tab.view.settled

    yield user.choose("Noisy Phantom")._replace(done=is_drawn)
    yield user.choose("Jump to the End")._replace(done=is_drawn)
    yield from user.pages(tab.pages)
    for command in ("Isosurface", "Maximum Intensity", "Shaded Volume"):
        yield user.choose(command)._replace(done=is_drawn)
    yield from user.press("grow a segment", "Q", "Return")
    yield from user.press("measure", "Esc", "D", "Return", "Up", "Return")
    yield from user.dialogs("Save…", "Save View…", "Save Surface…", "Keyboard and Mouse")
    tab.opening.open_raw(user.data / "cube.raw")
    yield Step("Open as Raw…")
    yield user.close_dialog()
    tab.opening.open_path(user.data / "ct.nii")
    yield Step("open a CT of 512 × 512 × 300", is_drawn)
    yield from user.press("page through it", "Up", "Up", "PgUp")
    yield user.choose("Step On")._replace(done=is_drawn)
    yield user.choose("Threshold")
    next(tool for tool in tab.segmenting.tools if hasattr(tool, "take_all")).take_all.click()
    yield Step("  take all", lambda: tab.history.count() and not tab.segmenting.model.editing, waits=False)
    yield user.watch("  its surface and statistics begin", 3)
    for name, action in (("undo", tab.history.undo_action), ("redo", tab.history.redo_action)):
        if name == "redo":
            tab.pages.setCurrentIndex(0)  # The statistics take half a minute, and are left until last.
        action.trigger()
        yield user.watch(f"  {name} it", 2)
    yield user.choose("Slices")
    yield user.choose("Save View…")
    sizes = user.dialog().form.choices["size"]
    sizes.setCurrentIndex(sizes.findData("2160p"))
    yield Step("  choose 4K")
    user.dialog().accept()
    yield Step("  accept")
    yield user.save_as("view.png")
    yield from user.press("brush, and all of the segment's statistics", "Shift+B", "Return")


def spectrum(user: User) -> Steps:
    yield from user.start()
    yield user.click_tab("spectrum", "later")
    tab = user.window.tabs.current
    yield user.choose("NaI Spectrum with Three Doublets")
    yield from user.pages(tab.pages)
    yield user.choose("Next Peak")
    yield from user.dialogs("Add a Peak…", "Rename the Peak…", "Sum a Region…", "Fit the Efficiency…")
    yield user.choose("Watch or Pause")
    yield user.open("hpge.txt")
    yield from user.press("zoom and step", "+", "+", "Right", "Right", "Shift+G", "G")
    for command, name in (("Save View…", "view.png"), ("Save View as SVG…", "view.svg")):
        yield user.choose(command)
        yield user.save_as(name)


def omp(user: User) -> Steps:
    yield from user.start()
    yield user.click_tab("omp", "later")
    for command in ("Draw the Phase Map", "Images", "RF Lines"):
        yield user.choose(command)
    yield user.open("still.png")
    yield user.open("rf.npz")
    yield user.choose("Save View…")
    yield user.save_as("view.png")


VISITS: dict[str, Callable[[User], Steps]] = {
    **{f"{name}-at-once": functools.partial(at_once, name) for name in list(TABS)[1:]},
    **{visit.__name__: visit for visit in (ultrasound, studies, volume, spectrum, omp)},
}
