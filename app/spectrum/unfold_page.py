"""The controls of the unfolding."""

import contextlib
import math
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QProgressBar, QPushButton

from echolume.app.spectrum import formatting
from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.small_plots import ConvergencePlot
from echolume.app.spectrum.view import View
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import heading, note, row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, Page
from echolume.app.widgets.settings_form import NumberControl, SettingsForm, SwitchControl
from echolume.parameters import Number, Switch, parameters_of
from echolume.spectrum import width_text
from echolume.spectrum.analysis import NoScale, NoWidths
from echolume.spectrum.settings import UnfoldSettings

_AUTOMATIC = Switch(label="Stop by itself", help="Iterates until the fit gains no more.")


class SourceBox(QComboBox):
    """A list whose entries are commands. It shows what is in use, whatever became of the last one."""

    def __init__(self, name: str, tip: str, width: int) -> None:
        super().__init__()
        self._commands: list[Callable[[], object]] = []
        self._in_use = 0
        self.setAccessibleName(name)
        self.setToolTip(f"<p>{tip}</p>")
        self.setFixedWidth(width)
        ignore_wheel_unless_focused(focus_by_tab(self))
        self.activated.connect(self._run)

    def offer(self, entries: list[tuple[str, Callable[[], object]]], in_use: int) -> None:
        texts, self._commands = [text for text, _ in entries], [command for _, command in entries]
        if texts != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(texts)
        self._in_use = in_use
        self.setCurrentIndex(in_use)

    def _run(self, index: int) -> None:
        self.setCurrentIndex(self._in_use)
        if index != self._in_use:
            self._commands[index]()


