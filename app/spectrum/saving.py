"""Exporting tables and figures, and saving calibrations and settings."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QTimer

from echolume.app.files import Saver
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.figure import figure_image, figure_svg
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.view import View
from echolume.app.threads import Task
from echolume.batch.export import Saved
from echolume.formats.staging import staged
from echolume.formats.tables.spreadsheet import write_rows
from echolume.spectrum import tables
from echolume.spectrum.activity import Activities, activities
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.efficiency import Efficiency
from echolume.spectrum.efficiency_file import save_efficiency
from echolume.spectrum.regions import sum_request_region
from echolume.spectrum.saving import SPECTRUM_SUFFIXES, write_spectrum
from echolume.spectrum.settings_file import save_calibration, save_unfold_settings

_PAUSE_MS = 5


def _activities(analysis: Analysis, efficiency: Efficiency | None) -> Activities | None:
    return activities(analysis, efficiency) if efficiency else None


def _write_bytes(content: bytes, path: Path) -> None:
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)


@dataclass
class Saving:
    """The save commands. Each saves what was displayed when it was given."""

    saver: Saver
    view: View
    calibrator: Calibrator
    opening: Opening

    def export_peaks(self) -> None:
        if analysis := self.view.session.current_analysis:
            efficiency = self._usable_efficiency()

            def write(path: Path) -> None:
                rows = tables.peak_rows(analysis, activities=_activities(analysis, efficiency))
                write_rows(path, tables.PEAK_COLUMNS, rows)

            self._save("Save the peaks", "peaks.csv", write, self._marker("edits", "names"))

    def export_nuclides(self) -> None:
        if analysis := self.view.session.current_analysis:
            efficiency = self._usable_efficiency()

            def write(path: Path) -> None:
                rows = tables.nuclide_rows(analysis, activities=_activities(analysis, efficiency))
                write_rows(path, tables.NUCLIDE_COLUMNS, rows)

            self._save("Save the nuclides", "nuclides.csv", write)

    def export_regions(self) -> None:
        if request := self.view.session.request:
            regions = self.calibrator.history.marks.regions
            analysis = self.view.session.current_analysis

            def write(path: Path) -> None:
                sums = [sum_request_region(request, *region, analysis=analysis) for region in regions]
                write_rows(path, tables.REGION_COLUMNS, tables.region_rows(request, sums))

            self._save("Save the regions", "regions.csv", write, self._marker("regions"))

    def export_curves(self) -> None:
        if analysis := self.view.session.current_analysis:
            write = functools.partial(
                write_rows, columns=tables.CURVE_COLUMNS, rows=tables.curve_rows(analysis)
            )
            self._save("Save the curves", "curves.csv", write)

    def export_view(self) -> None:
        picture = figure_image(self.view)
        self._after_pause(lambda: self.saver.save_view(picture, self._stem(), self._inputs()))

    def export_svg(self) -> None:
        write = functools.partial(_write_bytes, figure_svg(self.view))
        self._after_pause(lambda: self._save("Save the view", "view.svg", write))

    def save_spectrum(self) -> None:
        if request := self.view.session.request:

            def write(path: Path) -> Saved:
                notices = write_spectrum(path, request.spectrum, calibration=request.calibration)
                return Saved([path], list(notices))

            ending = "calibrated.n42" if request.axis else "copy.n42"
            self._save("Save the spectrum", ending, write, kind="N42 or SPE", suffixes=SPECTRUM_SUFFIXES)

    def save_efficiency(self) -> None:
        history = self.calibrator.history
        if efficiency := history.marks.efficiency:

            def mark() -> None:
                history.saved_curves.add(efficiency)
                history.changed.emit()

            self._save(
                "Save the efficiency", "efficiency.json", functools.partial(save_efficiency, efficiency), mark
            )

    def save_calibration(self) -> None:
        active = self.calibrator.active
        if active.calibration:
            write = functools.partial(save_calibration, active.calibration)
            mark = functools.partial(self.calibrator.mark_saved, active, active.draft)
            self._save("Save the calibration", "calibration.json", write, mark)

    def save_settings(self) -> None:
        if request := self.view.session.request:
            write = functools.partial(save_unfold_settings, request.settings, request.fwhm)
            self._save("Save the settings", "settings.json", write)

    def _usable_efficiency(self) -> Efficiency | None:
        return self.calibrator.history.marks.efficiency if self.view.results.shows_activities else None

    def _marker(self, *fields: str) -> Callable[[], None]:
        """Return a function that records these fields of the present `Marks` as saved."""
        history = self.calibrator.history
        saved = {field: getattr(history.marks, field) for field in fields}
        return functools.partial(history.active.mark_saved, history.record, saved)

    def _after_pause(self, ask: Callable[[], None]) -> None:
        """Drawing took long enough, so the window handles its events before it makes the dialog."""
        QTimer.singleShot(_PAUSE_MS, self.view, ask)

    def _stem(self) -> str:
        assert self.view.session.request is not None
        spectrum = self.view.session.request.spectrum
        stem = Path(spectrum.name).stem
        return f"{stem}_{spectrum.record}" if spectrum.records else stem

    def _inputs(self) -> list[Path | None]:
        request = self.view.session.request
        assert request is not None
        overlay = self.view.results.overlay
        spectra = (request.spectrum, request.background, overlay.spectrum if overlay else None)
        return [*(each.path for each in spectra if each), self.opening.response_path]

    def _save(
        self,
        title: str,
        ending: str,
        write: Callable[[Path], Saved | None],
        saved: Callable[[], None] = lambda: None,
        *,
        kind: str = "",
        suffixes: Sequence[str] = (),
    ) -> None:
        suffixes = tuple(suffixes) or (Path(ending).suffix,)

        def write_checked(path: Path, _: Task) -> Saved | None:
            tables.check_output(path, suffixes)  # No other spectrum may be overwritten either.
            return write(path)

        name = f"{self._stem()}_{ending}"
        inputs = self._inputs()
        self.saver.save(title, name, write_checked, inputs=inputs, kind=kind, suffixes=suffixes, done=saved)
