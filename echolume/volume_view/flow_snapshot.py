"""What is asked of an evolving volume, and what comes back."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

from echolume.backends import Backend
from echolume.volume_view.history import Course
from echolume.volume_view.picture import Packer, VolumePicture
from echolume.volume_view.summary import VolumeSummary


@dataclass(frozen=True, eq=False)
class FlowRequest:
    """Go to step `goal`, or without one stay. With `watch_from`, show the steps from that one on."""

    course: Course | None = None
    goal: int | None = None
    watch_from: int | None = None


@dataclass(frozen=True, eq=False)
class FlowSnapshot:
    """The volume at one step. `values` stays on its device and never changes. It may fulfil an order."""

    values: Any
    step: int = 0
    course: Course | None = None
    fulfils: FlowRequest | None = None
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


class TextureRequest(NamedTuple):
    """What the 3D view can take. With a `max_side` of 0 it wants no pictures."""

    max_side: int = 0
    on_host: bool = False


class Pictures:
    """Packs one volume's textures, and keeps the original's. `texture_request` is the latest request."""

    def __init__(self, data: Any, summary: VolumeSummary) -> None:
        self._data, self._summary = data, summary
        self._packer: Packer | None = None
        self.texture_request = TextureRequest()
        self.original: VolumePicture | None = None

    @property
    def notice(self) -> str:
        return self._packer.notice if self._packer else ""

    def make(self, values: Any, texture_request: TextureRequest, backend: Backend) -> VolumePicture | None:
        self.texture_request = texture_request
        if not texture_request.max_side:
            return None
        packer = self._packer = self._packer or Packer(self._summary, backend, texture_request.max_side)
        if texture_request.on_host:
            packer.deliver_on_host()
        self.original = self.original or packer.pack(self._data)
        return self.original if values is self._data else packer.pack(values)
