"""The controls of the smoothing and of the slices."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from echolume.app.theme import set_tone, styled
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_column, fill_row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, NumberControl, SettingsForm
from echolume.parameters import Choice, Number, parameters_of
from echolume.volume.settings import FlowSettings

# Level and width in Hounsfield units.
_CT_WINDOWS = {"Brain": (40, 80), "Soft tissue": (40, 400), "Lung": (-600, 1500), "Bone": (400, 1800)}


class WindowControls(QWidget):
    """They are made anew for each volume, since their ranges are its own."""

    entered = Signal()

    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self._model = model
        self._windows: dict[str, tuple[float, float]] = {}
        self._controls: list[QWidget] = []
        self._layout = fill_column(self, spacing=6)
        self._build()
        self._show()
        model.volume_changed.connect(self._build)
        model.window_changed.connect(self._show)

    def _build(self) -> None:
        model, (low, high) = self._model, self._model.value_range
        self._windows = {"Automatic": model.first_window, "Full range": ((low + high) / 2, high - low)}
        if model.hounsfield:
            self._windows |= _CT_WINDOWS
        names = {name: name for name in self._windows}
        self.preset = ChoiceControl(Choice(label="Preset", help="A ready window and level.", options=names))
        self.preset.box.setPlaceholderText("Custom")
        width = Number(
            label="Window",
            help="The span of values from black to white. Or drag a slice sideways with the right button.",
            limits=model.width_limits,
            useful=((high - low) / 200, (high - low) * 2),
            logarithmic=True,
        )
        level = Number(
            label="Level",
            help="The value shown as mid-grey. Or drag a slice up and down with the right button.",
            limits=model.level_limits,
            useful=(low, high),
        )
        self.span, self.level = NumberControl(width, fine=True), NumberControl(level, fine=True)
        self.preset.changed.connect(lambda name: model.set_window(*self._windows[name]))
        self.span.changed.connect(lambda value: model.set_window(model.level, value))
        self.level.changed.connect(lambda value: model.set_window(value, model.width))
        for control in (self.span, self.level):
            control.entered.connect(self.entered)
        for old in self._controls:
            old.hide()
            old.deleteLater()
        self._controls = [self.preset, self.span, self.level]
        for new in self._controls:
            self._layout.addWidget(new)

    def _show(self) -> None:
        present = level, width = self._model.level, self._model.width
        self.preset.set_value(next((name for name, one in self._windows.items() if one == present), None))
        self.span.set_value(width)
        self.level.set_value(level)


_STEP_SOURCE = Choice(
    label="Time step",
    help="An automatic step is safely below the largest stable one. A typed one that is unstable is refused.",
    options={"automatic": "Automatic", "typed": "Typed"},
)


class StepControl(QWidget):
    """The setting dt, which may be left to the program."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, number = session, parameters_of(FlowSettings)["dt"]
        assert isinstance(number, Number)
        self.source, self.box, self._typed = ChoiceControl(_STEP_SOURCE), NumberBox(4), QWidget()
        self.box.setRange(*number.limits)
        self.box.setStepType(NumberBox.StepType.AdaptiveDecimalStepType)
        self.box.setAccessibleName("Longest step")
        self.box.setFixedWidth(self.source.box.width())
        ignore_wheel_unless_focused(self.box)
        label = QLabel("Longest step")
        fill_row(self._typed, label, self.box, growing=label)
        fill_column(self, self.source, self._typed)
        self.source.changed.connect(self._choose)
        self.box.valueChanged.connect(lambda dt: session.settings.change(dt=dt))
        session.settings.changed.connect(self._show)
        self._show(session.settings.settings)

    def _choose(self, source: str) -> None:
        """Typing starts from the present step, rounded up so that the number of steps stays."""
        course = self._session.course
        start = max(round(course.dt + 5e-5, 4), 1e-4) if course else 0.05
        self._session.settings.change(dt=start if source == "typed" else None)

    def _show(self, settings: FlowSettings) -> None:
        self.source.set_value("automatic" if settings.dt is None else "typed")
        self._typed.setVisible(settings.dt is not None)
        with QSignalBlocker(self.box):
            self.box.setValue(settings.dt or 0)


class SidePanel(ScrollPanel):
    entered = Signal()  # A control is done with the keyboard.

    def __init__(self, session: Session, slices: SliceModel) -> None:
        super().__init__()
        self._session = session
        groups = (("time", "scheme"), ("integrator",), ("epsilon", "precision"))
        main, integrator, rest = forms = [SettingsForm(session.settings, names) for names in groups]
        self.controls = {name: control for form in forms for name, control in form.controls.items()}
        self.dt, self.greys = StepControl(session), WindowControls(slices)
        self.button = styled(focus_by_tab(QPushButton()), "primary")
        self.button.setToolTip("Run or pause the smoothing (Space)")
        self.plan = styled(QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText), "quiet")
        folded = QWidget()
        fill_column(folded, integrator, self.dt, rest)
        self.advanced = Expander("Advanced", "The solver's own settings", folded)
        layout = self.column
        for widget in (main, self.button, self.plan, self.advanced, folded):
            layout.addWidget(widget)
        layout.addSpacing(6)
        layout.addWidget(styled(QLabel("SLICES"), "heading"))
        layout.addWidget(self.greys)
        layout.addStretch()
        self.widen()

        for done in (main.entered, rest.entered, self.greys.entered, self.dt.box.finished):
            done.connect(self.entered)
        self.button.clicked.connect(session.toggle)
        session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, course = self._session, self._session.course
        self.greys.setEnabled(session.volume is not None)
        self.button.setEnabled(course is not None)
        if session.stoppable:
            self.button.setText("Pause")
        elif course is None or not session.step:
            self.button.setText("Smooth")
        else:
            self.button.setText("Go On" if session.step < course.count else "Smooth Again")
        steps = f"{course.count:,} step{'s' * (course.count != 1)} of {course.dt:.3g}" if course else ""
        self.plan.setText(session.problem or steps)
        set_tone(self.plan, "error" if session.problem else "plain")
