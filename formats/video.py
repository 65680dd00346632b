"""Video files, through FFmpeg."""

import bisect
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import (
    MAX_SIDE,
    Clip,
    check_frame_count,
    check_frame_size,
    cut_short,
    likely_aspect,
)

# Other containers may store no presentation times, or cannot seek to an exact frame.
_SEEKS_EXACTLY = ("mov", "matroska")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_RECENT_FRAMES, _RECENT_BYTES = 32, 96 << 20
# Older PyAV refuses a file whose title is not UTF-8. Newer PyAV accepts it, and lacks the option.
OPEN_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_USUAL_SIDE = 2048
_NO_FRAMES = "the video is cut short or damaged"


def _limit(rows: int, columns: int) -> dict[str, str]:
    """A frame may state another size than its container does. Decoders pad to whole blocks."""
    return {"max_pixels": str((rows + 64) * (columns + 64))}


class _Video:
    def __init__(self, path: Path, container: str) -> None:
        self._path, self._kind = path, container
        self._recent: dict[int, Any] = {}
        self._open()

    def _open(self) -> None:
        try:
            self._container = av.open(
                f"file:{self._path}", format=self._kind, options=_limit(MAX_SIDE, MAX_SIDE), **OPEN_OPTIONS
            )
        except (av.error.InvalidDataError, av.error.EOFError, av.error.MemoryError) as error:
            raise InputError(f"{_NO_FRAMES}: its header or index is missing") from error
        if not self._container.streams.video:
            self.close()
            raise InputError("the file holds no video")
        self.stream: Any = self._container.streams.video[0]
        if (codec := self.stream.codec_context) is not None:
            codec.thread_type = "AUTO"
            sides = (
                min(max(2 * side, _USUAL_SIDE), MAX_SIDE) if side else MAX_SIDE
                for side in (codec.height, codec.width)
            )
            codec.options = _limit(*sides)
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
        else:
            frames = [
                (packet.dts if packet.pts is None or self._kind == "avi" else packet.pts, packet.is_keyframe)
                for packet in self._container.demux(stream)
                if packet.size and not packet.is_discard
            ]
        check_frame_count(len(frames))
        self.count, self.times = len(frames), None
        # A program stream stamps only some of its frames, and FFmpeg's guesses for the rest can be off.
        if self._kind != "mpeg" and all(stamp is not None for stamp, _ in frames):
            frames.sort()
            self.times = np.array([stamp for stamp, _ in frames]) * float(stream.time_base)
        elif stream.guessed_rate:
            self.times = np.arange(self.count) / float(stream.guessed_rate)
        self._stamps = [stamp for stamp, _ in frames]
        seekable = self._kind in _SEEKS_EXACTLY or (self._kind == "avi" and not reorders)
        self.keyframes = [0] + [index for index, (_, is_key) in enumerate(frames) if is_key and seekable]
        self._rewind()

    def decode(self, index: int) -> np.ndarray:
        if index not in self._recent:
            self._decode_up_to(index)
        return _pixels(self._recent[index])

    def _decode_up_to(self, index: int) -> None:
        position, self._next = self._next, self.count  # After a failure, seek afresh.
        keyframe = self.keyframes[bisect.bisect_right(self.keyframes, index) - 1]
        if not keyframe <= position <= index:
            position = self._seek(keyframe)
        for number in range(position, index + 1):
            frame = next(self._frames, None)
            if frame is None:
                raise InputError(f"{_NO_FRAMES}: it ends after {number} of its {self.count} frames")
            self._remember(number, frame)
        self._next = index + 1

    def _remember(self, index: int, frame: Any) -> None:
        """Keep the last frames, so that stepping back does not start from a keyframe every time."""
        self._recent.pop(index, None)
        self._recent[index] = frame
        room = min(_RECENT_FRAMES, max(1, _RECENT_BYTES // sum(plane.buffer_size for plane in frame.planes)))
        while len(self._recent) > room:
            del self._recent[next(iter(self._recent))]

    def _seek(self, keyframe: int) -> int:
        """Go to a keyframe, or else to the start. Return the index of the frame that comes next."""
        if keyframe:
            stamp = self._stamps[keyframe]
            self._container.seek(stamp, stream=self.stream)
            self._frames = self._container.decode(self.stream)
            for frame in self._frames:
                if frame.pts == stamp:
                    self._remember(keyframe, frame)
                    return keyframe + 1
                if frame.pts is None or frame.pts > stamp:
                    break
        self._rewind()
        self._next = self.count
        return 0


def _stated_size(path: Path, container: str) -> int:
    """The file's length by its own header, or 0. FFmpeg plays a cut file as far as it goes, in silence."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    if container == "avi" and head[4:8] != b"\xff" * 4:
        return 8 + int.from_bytes(head[4:8], "little")
    if container == "asf" and (start := head.find(_ASF_FILE_PROPERTIES)) >= 0:
        return int.from_bytes(head[start + 40 : start + 48], "little")
    if container == "matroska" and (start := head.find(_MATROSKA_SEGMENT) + 4) in range(4, len(head)):
        width = 9 - head[start].bit_length()
        unknown = 2 ** (7 * width) - 1  # What a live recorder writes.
        length = int.from_bytes(head[start : start + width], "big") & unknown
        return 0 if length == unknown else start + width + length
    return 0


def _pixels(frame: Any) -> np.ndarray:
    check_frame_size(frame.height, frame.width)
    if frame.format.name.startswith("gray"):
        pixels = frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
    else:
        pixels = frame.to_ndarray(format="rgb24")
    return np.rot90(pixels, round(frame.rotation / 90)).copy()  # It may be a view of a kept frame.


def open_video(path: Path, container: str) -> Clip:
    size, needed = path.stat().st_size, _stated_size(path, container)
    if size < needed:
        raise cut_short(size, needed)
    with contextlib.ExitStack() as on_failure:
        video = _Video(path, container)
        on_failure.callback(video.close)
        codec = video.stream.codec_context
        if codec is None:
            raise InputError("its video codec is not supported")
        check_frame_size(codec.height or 1, codec.width or 1)
        stored, width_over_height = (codec.height, codec.width), float(video.stream.sample_aspect_ratio or 1)
        lossy = codec.codec.canonical_name if codec.codec.lossy else ""
        video.list_frames()
        clip = Clip(
            path.name,
            video.count,
            video.decode,
            times=video.times,
            keyframes=video.keyframes,
            lossy=lossy,
            close=video.close,
        )
        clip.aspect = (
            likely_aspect(1 / width_over_height if clip.shape[:2] == stored else width_over_height) or 1.0
        )
        on_failure.pop_all()
    return clip
