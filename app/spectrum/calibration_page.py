"""The page on which peaks are assigned to known lines."""

import html
import math

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem

from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.form_dialog import as_sentence, completer_for
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.small_plots import ResidualPlot
from echolume.app.spectrum.unfold_page import describe_widths
from echolume.app.spectrum.view import SCREEN
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import heading, note, row
from echolume.app.widgets.panels import Page
from echolume.app.widgets.settings_form import ChoiceControl, SwitchControl
from echolume.errors import InputError
from echolume.parameters import Choice, Switch
from echolume.spectrum.analysis import Request
from echolume.spectrum.calibration import Point, width_residual
from echolume.spectrum.nuclides import main_lines

_DEGREE = Choice(
    label="",
    help="Automatic is a straight line, and a parabola from four lines on.",
    options={"0": "Automatic", "1": "Straight line", "2": "Parabola"},
)
_WIDTHS = Switch(
    label="Fit to these peaks",
    help="Unfold with the widths measured here, and save them with the calibration.",
)
_COLUMNS = {
    "Ch": "The peak's channel",
    "Line": "The known line, in keV",
    "Δ keV": "The fitted energy minus the known one",
    "FWHM": "The measured width in channels. Only an isolated peak has one",
    "Δ %": "The width in use minus the measured one",
}
_PICK_HINT = "Click a peak that you know, and give its line. Lines far apart make the best calibration."
_ASSIGN_HINT = "Type or choose this peak’s line, and press Enter. Without one, only its width is used."
_LINE = 1
_RESIDUAL = 2
_DOUBTFUL = 0.25  # Of a peak's width: a line that is further off is likely the wrong one.


