"""How well the live path is keeping up."""

import collections
import statistics

from echolume.live.frame import Frame, Picture

_RECENT_SECONDS = 2.0


class LiveStatistics:
    """Fed with each picture as it is drawn. Times are on `time.perf_counter`'s clock."""

    def __init__(self) -> None:
        self.dropped = 0
        self._last: Frame | None = None
        self._method = ""
        self._drawn_at: collections.deque[float] = collections.deque(maxlen=512)
        self._filter_seconds: collections.deque[float] = collections.deque(maxlen=9)

    def record(self, picture: Picture, now: float) -> None:
        frame, last = picture.frame, self._last
        self._last = frame
        if picture.settings.method != self._method:  # On a frozen frame, the other's time would linger.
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
        """The frames since the last one were not meant to be seen, as in a minimised window."""
        self._last = None

    def frames_per_second(self, now: float) -> float:
        recent = [moment for moment in self._drawn_at if now - moment < _RECENT_SECONDS]
        return (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0

    def filter_seconds(self) -> float | None:
        # The lower median, because the first frame's time includes loading the kernels.
        return statistics.median_low(self._filter_seconds) if self._filter_seconds else None
