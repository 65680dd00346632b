"""Decoding any frame of a video stream, through FFmpeg."""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from echolume.errors import InputError
from echolume.formats.file_errors import check_length, closed_on_error
from echolume.formats.frame_limits import MAX_FRAMES, MAX_SIDE, check_frame_count, check_frame_size
from echolume.formats.frame_scale import plausible_aspect

_BARE_STREAMS = ("h264", "hevc", "mpegvideo")
# A program stream stamps only some of its frames, and FFmpeg's guesses for the rest can be off.
_UNSTAMPED = ("mpeg", *_BARE_STREAMS)
_ENDS_ANYWHERE = ("mpegts", "flv", *_UNSTAMPED)
# Other containers may store no presentation times, or cannot seek to an exact frame.
_SEEKS_EXACTLY = ("mov", "matroska", "avi")
_FIRST_TRIAL = 8
_LONGEST_LAST_GROUP = 300
_MOST_REORDERING = 64
_RECENT_FRAMES = 32
_RECENT_BYTES = 96 << 20
# Older PyAV refuses a file whose title is not UTF-8. Newer PyAV accepts it, and lacks the option.
_IS_OLD_PYAV = int(av.__version__.split(".")[0]) < 19
OPEN_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if _IS_OLD_PYAV else {}
_USUAL_SIDE = 2048
# A file with no table of keyframes reports every frame as one.
_PREDICTED = (PictureType.P, PictureType.B)
_NO_FRAMES = "the video is cut short or damaged"


class _Packet(NamedTuple):
    stamp: Any  # A whole number, or None.
    is_keyframe: bool
    is_hidden: bool  # By an edit list.


@dataclass(frozen=True)
class VideoIndex:
    """A video's frames, in the order of display.

    Attributes
    ----------
    count : the number of frames.
    packets : the numbers of the packets that the decoder is to be given.
    stamps : each frame's time stamp, if a decoded frame can be found by it.
    numbers : the reverse of `stamps`, if the stamps are known to follow the order of display.
    keyframes : the frames that can be sought, from 0 up.
    skipped : how many packets give no frame, not counting an incomplete last one.
    """

    count: int
    packets: range
    stamps: list[int]
    numbers: dict[int, int]
    times: np.ndarray | None
    keyframes: list[int]
    skipped: int


def _packets_of(stream: Any, wanted: range = range(MAX_FRAMES + 1)) -> Iterator[av.Packet]:
    packets = (packet for packet in stream.container.demux(stream) if packet.size)
    return itertools.islice(packets, wanted.start, wanted.stop)


def _index_video(rewind: Callable[[], VideoStream], container: str, size: int) -> VideoIndex:
    """Index the stream that `rewind` returns at its start. Only a few packets at either end are decoded.

    A video that was cut has packets that give no frame: those before its first keyframe, those that an
    open group of pictures predicts from the group before, and a last one that is incomplete.
    """
    stream = rewind()
    reorders = stream.codec_context.has_b_frames
    tick = stream.time_base
    rate = stream.guessed_rate
    packets = _list_packets(stream, container, size)
    check_frame_count(len(packets))
    start = next((number for number, packet in enumerate(packets) if packet.is_keyframe), 0)
    stop = len(packets)
    if container in _ENDS_ANYWHERE and _last_is_lost(rewind, packets):
        stop -= 1
    visible = [number for number in range(start, stop) if not packets[number].is_hidden]
    check_frame_count(len(visible))
    decoded, lost = _try_start(rewind, start, visible)
    frames = [packets[number] for number in visible if number not in lost]
    if not frames:
        raise InputError("the video is cut short or damaged: none of its frames can be decoded")
    skipped = sum(not packet.is_hidden for packet in packets[:start]) + len(lost)

    stored = [frame.stamp for frame in frames]
    if container in _UNSTAMPED or not _are_times(stored, container):
        times = np.arange(len(frames)) / float(rate) if rate else None
        return VideoIndex(len(frames), range(start, stop), [], {}, times, [0], skipped)
    frames.sort()
    stamps = [frame.stamp for frame in frames]
    # Some files stamp frames in the order of decoding, as AVI always does.
    shown = [packets[number].stamp for number in decoded]
    seem_ordered = shown == sorted(shown) and not (container == "avi" and reorders)
    are_ordered = seem_ordered and container != "avi" and (stamps != stored or not reorders)
    seekable = container in _SEEKS_EXACTLY and seem_ordered
    keyframes = [0, *(number for number, frame in enumerate(frames) if frame.is_keyframe and seekable)]
    numbers = {stamp: number for number, stamp in enumerate(stamps)}
    if not are_ordered or len(numbers) < len(stamps):
        numbers = {}
    # In AVI, a keyframe has the stamp of the first frame that is shown before it, even if that one is lost.
    time_stamps = [packets[number].stamp for number in visible[len(lost) :]] if container == "avi" else stamps
    times = np.array(time_stamps) * float(tick or 0)
    return VideoIndex(len(frames), range(start, stop), stamps, numbers, times, keyframes, skipped)


