"""Playing a clip by the clock, on a thread of its own."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from echolume.formats import Clip
from echolume.live.frame import Frame
from echolume.live.timeline import Timeline
from echolume.live.worker import Worker

# After a frame is sent, decoding the next waits this long at most, so that the threads that filter and
# draw it do not have to compete for the interpreter.
_YIELD_SECONDS = 0.005
_MAX_FAILURES = 25


class _Request(NamedTuple):
    run: object
    first_tick: int
    speed: float


class Player(Worker):
    """Decodes ahead and sends each frame when it is due. A frame whose time has passed is skipped.

    The player owns the clip and closes it when stopped. No method but `join` blocks.
    """

    def __init__(
        self, clip: Clip, deliver: Callable[[Frame], None], fail: Callable[[Exception], None]
    ) -> None:
        super().__init__("player", self._serve)
        self.clip = clip
        self._timeline = Timeline(len(clip), clip.times, clip.keyframes)
        self._deliver, self._fail = deliver, fail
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
        """Nothing is delivered once this has returned."""
        with self._changed:
            self._stopped, self._run, self.playing = True, object(), False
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
        failures, reported = 0, False
        while True:
            try:
                pixels = self.clip[tick % count]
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
                tick, reported = tick + 1, True
                continue
            failures = 0
            if origin is None:
                origin = time.perf_counter() - self._timeline.time_of(tick) / speed
            self._sleep(run, origin + self._timeline.time_of(tick) / speed - time.perf_counter())
            with self._changed:
                # While scrubbing, a frame that is already decoded is better than none.
                if self._stopped or (playing and self._run is not run):
                    return
                self._deliver(Frame(pixels, self.clip, tick % count, run, tick, time.perf_counter()))
            spare = origin + self._timeline.time_of(tick + 1) / speed - time.perf_counter()
            if not playing or not self._sleep(run, min(_YIELD_SECONDS, spare / 4)):
                return
            tick = self._timeline.next_tick(tick, (time.perf_counter() - origin) * speed)

    def _sleep(self, run: object, seconds: float) -> bool:
        """Sleep, and return whether the run is still the current one."""
        with self._changed:
            return not self._changed.wait_for(lambda: self._run is not run, max(seconds, 0))
