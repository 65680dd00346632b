"""Frame rates, dropped frames and the filter's load."""

import collections
import statistics
from typing import NamedTuple

from echolume.live.frame import Frame, Picture

_RECENT_SECONDS = 2.0
# The load is measured over at least this long and this many frames, so that one slow frame does not count.
_MIN_SECONDS = 2.0
_MIN_FRAMES = 7


class LiveStatistics:
    """The figures for the status bar. Record each picture as it is drawn, with `time.perf_counter`."""

    def __init__(self) -> None:
        self.dropped = 0
        self._last: Frame | None = None
        self._method = ""
        self._drawn_at: collections.deque[float] = collections.deque(maxlen=512)
        self._filter_seconds: collections.deque[float] = collections.deque(maxlen=9)

    def record(self, picture: Picture, now: float) -> None:
        frame = picture.frame
        last = self._last
        self._last = frame
        if picture.settings.method != self._method:  # A frozen frame would keep the old method's time.
            self._method = picture.settings.method
            self._filter_seconds.clear()
        self._filter_seconds.append(picture.filter_seconds)
        if last is None or frame.run is not last.run:
            self._drawn_at.clear()
        elif frame.tick == last.tick:  # The same frame with other settings.
            return
        else:
            self.dropped += frame.tick - last.tick - 1
        self._drawn_at.append(now)

    def ignore_gap(self) -> None:
        """Do not count the frames since the last one as dropped, as after the window was minimised."""
        self._last = None

    def frames_per_second(self, now: float) -> float:
        recent = [drawn for drawn in self._drawn_at if now - drawn < _RECENT_SECONDS]
        return (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0

    def filter_seconds(self) -> float | None:
        # The lower median, because the first frame's time includes loading the kernels.
        return statistics.median_low(self._filter_seconds) if self._filter_seconds else None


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


class LoadMeter:
    """Measures the filter's load. It restarts with each run of frames and each change of settings."""

    def __init__(self) -> None:
        self._key: tuple[object, ...] = ()
        self._samples: collections.deque[_Sample] = collections.deque()

    def record(self, picture: Picture) -> None:
        frame = picture.frame
        samples = self._samples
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
