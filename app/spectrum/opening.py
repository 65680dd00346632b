"""Reading spectra, and the files that go with them, off the GUI thread."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from echolume.app.files import ALL_FILES
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.errors import InputError
from echolume.formats import read_response, read_spectrum
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Request
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.example import example_spectrum
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings

FILTERS = (
    "Spectrometer files (*.spe *.chn *.spc *.cnf *.iec *.n42 *.mca *.tka *.xml *.json)",
    "Tables (*.csv *.tsv *.txt *.dat)",
)
_JSON = ("JSON (*.json)",)

Content = TypeVar("Content")


def _alike(one: Spectrum, other: Spectrum) -> bool:
    """Whether they may well be from one detector, set up in one way."""
    if len(one.counts) != len(other.counts):
        return False
    if one.edges is None or other.edges is None:
        return one.edges is other.edges
    return one.path == other.path or bool(np.allclose(one.edges, other.edges))


class Opening(QObject):
    opened = Signal(object, bool)  # A spectrum, and whether it is like the last.

    def __init__(self, tab: Tab, session: Session, calibrator: Calibrator) -> None:
        super().__init__(tab)
        self.banner = tab.banner
        self.response_name = ""
        self.response_path: Path | None = None
        self.uses_own_background = False
        self._files = tab.files
        self._session = session
        self._calibrator = calibrator

    def open_path(self, path: Path, record: int | str = 0) -> None:
        wants_own = self.uses_own_background

        def read() -> tuple[Spectrum, Spectrum | None]:
            spectrum = read_spectrum(path, record)
            own = spectrum.background_record if wants_own else None
            return spectrum, None if own is None else read_spectrum(path, own)

        self._read(path.name, read, lambda both: self._take_spectrum(*both))

    def open_example(self) -> None:
        self._read("the example", example_spectrum, self._take_spectrum)

    def open_own_background(self) -> None:
        spectrum = self._session.request.spectrum if self._session.request else None
        if spectrum and spectrum.path and spectrum.background_record is not None:
            read = functools.partial(read_spectrum, spectrum.path, spectrum.background_record)
            self._read(spectrum.name, read, functools.partial(self.use_background, own=True))

    def use_background(self, background: Spectrum | None, *, own: bool = False) -> None:
        self.uses_own_background = own
        self._session.change(background=background, background_scale=None)
        if background and not own:
            first = [f"Its first record, {label}, is used." for label in background.records[:1]]
            if notices := [*first, *background.notices]:
                self.banner.show_notice(f"{background.name}: {' '.join(notices)}")

    def choose_spectrum(self) -> None:
        self._files.choose_input("Open a spectrum", self.open_path, (ALL_FILES, *FILTERS))

    def choose_background(self) -> None:
        self._choose("Open a background", FILTERS, read_spectrum, lambda _, it: self.use_background(it))

    def choose_response(self) -> None:
        self._choose(
            "Open a response matrix", ("Matrices (*.npy *.csv *.txt)",), read_response, self._take_response
        )

    def choose_calibration(self) -> None:
        self._choose("Load a calibration", _JSON, load_calibration, self._take_calibration)

    def choose_settings(self) -> None:
        def take(_: Path, loaded: tuple[UnfoldSettings, str]) -> None:
            self._session.change(settings=loaded[0], fwhm=loaded[1])

        self._choose("Load settings", _JSON, load_unfold_settings, take)

    def _choose(
        self,
        title: str,
        filters: Sequence[str],
        read: Callable[[Path], Content],
        take: Callable[[Path, Content], object],
    ) -> None:
        def chosen(path: Path) -> None:
            self._read(path.name, lambda: read(path), functools.partial(take, path))

        self._files.choose_input(title, chosen, (ALL_FILES, *filters))

    def _read(self, name: str, read: Callable[[], Content], take: Callable[[Content], object]) -> None:
        def done(content: Content) -> None:
            try:
                take(content)
            except InputError as error:
                self.banner.show_error(f"{name}: {error}")

        self._files.open(name, lambda _: read(), done)

    def _take_spectrum(self, spectrum: Spectrum, own: Spectrum | None = None) -> None:
        """What belongs to a detector stays only for a spectrum that is like the last."""
        last, left, notices = self._session.request, self._calibrator.sheet, list(spectrum.notices)
        calibration = self._calibrator.turn_to(spectrum)
        alike = last is not None and _alike(last.spectrum, spectrum)
        if last and alike:
            request = last.changed(spectrum=spectrum, calibration=calibration, background_scale=None)
        else:
            settings = self._session.settings.settings.changed(channels=None, width_scale=1.0)
            request = Request(spectrum=spectrum, settings=settings, calibration=calibration)
        if self.uses_own_background:
            request, self.uses_own_background = request.changed(background=own), own is not None
        if last and last.spectrum.path != spectrum.path:
            notices += _carried_over(last, request)
        if left is not self._calibrator.sheet and left.unsaved:
            notices.append(f"The calibration of {left.name} is not saved. Open it again to go on.")
        self._session.open(request)
        self.opened.emit(spectrum, alike)
        if notices:
            self.banner.show_notice(" ".join(notices))

    def _take_response(self, path: Path, matrix: np.ndarray) -> None:
        size = len(self._session.request.spectrum.counts) if self._session.request else 0
        if len(matrix) != size:
            raise InputError(f"it has {len(matrix):,} rows, and needs one for each of the {size:,} channels")
        self.response_name, self.response_path = path.name, path
        self._session.change(response=matrix)

    def _take_calibration(self, path: Path, calibration: Calibration) -> None:
        size = len(self._session.request.spectrum.counts) if self._session.request else 0
        if calibration.channels != size:
            raise InputError(f"it is for {calibration.channels:,} channels, and this spectrum has {size:,}")
        self._calibrator.use(calibration)


def _carried_over(last: Request, request: Request) -> list[str]:
    def choices(it: Request) -> list[str]:
        named = {
            "range": it.settings.channels,
            "typed FWHM": it.fwhm or None,
            "response": it.response,
            "background": it.background,
        }
        return [name for name, choice in named.items() if choice is not None]

    kept = choices(request)
    dropped = [name for name in choices(last) if name not in kept]
    return [
        f"{verb} from {last.spectrum.name}: the {', '.join(names)}."
        for verb, names in (("Kept", kept), ("Not kept", dropped))
        if names
    ]
