"""A run that can be taken back to any of its steps, exactly."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echolume.backends import Backend
from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.volume.flow import Flow, bytes_needed
from echolume.volume.settings import FlowSettings, plan_steps

_MOST_SNAPSHOTS = 64
_SHARE_OF_FREE = 0.4
_TRIAL_SHAPE = (8, 8, 8)


@dataclass(frozen=True)
class Course:
    """Settings, and the steps that they come to for one volume."""

    settings: FlowSettings
    count: int
    dt: float

    @classmethod
    def planned(cls, settings: FlowSettings, spacing: tuple[float, float, float]) -> Self:
        return cls(settings, *plan_steps(settings, spacing))

    def time_at(self, step: int) -> float:
        return self.settings.time if step == self.count else step * self.dt


class History:
    """Snapshots lie on the flow's device, evenly spread. The steps between them are computed again.

    `budget` is the bytes that they may take. By default it is a share of what is free.
    """

    def __init__(self, volume: Volume, course: Course, backend: Backend, budget: int | None = None) -> None:
        self._volume, self._backend, self._budget = volume, backend, budget
        self.course = course
        self._flow: Any = None
        self._snapshots: dict[int, Any] = {}
        self._computed = self.step = 0  # The flow's own step, and the one that `values` gives.
        self._capacity = 0
        self._copies_to_show = 2  # The one on the screen, and the next.

    @property
    def snapshot_bytes(self) -> int:
        return sum(snapshot.nbytes for snapshot in self._snapshots.values())

    @property
    def is_prepared(self) -> bool:
        return self._flow is not None

    def change_course(self, course: Course) -> None:
        """Start again. The flow is kept if only the steps differ."""
        if course == self.course:
            return
        old, new = (dataclasses.replace(one.settings, time=1.0, dt=None) for one in (self.course, course))
        self._snapshots = {0: self._snapshots[0]} if old == new and 0 in self._snapshots else {}
        if not self._snapshots:
            self._flow = None
        self.course, self.step, self._computed = course, 0, -1

    def approach(self, goal: int) -> None:
        """Jump to the latest step that is known and not past the goal."""
        known = [0, *self._snapshots, max(self._computed, 0)]
        self.step = max(step for step in known if step <= goal)

    def prepare(self) -> None:
        """Take the memory, and compile the kernels on a small volume. Too little memory is an InputError."""
        volume, settings = self._volume, self.course.settings
        self._flow = None
        size = math.prod(volume.data.shape) * np.dtype(settings.precision).itemsize
        needed = bytes_needed(volume.data.shape, settings) + self._copies_to_show * size
        free = self._backend.free_bytes()
        try:
            self._backend.check_fits(needed, f"{volume.header.name} can be viewed, but smoothing it")
        except InputError as error:
            raise InputError(
                f"{error}. Euler steps and single precision, under Advanced, need less."
            ) from None
        Flow(np.indices(_TRIAL_SHAPE).sum(axis=0), volume.spacing, settings, self._backend).step(
            self.course.dt
        )
        budget = int((free - needed) * _SHARE_OF_FREE) if self._budget is None else self._budget
        self._capacity = min(budget // size, _MOST_SNAPSHOTS)
        self._flow, self._computed = Flow(volume.data, volume.spacing, settings, self._backend), 0
        self._remember()
        self._flow.wait()

    def advance(self) -> None:
        self._bring_flow()
        self._flow.step(self.course.dt)
        self.step = self._computed = self.step + 1
        self._remember()
        self._flow.wait()

    def values(self) -> Any:
        """The volume at `step`, with its gaps. Nothing changes it afterwards. At 0 it is the original."""
        if not self.step:
            return self._volume.data
        self._copies_to_show = 1
        if self.step in self._snapshots and not self._flow.has_gaps:
            return self._snapshots[self.step]
        self._bring_flow()
        values = self._flow.result()
        self._flow.wait()
        return values

    def _bring_flow(self) -> None:
        """Make the flow stand at `step`. Without a snapshot, that is 0."""
        if self._flow is not None and self._computed == self.step:
            return
        if self.step in self._snapshots:
            self._flow.restore(self._snapshots[self.step])
            self._computed = self.step
        else:
            self.prepare()

    def _remember(self) -> None:
        """The end is kept first, then the start, then evenly spaced steps."""
        step, count, capacity = self.step, self.course.count, self._capacity
        due = capacity > 0 if step == count else capacity > 1 and step % -(-count // (capacity - 1)) == 0
        if due and step not in self._snapshots:
            self._snapshots[step] = self._flow.values.copy()
