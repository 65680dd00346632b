"""How much to draw, and how often, so that the window stays responsive and long runs stay fast."""

import math

_DRAFT_SECONDS = 0.04
_BAND_SECONDS = 0.02  # At the rate of a draft, whose rays take longer steps.
_FIRST_PIXELS = 20_000  # Before anything has been timed.
_MIN_PIXELS = 4_000
SHORTEST_RUN = 1.5  # Seconds. A quicker run is slowed down, so that it can be watched.
_LONGEST_STEP = 0.4
_SHORTEST_FRAME = 1 / 60
_DRAWING_FRACTION = 0.1  # Of a long run's time.


class RenderBudget:
    """Measures the renderer's speed, and sizes draft frames and bands of rows to match."""

    def __init__(self) -> None:
        self._rate = _FIRST_PIXELS / _DRAFT_SECONDS

    def draft_size(self, width: int, height: int) -> tuple[int, int]:
        """Return a size that is quick to draw. It changes in steps, so that the image does not shimmer."""
        excess = width * height / max(self._rate * _DRAFT_SECONDS, _MIN_PIXELS)
        shrink = 2 ** (max(math.ceil(1.5 * math.log2(excess)), 0) / 3)
        return math.ceil(width / shrink), math.ceil(height / shrink)

    def band_rows(self, width: int) -> int:
        """Return how many rows to draw at once. Rows through the volume cost more than the average."""
        return max(int(self._rate * _BAND_SECONDS / width) // 4 * 4, 2)

    def record_frame(self, pixels: int, seconds: float) -> None:
        """Record a whole frame's time. Bands vary too much, because some are empty."""
        self._rate = pixels / max(seconds, 1e-5)


class RunClock:
    """Schedules the steps and frames of a run of `count` steps, now at `step`. Times are in seconds."""

    def __init__(self, count: int, step: int, now: float) -> None:
        self._interval = min(SHORTEST_RUN / count, _LONGEST_STEP)
        self._start = now - step * self._interval
        self._shown = -math.inf

    def delay(self, step: int, now: float) -> float:
        """Return the time until a step is due."""
        return max(self._start + step * self._interval - now, 0.0)

    def is_worth_showing(self, step: int, now: float, cost: float) -> bool:
        """Return whether to show a step, which takes `cost` seconds. That is free while ahead of schedule."""
        ahead = self.delay(step + 1, now) > 0
        return now - self._shown >= max(_SHORTEST_FRAME, 0 if ahead else cost / _DRAWING_FRACTION)

    def mark_shown(self, now: float) -> None:
        self._shown = now
