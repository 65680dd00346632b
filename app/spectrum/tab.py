"""The Spectrum tab: its parts, and how they are connected."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QMenu, QSplitter, QStackedWidget, QTabWidget, QWidget

from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.activity_page import ActivityPage
from echolume.app.spectrum.bars import Legend, SpectrumStatusBar, Toolbar
from echolume.app.spectrum.calibration_page import CalibrationPage
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.edit_actions import EditCommands
from echolume.app.spectrum.editor import Editor
from echolume.app.spectrum.form_dialog import as_sentence
from echolume.app.spectrum.history import History
from echolume.app.spectrum.mouse import GESTURES, ChartMouse
from echolume.app.spectrum.nuclide_actions import NuclideCommands
from echolume.app.spectrum.nuclides_page import NuclidesPage
from echolume.app.spectrum.opening import FILTERS, Opening
from echolume.app.spectrum.results import Results
from echolume.app.spectrum.saving import Saving
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.tables import Tables
from echolume.app.spectrum.unfold_page import UnfoldPage
from echolume.app.spectrum.view import SCREEN, View
from echolume.app.tab import Tab
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.app.widgets.banner_stack import TOP_RIGHT
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.layout import column
from echolume.app.widgets.original_key import OriginalKeyFilter
from echolume.app.widgets.welcome import Welcome
from echolume.error_messages import explain
from echolume.errors import EcholumeError, InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import NoWidths
from echolume.spectrum.background import NoScale

_WELCOME = (
    "Unfold a gamma spectrum into its lines",
    "SPE, CHN, SPC, CNF, IEC, N42, MCA, TKA, RadiaCode XML, NPES JSON or a table. Drop a file here.",
    "Try the NaI Example",
    "Open a Spectrum…",
)
_REMEDIES: dict[type, str] = {
    NoWidths: " Type their FWHM, as 12 for channels or 7% at 662 keV; or load a calibration that has widths.",
    NoScale: " Type its scale: the spectrum’s live time over the background’s.",
}
_SLOW_MS = 1500  # A banner covers part of the plot, so quicker work shows its progress only in the panel.


class SpectrumTab(Tab):
    gestures = (("Hold O", "Show only the measured counts"), *GESTURES)
    file_filters = FILTERS
    banner_edge = TOP_RIGHT  # Counts fall with energy.

    def build(self, backend: str) -> Iterator[None]:
        session = self.session = Session(self, backend)
        history = self.history = History(self, session)
        self.results = Results(self, session, history)
        self.view = View(self, session, self.results)
        self.calibrator = Calibrator(self, session, history)
        self.editor = Editor(self, self.view, history)
        self.opening = Opening(self, session, self.calibrator, self.results)
        self.saving = Saving(self.saver, self.view, self.calibrator, self.opening)
        self.edits = EditCommands(self, session, history, self.editor)
        self.commands = Commands(self, self.view, self.calibrator, self.opening, self.saving, self.edits)
        self.nuclide_commands = NuclideCommands(self, self.view, history, self.opening, self.saving)
        yield
        self.chart = Chart(self.view, SCREEN)
        yield
        self.tables = Tables(self.view, self.editor, self.edits)
        self.table = self.tables.peaks
        self.mouse = ChartMouse(self.chart, self.view, self.editor)
        self.toolbar = Toolbar(self.commands, session)
        self.legend = Legend(self.commands, self.view, self.chart)
        yield
        self.panel = UnfoldPage(self.view, self.opening, self.commands)
        yield
        self.calibration = CalibrationPage(session, self.calibrator, self.commands)
        yield
        self.nuclides = NuclidesPage(self.view)
        self.activity = ActivityPage(session, history, self.results, self.nuclide_commands)
        yield
        self.status = SpectrumStatusBar(session)
        self.welcome = Welcome(*_WELCOME)
        self.pages = QTabWidget(self, documentMode=True)
        self._centre = QStackedWidget()
        self._splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1)
        self._controls = make_switch(self, "&Controls", self._show_controls, "C", on=True)
        self._calibrating = make_switch(self, "&Calibrate", self._calibrate, "K")
        self._slow_timer = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._notices: tuple[str, ...] = ()
        yield
        yield from self._lay_out()
        self._connect()

    def open_path(self, path: Path) -> None:
        self.opening.open_path(path)

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&NaI Spectrum with Three Doublets", self.opening.open_example))

    def fill_file_menu(self, menu: QMenu) -> None:
        commands = self.commands
        data = [*commands.tables, commands.save_regions, commands.save_spectrum]
        fill_menu(menu, data, commands.figures, commands.settings_files)

    def make_menus(self) -> list[QMenu]:
        copy = make_action(self, "Cop&y the Table", self.tables.copy, "Ctrl+C")
        commands = self.nuclide_commands
        pages = [
            make_action(self, "Show the &Nuclides", lambda: self._show_page(self.nuclides), "Ctrl+Shift+N"),
            make_action(self, "Show the &Activities", lambda: self._show_page(self.activity), "Ctrl+Shift+B"),
        ]
        curve = [*commands.buttons, commands.reuse, commands.remove]
        nuclides = fill_menu(QMenu("&Nuclides", self), [*pages, commands.hide_lines], curve)
        return [*self.commands.make_menus(self._controls, copy, self._calibrating), nuclides]

    def unfinished_work(self) -> list[str]:
        return self.history.unsaved_sentences() + super().unfinished_work()

    def save_layout(self) -> None:
        super().save_layout()
        self.preferences.set("spectrum/counts", "log" if self.view.log_scale else "linear")
        self.preferences.set("spectrum/advanced", "shown" if self.panel.advanced.isChecked() else "hidden")

    def restore_layout(self) -> None:
        self.remember_sizes("spectrum/splitter", self)
        self.remember_sizes("spectrum/stage", self._splitter)
        self.view.restyle(log_scale=self.preferences.get("spectrum/counts", "") != "linear")
        self.panel.advanced.setChecked(self.preferences.get("spectrum/advanced", "") == "shown")

    def stop(self) -> None:
        self._slow_timer.stop()
        super().stop()

    def _lay_out(self) -> Iterator[None]:
        self.chart.setMinimumHeight(240)
        self.chart.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._splitter.addWidget(column(self.legend, self.chart, growing=self.chart))
        self._splitter.addWidget(self.tables)
        self._splitter.setCollapsible(0, False)
        self._splitter.setSizes([7400, 2600])
        self._centre.addWidget(self.welcome)
        self._centre.addWidget(self._splitter)
        yield
        self.pages.addTab(self.panel, "Unfold")
        self.pages.addTab(self.calibration, "Calibrate")
        self.pages.addTab(self.nuclides, "Nuclides")
        self.pages.addTab(self.activity, "Activity")
        yield
        self.lay_out(self.toolbar, self._centre, view=self._centre, panel=self.pages)
        self.banner_stack.set_clearance(self.legend.sizeHint().height())
        self._centre.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        make_focusable_view(self._centre, "The spectrum’s plot")

    def _connect(self) -> None:
        session = self.session
        view = self.view
        self.opening.opened.connect(self._show_spectrum)
        self.files.abandoned.connect(self.toolbar.refresh)
        for signal in (session.requested, session.analysed, view.restyled, self.results.changed):
            signal.connect(self._redraw)
        view.moved.connect(self.chart.reframe)
        session.progressed.connect(self._show_progress)
        session.analysed.connect(self._show_messages)
        session.runner.noticed.connect(self.banner.show_notice)
        session.failed.connect(self.banner.show_failure)
        session.selection_changed.connect(view.reveal_peak)
        session.selection_changed.connect(self.chart.label_peaks)
        self._slow_timer.timeout.connect(self._announce_slow_work)
        self.mouse.hovered.connect(self.legend.show_channel)
        self.mouse.clicked.connect(self._click)
        self.mouse.menu_requested.connect(self._show_menu)
        self._centre.customContextMenuRequested.connect(
            lambda at: self._show_menu(self._centre.mapToGlobal(at))
        )
        self.editor.region_selected.connect(self._show_region)
        self.results.overlay_noticed.connect(self.banner.show_notice)
        self.results.worker.failed.connect(self.banner.show_failure)
        self.nuclide_commands.curve_chosen.connect(lambda: self._show_page(self.activity))
        self.table.activated.connect(self._activate_peak)
        self.calibrator.changed.connect(self._show_points)
        self.calibrator.picked.connect(self._open_calibration_page)
        self.calibrator.worker.failed.connect(self._show_pick_failure)
        self.pages.currentChanged.connect(self._show_points)
        self.toolbar.records.activated.connect(self._choose_record)
        self.files.reading_changed.connect(self.welcome.set_blank)
        self.welcome.example.clicked.connect(self.opening.open_example)
        self.welcome.browse.clicked.connect(self.opening.choose_spectrum)
        for page in (self.panel, self.calibration, self.nuclides):
            page.entered.connect(self.setFocus)
        OriginalKeyFilter(self, lambda held: view.restyle(original_key_held=held))

    def _show_spectrum(self, spectrum: Spectrum, similar: bool) -> None:
        self._centre.setCurrentWidget(self._splitter)
        self.toolbar.refresh()
        self._show_points()
        if not similar:
            self.view.fit()
            self.view.restyle(nuclide="")
        self.opened.emit(spectrum.name, spectrum.path)

    def _choose_record(self) -> None:
        if self.session.request and (path := self.session.request.spectrum.path):
            self.opening.open_path(path, self.toolbar.records.currentData())

    def _redraw(self) -> None:
        self.chart.redraw()
        self.legend.refresh()

    def _show_progress(self) -> None:
        session = self.session
        progress = session.progress
        if progress or self.chart.shows_progress:
            self._redraw()
        if not session.working or session.replaying:
            self._slow_timer.stop()
            self.solver_banner.end_busy()
        elif progress is None:
            self._slow_timer.start()
        elif progress.planned and progress.iteration:
            self.solver_banner.set_progress(progress.iteration, progress.planned)

    def _announce_slow_work(self) -> None:
        self.solver_banner.show_busy("Unfolding…", self.session.cancel)

    def _show_messages(self) -> None:
        """Show the error or the notices. A notice appears once, and is hidden when it no longer applies."""
        previous = self._notices
        self._notices = self.session.analysis.notices if self.session.analysis else ()
        if problem := self.session.problem:
            self.solver_banner.show_error(_problem_text(problem))
            field = self.panel.fwhm if isinstance(problem, NoWidths) else self.panel.scale
            if isinstance(problem, NoWidths | NoScale) and field.isVisible():
                field.setFocus()
        elif self._notices != previous or self.solver_banner.property("tone") == "error":
            self.solver_banner.hide()
            if self._notices:
                self.solver_banner.show_notice(" ".join(self._notices))

    def _click(self, channel: float, tolerance: float) -> None:
        self.setFocus()
        self.session.select(self.session.peak_near(channel, tolerance))
        if self._calibrating.isChecked():
            self.calibrator.pick(channel, tolerance)
        elif self.session.selected is None:
            self.editor.select_region(self.editor.region_at(channel))

    def _show_menu(self, place: QPoint, channel: float | None = None) -> None:
        if self.session.request:
            self.edits.context_menu(channel).popup(place)

    def _show_region(self) -> None:
        self.chart.markings.selected = self.editor.region
        self.chart.markings.update()
        if region := self.editor.region:
            low, high = self.view.span
            self.view.reveal(min(max((low + high) / 2, region[0]), region[1]))

    def _activate_peak(self) -> None:
        if self._calibrating.isChecked():
            self.commands.add.trigger()
        else:
            self.view.zoom_to_peak()

    def _show_pick_failure(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.banner.show_notice(as_sentence(str(error)), temporary=True)
        else:
            self.banner.show_failure(error)

    def _show_controls(self, shown: bool) -> None:
        self._controls.setChecked(shown)
        self.pages.setVisible(shown)
        self._show_points()

    def _calibrate(self, on: bool) -> None:
        self._show_page(self.calibration if on else self.panel)

    def _show_page(self, page: QWidget) -> None:
        self.pages.setCurrentWidget(page)
        self._show_controls(True)
        self.setFocus()

    def _open_calibration_page(self) -> None:
        if not self._calibrating.isChecked():
            self._calibrate(True)
            self.calibration.line.setFocus()

    def _show_points(self) -> None:
        on = self.pages.currentWidget() is self.calibration and self._controls.isChecked()
        self._calibrating.setChecked(on)
        self.edits.share_delete_keys(self.commands.remove, on)
        self.chart.show_points(self.calibrator.active.draft.points if on else None)


def _problem_text(error: Exception) -> str:
    if not isinstance(error, EcholumeError):
        return explain(error, window=True)
    return f"Not unfolded: {explain(error, window=True).rstrip('.')}.{_REMEDIES.get(type(error), '')}"
