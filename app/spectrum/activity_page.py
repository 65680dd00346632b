"""The page with the efficiency curve, and the activities that it gives."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSizePolicy

from echolume.app.spectrum.cells import SmallTable
from echolume.app.spectrum.form_dialog import as_sentence
from echolume.app.spectrum.history import History
from echolume.app.spectrum.nuclide_actions import NuclideCommands
from echolume.app.spectrum.results import Results
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.small_plots import EfficiencyPlot
from echolume.app.spectrum.view import SCREEN
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.layout import even_row, heading, note, plain_tip
from echolume.app.widgets.panels import Page
from echolume.spectrum.activity import NOT_CORRECTED, Activity

_COLUMNS = {
    "Nuclide": "Open a nuclide to see what each of its peaks gives",
    "Activity": "The error is 1σ, and includes the efficiency's and the lines' intensities'",
}
_NO_CURVE = "Activities need the detector’s efficiency. Fit it to the spectrum of a known source, or load it."
_PEAK = Qt.ItemDataRole.UserRole


class ActivityPage(Page):
    def __init__(
        self, session: Session, history: History, results: Results, commands: NuclideCommands
    ) -> None:
        super().__init__()
        self._session = session
        self._history = history
        self._results = results
        self._expanded: set[str] = set()
        self.curve = note()
        self.plot = EfficiencyPlot()
        self.table = SmallTable("Activities", _COLUMNS)
        self.table.setRootIsDecorated(True)
        self.notices = note()
        self._unsaved = note()
        limits = note()
        limits.setText(NOT_CORRECTED)
        for label in (self.notices, self._unsaved):
            set_tone(label, "warning")
        buttons = [styled(action_button(action), "outlined") for action in commands.buttons]
        for button in buttons:
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        title = heading("ACTIVITY")
        self._with_curve = (self.plot, title, self.table, limits)
        self.fill(
            (
                (heading("EFFICIENCY"), even_row(*buttons), self.curve, self._unsaved, self.plot),
                (title, self.table, self.notices, limits),
            ),
            growing=[self.plot, self.table],
        )
        self.table.itemExpanded.connect(lambda item: self._expanded.add(item.text(0)))
        self.table.itemCollapsed.connect(lambda item: self._expanded.discard(item.text(0)))
        self.table.itemSelectionChanged.connect(self._select_peak)
        for signal in (session.analysed, history.changed, results.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _select_peak(self) -> None:
        for item in self.table.selectedItems():
            self._session.select(item.data(0, _PEAK))

    def _refresh(self) -> None:
        efficiency = self._history.marks.efficiency
        activities = self._results.activities
        self.setEnabled(self._session.request is not None)
        self.curve.setText(as_sentence(str(efficiency)) if efficiency else _NO_CURVE)
        self._unsaved.setText("Not saved")
        self._unsaved.setVisible(self._history.is_unsaved(efficiency))
        for part in self._with_curve:
            part.setVisible(efficiency is not None)
        sentences = []
        if efficiency:
            self.plot.show_curve(efficiency)
            sentences += [*efficiency.notices, *(activities.notices if activities else ())]
            if problem := self._results.activity_problem:
                sentences = [f"No activities: {problem}."]
        with QSignalBlocker(self.table):
            self.table.clear()
            for name, activity in activities.nuclides.items() if activities else ():
                self._add_nuclide(name, activity)
                if "disagree" in activity.note:
                    sentences.append(f"{name} is {activity.note}.")
        self.notices.setText(" ".join(dict.fromkeys(sentences)))
        self.notices.setVisible(bool(sentences))

    def _add_nuclide(self, name: str, activity: Activity) -> None:
        assert self._results.activities
        parent = self.table.add_row([name, str(activity) or activity.note])
        items = [(parent, activity)]
        for index, part in enumerate(self._results.activities.peaks):
            if part.nuclide == name:
                energy = self._session.peaks[index].label.lines[0].energy
                item = self.table.add_row([f"{energy:.1f} keV", str(part) or part.note], parent)
                item.setData(0, _PEAK, index)
                items.append((item, part))
        for item, shown in items:
            item.setToolTip(1, plain_tip(shown.note))
            if shown.value is None:
                item.setForeground(1, QColor(SCREEN.text))
        parent.setExpanded(name in self._expanded)
