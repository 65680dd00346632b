"""A smoothing run that can return to any of its steps, exactly."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.volume.flow import Flow, bytes_needed
from echolume.volume.settings import FlowSettings, plan_steps

_MAX_SNAPSHOTS = 64
_FRACTION_OF_FREE = 0.4
_TRIAL_SHAPE = (8, 8, 8)


@dataclass(frozen=True)
class Schedule:
    """Flow settings, with the number and length of the steps that they need for one volume."""

    settings: FlowSettings
    count: int
    dt: float

    @classmethod
    def planned(cls, settings: FlowSettings, spacing: tuple[float, float, float]) -> Self:
        return cls(settings, *plan_steps(settings, spacing))

    def time_at(self, step: int) -> float:
        return self.settings.time if step == self.count else step * self.dt


class History:
    """Keeps evenly spaced snapshots on the flow's device, and recomputes the steps between them.

    `budget` is the bytes that the snapshots may take. By default it is a fraction of the free memory.
    """

    def __init__(
        self, volume: Volume, schedule: Schedule, backend: Backend, budget: int | None = None
    ) -> None:
        self._volume = volume
        self._backend = backend
        self._budget = budget
        self.schedule = schedule
        self._flow: Flow | None = None
        self._snapshots: dict[int, Array] = {}
        self.step = 0  # The step that `values` returns.
        self._flow_step = 0  # The step that the flow holds.
        self._capacity = 0
        self._copies_to_show = 2  # The one on the screen, and the next.

    @property
    def snapshot_bytes(self) -> int:
        return sum(snapshot.nbytes for snapshot in self._snapshots.values())

    @property
    def is_prepared(self) -> bool:
        return self._flow is not None

    def change_schedule(self, schedule: Schedule) -> None:
        """Start again if the schedule differs. Keep the flow if only the time or the step has changed."""
        if schedule == self.schedule:
            return
        old, new = (dataclasses.replace(one.settings, time=1.0, dt=None) for one in (self.schedule, schedule))
        self._snapshots = {0: self._snapshots[0]} if old == new and 0 in self._snapshots else {}
        if not self._snapshots:
            self._flow = None
        self.schedule = schedule
        self.step = 0
        self._flow_step = -1

    def jump_towards(self, goal: int) -> None:
        """Jump to the latest step that needs no computing and is not past the goal."""
        known = [0, *self._snapshots, max(self._flow_step, 0)]
        self.step = max(step for step in known if step <= goal)

    def prepare(self) -> Flow:
        """Allocate the flow and compile its kernels. Raise `InputError` if there is too little memory."""
        volume = self._volume
        settings = self.schedule.settings
        self._flow = None
        size = volume.data.size * np.dtype(settings.precision).itemsize
        needed = bytes_needed(volume.data.shape, settings) + self._copies_to_show * size
        free = self._backend.free_bytes()
        try:
            self._backend.check_fits(needed, f"{volume.header.name} can be viewed, but smoothing it")
        except InputError as error:
            advice = "Euler steps and single precision, under Advanced, need less."
            raise InputError(f"{error}. {advice}") from None
        trial = np.indices(_TRIAL_SHAPE).sum(axis=0)  # A step on a small volume compiles the kernels.
        Flow(trial, volume.spacing, settings, self._backend).step(self.schedule.dt)
        budget = int((free - needed) * _FRACTION_OF_FREE) if self._budget is None else self._budget
        self._capacity = min(budget // size, _MAX_SNAPSHOTS)
        self._flow = Flow(volume.data, volume.spacing, settings, self._backend)
        self._flow_step = 0
        self._snapshot_and_wait(self._flow)
        return self._flow

    def advance(self) -> None:
        flow = self._flow_at_step()
        flow.step(self.schedule.dt)
        self.step = self._flow_step = self.step + 1
        self._snapshot_and_wait(flow)

    def values(self) -> Array:
        """Return the volume at `step`, with its gaps. It never changes afterwards. Step 0 is the original."""
        if not self.step:
            return self._volume.data
        self._copies_to_show = 1
        if self.step in self._snapshots and self._flow is not None and not self._flow.has_gaps:
            return self._snapshots[self.step]
        flow = self._flow_at_step()
        values = flow.result()
        flow.wait()
        return values

    def _flow_at_step(self) -> Flow:
        """Return the flow, restored to `step`. That is 0 if there is no snapshot of it."""
        if self._flow is None or (self._flow_step != self.step and self.step not in self._snapshots):
            return self.prepare()
        if self._flow_step != self.step:
            self._flow.restore(self._snapshots[self.step])
            self._flow_step = self.step
        return self._flow

    def _snapshot_and_wait(self, flow: Flow) -> None:
        """Keep a snapshot if one is due. The end has priority, then the start, then evenly spaced steps."""
        count = self.schedule.count
        if self.step == count:
            due = self._capacity > 0
        else:
            due = self._capacity > 1 and self.step % math.ceil(count / (self._capacity - 1)) == 0
        if due and self.step not in self._snapshots:
            self._snapshots[self.step] = flow.values.copy()
        flow.wait()
