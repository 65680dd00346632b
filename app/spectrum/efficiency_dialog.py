"""The dialog that fits an efficiency curve to a source of known activity."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QWidget

from echolume.app.spectrum.form_dialog import FormDialog, completer_for
from echolume.app.threads import Task, Worker
from echolume.errors import InputError
from echolume.spectrum.activity import fit_efficiency
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.efficiency import Efficiency
from echolume.spectrum.known_source import KnownSource, activity_from_text, date_from_text
from echolume.spectrum.nuclides import nuclides

_EXPLANATION = (
    "This spectrum must be of a source whose activity you know, measured where your samples will be. "
    "Without a reference date, the activity is taken as that during the measurement."
)


class EfficiencyDialog(FormDialog):
    def __init__(
        self,
        parent: QWidget,
        worker: Worker,
        analysis: Analysis,
        earlier: Efficiency | None,
        use: Callable[[Efficiency], object],
    ) -> None:
        super().__init__(parent, "Fit the efficiency", _EXPLANATION, "Fit")
        self._worker = worker
        self._analysis = analysis
        self._earlier = earlier
        self._use = use
        self._task: Task | None = None
        found = analysis.identification.nuclides
        likeliest = max(found, key=lambda nuclide: len(nuclide.found)).name if found else ""
        start = analysis.request.spectrum.start
        self.nuclide = self.add_field("Nuclide", likeliest, "Eu-152")
        self.nuclide.setCompleter(completer_for(self.nuclide, sorted(nuclides())))
        self.activity = self.add_field("Activity", "", "37 kBq ± 3%, or 1 µCi")
        self.reference = self.add_field("Reference date", "", "2020-01-31")
        self.start = self.add_field(
            "Measured on", f"{start:%Y-%m-%d %H:%M}" if start else "", "2024-06-30 14:00"
        )
        self.extend = QCheckBox("Add to the curve in use")
        self.extend.setToolTip("Keep its points, from other sources in the same geometry")
        if earlier:
            self.form.addRow("", self.extend)
        self.finished.connect(self._cancel)
        self.ask(self._fit)

    def finish(self) -> None:
        """Stay open until the fit has succeeded."""

    def _fit(self) -> None:
        if not self.activity.text().strip():
            self.activity.setFocus()
            raise InputError("type the source’s activity, as 37 kBq ± 3%")
        activity, error = activity_from_text(self.activity.text())
        reference = date_from_text(self.reference.text()) if self.reference.text().strip() else None
        source = KnownSource(self.nuclide.text(), activity, error, reference)
        analysis = self._analysis
        start = self.start.text().strip() if self.start.isModified() else ""
        if reference and not (start or analysis.request.spectrum.start):
            self.start.setFocus()
            raise InputError("the file has no date, so type when it was measured, for the source’s decay")
        earlier = self._earlier if self.extend.isChecked() else None

        def fit(task: Task) -> None:
            try:
                task.post(
                    self._succeed, fit_efficiency(analysis, source, start=start or None, earlier=earlier)
                )
            except InputError as problem:
                task.post(self.show_problem, problem)

        self._cancel()
        self._task = self._worker.start(fit)

    def _succeed(self, efficiency: Efficiency) -> None:
        self._use(efficiency)
        super().finish()

    def _cancel(self) -> None:
        if self._task:
            self._task.cancelled.set()
