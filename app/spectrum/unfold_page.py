"""The controls of the unfolding."""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QProgressBar, QPushButton

from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.small_plots import ConvergencePlot
from echolume.app.spectrum.view import View
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import heading, note, row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, Page
from echolume.app.widgets.settings_form import NumberControl, SettingsForm, SwitchControl
from echolume.formats.file_errors import counted
from echolume.parameters import Number, Switch, parameters_of
from echolume.spectrum.analysis import Analysis, NoWidths
from echolume.spectrum.background import NoScale
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.width_text import HELP, USUAL_KEV

_AUTOMATIC = Switch(label="Stop automatically", help="Iterates until the fit no longer improves.")


def _deviance_text(deviance: float, iterations: int) -> str:
    return f"Deviance {deviance:,.2f} after {counted(iterations, 'iteration')}"


class Entry(NamedTuple):
    text: str
    run: Callable[[], object] = lambda: None


class SourceBox(QComboBox):
    """A list whose entries are commands. It always shows the entry in use, even if a command fails."""

    def __init__(self, name: str, tip: str, width: int) -> None:
        super().__init__()
        self._entries: list[Entry] = []
        self._in_use = 0
        self.setAccessibleName(name)
        self.setToolTip(f"<p>{tip}</p>")
        self.setFixedWidth(width)
        ignore_wheel_unless_focused(focus_by_tab(self))
        self.activated.connect(self._run)

    def set_entries(self, entries: list[Entry], in_use: int) -> None:
        self._entries = entries
        texts = [entry.text for entry in entries]
        if texts != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(texts)
        self._in_use = in_use
        self.setCurrentIndex(in_use)

    def _run(self, index: int) -> None:
        self.setCurrentIndex(self._in_use)
        if index != self._in_use:
            self._entries[index].run()


