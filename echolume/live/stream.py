"""A live source, read on a thread of its own and opened again whenever it is lost."""

import collections
import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.igtl.image import Image
from echolume.formats.igtl.pose import Pose
from echolume.formats.plus.scale import same_spacing, spacing_of_poses
from echolume.formats.tracking import Calibration, Tracking
from echolume.live.frame import Frame
from echolume.live.threads import Mailbox, ThreadOwner

STALE_SECONDS = 0.6  # A frame older than this is not live.

_RETRY_SECONDS = 0.25
_STUCK_SECONDS = 3.0  # Name look-ups and device drivers cannot be interrupted.
_MAX_CLOCK_JUMP = 5.0
_SPACINGS_KEPT = 64
_MAX_HEADROOM = 64


@dataclass(frozen=True, kw_only=True)
class StreamFrame(Frame):
    """A frame from a stream. Its `run` is one connection, and its `tick` also counts rejected frames.

    Attributes
    ----------
    timestamp : seconds since 1970 by the sender's clock, or by ours if the sender gives none.
    time : the same while the sender's clock is steady. It always rises, and never by much more than ours.
    received : on `time.perf_counter`'s clock. Unlike `arrived`, it stays when the frame is filtered again.
    pose : the placement in the IMAGE message itself, which may only be a scale. See `tracked_pose`.
    calibration : the stream's, when the frame came.
    """

    source: "Stream"
    timestamp: float
    time: float
    received: float
    pose: Pose | None
    tracking: Tracking | None = None
    tracked_pose: np.ndarray | None = None
    calibration: Calibration | None = None

    @property
    def spacing(self) -> tuple[float, float] | None:
        """(row, column) in mm, or None unless the stream is calibrated."""
        return self.clip.spacing

    @property
    def age(self) -> float:
        return time.perf_counter() - self.received

    @property
    def layout(self) -> tuple[object, ...]:
        """The shape, type and spacing. Frames can share a clip only if these are equal."""
        return self.pixels.shape, self.pixels.dtype, self.spacing


def _covering_range(pixels: np.ndarray) -> tuple[float, float]:
    """Return a value range that covers the pixels. Its ends are powers of two, so that it seldom changes."""
    if pixels.dtype == np.uint8:
        return 0.0, 255.0
    step = 0 if pixels.dtype.kind == "f" else 1  # Integers end one below a power of two.
    below, above = (
        2.0 ** math.ceil(math.log2(reach)) if reach > 0 else 0.0
        for reach in (-float(pixels.min()), float(pixels.max()) + step)
    )
    return 0.0 - below, max(above - step, 0.0)


