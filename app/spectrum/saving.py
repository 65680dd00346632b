"""Exporting tables and figures, and saving calibrations and settings."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from echolume.app.preferences import Preferences
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.picture import figure
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import View
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.file_chooser import choose_to_write, safe_name, with_ending
from echolume.app.widgets.worker import Worker
from echolume.formats.staging import staged
from echolume.spectrum import tables
from echolume.spectrum.settings_file import save_calibration, save_unfold_settings


def _write_bytes(content: bytes, path: Path) -> None:
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)


class Saving(QObject):
    """What is saved is what was on show when the command was given."""

    def __init__(
        self,
        tab: QWidget,
        session: Session,
        calibrator: Calibrator,
        opening: Opening,
        preferences: Preferences,
    ) -> None:
        super().__init__(tab)
        self._tab, self._session, self._calibrator = tab, session, calibrator
        self._opening, self._preferences = opening, preferences
        self._folder: Path | None = None
        self.banner, self.worker = Banner(), Worker(self, "save")
        self.worker.failed.connect(self.banner.show_loss)

    def export_peaks(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the peaks", "peaks.csv", lambda path: tables.write_peaks(path, analysis))

    def export_curves(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the curves", "curves.csv", lambda path: tables.write_curves(path, analysis))

    def export_plot(self, view: View, suffix: str) -> None:
        content = figure(self._session, view, suffix)
        self._save("Export the plot", f"plot{suffix}", functools.partial(_write_bytes, content))

    def save_calibration(self) -> None:
        sheet = self._calibrator.sheet
        if sheet.calibration:
            write = functools.partial(save_calibration, sheet.calibration)
            mark = functools.partial(self._calibrator.mark_saved, sheet, sheet.draft)
            self._save("Save the calibration", "calibration.json", write, mark)

    def save_settings(self) -> None:
        if request := self._session.request:
            write = functools.partial(save_unfold_settings, request.settings, request.fwhm)
            self._save("Save the settings", "settings.json", write)

    def _save(
        self, title: str, ending: str, write: Callable[[Path], None], saved: Callable[[], None] = lambda: None
    ) -> None:
        if (request := self._session.request) is None:
            return
        spectrum, suffix = request.spectrum, Path(ending).suffix
        inputs = [spectrum.path, request.background and request.background.path, self._opening.response_path]

        def job(chosen: Path, _: threading.Event) -> Path:
            target = with_ending(chosen, (suffix,))
            tables.check_output(target, [suffix], inputs)  # type: ignore[arg-type]
            write(target)
            return target

        def announce(path: Path) -> None:
            saved()
            self.banner.show_notice(f"Saved {path.name} in {path.parent}.", passing=True)

        def start(chosen: Path) -> None:
            self._folder = chosen.parent
            self.banner.forget_losses()
            self.banner.hide()
            self.worker.start(functools.partial(job, chosen), announce)

        recent = self._preferences.recent_files()
        folder = self._folder or (recent[0].parent if recent else Path.home())
        stem = safe_name(Path(spectrum.name).stem) + f"_{spectrum.record}" * bool(spectrum.records)
        choose_to_write(self._tab, title, folder / f"{stem}_{ending}", suffix[1:].upper(), start)
