"""A stream's last seconds, kept so that freezing has something to go back through."""

import collections
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np

from echolume.formats import Clip
from echolume.live.frame import Frame
from echolume.live.stream import StreamFrame

CINE_SECONDS = 10.0
CINE_BYTES = 512 << 20


def frame_cost(frame: StreamFrame) -> int:
    """Bytes, with the objects around the pixels, so that a flood of tiny frames is bounded too."""
    return frame.pixels.nbytes + 2048


class Cine(Clip):
    """Frames that a stream sent, as a clip."""

    def __init__(self, frames: Sequence[StreamFrame]) -> None:
        self._frames, newest = frames, frames[-1].clip
        super().__init__(
            newest.name,
            len(frames),
            lambda index: frames[index].pixels.copy(),
            times=[frame.time for frame in frames],
            spacing=newest.spacing,
            value_range=newest.value_range,
        )

    def find(self, pixels: np.ndarray) -> int | None:
        """The index of the newest frame with these pixels. One row rules out most of the others."""
        row = len(pixels) // 2
        for index in reversed(range(len(self)) if pixels.shape == self.shape else ()):
            kept = self._frames[index].pixels
            if np.array_equal(kept[row], pixels[row]) and np.array_equal(kept, pixels):
                return index
        return None

    def close(self) -> None:
        """There is no file to release, and it may still be being saved when the stream resumes."""


class CineBuffer:
    """Stands between a stream and the filter. Unless frozen, it passes frames on and keeps the last ones.

    It starts afresh when the size, type or spacing changes, and after a freeze in which it missed frames.
    """

    def __init__(self, deliver: Callable[[Frame], None]) -> None:
        self._deliver = deliver
        self._frames: collections.deque[StreamFrame] = collections.deque()
        self._frozen = False
        self._missed: StreamFrame | None = None
        self._lock = threading.Lock()

    def add(self, frame: StreamFrame) -> None:
        with self._lock:
            if self._frozen:
                self._missed = frame
            else:
                self._keep(frame)
                self._deliver(frame)

    def snapshot(self, last_tick: float = math.inf) -> Cine | None:
        """The frames up to this one, or all if it is no longer among them."""
        with self._lock:
            frames = [frame for frame in self._frames if frame.tick <= last_tick] or list(self._frames)
        return Cine(frames) if frames else None

    def freeze(self) -> Cine | None:
        """Deliver no more, and give what is kept. With nothing kept yet, frames go on passing."""
        with self._lock:
            self._frozen |= bool(self._frames)
        return self.snapshot() if self._frozen else None

    def close(self) -> None:
        """Nothing is delivered once this has returned."""
        with self._lock:
            self._frozen = True
            self._frames.clear()

    def resume(self) -> None:
        """Deliver the newest frame again, in case no other comes."""
        with self._lock:
            if self._missed is not None:
                self._frames.clear()
                self._keep(self._missed)
            self._frozen, self._missed = False, None
            if self._frames:
                self._deliver(dataclasses.replace(self._frames[-1], arrived=time.perf_counter()))

    def _keep(self, frame: StreamFrame) -> None:
        frames = self._frames
        if frames and frames[-1].layout != frame.layout:
            frames.clear()
        frames.append(frame)
        room = max(1, CINE_BYTES // frame_cost(frame))
        while len(frames) > room or frame.time - frames[0].time > CINE_SECONDS:
            frames.popleft()
