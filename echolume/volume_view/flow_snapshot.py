"""What is asked of an evolving volume, and what comes back."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

from echolume.volume_view.history import Course
from echolume.volume_view.picture import Packer, VolumePicture
from echolume.volume_view.summary import VolumeSurvey


@dataclass(frozen=True, eq=False)
class Order:
    """Go to step `goal`, or without one stay. With `watch_from`, show the steps from that one on."""

    course: Course | None = None
    goal: int | None = None
    watch_from: int | None = None


@dataclass(frozen=True, eq=False)
class Moment:
    """The volume at one step. `values` stays on its device and never changes. It may fulfil an order."""

    values: Any
    step: int = 0
    course: Course | None = None
    fulfils: Order | None = None
    picture: VolumePicture | None = None
    original: VolumePicture | None = None

    @property
    def time(self) -> float:
        return self.course.time_at(self.step) if self.course else 0.0

    def record(self) -> dict[str, Any] | None:
        """The arguments with which `smooth_volume` gives these values."""
        if self.course is None or not self.step:
            return None
        return dataclasses.asdict(self.course.settings) | {"time": self.time, "dt": self.course.dt}


class Wish(NamedTuple):
    """What the 3D view can take. With a `max_side` of 0 it wants no pictures."""

    max_side: int = 0
    on_host: bool = False


class Pictures:
    """Makes one volume's pictures, and keeps the original's. `wish` is the last that it was given."""

    def __init__(self, data: Any, survey: VolumeSurvey) -> None:
        self._data, self._survey = data, survey
        self._packer: Packer | None = None
        self.wish = Wish()
        self.original: VolumePicture | None = None

    @property
    def notice(self) -> str:
        return self._packer.notice if self._packer else ""

    def make(self, values: Any, wish: Wish, backend: str) -> VolumePicture | None:
        self.wish = wish
        if not wish.max_side:
            return None
        packer = self._packer = self._packer or Packer(self._survey, backend, wish.max_side)
        if wish.on_host:
            packer.deliver_on_host()
        self.original = self.original or packer.pack(self._data)
        return self.original if values is self._data else packer.pack(values)
