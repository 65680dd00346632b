"""Reading spectra, and the files that go with them, off the GUI thread."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from echolume.app.files import ALL_FILES
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.results import Overlay, Results, same_detector
from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.errors import InputError
from echolume.formats import read_response, read_spectrum
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Request
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.efficiency import Efficiency
from echolume.spectrum.efficiency_file import load_efficiency
from echolume.spectrum.example import example_spectrum
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings

FILTERS = (
    "Spectrometer files (*.spe *.chn *.spc *.cnf *.iec *.n42 *.mca *.tka *.xml *.json)",
    "Tables (*.csv *.tsv *.txt *.dat)",
)
_MATRICES = ("Matrices (*.npy *.csv *.txt)",)
_EFFICIENCIES = ("Efficiency curves (*.json *.csv *.tsv *.txt)",)
_JSON = ("JSON (*.json)",)

T = TypeVar("T")


class Opening(QObject):
    opened = Signal(object, bool)  # A spectrum, and whether it is similar to the previous one.

    def __init__(self, tab: Tab, session: Session, calibrator: Calibrator, results: Results) -> None:
        super().__init__(tab)
        self.banner = tab.banner
        self.response_path: Path | None = None
        self.uses_own_background = False
        self._tab = tab
        self._files = tab.files
        self._session = session
        self._calibrator = calibrator
        self._history = calibrator.history
        self._results = results

    def open_path(self, path: Path, record: int | str = 0) -> None:
        wants_own = self.uses_own_background

        def read() -> tuple[Spectrum, Spectrum | None]:
            spectrum = read_spectrum(path, record)
            own = spectrum.background_record if wants_own else None
            return spectrum, None if own is None else read_spectrum(path, own)

        self._read(path.name, read, lambda both: self._use_spectrum(*both))

    def open_example(self) -> None:
        self._read("the example", example_spectrum, self._use_spectrum)

    def open_own_background(self) -> None:
        spectrum = self._session.request.spectrum if self._session.request else None
        if spectrum and spectrum.path and spectrum.background_record is not None:
            read = functools.partial(read_spectrum, spectrum.path, spectrum.background_record)
            self._read(spectrum.name, read, functools.partial(self.use_background, own=True))

    def use_background(self, background: Spectrum | None, *, own: bool = False) -> None:
        self.uses_own_background = own
        self._session.change(background=background, background_scale=None)
        if background and not own:
            self._announce_record(background)

    def _announce_record(self, spectrum: Spectrum) -> None:
        first = [f"Its first record, {label}, is used." for label in spectrum.records[:1]]
        if notices := [*first, *spectrum.notices]:
            self.banner.show_notice(f"{spectrum.name}: {' '.join(notices)}")

    def choose_spectrum(self) -> None:
        self._files.choose_input("Open a spectrum", self.open_path, (ALL_FILES, *FILTERS))

    def choose_background(self) -> None:
        self._choose("Open a background", FILTERS, read_spectrum, self.use_background)

    def choose_overlay(self) -> None:
        self._choose("Overlay a spectrum", FILTERS, read_spectrum, self.use_overlay)

    def use_overlay(self, spectrum: Spectrum) -> None:
        calibration = self._history.calibration_of(spectrum)
        axis = calibration.axis if calibration else None
        self._announce_record(spectrum)
        self._results.set_overlay(Overlay(spectrum, axis.edges if axis else None))

    def choose_efficiency(self, use: Callable[[Efficiency], object]) -> None:
        self._choose("Load an efficiency curve", _EFFICIENCIES, load_efficiency, use)

    def choose_response(self) -> None:
        title = "Open a response matrix"
        self._choose(title, _MATRICES, lambda path: (path, read_response(path)), self._use_response)

    def choose_calibration(self) -> None:
        self._choose("Load a calibration", _JSON, load_calibration, self._use_calibration)

    def choose_settings(self) -> None:
        self._choose("Load settings", _JSON, load_unfold_settings, self._use_settings)

    def _choose(
        self, title: str, filters: Sequence[str], read: Callable[[Path], T], use: Callable[[T], object]
    ) -> None:
        def chosen(path: Path) -> None:
            self._read(path.name, lambda: read(path), use)

        self._files.choose_input(title, chosen, (ALL_FILES, *filters))

    def _read(self, name: str, read: Callable[[], T], use: Callable[[T], object]) -> None:
        def done(content: T) -> None:
            try:
                use(content)
            except InputError as error:
                self.banner.show_error(f"{name}: {error}")

        self._files.open(name, lambda _: read(), done)

    def _use_spectrum(self, spectrum: Spectrum, own: Spectrum | None = None) -> None:
        """Open a spectrum. The detector's settings are kept only if it is similar to the previous one."""
        last = self._session.request
        previous = self._calibrator.active
        notices = list(spectrum.notices)
        similar = last is not None and same_detector(last.spectrum, spectrum)
        efficiency = self._history.marks.efficiency
        self._history.switch_to(spectrum, similar=similar)
        self._calibrator.current = None
        calibration = self._history.active.calibration
        marks = self._history.marks
        if last and similar:
            request = last.changed(spectrum=spectrum, calibration=calibration, background_scale=None)
        else:
            settings = self._session.settings.settings.changed(channels=None, width_scale=1.0)
            request = Request(spectrum=spectrum, settings=settings, calibration=calibration)
        request = request.changed(edits=marks.edits, names=marks.names)
        if self._results.overlay:  # A typed scale was for the last spectrum.
            self._results.overlay = self._results.overlay._replace(scale=None)
        if self.uses_own_background:
            request = request.changed(background=own)
            self.uses_own_background = own is not None
        if last and last.spectrum.path != spectrum.path:
            before = _choices(last, efficiency)
            now = _choices(request, efficiency if efficiency == marks.efficiency else None)
            notices += _carry_over_notices(last.spectrum.name, before, now)
        if previous is not self._calibrator.active and (unsaved := previous.unsaved_sentences()):
            notices += [*unsaved, "Open it again to continue."]
        self._tab.clear_messages()
        self._session.open(request)
        self._history.changed.emit()
        self.opened.emit(spectrum, similar)
        if notices:
            self.banner.show_notice(" ".join(notices))

    def _use_settings(self, loaded: tuple[UnfoldSettings, str]) -> None:
        settings, fwhm = loaded
        self._session.change(settings=settings, fwhm=fwhm)

    def _use_response(self, loaded: tuple[Path, np.ndarray]) -> None:
        path, matrix = loaded
        if len(matrix) != (size := self._session.channel_count):
            raise InputError(f"it has {len(matrix):,} rows, and needs one for each of the {size:,} channels")
        self.response_path = path
        self._session.change(response=matrix)

    def _use_calibration(self, calibration: Calibration) -> None:
        if calibration.channels != (size := self._session.channel_count):
            raise InputError(f"it is for {calibration.channels:,} channels, and this spectrum has {size:,}")
        self._calibrator.use(calibration)


def _carry_over_notices(name: str, before: list[str], kept: list[str]) -> Iterator[str]:
    if kept:
        yield f"Kept from {name}: the {', '.join(kept)}."
    if dropped := [choice for choice in before if choice not in kept]:
        yield f"Not kept from {name}: the {', '.join(dropped)}."


def _choices(request: Request, efficiency: Efficiency | None) -> list[str]:
    choices = {
        "range": request.settings.channels,
        "typed FWHM": request.fwhm or None,
        "response": request.response,
        "background": request.background,
        "efficiency": efficiency,
    }
    return [name for name, choice in choices.items() if choice is not None]