def _list_packets(stream: VideoStream, container: str, size: int) -> list[_Packet]:
    """List the packets, from the container's own index if that is enough."""
    entries = list(stream.index_entries)
    needed = max((entry.pos + entry.size for entry in entries), default=0)
    check_length(size, needed)
    is_complete = container in ("mov", "avi") and 0 < len(entries) == stream.frames
    if is_complete and not stream.codec_context.has_b_frames:
        return [_Packet(one.timestamp, one.is_keyframe, one.is_discard) for one in entries if one.size]
    packets = []
    for packet in _packets_of(stream):
        stamp = packet.dts if packet.pts is None or container == "avi" else packet.pts
        packets.append(_Packet(stamp, packet.is_keyframe, packet.is_discard))
    return packets


def _are_times(stamps: list[int], container: str) -> bool:
    """Whether the stamps are usable. In transport streams that were joined, the clock starts again."""
    if None in stamps:
        return False
    if container != "mpegts":
        return True
    moves = np.argsort(stamps) - np.arange(len(stamps))
    return len(set(stamps)) == len(stamps) and np.abs(moves).max() <= _MOST_REORDERING


def _decodable(stream: VideoStream, wanted: range) -> list[int]:
    """Return the numbers of the wanted packets that give a frame, in the order of display."""
    codec = stream.codec_context
    numbers: list[Any] = []
    codec.thread_type = "SLICE"  # With a thread for each frame, an error would cost the frames after it.
    for number, packet in enumerate(itertools.chain(_packets_of(stream, wanted), [None]), wanted.start):
        if packet is not None:
            packet.pts = number
        with contextlib.suppress(av.error.InvalidDataError):
            numbers += [frame.pts for frame in codec.decode(packet)]
    return numbers


