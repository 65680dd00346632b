"""The bars around the views: the toolbar, the captions, the transport and the status bar."""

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
from echolume.app.widgets.status_bar import Field, StatusBar, duration_text
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.volume import Volume, VolumeHeader
from echolume.volume_view.history import Schedule
from echolume.volume_view.slices import DIFFERENCE_GAIN, Voxel, nearest_inside, position_of, value_at
from echolume.volume_view.timing import SHORTEST_RUN

_NO_DIFFERENCE = "NO DIFFERENCE YET"


class Toolbar(TabToolbar):
    """The comparisons, the name of what is open, the layouts and zoom."""

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.add_group(commands.comparisons.values())
        self.add_title()
        tip = "The volumes that this file or folder holds"
        self.choices = self.add_list("Volume or series", tip, (18, 34))
        self.add_group([commands.commands_3d.look_from], "outlined", optional=True)
        self.add_group(commands.arrangements.values(), optional=True)
        self.add_group(commands.zoom.buttons, optional=True)

    def show_header(self, header: VolumeHeader) -> None:
        self.title.setText(header.name)
        self.choices.clear()
        self.choices.addItems(header.choices)
        self.choices.setCurrentIndex(header.index)
        self.choices.setVisible(bool(header.choices))
        self.choices.view().setMinimumWidth(self.choices.view().sizeHintForColumn(0) + 24)


def _describe_volume(header: VolumeHeader) -> str:
    parts = [f"{' × '.join(map(str, header.shape[::-1]))} {header.dtype}"]
    if header.calibrated:
        size, unit = length_unit(min(header.spacing) * 50)
        parts.append(f"{' × '.join(f'{mm / size:.3g}' for mm in header.spacing[::-1])} {unit}")
    else:
        parts.append("uncalibrated")
    if header.sweep_record.get("poses") == "assumed":
        parts.append("length assumed")
    if header.probe_axes is not None:
        parts.append("skin at the top")
    elif not header.oriented:
        parts.append("orientation unknown")
    return " · ".join(parts)


def make_status_bar() -> StatusBar:
    return StatusBar(
        device=Field("The device that smooths"),
        route=Field(),
        step_time=Field("Time to compute one step", "000.0 ms a step"),
    )


def show_status(bar: StatusBar, session: Session, view: RaycastView) -> None:
    if session.volume is None or session.flow_thread is None:
        return
    bar.summary.setText(_describe_volume(session.volume.header))
    seconds = session.flow_thread.step_seconds
    if session.flow_thread.device:  # A growing sweep keeps starting threads that have not chosen one yet.
        bar.set_fields(device=session.flow_thread.device)
    bar.set_fields(step_time=f"{duration_text(seconds)} a step")
    bar.fields["step_time"].setVisible(seconds > 0)
    smoothed = bool(session.snapshot and session.snapshot.step)
    bar.fields["route"].setVisible(smoothed and view.isVisible())  # The original always comes from the host.
    bar.show_route(view)


def _describe_step(schedule: Schedule, step: int) -> str:
    return f"step {step:,} / {schedule.count:,} · time {schedule.time_at(step):.3f}"


