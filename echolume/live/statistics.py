"""Frame rates, dropped frames and the filter's load."""

import collections
import statistics

from echolume.live.frame import Frame, Picture

_RECENT_SECONDS = 2.0


class LiveStatistics:
    """The figures for the status bar. Record each picture as it is drawn, with `time.perf_counter`."""

    def __init__(self) -> None:
        self.dropped = 0
        self._last: Frame | None = None
        self._method = ""
        self._drawn_at: collections.deque[float] = collections.deque(maxlen=512)
        self._filter_seconds: collections.deque[float] = collections.deque(maxlen=9)

    def record(self, picture: Picture, now: float) -> None:
        frame, last = picture.frame, self._last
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

    def overlook_gap(self) -> None:
        """Do not count the frames since the last one as dropped, as after the window was minimised."""
        self._last = None

    def frames_per_second(self, now: float) -> float:
        recent = [drawn for drawn in self._drawn_at if now - drawn < _RECENT_SECONDS]
        return (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0

    def filter_seconds(self) -> float | None:
        # The lower median, because the first frame's time includes loading the kernels.
        return statistics.median_low(self._filter_seconds) if self._filter_seconds else None
