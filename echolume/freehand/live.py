"""Building a volume from a tracked stream, on a thread of its own."""

import collections
import math
import queue
import threading
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echolume.compiling import cancelled_when
from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.formats.plus.calibration import read_calibration
from echolume.formats.volume import SWEEP_KEY, Volume
from echolume.freehand.builder import VolumeBuilder
from echolume.freehand.grid import Rectangle
from echolume.freehand.plus_options import read_options
from echolume.freehand.request import SweepRequest
from echolume.freehand.track import NEIGHBOURS, is_stray, is_usable
from echolume.gpu_memory_errors import clear_tracebacks
from echolume.live.stream import Stream, StreamFrame
from echolume.live.threads import Mailbox, ThreadOwner
from echolume.volume_view.summary import VolumeSummary, summarise_volume

_WAITING_BYTES = 128 << 20
_MOST_WAITING = 1024
_MOST_LAG = 4.0  # Seconds. Dropping late frames thins the sweep evenly, and keeps the views near the probe.
_PREVIEW_SECONDS = 0.25
_PREVIEW_SHARE = 0.25  # Of the thread's time, at most.
_IDLE_SECONDS = 0.3  # After this, frames no longer wait for later ones to confirm their poses.


class Preview(NamedTuple):
    volume: Volume
    summary: VolumeSummary  # It may be an earlier preview's, on the same grid.
    middle: np.ndarray  # See `VolumeBuilder.middle`.


class _Posed(NamedTuple):
    number: int
    frame: StreamFrame
    pose: np.ndarray


