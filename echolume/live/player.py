"""Playing a clip by the clock, on a thread of its own."""

import bisect
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.formats import Clip
from echolume.live.frame import Frame
from echolume.live.threads import ThreadOwner
from echolume.scanlines.clip import BmodeClip

UNTIMED_FRAME_RATE = 25.0
_MAX_STRIDE = 4
# After a frame is sent, decoding the next waits this long at most, so that the threads that filter and
# draw it do not have to compete for the interpreter.
_YIELD_SECONDS = 0.005
_MAX_FAILURES = 25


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


@dataclass(frozen=True)
class LinesFrame(Frame):
    """A frame whose `pixels` are still raw lines. The pipeline converts them on its own device."""

    clip: BmodeClip


class _Request(NamedTuple):
    run: object
    first_tick: int
    speed: float


class Player(ThreadOwner):
    """Decodes ahead and sends each frame when it is due. A frame whose time has passed is skipped.

    The player owns the clip and closes it when stopped. No method but `join` blocks.
    """

    def __init__(
        self, clip: Clip, deliver: Callable[[Frame], None], fail: Callable[[Exception], None]
    ) -> None:
        super().__init__("player", self._serve)
        self.clip = clip
        self._read: Callable[[int], np.ndarray] = clip.__getitem__
        self._frame_type: Callable[..., Frame] = Frame
        if isinstance(clip, BmodeClip):
            self._read = clip.converter.lines.__getitem__
            self._frame_type = LinesFrame
        self._timeline = Timeline(len(clip), clip.times, clip.keyframes)
        self._deliver = deliver
        self._fail = fail
        self._changed = threading.Condition()
        self._run = object()
        self._request: _Request | None = None
        self._stopped = False
        self.playing = False
        self._thread.start()

    def play(self, index: int = 0, speed: float = 1.0) -> None:
        """Loop from this frame on. A still is just shown."""
        self._begin(index, len(self.clip) > 1, speed)

    def show(self, index: int) -> None:
        """Freeze on this frame."""
        self._begin(index, False, 1.0)

    def is_playing(self, frame: Frame) -> bool:
        """Return whether a frame belongs to the current run of playback."""
        return self.playing and frame.run is self._run

    def stop(self) -> None:
        """Ask the thread to end. Nothing is delivered once this has returned."""
        with self._changed:
            self._stopped = True
            self._run = object()
            self.playing = False
            self._changed.notify()

    def _begin(self, index: int, playing: bool, speed: float) -> None:
        with self._changed:
            self._run = object()
            self._request = _Request(self._run, index % len(self.clip), speed)
            self.playing = playing
            self._changed.notify()

    def _serve(self) -> None:
        with self.clip:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped or self._request)
                    if self._stopped or self._request is None:
                        return
                    request, self._request = self._request, None
                    playing = self.playing
                self._send_run(*request, playing)

    def _send_run(self, run: object, tick: int, speed: float, playing: bool) -> None:
        count = len(self.clip)
        origin: float | None = None
        failures = 0
        reported = False
        while True:
            try:
                pixels = self._read(tick % count)
            except Exception as error:
                # A damaged frame is skipped. Many in a row mean that the file is gone.
                failures += 1
                ending = not playing or failures >= min(count, _MAX_FAILURES)
                with self._changed:
                    if self._run is not run:
                        return
                    self.playing = not ending
                if ending or not reported:
                    self._fail(error)
                if ending:
                    return
                tick = tick + 1
                reported = True
                continue
            failures = 0
            if origin is None:
                origin = time.perf_counter() - self._timeline.time_of(tick) / speed
            self._sleep(run, origin + self._timeline.time_of(tick) / speed - time.perf_counter())
            with self._changed:
                # While scrubbing, a frame that is already decoded is better than none.
                if self._stopped or (playing and self._run is not run):
                    return
                self._deliver(
                    self._frame_type(pixels, self.clip, tick % count, run, tick, time.perf_counter())
                )
            spare = origin + self._timeline.time_of(tick + 1) / speed - time.perf_counter()
            if not playing or not self._sleep(run, min(_YIELD_SECONDS, spare / 4)):
                return
            tick = self._timeline.next_tick(tick, (time.perf_counter() - origin) * speed)

    def _sleep(self, run: object, seconds: float) -> bool:
        """Sleep, and return whether the run is still the current one."""
        with self._changed:
            return not self._changed.wait_for(lambda: self._run is not run, max(seconds, 0))
