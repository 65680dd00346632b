"""Whether the filter keeps up with its source."""

import collections
import statistics
from typing import NamedTuple

from echolume.live.frame import Picture

# A verdict rests on this many seconds and frames at least, so that a hiccup cannot sway it.
_SECONDS, _FRAMES = 2.0, 7


class Load(NamedTuple):
    filter_seconds: float
    source_rate: float  # Frames a second, those that were dropped included.

    @property
    def share(self) -> float:
        """The share of each frame's time that filtering takes. Above 1, frames must be dropped."""
        return self.filter_seconds * self.source_rate


class _Sample(NamedTuple):
    tick: int
    arrived: float
    filter_seconds: float


class Pace:
    """Fed with each picture. It starts afresh with each run of frames, and with each change of settings."""

    def __init__(self) -> None:
        self._subject: tuple[object, ...] = ()
        self._samples: collections.deque[_Sample] = collections.deque()

    def record(self, picture: Picture) -> None:
        frame, samples = picture.frame, self._samples
        if (subject := (frame.run, picture.settings)) != self._subject:
            self._subject = subject
            samples.clear()  # This frame may have waited for the compiler, so it is left out too.
        elif not samples or frame.tick > samples[-1].tick:
            samples.append(_Sample(frame.tick, frame.arrived, picture.filter_seconds))
            while len(samples) > _FRAMES and frame.arrived - samples[1].arrived >= _SECONDS:
                samples.popleft()

    def load(self) -> Load | None:
        """None until there is enough to judge by."""
        samples = self._samples
        if len(samples) < _FRAMES or (span := samples[-1].arrived - samples[0].arrived) < _SECONDS:
            return None
        seconds = statistics.median(sample.filter_seconds for sample in samples)
        return Load(seconds, (samples[-1].tick - samples[0].tick) / span)
