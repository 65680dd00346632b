"""The bar that runs the smoothing and goes back and forth in its time."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone, styled
from echolume.app.volume.actions import Commands
from echolume.app.volume.session import Session
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.slider import Slider
from echolume.volume_view.flow_pace import SHORTEST_RUN
from echolume.volume_view.history import Course


def _position(course: Course, step: int) -> str:
    return f"step {step:,} / {course.count:,} · time {course.time_at(step):.3f}"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"


class Transport(QFrame):
    def __init__(self, commands: Commands, session: Session) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session = session
        self.scrubber = Slider("Step")
        self.scrubber.setToolTip("Drag to go back and forth in the smoothing's time")
        self.progress, self.position = styled(QLabel(), "quiet"), styled(QLabel(), "quiet")
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        set_tone(self.progress, "busy")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 4, 12, 4)
        for action in (commands.reset, commands.previous, commands.run, commands.next):
            layout.addWidget(action_button(action))
        layout.addWidget(self.scrubber, 1)
        layout.addWidget(self.progress)
        layout.addWidget(self.position)
        self.scrubber.valueChanged.connect(session.seek)
        self.scrubber.sliderReleased.connect(self.refresh)
        session.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """The label names the step on show. The handle may be ahead of it."""
        session, course = self._session, self._session.course
        self.scrubber.setEnabled(course is not None)
        if course is None:
            self.position.clear()
            return
        if not self.scrubber.isSliderDown():
            with QSignalBlocker(self.scrubber):
                self.scrubber.setRange(0, course.count)
                self.scrubber.setPageStep(max(1, course.count // 10))
                self.scrubber.setValue(session.step)
            self.progress.setText(self._describe_progress())
        snapshot = session.snapshot
        shown = (
            (snapshot.course, snapshot.step)
            if snapshot and snapshot.course and snapshot.step
            else (course, 0)
        )
        self.position.setText(_position(*shown))
        widest = (_position(one, one.count) for one in (course, shown[0]))
        self.position.setFixedWidth(max(map(self.fontMetrics().horizontalAdvance, widest)) + 12)

    def _describe_progress(self) -> str:
        flow_thread, goal = self._session.flow_thread, self._session.goal
        if flow_thread is None or not goal or not self._session.stoppable:
            return ""
        left = (goal - flow_thread.step) * flow_thread.step_seconds
        if left < SHORTEST_RUN and not self.progress.text():
            return ""
        return f"{min(flow_thread.step / goal, 1):.0%} · {_duration(max(left, 1))} left"
