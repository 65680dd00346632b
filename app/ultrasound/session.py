"""The clip or stream that is open, and the threads that play and filter it, as the GUI thread sees them."""

import functools
import time
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from echolume.formats import Clip
from echolume.live.cine import CineBuffer
from echolume.live.frame import Frame, Picture
from echolume.live.pipeline import Pipeline
from echolume.live.player import Player
from echolume.live.statistics import LiveStatistics
from echolume.live.stream import Stream, StreamFrame
from echolume.live.threads import ThreadOwner
from echolume.speckle.settings import SpeckleSettings

_BLANK_SHAPE = (480, 640)


def load_and_check(load: Callable[[], Clip]) -> Clip:
    """Return a clip that a session can open at once. Call this off the GUI thread."""
    clip = load()
    try:
        _ = clip.value_range  # It may have to read frames, and may find them unusable.
    except BaseException:
        clip.close()
        raise
    return clip


class Session(QObject):
    """Owns the source and the pipeline. A clip has a player, and a stream has one only while frozen."""

    picture_ready = Signal(object)
    state_changed = Signal()
    source_replaced = Signal()  # Another clip or stream is being opened. It comes before `source_changed`.
    source_changed = Signal()  # A clip or a stream was opened, or a stream was frozen, resumed or closed.
    failed = Signal(object)
    noticed = Signal(str)  # Emitted on the filter's thread.
    # These cross from the worker threads.
    _ready = Signal()
    _filter_failed = Signal(object)
    _player_failed = Signal(int, object)  # With the value that `sources_opened` had.

    def __init__(self, parent: QObject, settings: SpeckleSettings, backend: str) -> None:
        super().__init__(parent)
        self._ready.connect(self._take_picture, Qt.ConnectionType.QueuedConnection)
        self._filter_failed.connect(self._halt, Qt.ConnectionType.QueuedConnection)
        self._player_failed.connect(self._report_from_player, Qt.ConnectionType.QueuedConnection)
        fail = self._filter_failed.emit
        self.pipeline = Pipeline(settings, backend, self._ready.emit, fail, self.noticed.emit)
        self.statistics = LiveStatistics()
        self.index = 0  # The frame that is shown or requested. While live it is -1, the last.
        self.stream: Stream | None = None
        self.waiting = False  # A stream was opened, and none of its frames has been shown.
        self.seeking = False
        self.sources_opened = 0  # Freezing a stream changes the clip, but not this.
        self._starting = False
        self._player: Player | None = None
        self._suspended: Player | None = None
        self._hidden = False
        self._buffer = CineBuffer(self._submit_live)
        self._live_frame: StreamFrame | None = None  # The last one shown.
        self._blank: Frame | None = None
        self._stopping: list[ThreadOwner] = []
        self._speed = 1.0

    @property
    def live(self) -> bool:
        """Whether a stream is open and not frozen. It may have stalled."""
        return self.stream is not None and self._player is None

    @property
    def clip(self) -> Clip | None:
        """The open file's clip, or a frozen stream's buffer. While live, it only describes the frames."""
        if self._player is not None:
            return self._player.clip
        return self._live_frame.clip if self._live_frame else None

    @property
    def playing(self) -> bool:
        return self.live or (self._player is not None and (self._player.playing or self._starting))

    @property
    def has_motion(self) -> bool:
        if self.stream is not None:
            return self.stream.latest is not None
        return self._player is not None and len(self._player.clip) > 1

    def is_playing(self, frame: Frame) -> bool:
        """Return whether a frame belongs to the current run of playback. Any thread may call this."""
        player = self._player
        return player is not None and player.is_playing(frame)

    def clip_to_save(self) -> Clip | None:
        """Return the open clip, or a stream's last seconds. The session owns it, so do not close it.

        `index` is the position in it of the frame that is shown.
        """
        if self.live and self._live_frame:
            return self._buffer.snapshot(self._live_frame.tick)
        return self.clip

    def open(self, clip: Clip, frozen_on: int | None = None) -> None:
        """Play a clip from its start, or show one of its frames. The session then owns the clip."""
        self._reset(index=frozen_on or 0)
        self._player = self._new_player(clip)
        # Playback starts once the first frame is drawn, because that one may wait for the compiler.
        self._starting = frozen_on is None
        self._player.show(self.index)
        self._announce_source()

    def open_stream(self, stream: Stream) -> None:
        """Start and show a stream. A blank frame replaces the earlier picture, and starts the compiler."""
        self._reset(index=-1)
        self.stream = stream
        self.waiting = True
        black = np.zeros(_BLANK_SHAPE, np.uint8)
        clip = Clip(stream.name, 1, lambda _: black)
        self._blank = Frame(black, clip, 0, object(), 0, time.perf_counter())
        self.pipeline.submit(self._blank)
        stream.listen(self._buffer.add)
        stream.start()
        self._announce_source()

    def close_stream(self) -> None:
        """Close the stream. Its last seconds stay open as a clip."""
        if self.live:
            self.seek(-1)
        self._stop_stream()
        self._announce_source()

    def play(self) -> None:
        """Play the clip, or replay a stream's buffer."""
        if self.live:
            self.seek(0)
        if self._player is not None:
            self._starting = False
            self.seeking = False
            self._player.play(self.index, self._speed)
            self.state_changed.emit()

    def seek(self, index: int) -> None:
        """Freeze on a frame. The index wraps round."""
        freezing = self.live and self._freeze_stream()
        if self._player is not None:
            self.index = index % len(self._player.clip)
            self._starting = False
            self.seeking = True
            self._player.show(self.index)
            if freezing:
                self.source_changed.emit()
            self.state_changed.emit()

    def step(self, frames: int) -> None:
        self.seek(self.index + (min(frames, 0) if self.live else frames))

    def toggle_freeze(self) -> None:
        if self.playing:
            self.step(0)
        elif self.stream is not None:
            self._resume_stream()
        else:
            self.play()

    def toggle_replay(self) -> None:
        if self.playing and not self.live:
            self.step(0)
        else:
            self.play()

    def suspend(self) -> None:
        """Pause a playing clip until `resume`. A stream goes on, but its frames are not filtered."""
        self._hidden = True
        if self._player is not None and self._player.playing:
            self.step(0)
            self._suspended = self._player

    def resume(self) -> None:
        was_hidden = self._hidden
        self._hidden = False
        if was_hidden and self.live:
            self._buffer.resume()
        suspended, self._suspended = self._suspended, None
        if suspended is not None and suspended is self._player:
            self.play()

    def set_speed(self, speed: float) -> None:
        self._speed = speed
        if self._player is not None and self._player.playing:
            self.play()

    def record_drawn(self, picture: Picture) -> None:
        self.statistics.record(picture, time.perf_counter())
        if self._starting and picture.frame.clip is self.clip:
            self.play()

    def stop(self) -> None:
        self._stop_source()
        self.pipeline.stop()

    def join(self) -> None:
        for source in self._stopping:
            source.join()
        self.pipeline.join()

    def _reset(self, index: int) -> None:
        self._stop_source()
        self.sources_opened += 1
        self.statistics = LiveStatistics()
        self.index = index
        self._starting = False
        self.seeking = False
        self.source_replaced.emit()

    def _submit_live(self, frame: Frame) -> None:
        """The stream's thread calls this. Filtering what nobody sees would slow a sweep in the Volume tab."""
        if self.waiting or not self._hidden:
            self.pipeline.submit(frame)

    def _new_player(self, clip: Clip) -> Player:
        fail = functools.partial(self._player_failed.emit, self.sources_opened)
        return Player(clip, self.pipeline.submit, fail)

    def _announce_source(self) -> None:
        self.source_changed.emit()
        self.state_changed.emit()

    def _freeze_stream(self) -> bool:
        if cine := self._buffer.freeze():
            self._player = self._new_player(cine)
        return cine is not None

    def _resume_stream(self) -> None:
        self._stop(self._player)
        self._player = None
        self.index = -1
        self.seeking = False
        self.statistics.ignore_gap()
        self._buffer.resume()
        self._announce_source()

    def _stop(self, source: ThreadOwner | None) -> None:
        if source is not None:
            source.stop()
            self._stopping.append(source)

    def _stop_stream(self) -> None:
        if self.stream is not None:
            self._stop(self.stream)
            self._buffer.close()
            self.stream = None
            self._live_frame = None
            self._buffer = CineBuffer(self._submit_live)

    def _stop_source(self) -> None:
        self._stop_stream()
        self._stop(self._player)
        self._player = None
        self._blank = None
        self.pipeline.try_gpu_again()

    def _is_from_current_source(self, frame: Frame) -> bool:
        if isinstance(frame, StreamFrame):
            return self.live and frame.source is self.stream
        if self._player is not None:
            return frame.clip is self._player.clip
        return self._blank is not None and frame.clip is self._blank.clip

    def _take_picture(self) -> None:
        picture = self.pipeline.take_picture()
        if picture is None:
            return
        frame = picture.frame
        self._stopping = [source for source in self._stopping if not source.join(0)]  # Frees old cines.
        if not self._is_from_current_source(frame):
            picture.release()
            return
        if isinstance(frame, StreamFrame):
            self._live_frame = frame
        elif self.is_playing(frame):
            self.index = frame.index
        if frame.index == self.index:
            self.seeking = False
        first = self.waiting and self.clip is not None
        if first:
            self.waiting = False
        self.picture_ready.emit(picture)
        if first:
            self.state_changed.emit()

    def _halt(self, error: Exception) -> None:
        if self.playing:  # Playing on would repeat the error with every frame.
            self.step(0)
        self._report(error)

    def _report_from_player(self, source: int, error: Exception) -> None:
        if source == self.sources_opened:  # An earlier clip's error may still have been on its way.
            self._report(error)

    def _report(self, error: Exception) -> None:
        self._starting = False
        self.seeking = False
        self.state_changed.emit()
        self.failed.emit(error)
