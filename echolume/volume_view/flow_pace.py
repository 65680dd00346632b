"""When a running volume is stepped, and when it is shown."""

import math

SHORTEST_RUN = 1.5  # Seconds. A run that would end sooner is drawn out, so that it can be watched.
_LONGEST_STEP = 0.4
_SHORTEST_FRAME = 1 / 60
_DRAWING_SHARE = 0.1  # Of a long run's time.


class Pace:
    """For a run of `count` steps that stands at `step` now. Times are seconds on any clock."""

    def __init__(self, count: int, step: int, now: float) -> None:
        self._interval = min(SHORTEST_RUN / count, _LONGEST_STEP)
        self._start = now - step * self._interval
        self._shown = -math.inf

    def delay(self, step: int, now: float) -> float:
        """How long it is until a step is due."""
        return max(self._start + step * self._interval - now, 0.0)

    def is_worth_showing(self, step: int, now: float, cost: float) -> bool:
        """`cost` is the time that showing takes. That is free while the run is ahead of its time."""
        free = self.delay(step + 1, now) > 0
        return now - self._shown >= max(_SHORTEST_FRAME, 0 if free else cost / _DRAWING_SHARE)

    def note_shown(self, now: float) -> None:
        self._shown = now
