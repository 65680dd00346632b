"""Recording a stream to disk as it comes."""

import collections
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.clips.sequence_writer import sequence_files, write_sequence
from echolume.formats.frame_limits import MAX_FRAMES
from echolume.live.cine import frame_cost
from echolume.live.stream import Stream, StreamFrame
from echolume.live.threads import ThreadOwner

QUEUE_BYTES = 256 << 20


class Recorder(ThreadOwner):
    """Writes every frame of a stream, unfiltered and with its transforms, until it is stopped.

    No method but `join` blocks. A change of size, type, spacing or calibration begins another file.
    No file is ever replaced: the name gains -2, -3…

    Parameters
    ----------
    path : path-like
        The header's path. It is given the ending .igs.mhd, and the pixels go beside it in .igs.raw.
    finished : callable, optional
        Called on the recorder's thread when the files are in place.

    Attributes
    ----------
    files : the headers of the finished files.
    written, seconds : the frames on disk, and the time that they span.
    breaks : how often the source was lost between them. What it sent meanwhile cannot be counted.
    error : what ended the recording early. The frames before it are kept.
    """

    def __init__(
        self,
        stream: Stream,
        path: str | os.PathLike[str],
        finished: Callable[["Recorder"], None] = lambda _: None,
    ) -> None:
        super().__init__("record", self._serve)
        self._path = Path(path).absolute()
        # The name goes into the header, where % makes it a pattern and LIST a list.
        if not self._path.name.isprintable() or "%" in self._path.name or self._path.name.startswith("LIST"):
            raise InputError(f"{self._path.name!r} cannot name a MetaImage file")
        self.stream = stream
        self._finished = finished
        self.files: list[Path] = []
        self.written = 0
        self.breaks = 0
        self.seconds = 0.0
        self.error: Exception | None = None
        self._unwritten = 0
        self._endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        self._rejected_before = stream.rejected
        self._rejected_at_end = 0
        self._queue: collections.deque[StreamFrame] = collections.deque()
        self._queued_bytes = 0
        self._accepted = 0
        self._stopped = False
        self._changed = threading.Condition()
        stream.listen(self._add)
        self._thread.start()

    @property
    def lost(self) -> int:
        """The number of frames that arrived damaged, or that the disk was too slow or too full for."""
        rejected = self._rejected_at_end if self._stopped else self.stream.rejected
        return self._unwritten + rejected - self._rejected_before

    def stop(self) -> None:
        """Stop recording. Frames that have already arrived are still written."""
        with self._changed:
            if not self._stopped:
                self.stream.stop_listening(self._add)
                self._rejected_at_end = self.stream.rejected
                self._stopped = True
                self._changed.notify()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        if self.error is not None:
            raise self.error

    def _add(self, frame: StreamFrame) -> None:
        with self._changed:
            if self._stopped:
                return
            if self._queue and self._queued_bytes + frame_cost(frame) > QUEUE_BYTES:
                self._unwritten += 1
                return
            self._queue.append(frame)
            self._queued_bytes += frame_cost(frame)
            self._accepted += 1
            self._changed.notify()

    def _frames(self) -> Iterator[StreamFrame]:
        first = last = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stopped)
                if not self._queue:
                    return
                frame = self._queue.popleft()
                self._queued_bytes -= frame_cost(frame)
            if last is not None and frame.run is not last.run:
                self.breaks += 1
            first, last = first or frame, frame
            self.seconds = last.time - first.time
            yield frame

    def _serve(self) -> None:
        try:
            for _, group in itertools.groupby(
                self._frames(), lambda frame: (frame.layout, frame.calibration)
            ):
                for first in group:
                    self._write_file(first, itertools.islice(group, MAX_FRAMES - 1))  # noqa: B031
        except Exception as error:
            self.error = error
        self.stop()
        self._queue.clear()
        self._unwritten += self._accepted - self.written
        self._finished(self)

    def _write_file(self, first: StreamFrame, others: Iterator[StreamFrame]) -> None:
        path = self._free_name()
        # A scale that comes from the poses is left to them. 3D Slicer would apply it twice.
        spacing = first.tracking.spacing if first.tracking and first.tracking.reference else first.spacing
        try:
            with write_sequence(path, spacing, first.calibration) as writer:
                for frame in itertools.chain([first], others):
                    writer.append(frame.pixels, frame.time, frame.tick, frame.tracking)
                    self.written += 1
        except OSError as error:
            raise InputError(f"{path}: it cannot be written: {error.strerror or error}") from error
        finally:
            self.files += [header for header in sequence_files(path)[:2] if os.path.lexists(header)]

    def _free_name(self) -> Path:
        stem = self._path.name.removesuffix(".mhd").removesuffix(".igs")
        paths = (self._path.with_name(f"{stem}{ending}.igs.mhd") for ending in self._endings)
        return next(path for path in paths if not any(map(os.path.lexists, sequence_files(path))))
