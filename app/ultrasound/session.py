"""The clip that is open, and the threads that play and filter it, as the GUI thread sees them."""

import time

from PySide6.QtCore import QObject, Qt, Signal

from echolume.formats import Clip
from echolume.live.frame import Picture
from echolume.live.pipeline import Pipeline
from echolume.live.player import Player
from echolume.live.statistics import LiveStatistics
from echolume.speckle.settings import SpeckleSettings


class Session(QObject):
    picture_ready = Signal(object)
    state_changed = Signal()
    failed = Signal(object)
    # These cross from the worker threads.
    _ready = Signal()
    _filter_failed = Signal(object)
    _player_failed = Signal(object)

    def __init__(self, parent: QObject, settings: SpeckleSettings, backend: str) -> None:
        super().__init__(parent)
        self._ready.connect(self._take_picture, Qt.ConnectionType.QueuedConnection)
        self._filter_failed.connect(self._halt, Qt.ConnectionType.QueuedConnection)
        self._player_failed.connect(self._report, Qt.ConnectionType.QueuedConnection)
        self.pipeline = Pipeline(settings, backend, self._ready.emit, self._filter_failed.emit)
        self.statistics = LiveStatistics()
        self.index = 0  # The frame on show, or the one that has been asked for.
        self.seeking = False
        self._starting = False
        self._player: Player | None = None
        self._retired: list[Player] = []
        self._speed = 1.0

    @property
    def clip(self) -> Clip | None:
        return self._player.clip if self._player else None

    @property
    def playing(self) -> bool:
        return self._player is not None and (self._player.playing or self._starting)

    @property
    def has_motion(self) -> bool:
        return self._player is not None and len(self._player.clip) > 1

    def clip_to_save(self) -> Clip | None:
        """The open file's clip, or a stream's last seconds. It stays the session's, so do not close it."""
        return self.clip

    def open(self, clip: Clip) -> None:
        self._retire_player()
        self._player = Player(clip, self.pipeline.submit, self._player_failed.emit)
        self.statistics, self.index = LiveStatistics(), 0
        # The clock starts once the first frame is drawn, because that one may wait for the compiler.
        self._starting, self.seeking = True, False
        self._player.show(0)
        self.state_changed.emit()

    def play(self) -> None:
        if self._player is not None:
            self._starting = self.seeking = False
            self._player.play(self.index, self._speed)
            self.state_changed.emit()

    def seek(self, index: int) -> None:
        """Freeze on a frame. The index wraps round."""
        if self._player is not None:
            self.index = index % len(self._player.clip)
            self._starting, self.seeking = False, True
            self._player.show(self.index)
            self.state_changed.emit()

    def step(self, frames: int) -> None:
        self.seek(self.index + frames)

    def toggle_freeze(self) -> None:
        if self.playing:
            self.step(0)
        else:
            self.play()

    def set_speed(self, speed: float) -> None:
        self._speed = speed
        if self.playing:
            self.play()

    def note_drawn(self, picture: Picture) -> None:
        self.statistics.record(picture, time.perf_counter())
        if self._starting and picture.frame.clip is self.clip:
            self.play()

    def stop(self) -> None:
        self._retire_player()
        self.pipeline.stop()

    def join(self) -> None:
        for player in self._retired:
            player.join()
        self.pipeline.join()

    def _retire_player(self) -> None:
        self._retired = [player for player in self._retired if not player.join(0)]
        if self._player is not None:
            self._player.stop()
            self._retired.append(self._player)
            self._player = None

    def _take_picture(self) -> None:
        picture = self.pipeline.take_picture()
        if picture is None:
            return
        if picture.frame.clip is not self.clip:
            picture.release()
            return
        if self._player is not None and self._player.is_playing(picture.frame):
            self.index = picture.frame.index
        self.seeking &= picture.frame.index != self.index
        self.picture_ready.emit(picture)

    def _halt(self, error: Exception) -> None:
        if self.playing:  # Going on would repeat the error with every frame.
            self.step(0)
        self._report(error)

    def _report(self, error: Exception) -> None:
        self._starting = self.seeking = False
        self.state_changed.emit()
        self.failed.emit(error)
