"""The page that lists the spectrum's nuclides, and chooses whose lines the plot shows."""

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLineEdit, QTreeWidgetItem

from echolume.app.spectrum.cells import SmallTable
from echolume.app.spectrum.form_dialog import as_sentence, completer_for
from echolume.app.spectrum.markings import identified, matches_of
from echolume.app.spectrum.view import SCREEN, View
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.layout import heading, note, row
from echolume.app.widgets.panels import Page
from echolume.errors import InputError
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.identity import CONFIDENT, IdentifiedNuclide
from echolume.spectrum.nuclides import half_life, nuclide_from_text, nuclides

_NUCLIDE_COLUMNS = {
    "Nuclide": "Select one to see its lines",
    "Confidence": f"The probability that it is present. Below {CONFIDENT:.0%}, it is only possible",
    "Found": "Its lines that lie in a peak",
    "Missing": "Its lines that should have given a peak, and did not",
}
_LINE_COLUMNS = {
    "keV": "The line's energy. X marks an X-ray",
    "%": "Photons in 100 decays",
    "Peak": "The peak that holds the line. A line that is too weak to see here has no entry",
}
_TIME_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_FEWEST_ROWS = 4
_VALUE = Qt.ItemDataRole.UserRole


def _half_life_text(name: str) -> str:
    try:
        seconds = half_life(name)
    except InputError:  # Fluorescence or annihilation.
        return ""
    unit, size = next((pair for pair in _TIME_UNITS if seconds >= 2 * pair[1]), _TIME_UNITS[-1])
    return f"Half-life {seconds / size:.4g} {unit}."


def _confidence_text(nuclide: IdentifiedNuclide) -> str:
    if nuclide.confidence > 0.99:
        return "> 99%"
    percent = f"{int(100 * nuclide.confidence)}%"
    return percent if nuclide.confidence >= CONFIDENT else f"possible, {percent}"


