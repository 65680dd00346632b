"""Video files as clips. MP4 is written as every player can play it: H.264, 8-bit 4:2:0, even sides."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.file_errors import check_length, closed_on_error
from echolume.formats.luma import to_8_bits
from echolume.formats.parsers.video import OPEN_OPTIONS, Video

_TICKS_PER_SECOND = 90_000
_UNTIMED_RATE = 25
_LONGEST_FRAME = 6 * 3600  # Seconds. Its ticks must fit 31 bits.
# Without B-frames, each frame's duration is the true one even when the timing is uneven.
_ENCODER_OPTIONS = {"crf": "16", "preset": "veryfast", "bf": "0"}
# FFmpeg converts RGB by BT.601. Unless that is stated, players assume BT.709 for a large frame.
_COLOUR_OPTIONS = {
    "colorspace": "smpte170m",
    "color_primaries": "bt709",
    "color_trc": "bt709",
    "color_range": "tv",
}
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def open_video(path: Path, container: str) -> Clip:
    size = path.stat().st_size
    check_length(size, _stated_size(path, container))
    video = Video(lambda: f"file:{path}", container, size)
    with closed_on_error(video.close):
        return Clip(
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


def _stated_size(path: Path, container: str) -> int:
    """Return the file's length by its header, or 0. FFmpeg would play a cut file without an error."""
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


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    source = excerpt.source
    ticks = _ticks(excerpt)
    if (longest := np.diff(ticks).max() / _TICKS_PER_SECOND) > _LONGEST_FRAME:
        raise InputError(f"{source.name}: MP4 cannot hold a frame of {longest:,.0f} s; write .tif or .dcm")
    with av.open(f"file:{paths[0]}", "w", format="mp4", options={"movflags": "+faststart"}) as container:
        container.metadata["comment"] = record.to_text()
        rate = Fraction(_TICKS_PER_SECOND * len(excerpt), int(ticks[-1])).limit_denominator(1001)
        stream: Any = container.add_stream("libx264", rate or 1, _ENCODER_OPTIONS | _COLOUR_OPTIONS)
        codec = stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in excerpt.shape[:2])
        codec.pix_fmt = "yuv420p"
        stream.time_base = codec.time_base = Fraction(1, _TICKS_PER_SECOND)
        codec.sample_aspect_ratio = Fraction(1 / source.aspect).limit_denominator(1000)

        def encode(picture: av.VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = int(ticks[np.searchsorted(ticks, packet.pts) + 1]) - packet.pts
                container.mux(packet)

        for frame, tick in zip(frames, ticks[:-1], strict=True):
            picture = av.VideoFrame.from_ndarray(_as_rgb(frame, excerpt.value_range), "rgb24")
            picture.pts = int(tick)
            picture.time_base = stream.codec_context.time_base
            encode(picture)
        encode(None)
    untimed = excerpt.times is None and len(excerpt) > 1
    return [f"It has no timing, so the video plays at {_UNTIMED_RATE} frames a second."] if untimed else []


def record_text(path: Path) -> str:
    with av.open(f"file:{path}", format="mov", **OPEN_OPTIONS) as container:
        return container.metadata.get("comment", "")


def _ticks(excerpt: Excerpt) -> np.ndarray:
    """Return when each frame starts, and then when the last one ends. No two are equal."""
    count = len(excerpt)
    times = excerpt.times
    if times is None:
        times = np.arange(count + 1) / _UNTIMED_RATE
    else:
        times = np.append(times, times[-1] * count / (count - 1))
    steps = np.arange(count + 1)
    return np.maximum.accumulate(np.rint(times * _TICKS_PER_SECOND).astype(np.int64) - steps) + steps


def _as_rgb(frame: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    frame = np.atleast_3d(to_8_bits(frame, value_range))
    even = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), mode="edge")
    return even if even.shape[2] == 3 else np.repeat(even, 3, axis=2)
