"""Pixel data that is one MPEG-2, H.264 or HEVC stream."""

import contextlib
import io
import re
import threading
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset

from echolume.errors import InputError
from echolume.formats.dicom.fragments import Fragment, JoinedFragments
from echolume.formats.dicom.pixels import Pixels, transfer_syntax

# The standard allows MP4 and transport streams, and for MPEG-2 any container or none.
_CONTAINERS = {
    "mov": rb".{4}(ftyp|moov|mdat|wide|free|skip)",
    "mpegts": rb"(.{4})?\x47.{187}(.{4})?\x47",
    "mpeg": rb"\0{2,}\x01[\xba\xe0]",
    "mpegvideo": rb"\0{2,}\x01\xb3",
    "hevc": rb"\0{2,}\x01[\x40\x42\x46\x4e]\x01",
    "h264": rb"\0{2,}\x01",
}


class VideoPixels(Pixels):
    def __init__(self, path: Path, header: Dataset, count: int, fragments: list[Fragment]) -> None:
        from echolume.formats.parsers.video import Video

        def source() -> BinaryIO:
            return io.BufferedReader(JoinedFragments(path, fragments))

        super().__init__(header, count)
        head = source().read(512)
        container = next(
            (name for name, start in _CONTAINERS.items() if re.match(start, head, re.DOTALL)), ""
        )
        if not container:
            syntax = transfer_syntax(header).name
            raise InputError(f"its {syntax!r} pixel data is damaged, or in a container that is not supported")
        self._lock = threading.Lock()
        self._video = video = Video(source, container, sum(fragment.length for fragment in fragments))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(video.close)
            first = video.decode(0)
            on_failure.pop_all()
        self.notices += video.notices
        self.correct_count(video.index.count)
        self.correct_size(*first.shape[:2])
        self.lossy = video.lossy
        self.keyframes = video.index.keyframes
        self.times = video.index.times
        self.aspect = video.aspect
        # The decoder gives RGB, whatever the header calls the stream's colours.
        header.SamplesPerPixel = 3 if first.ndim == 3 else 1
        header.PhotometricInterpretation = "RGB" if first.ndim == 3 else "MONOCHROME2"
        header.BitsAllocated = header.BitsStored = 8 * first.itemsize
        header.PixelRepresentation = 0

    def decode(self, index: int) -> tuple[np.ndarray, str]:
        with self._lock:
            return self._video.decode(index), self.header.PhotometricInterpretation

    def close(self) -> None:
        with self._lock:
            self._video.close()