class UnfoldPage(Page):
    def __init__(self, session: Session, view: View, opening: Opening, commands: Commands) -> None:
        super().__init__()
        self._session, self._view, self._opening = session, view, opening
        number = parameters_of(UnfoldSettings)["iterations"]
        assert isinstance(number, Number)
        self.iterations, self.automatic = NumberControl(number), SwitchControl(_AUTOMATIC)
        groups = (("width_scale",), ("significance", "continuum", "accelerate"))
        width, folded = forms = [SettingsForm(session.settings, names) for names in groups]
        self.controls = {name: control for form in forms for name, control in form.controls.items()}
        self.advanced = Expander("Advanced", "The solver's own settings", folded)
        self.button = styled(focus_by_tab(QPushButton()), "primary")
        self.button.setToolTip("Replay the iterations slowly, pause them, or cancel the work (Space)")
        self.bar = QProgressBar(textVisible=False)
        self.convergence, self.state, self.widths = ConvergencePlot(session), note(), note()
        tip = "Gaussian peaks, or your detector's response: a matrix of channels × lines, as .npy or CSV."
        self.shape = SourceBox("Peak shape", tip, self.field_width)
        tip = "A spectrum taken without the sample. It is scaled by live time, and becomes part of the model."
        self.background = SourceBox("Background", tip, self.field_width)
        self.fwhm = self._line_edit("FWHM", width_text.HELP)
        self.scale = self._line_edit("Scale", "The spectrum's live time over the background's, unless typed.")
        self.ends = [self._range_box("Start of the range"), self._range_box("End of the range")]
        self._range_label = QLabel("Range")
        self._fwhm_row, self._scale_row = row("FWHM", self.fwhm), row("Scale", self.scale)
        whole = styled(action_button(commands.whole_range), "outlined")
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
        self.fwhm.editingFinished.connect(self._take_fwhm)
        self.scale.editingFinished.connect(self._take_scale)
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
        box.setToolTip("The range to unfold. Shift and a drag on the plot set it too")
        box.setFixedWidth(self.fontMetrics().horizontalAdvance("00000.0") + 16)
        ignore_wheel_unless_focused(box)
        box.valueChanged.connect(self._take_range)
        box.finished.connect(self.entered)
        return box

    def _set_automatic(self, on: bool) -> None:
        self._session.settings.change(iterations=None if on else round(self.iterations.box.value()))

    def _take_range(self) -> None:
        low, high = sorted(round(float(self._view.channel(box.value()))) for box in self.ends)
        if low < high:
            self._session.settings.change(channels=(low, high))
        self._show_request()

    def _take_fwhm(self) -> None:
        if self._session.request and self.fwhm.text().strip() != self._session.request.fwhm:
            self._session.change(fwhm=self.fwhm.text().strip())

    def _take_scale(self) -> None:
        text, scale = self.scale.text().strip(), None
        with contextlib.suppress(ValueError):
            scale = float(text.replace(",", "."))
        if text and not (scale and 0 < scale < math.inf):
            self._opening.banner.show_error(f"The scale must be a number above zero, not {text!r}.")
        elif self.scale.isModified():
            self._session.change(background_scale=scale)
        self.scale.setModified(False)
        self._show_request()

    def _show_request(self) -> None:
        session, view, opening = self._session, self._view, self._opening
        if (request := session.request) is None:
            return
        spectrum, background = request.spectrum, request.background
        whole = (0, len(spectrum.counts) - 1)
        self._range_label.setText("Range (keV)" if view.axis else "Channels")
        for box, channel in zip(self.ends, request.settings.channels or whole, strict=True):
            with QSignalBlocker(box):
                box.setDecimals(int(bool(view.axis)))
                box.setRange(view.x(whole[0]), view.x(whole[1]))
                box.setValue(view.x(channel))

        shapes: list[tuple[str, Callable[[], object]]] = [("Gaussian", lambda: session.change(response=None))]
        shapes += [(opening.response_name, lambda: None)] * (request.response is not None)
        self.shape.offer([*shapes, ("Open a Matrix…", opening.choose_response)], len(shapes) - 1)
        self._fwhm_row.setVisible(request.response is None)
        self.controls["width_scale"].setEnabled(request.response is None)
        self.fwhm.setText(request.fwhm)

        own = opening.uses_own_background
        sources: list[tuple[str, Callable[[], object]]] = [("None", lambda: opening.use_background(None))]
        sources += [("The file’s own", opening.open_own_background)] * (
            own or spectrum.background_record is not None
        )
        sources += [(background.name, lambda: None)] if background and not own else []
        in_use = 0 if background is None else len(sources) - 1
        self.background.offer([*sources, ("Open a File…", opening.choose_background)], in_use)
        self._scale_row.setVisible(background is not None)
        self.scale.setText(f"{request.background_scale:.8g}" if request.background_scale else "")
        if background and background.live_time and spectrum.live_time:
            self.scale.setPlaceholderText(f"{spectrum.live_time / background.live_time:.4g}, by live time")
        else:
            self.scale.setPlaceholderText("Ratio of the live times")

    def _show_state(self) -> None:
        session, progress = self._session, self._session.progress
        analysis, asked = session.analysis, session.settings.settings.iterations
        self.setEnabled(session.request is not None)
        reached = analysis.unfolding.iterations if analysis else None
        watched = progress.iteration if session.watching and progress else None
        self.automatic.set_value(asked is None)
        if (count := watched or asked or reached) and count != self.iterations.box.value():
            self.iterations.set_value(count)
        resting = "Watch the Peaks Come Apart" if analysis else "Unfold"
        slow = session.working and (progress is not None or analysis is None)
        self.button.setText("Pause" if session.watching else "Cancel" if slow else resting)
        self.bar.setRange(0, progress.planned or 0 if progress and progress.iteration else int(not slow))
        self.bar.setValue(progress.iteration if progress else 0)
        if progress and progress.iteration:
            text = f"Deviance {progress.deviance:,.2f} after {formatting.counted(progress.iteration, 'iteration')}"
        elif slow and not session.watching:
            text = "Looking for the peaks…"
        elif analysis:
            deviance = analysis.unfolding.convergence.deviance[-1]
            text = f"Deviance {deviance:,.2f} after {formatting.counted(reached or 0, 'iteration')}"
        else:
            text = ""
        self.state.setText(text)
        self.widths.setText(formatting.widths(analysis) if analysis else "")
        self.widths.setVisible(bool(self.widths.text()))
        needed = isinstance(session.problem, NoWidths)
        self.fwhm.setPlaceholderText("As 12, or 7%" if needed else "Automatic")
        set_tone(self.fwhm, "error" if needed else "plain")
        set_tone(self.scale, "error" if isinstance(session.problem, NoScale) else "plain")
