"""The controls of the smoothing and of the slices."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from echolume.app.theme import set_tone, styled
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import column, fill_column, heading, note, row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, NumberControl, SettingsForm
from echolume.parameters import Choice, Number, parameters_of
from echolume.volume.settings import FlowSettings

# Level and width in Hounsfield units.
_CT_WINDOWS = {"Brain": (40, 80), "Soft tissue": (40, 400), "Lung": (-600, 1500), "Bone": (400, 1800)}
_STEP_SOURCE = Choice(
    label="Time step",
    help="An automatic step is safely below the largest stable one. A typed one that is unstable is refused.",
    options={"automatic": "Automatic", "typed": "Typed"},
)


class WindowControls(QWidget):
    """The slices' window and level. They are rebuilt for each volume, because the ranges depend on it."""

    entered = Signal()

    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self._model = model
        self._controls: QWidget | None = None
        self._layout = fill_column(self)
        self._build()
        self._show()
        model.volume_changed.connect(self._build)
        model.window_changed.connect(self._show)

    def _build(self) -> None:
        model = self._model
        low, high = model.value_range
        self._windows = {"Automatic": model.initial_window, "Full range": ((low + high) / 2, high - low)}
        if model.hounsfield:
            self._windows |= _CT_WINDOWS
        names = {name: name for name in self._windows}
        self.preset = ChoiceControl(Choice(label="Preset", help="A common window and level.", options=names))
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
        self.span = NumberControl(width, fine=True)
        self.level = NumberControl(level, fine=True)
        self.preset.changed.connect(lambda name: model.set_window(*self._windows[name]))
        self.span.changed.connect(lambda value: model.set_window(model.level, value))
        self.level.changed.connect(lambda value: model.set_window(value, model.width))
        for control in (self.span, self.level):
            control.entered.connect(self.entered)
        if self._controls is not None:
            self._controls.hide()
            self._controls.deleteLater()
        self._controls = column(self.preset, self.span, self.level, spacing=6)
        self._layout.addWidget(self._controls)

    def _show(self) -> None:
        window = (self._model.level, self._model.width)
        self.preset.set_value(next((name for name, each in self._windows.items() if each == window), None))
        self.span.set_value(self._model.width)
        self.level.set_value(self._model.level)


class StepControl(QWidget):
    """The time step `dt`, which is automatic or typed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        number = parameters_of(FlowSettings)["dt"]
        assert isinstance(number, Number)
        self.source = ChoiceControl(_STEP_SOURCE)
        self.box = NumberBox(4)
        self.box.setRange(*number.limits)
        self.box.setStepType(NumberBox.StepType.AdaptiveDecimalStepType)
        self.box.setAccessibleName("Longest step")
        self.box.setFixedWidth(self.source.box.width())
        ignore_wheel_unless_focused(self.box)
        self._typed = row("Longest step", self.box)
        fill_column(self, self.source, self._typed)
        self.source.changed.connect(self._choose)
        self.box.valueChanged.connect(lambda dt: session.settings.change(dt=dt))
        session.settings.changed.connect(self._show)
        self._show(session.settings.settings)

    def _choose(self, source: str) -> None:
        """Start a typed step from the current one, rounded up so that the number of steps is unchanged."""
        schedule = self._session.schedule
        start = max(round(schedule.dt + 5e-5, 4), 1e-4) if schedule else 0.05
        self._session.settings.change(dt=start if source == "typed" else None)

    def _show(self, settings: FlowSettings) -> None:
        self.source.set_value("automatic" if settings.dt is None else "typed")
        self._typed.setVisible(settings.dt is not None)
        with QSignalBlocker(self.box):
            self.box.setValue(settings.dt or 0)


class SidePanel(ScrollPanel):
    entered = Signal()  # Editing has finished, so the focus can return to the view.

    def __init__(self, session: Session, slices: SliceModel) -> None:
        super().__init__()
        self._session = session
        groups = (("time", "scheme"), ("integrator",), ("epsilon", "precision"))
        main, integrator, rest = forms = [SettingsForm(session.settings, names) for names in groups]
        self.controls = {name: control for form in forms for name, control in form.controls.items()}
        self.dt = StepControl(session)
        self.window_controls = WindowControls(slices)
        self.button = styled(focus_by_tab(QPushButton()), "primary")
        self.button.setToolTip("Run or pause the smoothing (Space)")
        self.plan = note()
        advanced = column(integrator, self.dt, rest, spacing=-1)
        self.advanced = Expander("Advanced", "The solver's own settings", advanced)
        for widget in (main, self.button, self.plan, self.advanced, advanced):
            self.column.addWidget(widget)
        self.column.addSpacing(6)
        self.column.addWidget(heading("SLICES"))
        self.column.addWidget(self.window_controls)
        self.column.addStretch()
        self.widen()

        for done in (main.entered, rest.entered, self.window_controls.entered, self.dt.box.finished):
            done.connect(self.entered)
        self.button.clicked.connect(session.toggle)
        session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        schedule = self._session.schedule
        self.window_controls.setEnabled(session.volume is not None)
        self.button.setEnabled(schedule is not None)
        if session.stoppable:
            self.button.setText("Pause")
        elif schedule is None or not session.step:
            self.button.setText("Smooth")
        else:
            self.button.setText("Continue" if session.step < schedule.count else "Smooth Again")
        if schedule is None:
            self.plan.setText(session.problem)
        else:
            noun = "step" if schedule.count == 1 else "steps"
            self.plan.setText(f"{schedule.count:,} {noun} of {schedule.dt:.3g}")
        set_tone(self.plan, "error" if session.problem else "plain")