def _try_start(
    rewind: Callable[[], VideoStream], start: int, visible: list[int]
) -> tuple[list[int], set[int]]:
    """Decode until several packets in a row give frames. Return those that did, and those that did not."""
    length = _FIRST_TRIAL
    while True:
        tried = visible[:length]
        decoded = _decodable(rewind(), range(start, tried[-1] + 1))
        if None in decoded:  # This decoder does not report which packet a frame came from.
            return [], set()
        lost = set(tried).difference(decoded)
        if length >= len(visible) or lost.isdisjoint(tried[-_FIRST_TRIAL // 2 :]):
            return decoded, lost
        length *= 4


def _last_is_lost(rewind: Callable[[], VideoStream], packets: list[_Packet]) -> bool:
    last = len(packets) - 1
    # The last group may be open, and then needs the one before it.
    recent = range(max(last - _LONGEST_LAST_GROUP, 0), last)
    keyframes = [number for number in recent if packets[number].is_keyframe]
    for keyframe in keyframes[:-3:-1]:
        if last in _decodable(rewind(), range(keyframe, last + 1)):
            return False
    return bool(keyframes)


def _size_limit(rows: int, columns: int) -> dict[str, str]:
    """Return the options that cap a frame's size, which may differ from its container's, plus padding."""
    return {"max_pixels": str((rows + 64) * (columns + 64))}


class Video:
    """The frames of one stream, as they are to be shown. It is for one thread at a time.

    `source` gives what FFmpeg is to read, from its start: a file's address, or `size` bytes of a file object.
    """

    def __init__(self, source: Callable[[], str | BinaryIO], container: str, size: int) -> None:
        self._source = source
        self._kind = container
        self._container: Any = None
        self._recent: dict[int, VideoFrame] = {}
        self._frames: Iterator[VideoFrame] = iter(())
        with closed_on_error(self.close):
            stream = self._rewind()
            codec = stream.codec_context
            check_frame_size(codec.height or 1, codec.width or 1)
            width_over_height = float(stream.sample_aspect_ratio or 1)
            self.lossy: str = codec.codec.canonical_name if codec.codec.lossy else ""
            self.index = _index_video(self._rewind, container, size)
            self._next = self.index.count
            self._decode_up_to(0)
            self._matrix = _display_matrix(self._recent[0])
        aspect = width_over_height if _transposes(self._matrix) else 1 / width_over_height
        self.aspect = plausible_aspect(aspect) or 1.0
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

    def _rewind(self) -> VideoStream:
        self.close()
        limit = _size_limit(MAX_SIDE, MAX_SIDE)
        try:
            self._container = av.open(self._source(), "r", format=self._kind, options=limit, **OPEN_OPTIONS)
        except (av.error.InvalidDataError, av.error.EOFError, av.error.MemoryError) as error:
            raise InputError(f"{_NO_FRAMES}: its header or index is missing") from error
        if not self._container.streams.video:
            raise InputError("the file holds no video")
        stream = self._container.streams.video[0]
        if (codec := stream.codec_context) is None:
            raise InputError("its video codec is not supported")
        codec.thread_type = "AUTO"
        stated = (codec.height or MAX_SIDE, codec.width or MAX_SIDE)
        sides = (min(max(2 * side, _USUAL_SIDE), MAX_SIDE) for side in stated)
        codec.options = _size_limit(*sides)
        return stream

    def decode(self, index: int) -> np.ndarray:
        if index not in self._recent:
            self._decode_up_to(index)
        return _oriented(_pixels(self._recent[index]), self._matrix).copy()  # It may be a kept frame's view.

    def _decode_up_to(self, index: int) -> None:
        position = self._next
        self._next = self.index.count  # After a failure, seek afresh.
        keyframe = self.index.keyframes[bisect.bisect_right(self.index.keyframes, index) - 1]
        if not keyframe <= position <= index:
            position = self._seek(keyframe)
        while position <= index:
            frame = next(self._frames, None)
            if frame is None:
                raise InputError(f"{_NO_FRAMES}: it ends after {position} of its {self.index.count} frames")
            # By its stamp, so that a frame that the decoder drops does not shift those after it.
            if frame.pts in self.index.numbers:
                position = max(position, self.index.numbers[frame.pts])
            self._cache(position, frame)
            position += 1
        self._next = position
        if index not in self._recent:
            raise InputError(f"{_NO_FRAMES}: this frame cannot be decoded")

    def _cache(self, index: int, frame: VideoFrame) -> None:
        """Keep the last frames, so that stepping back does not start from a keyframe every time."""
        self._recent.pop(index, None)
        self._recent[index] = frame
        room = min(_RECENT_FRAMES, max(1, _RECENT_BYTES // sum(plane.buffer_size for plane in frame.planes)))
        while len(self._recent) > room:
            del self._recent[next(iter(self._recent))]

    def _seek(self, keyframe: int) -> int:
        """Go to a keyframe, or else to the start. Return the index of the frame that comes next."""
        if keyframe:
            stamp = self.index.stamps[keyframe]
            stream = self._container.streams.video[0]
            self._container.seek(stamp, stream=stream)
            self._frames = _decoded(stream, _packets_of(stream))
            for frame in self._frames:
                if frame.pts == stamp and frame.pict_type not in _PREDICTED:
                    self._cache(keyframe, frame)
                    return keyframe + 1
                if frame.pts is None or frame.pts >= stamp:
                    break
        stream = self._rewind()
        self._frames = _decoded(stream, _packets_of(stream, self.index.packets))
        return 0


def _decoded(stream: VideoStream, packets: Iterator[av.Packet]) -> Iterator[VideoFrame]:
    for packet in itertools.chain(packets, [None]):  # None drains the decoder.
        yield from stream.codec_context.decode(packet)


def _pixels(frame: VideoFrame) -> np.ndarray:
    check_frame_size(frame.height, frame.width)
    if frame.format.name.startswith("gray"):
        return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
    return frame.to_ndarray(format="rgb24")


def _display_matrix(frame: VideoFrame) -> np.ndarray:
    """Return the matrix that takes a stored pixel's (x, y), as a row, to where it is shown."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32, 9).reshape(3, 3)[:2, :2].astype(float)


def _transposes(matrix: np.ndarray) -> bool:
    return bool(abs(matrix[0, 1] * matrix[1, 0]) > abs(matrix[0, 0] * matrix[1, 1]))


def _oriented(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if _transposes(matrix):
        pixels = pixels.swapaxes(0, 1)
        matrix = matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
