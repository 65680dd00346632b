"""The base class of the OMP tab's three jobs, and the slider that each of them has."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from echolume.app.files import ALL_FILES
from echolume.app.omp.images_view import ImagesView
from echolume.app.omp.plots import Plot
from echolume.app.tab import Tab
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_row
from echolume.app.widgets.panels import Page
from echolume.app.widgets.settings_form import OptionalControl, SettingsForm, SettingsModel
from echolume.app.widgets.slider import Slider

ARRAY_FILES = "Arrays and tables (*.npy *.npz *.mat *.csv *.tsv *.txt)"
PICTURE_FILES = "Pictures and clips (*.png *.jpg *.bmp *.tif *.tiff *.dcm *.mha *.nrrd *.mp4 *.npy)"

Content = TypeVar("Content")


class Export(NamedTuple):
    label: str  # The end of the suggested name.
    suffixes: tuple[str, ...]  # The first is suggested.
    write: Callable[[Path], None]  # Runs off the GUI thread.


class Scrubber(QWidget):
    """A slider over steps, signals, lines or frames.

    Values count from 0, and are labelled from `first`. Unless that is 0, it hides when there is one value.
    """

    moved = Signal(int)

    def __init__(self, name: str, first: int = 1) -> None:
        super().__init__()
        self._name = name
        self._first = first
        self.slider = Slider(name)
        self.label = QLabel()
        self.label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"{name} 000 of 000"))
        ignore_wheel_unless_focused(self.slider)
        fill_row(self, self.label, self.slider, growing=self.slider)
        self.slider.valueChanged.connect(self._relabel)
        self.slider.valueChanged.connect(self.moved)
        self.reset(1)

    @property
    def value(self) -> int:
        return self.slider.value()

    def reset(self, count: int, value: int = 0) -> None:
        """Set the number of values and the current one, without emitting `moved`."""
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, count - 1)
            self.slider.setValue(value)
        if self._first and (count == 1 or self.parent()):
            self.setVisible(count > 1)
        self._relabel()

    def move_by(self, count: int) -> None:
        self.slider.setValue(self.value + count)

    def _relabel(self) -> None:
        last = self.slider.maximum() + self._first
        self.label.setText(f"{self._name} {self.value + self._first:,} of {last:,}")


class Job(QObject):
    """One kind of reconstruction, with its view and side panel. It opens an example when first shown."""

    status_changed = Signal()  # `name`, `summary` or `device` has changed.
    opened = Signal(str, object)  # A name, and the path if there is one.

    title: str
    example_title: str
    view: QWidget
    scrubber: Scrubber  # The arrow keys move it.
    zoomable: Sequence[Plot | ImagesView]

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab)
        self._tab = tab
        self.files = tab.files
        self.banner = tab.banner
        self.panel = Page()
        self.name = ""
        self.summary = ""  # Empty while the view still shows earlier data.
        self.device = ""
        self.started = False
        self._path: Path | None = None
        self.controls: dict[str, QWidget] = {}
        self.runner = tab.threads.runner("omp", backend)
        self.runners = [self.runner]

    def open_example(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        """Compute the result for the current settings."""
        raise NotImplementedError

    def export(self) -> Export | None:
        """Return how to save the result, if there is one."""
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

    def suggest(self, **values: float | None) -> None:
        """Show the values that were chosen for automatic settings."""
        for name, value in values.items():
            if value is not None and isinstance(control := self.controls[name], OptionalControl):
                control.suggest(value)

    def choose_file(
        self, title: str, kind: str, read: Callable[[Path], Content], done: Callable[[Content], object]
    ) -> None:
        """Ask for a file, `read` it off the GUI thread, and pass the result to `done`."""

        def start(path: Path) -> None:
            self.files.open(path.name, lambda _: read(path), done)

        self.files.choose_input(title, start, (ALL_FILES, kind))

    def set_source(self, name: str, path: Path | None = None, notices: tuple[str, ...] = ()) -> None:
        """Announce new data, and cancel any work on the old. The view is hidden until `set_status`."""
        if name != self.name or path != self._path:
            self.summary = ""
            if self.started or path:  # The first example opens unasked, and must not hide an error.
                self._tab.clear_messages()
        self.name = name
        self._path = path
        self.started = True
        self.opened.emit(name, path)
        self.status_changed.emit()
        if notices:
            self.banner.show_notice(" ".join(notices))
        self.runner.cancel()

    def set_status(self, summary: str, device: str) -> None:
        self.summary = summary
        self.device = device
        self.status_changed.emit()