class Transport(QFrame):
    """Runs the smoothing, and moves back and forth through its steps."""

    def __init__(self, commands: Commands, session: Session) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session = session
        self.scrubber = Slider("Step")
        self.scrubber.setToolTip("Drag to go back and forth in the smoothing's time")
        self.progress = styled(QLabel(), "quiet")
        self.position = styled(QLabel(), "quiet")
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
        """Update the bar. The label names the displayed step; the handle may be ahead of it."""
        session = self._session
        schedule = session.schedule
        self.scrubber.setEnabled(schedule is not None)
        if schedule is None:
            self.position.clear()
            return
        if not self.scrubber.isSliderDown():
            with QSignalBlocker(self.scrubber):
                self.scrubber.setRange(0, schedule.count)
                self.scrubber.setPageStep(max(1, schedule.count // 10))
                self.scrubber.setValue(session.step)
            self.progress.setText(self._describe_progress())
        snapshot = session.snapshot
        step = snapshot.step if snapshot else 0
        shown_schedule = snapshot.schedule if snapshot and snapshot.schedule and step else schedule
        self.position.setText(_describe_step(shown_schedule, step))
        widest = (_describe_step(each, each.count) for each in (schedule, shown_schedule))
        self.position.setFixedWidth(max(map(self.fontMetrics().horizontalAdvance, widest)) + 12)

    def _describe_progress(self) -> str:
        flow_thread = self._session.flow_thread
        goal = self._session.goal
        if flow_thread is None or not goal or not self._session.stoppable:
            return ""
        left = (goal - flow_thread.step) * flow_thread.step_seconds
        if left < SHORTEST_RUN and not self.progress.text():
            return ""
        duration = f"{max(left, 1):.0f} s" if left < 100 else f"{left / 60:,.0f} min"
        return f"{min(flow_thread.step / goal, 1):.0%} · {duration} left"


def _describe_position(header: VolumeHeader, voxel: Voxel) -> str:
    size, unit = length_unit(min(header.spacing) * 50)
    lengths = np.round(position_of(header, voxel) / size, 2) + 0.0  # Adding zero turns −0 into 0.
    if header.oriented:
        sides = [ends[int(length >= 0)] for ends, length in zip(("LR", "PA", "IS"), lengths, strict=True)]
        parts = [f"{side} {abs(length):.2f}" for side, length in zip(sides, lengths, strict=True)]
    else:
        parts = [f"{axis} {length:.2f}" for axis, length in zip("xyz", lengths, strict=True)]
    return f"{'  '.join(parts)} {unit}"


def _describe_value(value: float) -> str:
    return f"{value:d}" if isinstance(value, int) else f"{value:.6g}".replace("nan", "no value")


class Captions(QFrame):
    """The line above the views: what they show, and the voxel under the pointer."""

    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self.setObjectName("captions")
        self._model = model
        self._time = 0.0
        self._hovered: Voxel | None = None
        self.content = QLabel()
        self.readout = ElidedLabel()
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.readout.setToolTip("The voxel under the pointer, or at the crosshair. Indices count from 0.")
        set_tone(self.readout, "reading")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 12, 4)
        layout.addWidget(self.content)
        layout.addWidget(self.readout, 1)
        model.changed.connect(self._refresh)
        model.cursor_moved.connect(lambda: self.set_hovered(None))

    def set_time(self, time: float) -> None:
        self._time = time
        self._refresh()

    def set_hovered(self, voxel: Voxel | None) -> None:
        self._hovered = voxel
        self._refresh()

    def _describe_contents(self, volume: Volume) -> str:
        contents = self._model.contents
        original = self._model.label_of(Comparison.ORIGINAL).upper()
        steps = [] if volume.raw is None else ["despeckling"]
        if self._time:
            steps.append(f"time {self._time:.3g}")
        if not steps or contents[-1] is Comparison.ORIGINAL:
            return _NO_DIFFERENCE if Comparison.DIFFERENCE in contents else original
        if Comparison.DIFFERENCE in contents:
            verb = "removes" if len(steps) == 1 else "remove"
            return f"PROCESSED · what {' and '.join(steps)} {verb}, ×{DIFFERENCE_GAIN}"
        processed = f"PROCESSED · {' and '.join(steps)}" if self._time else "DESPECKLED"
        return f"{original} | {processed}" if len(contents) > 1 else processed

    def _refresh(self) -> None:
        model = self._model
        if model.volume is None:
            return
        text = self._describe_contents(model.volume)
        self.content.setText(text)
        set_tone(self.content, "plain" if text in ("ORIGINAL", _NO_DIFFERENCE) else "processed")

        voxel = self._hovered
        if voxel is None or nearest_inside(voxel, model.volume.header.shape) != voxel:
            voxel = model.cursor
        parts = ["  ".join(f"{axis} {index}" for axis, index in zip("ijk", voxel[::-1], strict=True))]
        if model.volume.header.calibrated:
            parts.append(_describe_position(model.volume.header, voxel))
        original = model.label_of(Comparison.ORIGINAL).lower()
        parts.append(f"{original} {_describe_value(value_at(model.volume.original, voxel))}")
        if model.volume.raw is not None:
            parts.append(f"despeckled {_describe_value(value_at(model.volume.data, voxel))}")
        if self._time:
            parts.append(f"smoothed {_describe_value(value_at(model.smoothed, voxel))}")
        self.readout.setText("  ·  ".join(parts))