class LiveSweep(ThreadOwner):
    """Places a running stream's frames from now until `stop`, or until the stream ends. Then see `result`.

    Attributes
    ----------
    placed, skipped, dropped : frames that were placed, had no valid pose, and were damaged or came too fast.
    previews : the newest `Preview`.
    result : once the thread has ended, the volume with its holes filled, or None if there is none.
    error : what ended the sweep early, or prevented a result.
    """

    def __init__(self, request: SweepRequest, backend: str) -> None:
        super().__init__("sweep", self._run)
        assert isinstance(request.source, Stream)
        self.stream = request.source
        self.placed = 0
        self.skipped = 0
        self.previews: Mailbox[Preview] = Mailbox()
        self.result: Preview | None = None
        self.error: Exception | None = None
        self._request = request
        self._backend = backend
        self._options = read_options(request.config)
        self._builder: VolumeBuilder | None = None
        self._kind: object = None  # What all frames must share.
        self._waiting: queue.SimpleQueue[tuple[int, StreamFrame] | None] = queue.SimpleQueue()
        self._arrived = 0
        self._refused = 0  # Counted by the stream's thread.
        self._late = 0
        self._first_placed = math.inf  # Waiting for the compiler does not make a frame late.
        self._last_tick: int | None = None
        self._recent: collections.deque[_Posed] = collections.deque(maxlen=2 * NEIGHBOURS + 1)
        self._undecided = 0  # The last of the recent frames.
        self._summary: VolumeSummary | None = None
        self._summarised = 0  # The frames that were placed by then.
        self._previewed = 0
        self._next_preview = 0.0
        self._abandoned = threading.Event()
        if request.config:
            self.stream.calibration = read_calibration(request.config)
        self._calibration = self.stream.calibration
        self._thread.start()
        self.stream.listen(self._receive)

    @property
    def dropped(self) -> int:
        return self._refused + self._late

    @property
    def preparing(self) -> bool:
        """Whether frames are waiting for the first to be placed, which may need the compiler."""
        return not self.placed and self._arrived > self.skipped + self.dropped

    def finish(self) -> None:
        """Place the frames that have come, and make the result. This does not block."""
        self.stream.stop_listening(self._receive)
        self._waiting.put(None)

    def stop(self) -> None:
        """End without a result."""
        self._abandoned.set()
        self.finish()

    def _receive(self, frame: StreamFrame) -> None:
        if frame.calibration is not self._calibration and not self._arrived:  # It was already on its way.
            return
        lost = 0 if self._last_tick is None else max(frame.tick - self._last_tick - 1, 0)
        self._last_tick = frame.tick
        self._arrived += lost + 1
        self._refused += lost
        if self._waiting.qsize() < min(_MOST_WAITING, max(_WAITING_BYTES // frame.pixels.nbytes, 2)):
            self._waiting.put((self._arrived - 1, frame))
        else:
            self._refused += 1

    def _run(self) -> None:
        with cancelled_when(self._abandoned.is_set):
            self._build()

    def _build(self) -> None:
        try:
            self._place_all()
        except Exception as error:  # What was placed so far is still worth having.
            clear_tracebacks(error)
            self.error = error
        self.stream.stop_listening(self._receive)
        try:
            if self._builder and self.placed and not self._abandoned.is_set():
                self.result = self._finished(self._builder)
        except Exception as error:
            clear_tracebacks(error)
            self.error = self.error or error
        self._builder = None
        self._recent.clear()
        self._waiting = queue.SimpleQueue()

    def _place_all(self) -> None:
        while not self._abandoned.is_set():
            try:
                item = self._waiting.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                self._decide(keep=0)
                if self.stream.join(0):
                    return
            else:
                if item is None:
                    self._decide(keep=0)
                    return
                self._take(*item)
            if self._builder and self.placed > self._previewed and time.perf_counter() >= self._next_preview:
                self._preview(self._builder)

    def _take(self, index: int, frame: StreamFrame) -> None:
        pose = frame.tracked_pose
        if pose is None or not is_usable(pose[None])[0]:
            self.skipped += 1
            return
        if time.perf_counter() - max(frame.received, self._first_placed) > _MOST_LAG:
            self._late += 1
            return
        reference = frame.tracking.reference if frame.tracking else ""
        kind = (frame.pixels.shape, frame.pixels.dtype, reference, frame.calibration)
        if self._builder is None:
            self._builder = self._start(frame)
            self._kind = kind
        if kind != self._kind:
            self._decide(keep=0)
            raise InputError("the stream’s picture size, reference or calibration changed")
        self._recent.append(_Posed(index, frame, pose))
        self._undecided += 1
        if len(self._recent) == self._recent.maxlen:
            self._decide(keep=NEIGHBOURS)

    def _start(self, frame: StreamFrame) -> VolumeBuilder:
        despeckle = self._request.despeckle
        if despeckle and not despeckle.value_range:
            despeckle = despeckle.changed(value_range=frame.clip.value_range)
        return VolumeBuilder(
            frame.pixels,
            self._request.settings,
            despeckle=despeckle,
            backend=self._backend,
            name=self.stream.name,
            keep_raw=True,
            options=self._options,
            orientation=frame.tracking.orientation if frame.tracking else "MF",
        )

    def _decide(self, keep: int) -> None:
        """Place or skip the undecided frames, but for the last few, which wait for their neighbours."""
        if self._builder is None or self._undecided <= keep:
            return
        poses = np.array([posed.pose for posed in self._recent])
        stray = is_stray(poses, Rectangle.of_frame(self._recent[0].frame.pixels.shape))
        for n in range(len(poses) - self._undecided, len(poses) - keep):
            index, frame, pose = self._recent[n]
            if stray[n]:
                self.skipped += 1
            else:
                self._builder.add_many([frame.pixels], pose[None], [index])
                self.placed += 1
                self._first_placed = min(self._first_placed, time.perf_counter())
        self._undecided = keep

    def _preview(self, builder: VolumeBuilder) -> None:
        started = time.perf_counter()
        volume = builder.volume(preview=True)
        summary = self._summary
        if summary is None or summary.header.shape != volume.shape or self.placed >= 4 * self._summarised:
            summary = self._summary = summarise_volume(volume.data, volume.header)
            self._summarised = self.placed
        self.previews.put(Preview(volume, summary, builder.middle))
        self._previewed = self.placed
        self._next_preview = started + max(_PREVIEW_SECONDS, (time.perf_counter() - started) / _PREVIEW_SHARE)

    def _finished(self, builder: VolumeBuilder) -> Preview:
        builder.skipped = self.skipped
        volume = builder.volume()
        lost = [f"Dropped {counted(self.dropped, 'frame')}, as damaged or too quick."] if self.dropped else []
        header = replace(
            volume.header,
            notices=(*volume.notices, *lost),
            files=(self._request.config.path,) if self._request.config else (),
            record={SWEEP_KEY: volume.header.sweep_record | {"frames_dropped": self.dropped}},
        )
        return Preview(replace(volume, header=header), summarise_volume(volume.data, header), builder.middle)
