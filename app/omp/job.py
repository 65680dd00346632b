"""What the OMP tab asks of each of its three jobs, and what it lends them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from echolume.app.tab import Tab
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.panels import Page
from echolume.app.widgets.settings_form import SettingsForm, SettingsModel

ARRAYS = "Arrays and tables (*.npy *.npz *.mat *.csv *.tsv *.txt)"
PICTURES = "Pictures and clips (*.png *.jpg *.bmp *.tif *.tiff *.dcm *.mha *.nrrd *.mp4 *.npy)"


class Export(NamedTuple):
    """`write` runs off the GUI thread. The first of the `suffixes` is offered."""

    ending: str
    suffixes: tuple[str, ...]
    write: Callable[[Path], None]


class Job(QObject):
    """It starts on a generated example when it is first shown."""

    described = Signal()  # `name`, `summary` or `device` has changed.
    opened = Signal(str, object)  # A name, and the path if there is one.

    title: str
    view: QWidget

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab)
        self.files = tab.files
        self.banner = tab.banner
        self.panel = Page()
        self.name = self.summary = self.device = ""
        self.started = False
        self.has_view = False  # Whether the view is of the data that `name` names.
        self._path: Path | None = None
        self.controls: dict[str, Any] = {}
        self.runner = tab.threads.runner("omp", backend)
        self.runners = [self.runner]

    def open_example(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        """Do the work again, with the present settings."""
        raise NotImplementedError

    def export(self) -> Export | None:
        """The result on show."""
        raise NotImplementedError

    def step(self, count: int) -> None:
        """Go through the steps, the lines or the frames."""

    def zoomable(self) -> list[Any]:
        """The parts of the view that have `zoom`, `fit` and `move_by`."""
        raise NotImplementedError

    def form(self, model: SettingsModel, *names: str) -> SettingsForm:
        form = SettingsForm(model, names)
        form.entered.connect(self.panel.entered)
        self.controls |= form.controls
        return form

    def button(self, text: str, tip: str, run: Callable[[], object]) -> QPushButton:
        button = focus_by_tab(QPushButton(text))
        button.setToolTip(f"<p>{tip}</p>")
        button.setStyleSheet("QPushButton { padding: 4px 6px; }")
        button.clicked.connect(lambda: run())
        return button

    def announce(self, name: str, path: Path | None, notices: tuple[str, ...] = ()) -> None:
        """Until `describe` is called, nothing is shown: the view is of the data before."""
        if name != self.name or path != self._path:
            self.has_view, self.summary = False, ""
        self.name, self._path, self.started = name, path, True
        self.opened.emit(name, path)
        self.described.emit()
        if notices:
            self.banner.show_notice(" ".join(notices))

    def describe(self, summary: str, device: str) -> None:
        self.summary, self.device, self.has_view = summary, device, True
        self.described.emit()
