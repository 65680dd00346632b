"""Frames that follow each other in a file, bare or in one zlib or gzip stream."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import check_frame_count, check_frame_size, cut_short

Decode = Callable[[int], np.ndarray]

_READ_SIZE = 1 << 16
_MAX_BOOKMARKS = 256  # About 50 kB each.
_MIN_BOOKMARK_GAP = 4 << 20
_EITHER_HEADER = zlib.MAX_WBITS | 32


def checked_frame_bytes(count: int, shape: tuple[int, ...], dtype: np.dtype) -> int:
    check_frame_size(*shape[:2])
    check_frame_count(count)
    if len(shape) == 3 and not 1 <= shape[2] <= 4:
        raise InputError(f"pixels of {shape[2]} channels are neither grey nor colour")
    return math.prod(shape) * dtype.itemsize


def frames_at(path: Path, offset: int, count: int, shape: tuple[int, ...], dtype: np.dtype) -> Decode:
    """Read bare frames. Unlike a memory map, this survives a file that shrinks meanwhile."""
    frame_bytes = checked_frame_bytes(count, shape, dtype)
    size, needed = path.stat().st_size, max(offset, 0) + count * frame_bytes
    if size < needed:
        raise cut_short(size, needed)

    def decode(index: int) -> np.ndarray:
        return np.fromfile(path, dtype, math.prod(shape), offset=offset + index * frame_bytes).reshape(shape)

    return decode


class DeflatedFrames:
    """Read compressed frames. Bookmarks of the decompressor's state make going back cheap."""

    def __init__(self, path: Path, offset: int, count: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._path, self._count, self._shape, self._dtype = path, count, shape, dtype
        self._frame_bytes = checked_frame_bytes(count, shape, dtype)
        self._gap = max(-(-count // _MAX_BOOKMARKS), -(-_MIN_BOOKMARK_GAP // self._frame_bytes))
        self._bookmarks: list[tuple[int, Any]] = [(offset, zlib.decompressobj(_EITHER_HEADER))]
        self._next: int  # The frame that the stream is about to give.
        self._go_to_bookmark(0)

    def check_complete(self) -> None:
        """A whole gzip stream ends with its length. Any other has to be read through to tell."""
        with self._path.open("rb") as file:
            file.seek(-4, 2)
            if int.from_bytes(file.read(4), "little") != self._count * self._frame_bytes % 2**32:
                self(self._count - 1)

    def __call__(self, index: int) -> np.ndarray:
        bookmark = min(index // self._gap, len(self._bookmarks) - 1)
        if not bookmark * self._gap <= self._next <= index:
            self._go_to_bookmark(bookmark)
        with self._path.open("rb") as file:
            while self._next <= index:
                if self._next == len(self._bookmarks) * self._gap:
                    self._bookmarks.append((self._position, self._stream.copy()))
                upcoming, self._next = self._next + 1, -1  # After a failure, start from a bookmark.
                data = self._inflate_frame(file)
                self._next = upcoming
        return np.frombuffer(data, self._dtype).reshape(self._shape)

    def _go_to_bookmark(self, bookmark: int) -> None:
        self._position, stream = self._bookmarks[bookmark]
        self._stream, self._next = stream.copy(), bookmark * self._gap

    def _inflate_frame(self, file: BinaryIO) -> bytearray:
        data = bytearray()
        while len(data) < self._frame_bytes:
            file.seek(self._position)
            packed = file.read(_READ_SIZE)
            part = self._stream.decompress(packed, self._frame_bytes - len(data))
            if not packed and not part:
                raise InputError("the file is cut short: its compressed data ends early")
            data += part
            if self._stream.eof:  # gzip allows several members in a row.
                self._position += len(packed) - len(self._stream.unused_data)
                self._stream = zlib.decompressobj(_EITHER_HEADER)
            else:
                self._position += len(packed) - len(self._stream.unconsumed_tail)
        return data
