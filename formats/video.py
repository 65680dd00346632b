"""Video files, through FFmpeg."""

import bisect
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_count, check_frame_size, cut_short

# Other containers may store no presentation times, or cannot seek to an exact frame.
_SEEKS_EXACTLY = ("mov", "matroska")
_NO_FRAMES = "the video is cut short or damaged"


class _Video:
    def __init__(self, path: Path, container: str) -> None:
        self._path, self._kind = path, container
        self._open()

    def _open(self) -> None:
        try:
            self._container = av.open(f"file:{self._path}", format=self._kind, metadata_errors="replace")
        except (av.error.InvalidDataError, av.error.EOFError) as error:
            raise InputError(f"{_NO_FRAMES}: its header or index is missing") from error
        if not self._container.streams.video:
            self.close()
            raise InputError("the file holds no video")
        self.stream: Any = self._container.streams.video[0]
        self._frames: Iterator[Any] = self._container.decode(self.stream)
        self._next = 0

    def close(self) -> None:
        self._container.close()

    def _rewind(self) -> None:
        self.close()
        self._open()

    def list_frames(self) -> None:
        """Find every frame's time, from the index if that is enough, and without decoding."""
        stream, size = self.stream, self._path.stat().st_size
        entries = list(stream.index_entries)
        needed = max((entry.pos + entry.size for entry in entries), default=0)
        if needed > size:
            raise cut_short(size, needed)
        reorders = stream.codec_context.has_b_frames
        if self._kind in ("mov", "avi") and 0 < len(entries) == stream.frames and not reorders:
            frames = [(entry.timestamp, entry.is_keyframe) for entry in entries if not entry.is_discard]
            self._timed_by_index = True
        else:
            frames = [
                (packet.dts if packet.pts is None or self._kind == "avi" else packet.pts, packet.is_keyframe)
                for packet in self._container.demux(stream)
                if packet.size and not packet.is_discard
            ]
            self._timed_by_index = False
        check_frame_count(len(frames))
        self.count, self.times = len(frames), None
        # A program stream stamps only some of its frames, and FFmpeg's guesses for the rest can be off.
        if self._kind != "mpeg" and all(stamp is not None for stamp, _ in frames):
            frames.sort()
            self.times = np.array([stamp for stamp, _ in frames]) * float(stream.time_base)
            self._check_duration(self.times)
        elif stream.guessed_rate:
            self.times = np.arange(self.count) / float(stream.guessed_rate)
        self._stamps = [stamp for stamp, _ in frames]
        self._keyframes = [0] + [index for index, (_, is_key) in enumerate(frames) if is_key]
        self._seekable = self._kind in _SEEKS_EXACTLY or (self._kind == "avi" and not reorders)
        self._rewind()

    def _check_duration(self, times: np.ndarray) -> None:
        """AVI and Matroska keep their index at the end, so only the header's length betrays a cut."""
        if self._kind == "avi" and not self._timed_by_index:
            stated = self.stream.frames * float(self.stream.time_base)
        elif self._kind == "matroska" and len(self._container.streams) == 1:
            stated = (self._container.duration or 0) / av.time_base
        else:
            return
        longest_gap = np.diff(times).max() if len(times) > 1 else 1.0
        if times[-1] + 3 * longest_gap < stated:
            raise InputError(f"the video is cut short: it has {times[-1]:.1f} of its {stated:.1f} seconds")

    def decode(self, index: int) -> np.ndarray:
        position, self._next = self._next, self.count  # After a failure, seek afresh.
        keyframe = self._keyframes[bisect.bisect_right(self._keyframes, index) - 1] if self._seekable else 0
        frame = None
        if not keyframe <= position <= index:
            position, frame = self._seek(keyframe)
        while position <= index:
            position, frame = position + 1, next(self._frames, None)
            if frame is None:
                raise InputError(f"{_NO_FRAMES}: it ends after {position - 1} of its {self.count} frames")
        self._next = position
        return _pixels(frame)

    def _seek(self, keyframe: int) -> tuple[int, Any]:
        """Go to a keyframe, or to the start. Return how many frames lie behind, and the last of them."""
        if keyframe:
            stamp = self._stamps[keyframe]
            self._container.seek(stamp, stream=self.stream)
            self._frames = self._container.decode(self.stream)
            for frame in self._frames:
                if frame.pts == stamp:
                    return keyframe + 1, frame
                if frame.pts is None or frame.pts > stamp:
                    break
        self._rewind()
        self._next = self.count
        return 0, None


def _pixels(frame: Any) -> np.ndarray:
    check_frame_size(frame.height, frame.width)
    if frame.format.name.startswith("gray"):
        pixels = frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
    else:
        pixels = frame.to_ndarray(format="rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))


def open_video(path: Path, container: str) -> Clip:
    with contextlib.ExitStack() as on_failure:
        video = _Video(path, container)
        on_failure.callback(video.close)
        codec = video.stream.codec_context
        if codec is None:
            raise InputError("its video codec is not supported")
        check_frame_size(codec.height or 1, codec.width or 1)
        stored, width_over_height = (codec.height, codec.width), float(video.stream.sample_aspect_ratio or 1)
        video.list_frames()
        clip = Clip(
            path.name, video.count, video.decode, times=video.times, sequential=True, close=video.close
        )
        clip.aspect = 1 / width_over_height if clip.shape[:2] == stored else width_over_height
        on_failure.pop_all()
    return clip