class CalibrationPage(Page):
    def __init__(self, session: Session, calibrator: Calibrator, commands: Commands) -> None:
        super().__init__()
        self._session = session
        self._calibrator = calibrator
        self._listed_for: Point | None = None
        self.hint = note()
        self.energy = note()
        self.widths = note()
        self.table = self._make_table()
        self.line = self._make_line_box()
        self.degree = ChoiceControl(_DEGREE)
        self.fit_widths = SwitchControl(_WIDTHS)
        self.degree.box.setAccessibleName("Energy curve")
        self.energy_plot = ResidualPlot("Δ keV by channel", _COLUMNS["Δ keV"])
        self.width_plot = ResidualPlot("Δ % by channel", _COLUMNS["Δ %"])
        edits = [
            action_button(action) for action in (commands.remove, commands.edits.undo, commands.edits.redo)
        ]
        files = [styled(action_button(action), "outlined") for action in commands.calibration_files]
        self._unsaved = note()
        set_tone(self._unsaved, "warning")
        self.fill(
            (
                (self.hint, row(self.line, *edits), self.table),
                (row(heading("ENERGY"), self.degree), self.energy, self.energy_plot),
                (row(heading("WIDTH"), self.fit_widths), self.widths, self.width_plot),
                (row(self._unsaved, *files),),
            ),
            growing=[self.table, self.energy_plot, self.width_plot],
        )
        self.degree.changed.connect(lambda value: self._edit(degree=int(value) or None))
        self.fit_widths.changed.connect(lambda on: self._edit(widths=on))
        for signal in (calibrator.changed, session.analysed):
            signal.connect(self._refresh)
        calibrator.picked.connect(self._ask_for_line)
        self._refresh()

    def _make_table(self) -> QTreeWidget:
        table = focus_by_tab(QTreeWidget())
        table.setRootIsDecorated(False)
        table.setAccessibleName("Calibration peaks")
        table.setStyleSheet("QHeaderView::section { padding: 3px 2px; } QTreeView::item { padding: 1px 0; }")
        table.setHeaderLabels(list(_COLUMNS))
        table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        table.setMinimumHeight(9 * self.fontMetrics().height() + 20)
        table.setMaximumHeight(18 * self.fontMetrics().height())
        table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        header = table.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_LINE, QHeaderView.ResizeMode.Stretch)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignRight)
        for column, tip in enumerate(_COLUMNS.values()):
            table.headerItem().setToolTip(column, tip)
        table.itemSelectionChanged.connect(self._choose)
        table.itemActivated.connect(self._ask_for_line)
        return table

    def _make_line_box(self) -> QComboBox:
        box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert, maxVisibleItems=16)
        box.setAccessibleName("Known line")
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        box.setStyleSheet("QComboBox { combobox-popup: 0; }")
        ignore_wheel_unless_focused(box)
        completer = completer_for(box, map(str, main_lines()))
        box.setCompleter(completer)
        field = box.lineEdit()
        assert field is not None
        field.setPlaceholderText("Cs-137, or keV")
        field.returnPressed.connect(self._assign)
        box.view().pressed.connect(lambda index: self._assign(index.data()))
        completer.activated.connect(self._assign)
        return box

    def _edit(self, **changes: object) -> None:
        self._calibrator.edit(self._calibrator.active.draft.changed(**changes))

    def _choose(self) -> None:
        points = self._calibrator.active.draft.points
        self._calibrator.choose(next((points[index.row()] for index in self.table.selectedIndexes()), None))

    def _ask_for_line(self) -> None:
        """Focus the line box, filled with the suggested line so that Enter accepts it."""
        point = self._calibrator.current
        if point and point.energy is None and (index := self._session.peak_near(point.channel)) is not None:
            suggestions = self._session.peaks[index].suggestions
            self.line.setEditText(str(suggestions[0]) if suggestions else "")
        self.line.setFocus()
        if field := self.line.lineEdit():
            field.selectAll()

    def _assign(self, text: str | None = None) -> None:
        try:
            self._calibrator.assign(self.line.currentText() if text is None else text)
        except InputError as error:
            self.hint.setText(as_sentence(str(error)))
            set_tone(self.hint, "error")
        else:
            self._refresh()
            QTimer.singleShot(0, self, self.entered.emit)  # The closing list would take the focus back.

    def _refresh(self) -> None:
        active = self._calibrator.active
        request = self._session.request
        current = self._calibrator.current
        self.setEnabled(request is not None)
        self.hint.setText(_ASSIGN_HINT if current and current.energy is None else _PICK_HINT)
        set_tone(self.hint, "plain")
        self.degree.set_value(str(active.draft.degree or 0))
        self.fit_widths.set_value(active.draft.widths)
        self._unsaved.setText("Not saved" if active.unsaved else "")
        self.line.setEnabled(current is not None)
        if request is None:
            return
        if current != self._listed_for or not self.line.hasFocus():
            self._list_lines(request, current)
        self._show_points(request)

    def _list_lines(self, request: Request, point: Point | None) -> None:
        """Fill the list of lines. With a calibration, those nearest to the peak come first."""
        if point != self._listed_for or not self.line.count():
            lines = main_lines()
            if point and (axis := request.axis):
                energy = axis.energy(point.channel)
                lines.sort(key=lambda line: abs(line.energy - energy))
            self.line.clear()
            self.line.addItems([str(line) for line in lines])
        self._listed_for = point
        self.line.setCurrentIndex(-1)
        self.line.setEditText(_line_text(point) if point else "")

    def _show_points(self, request: Request) -> None:
        active = self._calibrator.active
        analysis = self._session.analysis
        calibration = active.calibration
        model = (calibration and calibration.widths) or (analysis.widths if analysis else None)
        energies = []
        widths = []
        with QSignalBlocker(self.table):
            self.table.clear()
            for point in active.draft.points:
                error = calibration.energy_residual(point) if calibration else None
                excess = width_residual(model, point)
                cells = [f"{point.channel:.1f}", _line_text(point) or "?", _signed(error, 2)]
                cells += [f"{point.fwhm:.3g}" if point.fwhm else "", _signed(excess and 100 * excess, 0)]
                item = QTreeWidgetItem(self.table, cells)
                for column in range(len(cells)):
                    item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setToolTip(_LINE, html.escape(cells[_LINE]))
                if point == self._calibrator.current:
                    self.table.setCurrentItem(item)
                if error is not None and (axis := request.axis):
                    gain = float(axis.gain(point.channel))
                    energies.append((point.channel, error, point.channel_error * gain))
                    if model and abs(error) > _DOUBTFUL * gain * model.at(point.channel):
                        item.setForeground(_RESIDUAL, QColor(SCREEN.unfolded))
                        item.setToolTip(_RESIDUAL, "This is large for the peak’s width. Check every line.")
                if excess is not None and point.fwhm:
                    widths.append((point.channel, 100 * excess, 100 * point.fwhm_error / point.fwhm))
        last = len(request.spectrum.counts)
        span = (0, min(1.15 * max((point.channel for point in active.draft.points), default=last) + 1, last))
        self.energy_plot.show_residuals(energies, span)
        self.width_plot.show_residuals(widths, span)
        self.energy.setText(self._energy_text(request, [error for _, error, _ in energies]))
        set_tone(self.energy, "error" if active.problem else "plain")
        text = describe_widths(analysis)
        if active.draft.widths and (request.fwhm or request.response is not None):
            text = "Not in use: the Unfold page gives the peaks’ shape."
        self.widths.setText(text or "No widths are in use.")

    def _energy_text(self, request: Request, residuals: list[float]) -> str:
        active = self._calibrator.active
        stored = request.spectrum.edges is not None
        if active.problem:
            return f"Not in use: {active.problem}."
        if not (active.calibration and active.calibration.energy):
            return "The file’s own calibration is in use." if stored else "The file has no calibration."
        coefficients = active.calibration.energy
        if not residuals:
            quality = "As loaded."
        elif len(residuals) == 1:
            rest = "the rest is the file’s" if stored else "zero is assumed"
            quality = f"One line sets only the gain; {rest}."
        elif len(residuals) <= len(coefficients):
            quality = "It passes through each line. One more would test it."
        else:
            spread = math.hypot(*residuals) / math.sqrt(len(residuals))
            quality = f"{len(residuals)} lines, {spread:.2g} keV off (rms)."
        return f"keV = {_polynomial_text(coefficients)}\n{quality}"


def _signed(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:+z.{decimals}f}"


def _line_text(point: Point) -> str:
    return "" if point.energy is None else f"{point.label} {point.energy:.8g}".strip()


def _polynomial_text(coefficients: tuple[float, ...]) -> str:
    powers = ("", " x", " x²", " x³", *(f" x^{n}" for n in range(4, len(coefficients))))
    terms = " + ".join(f"{value:.5g}{power}" for value, power in zip(coefficients, powers, strict=False))
    return terms.replace("+ -", "− ")
