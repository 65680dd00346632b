"""Which of a video's packets give frames, and when those are shown.

A video that was cut has packets that give none: those before its first keyframe, those that an open group of
pictures predicts from the group before, and a last one that is incomplete.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import MAX_FRAMES, check_frame_count, cut_short

_BARE_STREAMS = ("h264", "hevc", "mpegvideo")
# A program stream stamps only some of its frames, and FFmpeg's guesses for the rest can be off.
_UNSTAMPED = ("mpeg", *_BARE_STREAMS)
_ENDS_ANYWHERE = ("mpegts", "flv", *_UNSTAMPED)
# Other containers may store no presentation times, or cannot seek to an exact frame.
_SEEKS_EXACTLY = ("mov", "matroska", "avi")
_FIRST_TRIAL = 8
_LONGEST_LAST_GROUP = 300
_MOST_REORDERING = 64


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


def packets_of(stream: Any, wanted: range = range(MAX_FRAMES + 1)) -> Iterator[Any]:
    packets = (packet for packet in stream.container.demux(stream) if packet.size)
    return itertools.islice(packets, wanted.start, wanted.stop)


def index_video(rewind: Callable[[], Any], container: str, size: int) -> VideoIndex:
    """`rewind` gives the stream, at its start. Only a few packets at either end are decoded."""
    stream = rewind()
    reorders, tick, rate = stream.codec_context.has_b_frames, stream.time_base, stream.guessed_rate
    packets = _list_packets(stream, container, size)
    check_frame_count(len(packets))
    start = next((number for number, packet in enumerate(packets) if packet.is_keyframe), 0)
    stop = len(packets) - (container in _ENDS_ANYWHERE and _last_is_lost(rewind, packets))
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
    seem_right = shown == sorted(shown) and not (container == "avi" and reorders)
    are_right = seem_right and container != "avi" and (stamps != stored or not reorders)
    seekable = container in _SEEKS_EXACTLY and seem_right
    keyframes = [0, *(number for number, frame in enumerate(frames) if frame.is_keyframe and seekable)]
    numbers = {stamp: number for number, stamp in enumerate(stamps)}
    if not are_right or len(numbers) < len(stamps):
        numbers = {}
    # In AVI, a keyframe has the stamp of the first frame that is shown before it, even if that one is lost.
    moments = [packets[number].stamp for number in visible[len(lost) :]] if container == "avi" else stamps
    times = np.array(moments) * float(tick)
    return VideoIndex(len(frames), range(start, stop), stamps, numbers, times, keyframes, skipped)


def _list_packets(stream: Any, container: str, size: int) -> list[_Packet]:
    """From the container's own index, if that is enough."""
    entries = list(stream.index_entries)
    needed = max((entry.pos + entry.size for entry in entries), default=0)
    if needed > size:
        raise cut_short(size, needed)
    is_complete = container in ("mov", "avi") and 0 < len(entries) == stream.frames
    if is_complete and not stream.codec_context.has_b_frames:
        return [_Packet(one.timestamp, one.is_keyframe, one.is_discard) for one in entries if one.size]
    return [
        _Packet(
            one.dts if one.pts is None or container == "avi" else one.pts, one.is_keyframe, one.is_discard
        )
        for one in packets_of(stream)
    ]


def _are_times(stamps: list[Any], container: str) -> bool:
    """Transport streams can be joined end to end, and their clock then starts again."""
    if None in stamps:
        return False
    if container != "mpegts":
        return True
    moves = np.argsort(stamps) - np.arange(len(stamps))
    return len(set(stamps)) == len(stamps) and np.abs(moves).max() <= _MOST_REORDERING


def _decodable(stream: Any, wanted: range) -> list[int]:
    """The numbers of those of these packets that give a frame, in the order of display."""
    codec, numbers = stream.codec_context, []
    codec.thread_type = "SLICE"  # With a thread for each frame, an error would cost the frames after it.
    for number, packet in enumerate(itertools.chain(packets_of(stream, wanted), [None]), wanted.start):
        if packet is not None:
            packet.pts = number
        with contextlib.suppress(av.error.InvalidDataError):
            numbers += [frame.pts for frame in codec.decode(packet)]
    return numbers


def _try_start(rewind: Callable[[], Any], start: int, visible: list[int]) -> tuple[list[int], set[int]]:
    """Decode until several packets in a row give frames. Return those that did, and those that did not."""
    length = _FIRST_TRIAL
    while True:
        tried = visible[:length]
        decoded = _decodable(rewind(), range(start, tried[-1] + 1))
        if None in decoded:  # This decoder does not say which packet a frame came from.
            return [], set()
        lost = set(tried).difference(decoded)
        if length >= len(visible) or lost.isdisjoint(tried[-_FIRST_TRIAL // 2 :]):
            return decoded, lost
        length *= 4


def _last_is_lost(rewind: Callable[[], Any], packets: list[_Packet]) -> bool:
    last = len(packets) - 1
    # The last group may be open, and then needs the one before it.
    recent = range(max(last - _LONGEST_LAST_GROUP, 0), last)
    keyframes = [number for number in recent if packets[number].is_keyframe]
    for keyframe in keyframes[:-3:-1]:
        if last in _decodable(rewind(), range(keyframe, last + 1)):
            return False
    return bool(keyframes)
