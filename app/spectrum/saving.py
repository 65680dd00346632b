"""Exporting tables and figures, and saving calibrations and settings."""

import functools
from collections.abc import Callable
from pathlib import Path

from echolume.app.files import Saver
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.picture import figure_image, figure_svg
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import View
from echolume.app.threads import Task
from echolume.app.widgets.screenshot import write_png
from echolume.formats.staging import staged
from echolume.spectrum import tables
from echolume.spectrum.settings_file import save_calibration, save_unfold_settings


def _write_bytes(content: bytes, path: Path) -> None:
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)


class Saving:
    """What is saved is what was on show when the command was given."""

    def __init__(self, saver: Saver, session: Session, calibrator: Calibrator, opening: Opening) -> None:
        self._saver = saver
        self._session = session
        self._calibrator = calibrator
        self._opening = opening

    def export_peaks(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the peaks", "peaks.csv", lambda path: tables.write_peaks(path, analysis))

    def export_curves(self) -> None:
        if analysis := self._session.settled:
            self._save("Export the curves", "curves.csv", lambda path: tables.write_curves(path, analysis))

    def export_png(self, view: View) -> None:
        write = functools.partial(write_png, figure_image(self._session, view))
        self._save("Export the plot", "plot.png", write)

    def export_svg(self, view: View) -> None:
        write = functools.partial(_write_bytes, figure_svg(self._session, view))
        self._save("Export the plot", "plot.svg", write)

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
        spectrum = request.spectrum
        background_path = request.background.path if request.background else None

        def write_checked(path: Path, _: Task) -> None:
            tables.check_output(path, [Path(ending).suffix])  # Nor may any other spectrum be replaced.
            write(path)

        stem = Path(spectrum.name).stem
        if spectrum.records:
            stem += f"_{spectrum.record}"
        inputs = [spectrum.path, background_path, self._opening.response_path]
        self._saver.save(title, f"{stem}_{ending}", write_checked, inputs=inputs, done=saved)
