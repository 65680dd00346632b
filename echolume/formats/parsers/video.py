"""Video files, through FFmpeg."""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.video.frame import PictureType

from echolume.errors import InputError
from echolume.formats.clip import MAX_SIDE, Clip, check_frame_size, cut_short, likely_aspect
from echolume.formats.parsers.video_index import index_video, packets_of

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_RECENT_FRAMES, _RECENT_BYTES = 32, 96 << 20
# Older PyAV refuses a file whose title is not UTF-8. Newer PyAV accepts it, and lacks the option.
OPEN_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_USUAL_SIDE = 2048
# A file with no table of keyframes passes every frame off as one.
_PREDICTED = (PictureType.P, PictureType.B)
_NO_FRAMES = "the video is cut short or damaged"


def _limit(rows: int, columns: int) -> dict[str, str]:
    """A frame may state another size than its container does. Decoders pad to whole blocks."""
    return {"max_pixels": str((rows + 64) * (columns + 64))}


class Video:
    """The frames of one stream, as they are to be shown. It is for one thread at a time.

    `source` gives what FFmpeg is to read, from its start: a file's address, or `size` bytes of a file object.
    """

    def __init__(self, source: Callable[[], str | BinaryIO], container: str, size: int) -> None:
        self._source = source
        self._kind = container
        self._container: Any = None
        self._recent: dict[int, Any] = {}
        self._frames: Iterator[Any] = iter(())
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            stream = self._rewind()
            codec = stream.codec_context
            check_frame_size(codec.height or 1, codec.width or 1)
            width_over_height = float(stream.sample_aspect_ratio or 1)
            self.lossy: str = codec.codec.canonical_name if codec.codec.lossy else ""
            self.index = index_video(self._rewind, container, size)
            self._next = self.index.count
            self._decode_up_to(0)
            self._matrix = _display_matrix(self._recent[0])
            on_failure.pop_all()
        aspect = width_over_height if _transposes(self._matrix) else 1 / width_over_height
        self.aspect = likely_aspect(aspect) or 1.0
        self.notices = []
        if skipped := self.index.skipped:
            self.notices.append(
                f"Frames that cannot be decoded, as after a cut between keyframes, are left out: {skipped:,}."
            )
        if np.abs(self._matrix).min(axis=1).max() > 0.01 * np.abs(self._matrix).max():
            self.notices.append(
                "It is to be shown at an odd angle, and was turned to the nearest right angle."
            )

    def close(self) -> None:
        if self._container is not None:
            self._container.close()

    def _rewind(self) -> Any:
        self.close()
        try:
            self._container = av.open(
                self._source(), "r", format=self._kind, options=_limit(MAX_SIDE, MAX_SIDE), **OPEN_OPTIONS
            )
        except (av.error.InvalidDataError, av.error.EOFError, av.error.MemoryError) as error:
            raise InputError(f"{_NO_FRAMES}: its header or index is missing") from error
        if not self._container.streams.video:
            raise InputError("the file holds no video")
        stream = self._container.streams.video[0]
        if (codec := stream.codec_context) is None:
            raise InputError("its video codec is not supported")
        codec.thread_type = "AUTO"
        sides = (
            min(max(2 * side, _USUAL_SIDE), MAX_SIDE) if side else MAX_SIDE
            for side in (codec.height, codec.width)
        )
        codec.options = _limit(*sides)
        return stream

    def decode(self, index: int) -> np.ndarray:
        if index not in self._recent:
            self._decode_up_to(index)
        return _oriented(_pixels(self._recent[index]), self._matrix).copy()  # It may be a kept frame's view.

    def _decode_up_to(self, index: int) -> None:
        count, keyframes = self.index.count, self.index.keyframes
        position, self._next = self._next, count  # After a failure, seek afresh.
        keyframe = keyframes[bisect.bisect_right(keyframes, index) - 1]
        if not keyframe <= position <= index:
            position = self._seek(keyframe)
        while position <= index:
            frame = next(self._frames, None)
            if frame is None:
                raise InputError(f"{_NO_FRAMES}: it ends after {position} of its {count} frames")
            # By its stamp, so that a frame that the decoder drops does not shift those after it.
            position = max(position, self.index.numbers.get(frame.pts, 0))
            self._remember(position, frame)
            position += 1
        self._next = position
        if index not in self._recent:
            raise InputError(f"{_NO_FRAMES}: this frame cannot be decoded")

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
            stamp, stream = self.index.stamps[keyframe], self._container.streams.video[0]
            self._container.seek(stamp, stream=stream)
            self._frames = _decoded(stream, packets_of(stream))
            for frame in self._frames:
                if frame.pts == stamp and frame.pict_type not in _PREDICTED:
                    self._remember(keyframe, frame)
                    return keyframe + 1
                if frame.pts is None or frame.pts >= stamp:
                    break
        stream = self._rewind()
        self._frames = _decoded(stream, packets_of(stream, self.index.packets))
        return 0


def _decoded(stream: Any, packets: Iterator[Any]) -> Iterator[Any]:
    for packet in itertools.chain(packets, [None]):  # None drains the decoder.
        yield from stream.codec_context.decode(packet)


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
        return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
    return frame.to_ndarray(format="rgb24")


def _display_matrix(frame: Any) -> np.ndarray:
    """A stored pixel's (x, y), as a row, times this is where it is shown."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32, 9).reshape(3, 3)[:2, :2].astype(float)


def _transposes(matrix: np.ndarray) -> bool:
    return bool(abs(matrix[0, 1] * matrix[1, 0]) > abs(matrix[0, 0] * matrix[1, 1]))


def _oriented(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if _transposes(matrix):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]


def open_video(path: Path, container: str) -> Clip:
    size, needed = path.stat().st_size, _stated_size(path, container)
    if size < needed:
        raise cut_short(size, needed)
    video = Video(lambda: f"file:{path}", container, size)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(video.close)
        clip = Clip(
            path.name,
            video.index.count,
            video.decode,
            times=video.index.times,
            aspect=video.aspect,
            keyframes=video.index.keyframes,
            lossy=video.lossy,
            notices=video.notices,
            close=video.close,
        )
        on_failure.pop_all()
    return clip