class Stream(ThreadOwner):
    """Frames from a source that may come and go. Use it in a `with`, or call `start`, `stop` and `join`.

    Attributes
    ----------
    calibration : the probe's, from `read_calibration`. It may be set at any time.
    connected : whether the source is open. It may still be silent: see `latest.age`.
    latest : the newest frame, however old.
    rejected, rejection : how many frames were damaged or unusable, and why the last one was.
    problem : what has gone wrong since the newest frame, if anything.
    """

    def __init__(self, name: str) -> None:
        super().__init__("stream", self._serve)
        self.name = name
        self.calibration: Calibration | None = None
        self.connected = False
        self.latest: StreamFrame | None = None
        self.rejected = 0
        self.rejection = ""
        self.problem = ""
        self._run = object()
        self._tick = 0
        self._clock_offset = 0.0
        self._range = (0.0, 0.0)
        self._spacings: collections.deque[tuple[float, float]] = collections.deque(maxlen=_SPACINGS_KEPT)
        self._listeners: tuple[Callable[[StreamFrame], None], ...] = ()
        self._newest: Mailbox[StreamFrame] = Mailbox()
        self._stopped = threading.Event()

    @property
    def devices(self) -> tuple[str, ...]:
        """The names under which images come, where a source has several."""
        return ()

    def receive(self, timeout: float | None = None) -> StreamFrame | None:
        """Return the newest frame not yet taken, or None if time ran out or the stream stopped."""
        return self._newest.take(wait=True, timeout=timeout)

    def listen(self, listener: Callable[[StreamFrame], None]) -> None:
        """Pass every frame to a listener. It runs on the stream's thread, and must return at once."""
        self._listeners += (listener,)

    def stop_listening(self, listener: Callable[[StreamFrame], None]) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stop, and wake any thread that waits for a frame. This does not block."""
        self._stopped.set()
        self._newest.close()

    def join(self, timeout: float | None = _STUCK_SECONDS) -> bool:
        return super().join(timeout)

    def __iter__(self) -> Iterator[StreamFrame]:
        return iter(self.receive, None)

    def __enter__(self) -> Self:
        self.start()
        return self

    def _read(self) -> Generator[Image | InputError, None, None]:
        """Open the source, call `_note_connected`, and yield each image or the reason to reject it."""
        raise NotImplementedError

    def _note_connected(self) -> None:
        self.connected = True
        self.problem = ""

    def _serve(self) -> None:
        while not self._stopped.is_set():
            self._run = object()
            try:
                with contextlib.closing(self._read()) as images:
                    for image in images:
                        if self._stopped.is_set():
                            break
                        self._deliver(image)
            except (
                Exception
            ) as error:  # Sockets and drivers fail in many ways, and any failure may be temporary.
                self.problem = getattr(error, "strerror", None) or str(error) or type(error).__name__
            self.connected = False
            self._stopped.wait(_RETRY_SECONDS)

    def _deliver(self, image: Image | InputError) -> None:
        tick = self._tick
        self._tick += 1
        if isinstance(image, InputError):
            self.rejection = str(image)
            self.problem = self.rejection
            self.rejected += 1
            return
        now = time.perf_counter()
        timestamp = image.timestamp or time.time()
        calibration = self.calibration
        if image.tracking and calibration:
            image = image._replace(tracking=replace(image.tracking, applied=calibration))
        poses = image.tracking.poses(image.pixels.shape) if image.tracking else None
        frame = StreamFrame(
            *(image.pixels, self._describe(image, poses), 0, self._run, tick, now),
            live=True,
            source=self,
            timestamp=timestamp,
            time=self._steady_time(timestamp, now),
            received=now,
            pose=image.pose,
            tracking=image.tracking,
            tracked_pose=None if poses is None else poses[0],
            calibration=calibration,
        )
        self.latest = frame
        self.problem = ""
        for listener in self._listeners:
            try:
                listener(frame)
            except Exception as error:  # The source is not at fault, and the other listeners get the frame.
                sys.excepthook(type(error), error, error.__traceback__)
        self._newest.put(frame)

    def _describe(self, image: Image, poses: np.ndarray | None) -> Clip:
        """Return the clip that describes this image. It is the previous one unless something changed."""
        pixels = image.pixels
        spacing = self._steady_spacing(self._spacing_of(image, poses))
        clip = self.latest.clip if self.latest else None
        low, high = _covering_range(pixels)
        # The range only grows, except in wide types, where one outlier would leave all later frames black.
        shrink = pixels.itemsize > 2 and 0 < high - low <= (self._range[1] - self._range[0]) / _MAX_HEADROOM
        if clip and clip.dtype == pixels.dtype and not shrink:
            low, high = min(low, self._range[0]), max(high, self._range[1])
        self._range = (low, high)
        span = (low, high) if low < high else (0.0, 1.0)
        description = (pixels.shape, pixels.dtype, spacing, span, image.notices)
        if clip and (clip.shape, clip.dtype, clip.spacing, clip.value_range, clip.notices) == description:
            return clip
        return Clip(self.name, 1, lambda _: pixels, spacing=spacing, value_range=span, notices=image.notices)

    def _spacing_of(self, image: Image, poses: np.ndarray | None) -> tuple[float, float] | None:
        stated = image.pose.spacing if image.pose else None
        if stated or poses is None or image.tracking is None:
            return stated
        if np.isfinite(poses).all():
            return spacing_of_poses(poses)[0]
        # Losing the probe for a moment does not change the scale.
        if self.latest and self.latest.spacing and self.latest.pixels.shape == image.pixels.shape:
            return self.latest.spacing
        matrix = image.tracking.probe_calibration
        return None if matrix is None else spacing_of_poses(matrix[None])[0]

    def _steady_spacing(self, spacing: tuple[float, float] | None) -> tuple[float, float] | None:
        """Return the spacing, snapped to a nearly equal earlier one so that its measurements apply again."""
        if spacing is None:
            return None
        if known := next((known for known in self._spacings if same_spacing(known, spacing)), None):
            self._spacings.remove(known)
        self._spacings.appendleft(known or spacing)
        return self._spacings[0]

    def _steady_time(self, timestamp: float, now: float) -> float:
        """Return a time that always rises, even if the sender's clock stops, is set or restarts."""
        last = self.latest
        stated = timestamp + self._clock_offset
        if last is None:
            return stated
        waited = now - last.received
        if 0 < stated - last.time <= waited + _MAX_CLOCK_JUMP:
            return stated
        if timestamp != last.timestamp:
            self._clock_offset = last.time + waited - timestamp
        return last.time + waited
