"""When each frame of a looping clip is due."""

import bisect
from collections.abc import Sequence

import numpy as np

UNTIMED_FRAME_RATE = 25.0
_MAX_STRIDE = 4


class Timeline:
    """When each frame of a looping clip is due. Ticks count frames, and go on counting through the loops."""

    def __init__(self, count: int, times: np.ndarray | None, keyframes: Sequence[int] | None = None) -> None:
        self._keyframes = keyframes
        self._times = np.arange(count) / UNTIMED_FRAME_RATE if times is None else times
        # The last frame stays for as long as an average one.
        last_duration = 1 / UNTIMED_FRAME_RATE if times is None else times[-1] / (count - 1)
        self.period = float(self._times[-1] + last_duration)

    def time_of(self, tick: int) -> float:
        loops, index = divmod(tick, len(self._times))
        return loops * self.period + float(self._times[index])

    def tick_at(self, seconds: float) -> int:
        """Return the latest tick that is due by then."""
        loops, within = divmod(seconds, self.period)
        return int(loops) * len(self._times) + int(np.searchsorted(self._times, within, side="right")) - 1

    def next_tick(self, tick: int, seconds: float) -> int:
        """Return the tick to show after this one, skipping those whose time has passed."""
        due = max(tick + 1, self.tick_at(seconds))
        if self._keyframes is None:
            return due
        # Between keyframes, skipped frames must be decoded all the same. Following the clock there would
        # make each stall longer than the last, so go on in short strides and catch up at a keyframe.
        index = due % len(self._times)
        keyframe = due - index + self._keyframes[bisect.bisect_right(self._keyframes, index) - 1]
        return min(due, max(keyframe, tick + _MAX_STRIDE))