class UnfoldPage(Page):
    def __init__(self, view: View, opening: Opening, commands: Commands) -> None:
        super().__init__()
        session = self._session = view.session
        self._view = view
        self._opening = opening
        number = parameters_of(UnfoldSettings)["iterations"]
        assert isinstance(number, Number)
        self.iterations = NumberControl(number)
        self.automatic = SwitchControl(_AUTOMATIC)
        width = SettingsForm(session.settings, ("width_scale",))
        folded = SettingsForm(session.settings, ("significance", "continuum", "accelerate"))
        self.controls = width.controls | folded.controls
        self.advanced = Expander("Advanced", "The solver's own settings", folded)
        self.button = styled(focus_by_tab(QPushButton()), "primary")
        self.button.setToolTip("Replay the iterations slowly, pause them, or cancel the work (Space)")
        self.bar = QProgressBar(textVisible=False)
        self.convergence = ConvergencePlot(session)
        self.state = note()
        self.widths = note()
        tip = "Gaussian peaks, or your detector's response: a matrix of channels × lines, as .npy or CSV."
        self.shape = SourceBox("Peak shape", tip, self.field_width)
        tip = "A spectrum taken without the sample. It is scaled by live time, and becomes part of the model."
        self.background = SourceBox("Background", tip, self.field_width)
        self.fwhm = self._line_edit("FWHM", HELP)
        self.scale = self._line_edit("Scale", "The spectrum's live time over the background's, unless typed.")
        self.ends = [self._range_box("Start of the range"), self._range_box("End of the range")]
        self._range_label = QLabel("Range")
        self._fwhm_row = row("FWHM", self.fwhm)
        self._scale_row = row("Scale", self.scale)
        whole = styled(action_button(commands.whole), "outlined")
        self.fill(
            (
                (self.iterations, self.automatic, width, self.button, self.bar),
                (heading("CONVERGENCE"), self.convergence, self.state),
                (heading("MODEL"), row(self._range_label, *self.ends, whole), row("Peak shape", self.shape)),
                (self._fwhm_row, self.widths, row("Background", self.background), self._scale_row),
                (self.advanced, folded),
            ),
            growing=[self.convergence],
        )
        for done in (self.iterations.entered, width.entered, folded.entered):
            done.connect(self.entered)
        self.iterations.changed.connect(lambda count: session.settings.change(iterations=count))
        self.automatic.changed.connect(self._set_automatic)
        self.button.clicked.connect(session.toggle)
        self.fwhm.editingFinished.connect(self._apply_fwhm)
        self.scale.editingFinished.connect(self._apply_scale)
        for signal in (session.requested, view.restyled):
            signal.connect(self._show_request)
        for signal in (session.requested, session.analysed, session.progressed):
            signal.connect(self._show_state)
        self._scale_row.hide()
        self._show_state()

    def _line_edit(self, name: str, tip: str) -> QLineEdit:
        field = styled(QLineEdit(), "typed")
        field.setAccessibleName(name)
        field.setToolTip(f"<p>{tip}</p>")
        field.setFixedWidth(self.field_width)
        field.returnPressed.connect(self.entered)
        return field

    def _range_box(self, name: str) -> NumberBox:
        box = NumberBox()
        box.setAccessibleName(name)
        box.setToolTip("The range to unfold. Shift+drag on the plot also sets it")
        box.setFixedWidth(self.fontMetrics().horizontalAdvance("00000.0") + 16)
        ignore_wheel_unless_focused(box)
        box.valueChanged.connect(self._apply_range)
        box.finished.connect(self.entered)
        return box

    def _set_automatic(self, on: bool) -> None:
        self._session.settings.change(iterations=None if on else round(self.iterations.box.value()))

    def _apply_range(self) -> None:
        low, high = sorted(round(float(self._view.channel(box.value()))) for box in self.ends)
        if low < high:
            self._session.settings.change(channels=(low, high))
        self._show_request()

    def _apply_fwhm(self) -> None:
        if self._session.request and self.fwhm.text().strip() != self._session.request.fwhm:
            self._session.change(fwhm=self.fwhm.text().strip())

    def _apply_scale(self) -> None:
        text = self.scale.text().strip()
        scale = None
        with contextlib.suppress(ValueError):
            scale = float(text.replace(",", "."))
        if text and not (scale and 0 < scale < math.inf):
            self._opening.banner.show_error(f"The scale must be a number above zero, not {text!r}.")
        elif self.scale.isModified():
            self._session.change(background_scale=scale)
        self.scale.setModified(False)
        self._show_request()

    def _show_request(self) -> None:
        if (request := self._session.request) is None:
            return
        view = self._view
        opening = self._opening
        spectrum = request.spectrum
        background = request.background
        whole = (0, len(spectrum.counts) - 1)
        self._range_label.setText("Range (keV)" if view.axis else "Channels")
        for box, channel in zip(self.ends, request.settings.channels or whole, strict=True):
            with QSignalBlocker(box):
                box.setDecimals(1 if view.axis else 0)
                box.setRange(view.x(whole[0]), view.x(whole[1]))
                box.setValue(view.x(channel))

        shapes = [Entry("Gaussian", lambda: self._session.change(response=None))]
        if request.response is not None and opening.response_path:
            shapes.append(Entry(opening.response_path.name))
        self.shape.set_entries([*shapes, Entry("Open a Matrix…", opening.choose_response)], len(shapes) - 1)
        self._fwhm_row.setVisible(request.response is None)
        self.controls["width_scale"].setEnabled(request.response is None)
        self.fwhm.setText(request.fwhm)

        sources = [Entry("None", lambda: opening.use_background(None))]
        if opening.uses_own_background or spectrum.background_record is not None:
            sources.append(Entry("The file’s own", opening.open_own_background))
        if background and not opening.uses_own_background:
            sources.append(Entry(background.name))
        in_use = 0 if background is None else len(sources) - 1
        self.background.set_entries([*sources, Entry("Open a File…", opening.choose_background)], in_use)
        self._scale_row.setVisible(background is not None)
        self.scale.setText(f"{request.background_scale:.8g}" if request.background_scale else "")
        if background and background.live_time and spectrum.live_time:
            self.scale.setPlaceholderText(f"{spectrum.live_time / background.live_time:.4g}, by live time")
        else:
            self.scale.setPlaceholderText("Ratio of the live times")

    def _show_state(self) -> None:
        session = self._session
        analysis = session.analysis
        progress = session.progress
        done = progress.iteration if progress else 0
        reached = analysis.unfolding.iterations if analysis else 0
        asked = session.settings.settings.iterations
        self.setEnabled(session.request is not None)
        self.automatic.set_value(asked is None)
        count = done if session.replaying and done else asked or reached
        if count and count != self.iterations.box.value():
            self.iterations.set_value(count)
        slow = session.working and (progress is not None or analysis is None)
        if session.replaying or slow:
            self.button.setText("Pause" if session.replaying else "Cancel")
        else:
            self.button.setText("Watch the Peaks Come Apart" if analysis else "Unfold")
        maximum = 0 if slow else 1  # With a maximum of 0, the bar only shows that work is running.
        self.bar.setRange(0, (progress.planned or 0) if progress and done else maximum)
        if progress and done:
            self.state.setText(_deviance_text(progress.deviance, done))
        elif slow and not session.replaying:
            self.state.setText("Looking for the peaks…")
        elif analysis:
            self.state.setText(_deviance_text(analysis.unfolding.convergence.deviance[-1], reached))
        else:
            self.state.clear()
        self.bar.setValue(done)
        self.widths.setText(describe_widths(analysis))
        self.widths.setVisible(bool(self.widths.text()))
        needed = isinstance(session.problem, NoWidths)
        self.fwhm.setPlaceholderText("As 12, or 7%" if needed else "Automatic")
        set_tone(self.fwhm, "error" if needed else "plain")
        set_tone(self.scale, "error" if isinstance(session.problem, NoScale) else "plain")


def describe_widths(analysis: Analysis | None) -> str:
    """Describe the source of the widths, and their value at 662 keV or else mid-range."""
    if analysis is None or analysis.widths is None:
        return ""
    source = "As typed" if analysis.request.fwhm else "Calibrated"
    if analysis.estimated:
        source = "Estimated"
    axis = analysis.request.axis
    first, last = analysis.unfolding.channels
    channel = round((first + last) / 2)
    if axis and axis.energy(first) < USUAL_KEV < axis.energy(last):
        channel = round(float(axis.channel(USUAL_KEV)))
    fwhm = float(analysis.widths.at(channel))
    if axis is None or axis.energy(channel) <= 0:
        return f"{source}: {fwhm:.3g} channels at {channel}"
    energy = axis.energy(channel)
    width = fwhm * axis.gain(channel)
    place = USUAL_KEV if abs(energy - USUAL_KEV) <= axis.gain(channel) else energy
    return f"{source}: {width:.3g} keV ({100 * width / energy:.2g}%) at {place:.0f} keV"