class NuclidesPage(Page):
    def __init__(self, view: View) -> None:
        super().__init__()
        self._view = view
        self._session = view.session
        self._shown: tuple[Analysis | None, str] | None = None
        self.summary = note()
        self.table = SmallTable("Nuclides", _NUCLIDE_COLUMNS, (1, 2, 3))
        self.table.header().setStretchLastSection(False)
        self.name = styled(QLineEdit(placeholderText="Any, as Cs-137"), "typed")
        self.name.setAccessibleName("Nuclide whose lines are shown")
        self.name.setToolTip("Type a nuclide to see its lines on the plot. Empty it to hide them")
        self.name.setFixedWidth(self.field_width)
        self.about = note()
        self.lines = SmallTable("The nuclide’s lines", _LINE_COLUMNS, (0, 1))
        self.fill(
            ((self.summary, self.table), (row(heading("LINES OF"), self.name), self.about, self.lines)),
            growing=[self.table, self.lines],
        )
        completer = completer_for(self.name, sorted(nuclides()))
        self.name.setCompleter(completer)
        completer.activated.connect(self._show_typed)
        self.name.returnPressed.connect(self._show_typed)
        self.name.editingFinished.connect(self._hide_if_empty)
        self.table.itemSelectionChanged.connect(self._show_selected)
        self.lines.itemSelectionChanged.connect(self._go_to_line)
        self._session.analysed.connect(self._list_nuclides)
        view.restyled.connect(self._list_lines)
        self._list_nuclides()

    def _show_typed(self, text: str | None = None) -> None:
        text = (self.name.text() if text is None else text).strip()
        try:
            name = text if text in nuclides() or not text else nuclide_from_text(text)
        except InputError as error:
            self.about.setText(as_sentence(str(error)))
            set_tone(self.about, "error")
            self.about.show()
        else:
            self._shown = None
            self._view.restyle(nuclide=name)
            QTimer.singleShot(0, self, self.entered.emit)  # The closing list would take the focus back.

    def _hide_if_empty(self) -> None:
        if not self.name.text().strip():
            self._view.restyle(nuclide="")

    def _show_selected(self) -> None:
        self._view.restyle(nuclide=next((item.text(0) for item in self.table.selectedItems()), ""))

    def _go_to_line(self) -> None:
        request = self._session.request
        for item in self.lines.selectedItems():
            self._session.select(item.data(2, _VALUE))
            if request and request.axis and item.data(2, _VALUE) is None:
                self._view.reveal(float(request.axis.channel(item.data(0, _VALUE))))

    def _list_nuclides(self) -> None:
        analysis = self._session.analysis
        self.setEnabled(self._session.request is not None)
        with QSignalBlocker(self.table):
            self.table.clear()
            for nuclide in analysis.identification.nuclides if analysis else ():
                counts = str(len(nuclide.found)), str(len(nuclide.missing))
                item = self.table.add_row([nuclide.name, _confidence_text(nuclide), *counts])
                if nuclide.confidence < CONFIDENT:
                    _colour(item, "text")
        rows = max(self.table.topLevelItemCount(), _FEWEST_ROWS)
        self.table.setMaximumHeight((rows + 2) * (self.fontMetrics().height() + 3))
        self.summary.setText(self._summary_text())
        set_tone(
            self.summary, "warning" if analysis and analysis.identification.calibration_suspect else "plain"
        )
        self._list_lines()

    def _summary_text(self) -> str:
        request = self._session.request
        analysis = self._session.analysis
        if request and request.axis is None:
            return "Nuclides need an energy calibration. Make one on the Calibrate page."
        if analysis is None:
            return "Nuclides are identified once the spectrum is unfolded."
        if analysis.identification.calibration_suspect:
            return " ".join(analysis.identification.notices)
        if not analysis.identification.nuclides:
            return "No nuclide was identified."
        unnamed = sum(not str(peak.label) for peak in analysis.peaks)
        if not unnamed:
            return "Every peak has a name."
        return f"{unnamed} of {len(analysis.peaks)} peaks {'has' if unnamed == 1 else 'have'} no name."

    def _list_lines(self) -> None:
        analysis = self._session.analysis
        name = self._view.nuclide
        if self._shown == (analysis, name):
            return
        if self._shown is None or self._shown[1] != name:
            self.name.setText(name)
        self._shown = analysis, name
        with QSignalBlocker(self.table):
            self.table.clearSelection()
            for item in self.table.findItems(name, Qt.MatchFlag.MatchExactly):
                self.table.setCurrentItem(item)
        nuclide = identified(analysis, name)
        self.about.setText(self._about_text(name, nuclide))
        self.about.setVisible(bool(name))
        set_tone(self.about, "plain")
        matches = matches_of(nuclide)
        with QSignalBlocker(self.lines):
            self.lines.clear()
            for line in dict.fromkeys((*matches, *nuclides().get(name, ()))):
                match = matches.get(line)
                energy = f"{'X ' if line.x_ray else ''}{line.energy:.2f}"
                item = self.lines.add_row([energy, f"{line.intensity:.3g}", ""])
                item.setData(0, _VALUE, line.energy)
                if match and analysis and match.peak is not None:
                    share = f", {match.share:.0%} of it" if match.share < 0.9 else ""
                    item.setText(2, f"{analysis.peaks[match.peak].energy:.1f} keV{share}")
                    item.setData(2, _VALUE, match.peak)
                elif match:
                    item.setText(2, "missing")
                    item.setToolTip(2, f"About {match.expected:,.0f} counts were expected")
                    _colour(item, "missing")
                elif nuclide:
                    _colour(item, "text")

    def _about_text(self, name: str, nuclide: IdentifiedNuclide | None) -> str:
        request = self._session.request
        sentences = [_half_life_text(name)]
        if request and request.axis is None:
            sentences.append("The plot shows its lines once it is calibrated.")
        elif nuclide is None and self._session.analysis:
            sentences.append("Not identified here.")
        if nuclide and nuclide.chain:
            sentences.append(f"Found with the chain of {nuclide.chain}.")
        if nuclide and nuclide.alternatives:
            sentences.append(f"{' or '.join(nuclide.alternatives)} would fit nearly as well.")
        return " ".join(filter(None, sentences))


def _colour(item: QTreeWidgetItem, colour: str) -> None:
    for column in range(item.columnCount()):
        item.setForeground(column, QColor(getattr(SCREEN, colour)))
