"""The Spectrum tab: its parts, and how they are wired together."""

from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMenu, QSplitter, QStackedWidget, QTabWidget

from echolume.app.preferences import Preferences
from echolume.app.spectrum import formatting
from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.bars import Legend, Toolbar, make_status_bar, show_status
from echolume.app.spectrum.calibration_page import CalibrationPage
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.mouse import GESTURES, Pointer
from echolume.app.spectrum.opening import FILTERS, Opening
from echolume.app.spectrum.peak_table import PeakTable
from echolume.app.spectrum.saving import Saving
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.unfold_page import UnfoldPage
from echolume.app.spectrum.view import SCREEN, View
from echolume.app.tab import Tab
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.layout import column
from echolume.app.widgets.original_key import OriginalKeyFilter
from echolume.app.widgets.welcome import Welcome
from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import NoScale, NoWidths

_WELCOME = (
    "Unfold a gamma spectrum into its lines",
    "SPE, CHN, SPC, CNF, IEC, N42, MCA, TKA, RadiaCode XML, NPES JSON or a table. Drop a file here.",
    "Try the NaI Example",
    "Open a Spectrum…",
)
_SLOW_MS = 1500  # A banner moves the plot, so quicker work shows its progress only in the panel.


class SpectrumTab(Tab):
    gestures = (("Hold O", "Show only the measured counts"), *GESTURES)
    file_filters = FILTERS

    def __init__(self, backend: str, preferences: Preferences) -> None:
        super().__init__(preferences)
        session = self.session = Session(self, backend)
        self.view, self.calibrator = View(self, session), Calibrator(self, session)
        self.opening = Opening(self, session, self.calibrator)
        self.saving = Saving(self.saver, session, self.calibrator, self.opening)
        self.commands = Commands(self, session, self.view, self.calibrator, self.opening, self.saving)
        self.chart, self.table = Chart(session, self.view, SCREEN), PeakTable(session)
        self.pointer = Pointer(self.chart, session, self.view)
        self.toolbar, self.legend = Toolbar(self.commands), Legend(self.commands, session, self.chart)
        self.panel = UnfoldPage(session, self.view, self.opening, self.commands)
        self.calibration = CalibrationPage(session, self.calibrator, self.commands)
        self.status = make_status_bar()
        session.analysed.connect(lambda: show_status(self.status, session))
        self.welcome, self.pages = Welcome(*_WELCOME), QTabWidget(documentMode=True)
        self._centre, self._stage = QStackedWidget(), QSplitter(Qt.Orientation.Vertical, handleWidth=1)
        self._controls = make_switch(self, "&Controls", self._show_controls, "C", on=True)
        self._calibrating = make_switch(self, "&Calibrate", self._calibrate, "K")
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._told: tuple[str, ...] = ()
        self._lay_out()
        self._wire()

    def open_path(self, path: Path) -> None:
        self.opening.open_path(path)

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&NaI Spectrum with Three Doublets", self.opening.open_example))

    def fill_file_menu(self, menu: QMenu) -> None:
        fill_menu(menu, self.commands.tables, self.commands.figures, self.commands.settings_files[:2])

    def make_menus(self) -> list[QMenu]:
        it, copy = self.commands, make_action(self, "Cop&y the Peaks", self.table.copy, "Ctrl+C")
        shown = (it.scales, it.units, [*it.curves.values(), it.labels], it.zoom.for_menu, [self._controls])
        unfolding = (it.running, [it.range_in_sight, it.whole_range], it.inputs, it.settings_files[2:])
        edits = ([self._calibrating, it.add, it.remove, it.clear], [it.undo, it.redo])
        return [
            fill_menu(QMenu("&View", self), *shown),
            fill_menu(QMenu("&Unfolding", self), *unfolding),
            fill_menu(QMenu("&Peaks", self), it.peaks, [copy]),
            fill_menu(QMenu("&Calibration", self), *edits, [it.reuse, *it.calibration_files]),
        ]

    def unfinished_work(self) -> list[str]:
        unsaved = [f"The calibration of {name} is not saved." for name in self.calibrator.unsaved]
        return unsaved + super().unfinished_work()

    def save_layout(self) -> None:
        super().save_layout()
        self.preferences.set("spectrum/counts", "log" if self.view.logarithmic else "linear")
        self.preferences.set("spectrum/advanced", "shown" if self.panel.advanced.isChecked() else "hidden")

    def restore_layout(self) -> None:
        self.remember_sizes("spectrum/splitter", self)
        self.remember_sizes("spectrum/stage", self._stage)
        self.view.restyle(logarithmic=self.preferences.get("spectrum/counts", "") != "linear")
        self.panel.advanced.setChecked(self.preferences.get("spectrum/advanced", "") == "shown")

    def stop(self) -> None:
        self._slow.stop()
        super().stop()

    def _lay_out(self) -> None:
        self.chart.setMinimumHeight(240)
        self.chart.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._stage.addWidget(column(self.legend, self.chart, growing=self.chart))
        self._stage.addWidget(self.table)
        self._stage.setCollapsible(0, False)
        self._stage.setSizes([7400, 2600])
        self._centre.addWidget(self.welcome)
        self._centre.addWidget(self._stage)
        self.pages.addTab(self.panel, "Unfold")
        self.pages.addTab(self.calibration, "Calibrate")
        self.lay_out(self.toolbar, self._centre, view=self._centre, panel=self.pages)
        make_focusable_view(self._centre, "The spectrum’s plot")

    def _wire(self) -> None:
        session, view = self.session, self.view
        self.opening.opened.connect(self._take_spectrum)
        self.files.abandoned.connect(self._describe)
        for signal in (session.requested, session.analysed, view.restyled):
            signal.connect(self._redraw)
        view.moved.connect(self.chart.reframe)
        session.progressed.connect(self._show_progress)
        session.analysed.connect(self._tell)
        session.noticed.connect(self.banner.show_notice)
        session.failed.connect(self.banner.show_failure)
        session.selection_changed.connect(view.reveal_peak)
        session.selection_changed.connect(self.chart.mark_peaks)
        self._slow.timeout.connect(self._announce_slow_work)
        self.pointer.hovered.connect(self.legend.read_out)
        self.pointer.clicked.connect(self._click)
        self.table.activated.connect(self._activate_peak)
        self.calibrator.changed.connect(self._show_points)
        self.calibrator.picked.connect(self._turn_to_calibration)
        self.calibrator.worker.failed.connect(self._miss_peak)
        self.pages.currentChanged.connect(self._show_points)
        self.toolbar.records.activated.connect(self._choose_record)
        self.welcome.example.clicked.connect(self.opening.open_example)
        self.welcome.browse.clicked.connect(self.opening.choose_spectrum)
        for page in (self.panel, self.calibration):
            page.entered.connect(self.setFocus)
        OriginalKeyFilter(self, lambda held: view.restyle(original_key_held=held))

    def _take_spectrum(self, spectrum: Spectrum, like_the_last: bool) -> None:
        self._centre.setCurrentWidget(self._stage)
        self._describe()
        self._show_points()
        if not like_the_last:
            self.view.fit()
        self.opened.emit(spectrum.name, spectrum.path)

    def _describe(self) -> None:
        if self.session.request:
            self.toolbar.describe(self.session.request.spectrum)

    def _choose_record(self) -> None:
        if self.session.request and (path := self.session.request.spectrum.path):
            self.opening.open_path(path, self.toolbar.records.currentData())

    def _redraw(self) -> None:
        self.chart.redraw()
        self.legend.refresh()

    def _show_progress(self) -> None:
        session, progress = self.session, self.session.progress
        if progress or self.chart.under_way:
            self._redraw()
        if not session.working or session.watching:
            self._slow.stop()
            self.solver_banner.end_busy()
        elif progress is None:
            self._slow.start()
        elif progress.planned and progress.iteration:
            self.solver_banner.set_progress(progress.iteration, progress.planned)

    def _announce_slow_work(self) -> None:
        first = " The first time can take half a minute." * (not self.session.device)
        self.solver_banner.show_busy(f"Unfolding…{first}", self.session.cancel)

    def _tell(self) -> None:
        """A notice is given once, and goes with its cause."""
        problem, analysis = self.session.problem, self.session.analysis
        told, self._told = self._told, analysis.notices if analysis else ()
        if problem:
            self.solver_banner.show_error(formatting.problem(problem))
            field = {NoWidths: self.panel.fwhm, NoScale: self.panel.scale}.get(type(problem))  # type: ignore[arg-type]
            if field and field.isVisible():
                field.setFocus()
        elif self._told != told or self.solver_banner.property("tone") == "error":
            self.solver_banner.hide()
            if self._told:
                self.solver_banner.show_notice(" ".join(self._told))

    def _click(self, channel: float, reach: float) -> None:
        self.setFocus()
        self.session.select(self.session.peak_near(channel, reach))
        if self._calibrating.isChecked():
            self.calibrator.pick(channel, reach)

    def _activate_peak(self) -> None:
        if self._calibrating.isChecked():
            self.commands.add.trigger()
        else:
            self.view.zoom_to_peak()

    def _miss_peak(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.banner.show_notice(formatting.sentence(str(error)), temporary=True)
        else:
            self.banner.show_failure(error)

    def _show_controls(self, shown: bool) -> None:
        self._controls.setChecked(shown)
        self.pages.setVisible(shown)
        self._show_points()

    def _calibrate(self, on: bool) -> None:
        self.pages.setCurrentWidget(self.calibration if on else self.panel)
        self._show_controls(True)
        self.setFocus()

    def _turn_to_calibration(self) -> None:
        if not self._calibrating.isChecked():
            self._calibrate(True)
            self.calibration.line.setFocus()

    def _show_points(self) -> None:
        on = self.pages.currentWidget() is self.calibration and self._controls.isChecked()
        self._calibrating.setChecked(on)
        self.chart.show_points(self.calibrator.sheet.draft.points if on else None)
