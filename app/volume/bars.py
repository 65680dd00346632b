"""The bar at the top: the comparisons, what is open, the layouts and zoom."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone, styled
from echolume.app.volume.actions import Commands
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.marks import length_unit
from echolume.app.volume.slices.model import Comparison, SliceModel
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.slider import Slider
from echolume.app.widgets.status_bar import Field, StatusBar
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.volume import VolumeHeader
from echolume.volume_view.flow_thread import FlowSnapshot
from echolume.volume_view.history import Course
from echolume.volume_view.slices import DIFFERENCE_GAIN, Voxel, nearest_inside, position_of, value_at
from echolume.volume_view.timing import SHORTEST_RUN


class Toolbar(TabToolbar):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.add_group(commands.comparisons.values())
        self.add_title()
        self.choices = self.add_list(
            "Volume or series", "The volumes that this file or folder holds", (18, 34)
        )
        self.add_group([commands.solid.look_from], "outlined", optional=True)
        self.add_group(commands.arrangements.values(), optional=True)
        self.add_group(commands.zoom.buttons, optional=True)

    def describe(self, header: VolumeHeader) -> None:
        self.title.setText(header.name)
        self.choices.clear()
        self.choices.addItems(header.choices)
        self.choices.setCurrentIndex(header.index)
        self.choices.setVisible(bool(header.choices))
        self.choices.view().setMinimumWidth(self.choices.view().sizeHintForColumn(0) + 24)


def _describe(header: VolumeHeader) -> str:
    parts = [f"{' × '.join(map(str, header.shape[::-1]))} {header.dtype}"]
    if header.calibrated:
        size, unit = length_unit(min(header.spacing) * 50)
        parts.append(f"{' × '.join(f'{mm / size:.3g}' for mm in header.spacing[::-1])} {unit}")
    else:
        parts.append("uncalibrated")
    return " · ".join(parts + ["orientation unknown"] * (not header.oriented))


def make_status_bar() -> StatusBar:
    return StatusBar(
        device=Field("The device that smooths"),
        route=Field(),
        step_time=Field("Time to compute one step", "000.0 ms a step"),
    )


def show_status(bar: StatusBar, session: Session, view: RaycastView) -> None:
    if session.volume is None or session.flow_thread is None:
        return
    bar.summary.setText(_describe(session.volume.header))
    milliseconds = session.flow_thread.step_seconds * 1000
    decimals = 2 if milliseconds < 10 else 1
    bar.set_fields(device=session.flow_thread.device, step_time=f"{milliseconds:,.{decimals}f} ms a step")
    bar.fields["step_time"].setVisible(milliseconds > 0)
    smoothed = bool(session.snapshot and session.snapshot.step)
    bar.fields["route"].setVisible(smoothed and view.isVisible())  # The original always comes from the host.
    bar.show_route(view)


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


def _describe_position(header: VolumeHeader, voxel: Voxel) -> str:
    size, unit = length_unit(min(header.spacing) * 50)
    lengths = np.round(position_of(header, voxel) / size, 2) + 0.0  # No minus zero.
    if header.oriented:
        parts = [
            f"{ends[int(mm >= 0)]} {abs(mm):.2f}"
            for ends, mm in zip(("LR", "PA", "IS"), lengths, strict=True)
        ]
    else:
        parts = [f"{axis} {length:.2f}" for axis, length in zip("xyz", lengths, strict=True)]
    return f"{'  '.join(parts)} {unit}"


def _describe_value(value: float) -> str:
    return f"{value:d}" if isinstance(value, int) else f"{value:.6g}".replace("nan", "no value")


class Captions(QFrame):
    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self.setObjectName("captions")
        self._model = model
        self._snapshot: FlowSnapshot | None = None
        self._hovered: Voxel | None = None
        self.content, self.readout = QLabel(), ElidedLabel()
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.readout.setToolTip(
            "The voxel under the pointer, or else at the crosshair. Indices count from 0."
        )
        set_tone(self.readout, "reading")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 12, 4)
        layout.addWidget(self.content)
        layout.addWidget(self.readout, 1)
        model.changed.connect(self._refresh)
        model.cursor_moved.connect(lambda: self.set_hovered(None))

    def set_snapshot(self, snapshot: FlowSnapshot | None) -> None:
        self._snapshot = snapshot
        self._refresh()

    def set_hovered(self, voxel: Voxel | None) -> None:
        self._hovered = voxel
        self._refresh()

    def _refresh(self) -> None:
        model = self._model
        if model.volume is None:
            return
        header, time = model.volume.header, self._snapshot.time if self._snapshot else 0
        processed = bool(time) and model.contents[-1] is not Comparison.ORIGINAL
        if not processed:
            text = "NO DIFFERENCE YET" if Comparison.DIFFERENCE in model.contents else "ORIGINAL"
        elif Comparison.DIFFERENCE in model.contents:
            text = f"PROCESSED · what time {time:.3g} removes, ×{DIFFERENCE_GAIN}"
        else:
            text = "ORIGINAL | " * (len(model.contents) > 1) + f"PROCESSED · time {time:.3g}"
        self.content.setText(text)
        set_tone(self.content, "processed" if processed else "plain")

        voxel = self._hovered
        if voxel is None or nearest_inside(voxel, header.shape) != voxel:
            voxel = model.cursor
        parts = ["  ".join(f"{axis} {index}" for axis, index in zip("ijk", voxel[::-1], strict=True))]
        if header.calibrated:
            parts.append(_describe_position(header, voxel))
        parts.append(f"original {_describe_value(value_at(model.volume.data, voxel))}")
        if time:
            parts.append(f"smoothed {_describe_value(value_at(model.smoothed, voxel))}")
        self.readout.setText("  ·  ".join(parts))
