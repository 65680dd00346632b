"""The controls of the smoothing and of the slices."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from echolume.app.theme import set_tone, styled
from echolume.app.volume.session import Session
from echolume.app.volume.slices.controls import WindowControls
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_column, fill_row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, SettingsForm
from echolume.parameters import Choice, Number, parameters_of
from echolume.volume.settings import FlowSettings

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
