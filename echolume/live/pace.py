"""Whether the filter keeps up with its source."""

import collections
import statistics
from typing import NamedTuple

from echolume.live.frame import Picture

# The load is measured over at least this long and this many frames, so that one slow frame does not count.
_MIN_SECONDS = 2.0
_MIN_FRAMES = 7


class Load(NamedTuple):
    filter_seconds: float
    source_rate: float  # Frames a second, those that were dropped included.

    @property
    def ratio(self) -> float:
        """The filter's time over the time between frames. Above 1, frames must be dropped."""
        return self.filter_seconds * self.source_rate


class _Sample(NamedTuple):
    tick: int
    arrived: float
    filter_seconds: float


class Pace:
    """Measures the filter's load. It restarts with each run of frames and each change of settings."""

    def __init__(self) -> None:
        self._key: tuple[object, ...] = ()
        self._samples: collections.deque[_Sample] = collections.deque()

    def record(self, picture: Picture) -> None:
        frame, samples = picture.frame, self._samples
        if (key := (frame.run, picture.settings)) != self._key:
            self._key = key
            samples.clear()  # This frame may have waited for the compiler, so it is left out too.
        elif not samples or frame.tick > samples[-1].tick:
            samples.append(_Sample(frame.tick, frame.arrived, picture.filter_seconds))
            while len(samples) > _MIN_FRAMES and frame.arrived - samples[1].arrived >= _MIN_SECONDS:
                samples.popleft()

    def load(self) -> Load | None:
        """Return the load, or None until there are enough samples."""
        samples = self._samples
        if len(samples) < _MIN_FRAMES or (span := samples[-1].arrived - samples[0].arrived) < _MIN_SECONDS:
            return None
        seconds = statistics.median(sample.filter_seconds for sample in samples)
        return Load(seconds, (samples[-1].tick - samples[0].tick) / span)
