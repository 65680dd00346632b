"""The cine buffer: a stream's last seconds, which can be reviewed after freezing."""

import collections
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np

from echolume.formats import Clip
from echolume.formats.tracking import TIMESTAMP, Tracking
from echolume.live.frame import Frame
from echolume.live.stream import StreamFrame

CINE_SECONDS = 10.0
CINE_BYTES = 512 << 20


def frame_cost(frame: StreamFrame) -> int:
    """Return a frame's bytes, with an overhead, so that many tiny frames are bounded too."""
    return frame.pixels.nbytes + 2048 * (1 + (len(frame.tracking.transforms) if frame.tracking else 0))


class Cine(Clip):
    """Frames that a stream sent, as a clip."""

    def __init__(self, frames: Sequence[StreamFrame]) -> None:
        self._frames = frames
        newest = frames[-1].clip
        super().__init__(
            newest.name,
            len(frames),
            lambda index: frames[index].pixels.copy(),
            times=[frame.time for frame in frames],
            spacing=newest.spacing,
            value_range=newest.value_range,
        )
        if tracking := Tracking.joined([frame.tracking for frame in frames]):
            stamps = np.array([f"{frame.time:.6f}" for frame in frames], object)
            self.tracking = dataclasses.replace(tracking, fields={**tracking.fields, TIMESTAMP: stamps})
            self.poses = self.tracking.poses(self.shape)

    def find(self, pixels: np.ndarray) -> int | None:
        """Return the index of the newest frame with these pixels, if there is one."""
        if pixels.shape != self.shape:
            return None
        row = len(pixels) // 2  # Comparing one row first rules out most frames.
        for index in reversed(range(len(self))):
            kept = self._frames[index].pixels
            if np.array_equal(kept[row], pixels[row]) and np.array_equal(kept, pixels):
                return index
        return None

    def close(self) -> None:
        """Do nothing. There is no file, and a save may still be reading the frames."""


class CineBuffer:
    """Passes a stream's frames to the filter and keeps the last ones, unless it is frozen.

    It is emptied when the size, type or spacing changes, and after a freeze in which it missed frames.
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
        """Return the frames up to this tick, or all of them if it is older than the buffer."""
        with self._lock:
            frames = [frame for frame in self._frames if frame.tick <= last_tick] or list(self._frames)
        return Cine(frames) if frames else None

    def freeze(self) -> Cine | None:
        """Stop delivering and return the frames. An empty buffer returns None and does not freeze."""
        with self._lock:
            if self._frames:
                self._frozen = True
        return self.snapshot() if self._frozen else None

    def close(self) -> None:
        """Empty the buffer. Nothing is delivered once this has returned."""
        with self._lock:
            self._frozen = True
            self._frames.clear()

    def resume(self) -> None:
        """Deliver the newest frame again, in case no other comes."""
        with self._lock:
            if self._missed is not None:
                self._frames.clear()
                self._keep(self._missed)
            self._frozen = False
            self._missed = None
            if self._frames:
                self._deliver(dataclasses.replace(self._frames[-1], arrived=time.perf_counter()))

    def _keep(self, frame: StreamFrame) -> None:
        frames = self._frames
        if frames and frames[-1].layout != frame.layout:
            frames.clear()
        frames.append(frame)
        capacity = max(1, CINE_BYTES // frame_cost(frame))
        while len(frames) > capacity or frame.time - frames[0].time > CINE_SECONDS:
            frames.popleft()
