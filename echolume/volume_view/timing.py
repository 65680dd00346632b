"""How much to draw at a time, so that the window keeps answering on any renderer."""

import math

_DRAFT_SECONDS = 0.04
_BAND_SECONDS = 0.05
_FIRST_PIXELS = 20_000  # Before anything has been timed.
_FEWEST_PIXELS = 4_000


class Pacing:
    """Learns how many pixels a second the renderer manages."""

    def __init__(self) -> None:
        self._rate = _FIRST_PIXELS / _DRAFT_SECONDS

    def draft_size(self, width: int, height: int) -> tuple[int, int]:
        """The size at which a frame is quick. It goes in steps, so that the picture does not shimmer."""
        excess = width * height / max(self._rate * _DRAFT_SECONDS, _FEWEST_PIXELS)
        shrink = 2 ** (max(math.ceil(1.5 * math.log2(excess)), 0) / 3)
        return math.ceil(width / shrink), math.ceil(height / shrink)

    def band_rows(self, width: int) -> int:
        """Rows of a full frame to draw at once. Those through the volume cost more than the average."""
        return max(int(self._rate * _BAND_SECONDS / width) // 8 * 8, 2)

    def note(self, pixels: int, seconds: float) -> None:
        """Give it whole frames only: a band of empty rows says nothing of the next."""
        self._rate = pixels / max(seconds, 1e-5)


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
