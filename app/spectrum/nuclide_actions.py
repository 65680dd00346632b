"""The commands of the Nuclides menu: the efficiency curve, which gives the activities."""

import functools

from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.efficiency_dialog import EfficiencyDialog
from echolume.app.spectrum.history import History
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.saving import Saving
from echolume.app.spectrum.view import View
from echolume.app.tab import Tab
from echolume.app.widgets.actions import make_action
from echolume.spectrum.efficiency import Efficiency


class NuclideCommands(QObject):
    curve_chosen = Signal()

    def __init__(self, tab: Tab, view: View, history: History, opening: Opening, saving: Saving) -> None:
        super().__init__(tab)
        self.worker = tab.threads.worker("efficiency")
        self._tab = tab
        self._view = view
        self._history = history
        action = functools.partial(make_action, tab)
        self.hide_lines = action("&Hide the Nuclide’s Lines", lambda: view.restyle(nuclide=""))
        tip = "Fit the efficiency to this spectrum, of a source whose activity you know"
        self.fit = action("&Fit the Efficiency…", self._ask_for_source, tip=tip)
        self.load = action("&Load Efficiency…", lambda: opening.choose_efficiency(self._use_loaded))
        self.save = action("&Save Efficiency…", saving.save_efficiency)
        self.reuse = action("&Use the Last Efficiency", lambda: self._use(history.last_efficiency))
        self.remove = action("&Remove the Efficiency", lambda: self._use(None))
        self.buttons = [self.fit, self.load, self.save]
        for button, text in zip(self.buttons, ("Fit…", "Load…", "Save…"), strict=True):
            button.setIconText(text)
        self.worker.failed.connect(tab.banner.show_failure)
        for signal in (view.session.requested, view.session.analysed, view.restyled, history.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _ask_for_source(self) -> None:
        analysis = self._view.session.current_analysis
        if analysis is None:
            return
        if not (analysis.request.spectrum.live_time and analysis.request.axis):
            lacking = "live time" if analysis.request.axis else "energy calibration"
            self._tab.banner.show_error(
                f"{analysis.request.spectrum.name} has no {lacking}, which the efficiency needs."
            )
        else:
            EfficiencyDialog(self._tab, self.worker, analysis, self._history.marks.efficiency, self._use)

    def _use_loaded(self, efficiency: Efficiency) -> None:
        self._history.saved_curves.add(efficiency)
        self._use(efficiency)

    def _use(self, efficiency: Efficiency | None) -> None:
        self._history.change("Changing the Efficiency", self._history.marks._replace(efficiency=efficiency))
        self.curve_chosen.emit()

    def _refresh(self) -> None:
        session = self._view.session
        efficiency = self._history.marks.efficiency
        self.hide_lines.setEnabled(bool(self._view.nuclide))
        self.fit.setEnabled(session.current_analysis is not None)
        self.load.setEnabled(session.request is not None)
        self.reuse.setEnabled(self._history.last_efficiency not in (None, efficiency))
        for action in (self.save, self.remove):
            action.setEnabled(efficiency is not None)
