"""Bytes at any offset of a file, raw or decompressed. No file stays open."""

import bisect
import io
import itertools
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from echolume.errors import InputError
from echolume.formats.file_errors import check_length

_READ_SIZE = 1 << 16
_MAX_BOOKMARKS = 256  # About 50 kB each.
_MIN_BOOKMARK_GAP = 4 << 20
_EITHER_HEADER = zlib.MAX_WBITS | 32
BEST_DEFLATE_RATIO = 1032


def ends_early() -> InputError:
    return InputError("the file is cut short: its compressed data ends early")


class _Bounded(io.BufferedReader):
    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _READ_SIZE:
            size = min(size, max(os.fstat(self.fileno()).st_size - self.tell(), 0))
        return super().read(size)


def open_bounded(path: Path) -> BinaryIO:
    """Open a file whose reads never allocate more than it holds, for parsers that trust a header."""
    return _Bounded(io.FileIO(os.fspath(path)))


class FileRanges(io.RawIOBase):
    """Ranges of a file's bytes, as one file.

    The real file is open only during a read, because Windows will neither move nor delete an open one.
    """

    def __init__(self, path: Path, ranges: Sequence[range]) -> None:
        self._path = path
        self._ranges = ranges
        self._offsets = [0, *itertools.accumulate(map(len, ranges))]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._offsets[-1]}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        number = bisect.bisect_right(self._offsets, self._position) - 1
        if number == len(self._ranges):
            return 0
        rest = self._ranges[number][self._position - self._offsets[number] :]
        with self._path.open("rb") as file:
            file.seek(rest.start)
            count = file.readinto(memoryview(buffer)[: len(rest)])
        self._position += count
        return count


def read_at(file: BinaryIO, start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(length)


def lines_of(file: BinaryIO, longest: int) -> Iterator[bytes]:
    return iter(lambda: file.readline(longest), b"")


class Stream(Protocol):
    def read(self, offset: int, count: int) -> bytes | bytearray: ...


class RawStream:
    """`size` bytes from `start` on. Unlike a memory map, this survives a file that shrinks meanwhile."""

    def __init__(self, path: Path, start: int, size: int) -> None:
        self._path = path
        self._start = start
        self._end = max(start, 0) + size
        check_length(path.stat().st_size, self._end)

    def read(self, offset: int, count: int) -> bytes:
        with self._path.open("rb") as file:
            data = read_at(file, self._start + offset, count)
        if len(data) < count:
            check_length(self._path.stat().st_size, self._end)
        return data


class InflatedStream:
    """A zlib or gzip stream of `size` bytes. Bookmarks of the decompressor's state make going back cheap.

    With `wrapped` off, it is raw deflate.
    """

    def __init__(self, path: Path, start: int, size: int, *, wrapped: bool = True) -> None:
        check_length(path.stat().st_size, start + size // BEST_DEFLATE_RATIO)
        self._path = path
        self._size = size
        self._window = _EITHER_HEADER if wrapped else -zlib.MAX_WBITS
        self._gap = max(-(-size // _MAX_BOOKMARKS), _MIN_BOOKMARK_GAP)
        self._bookmarks: list[tuple[int, zlib._Decompress]] = [(start, zlib.decompressobj(self._window))]
        self._next: int  # The byte that the stream is about to give.
        self._go_to_bookmark(0)

    def read(self, offset: int, count: int) -> bytearray:
        bookmark = min(offset // self._gap, len(self._bookmarks) - 1)
        if not bookmark * self._gap <= self._next <= offset:
            self._go_to_bookmark(bookmark)
        data = bytearray()
        with self._path.open("rb") as file:
            while (at := self._next) < offset + count:
                if at == len(self._bookmarks) * self._gap:
                    self._bookmarks.append((self._position, self._stream.copy()))
                stop = min(offset if at < offset else offset + count, (at // self._gap + 1) * self._gap)
                self._next = -1  # After a failure, start from a bookmark.
                part = self._inflate(file, min(stop - at, 8 * _READ_SIZE))
                self._next = at + len(part)
                if at >= offset:
                    data += part
        return data

    def _go_to_bookmark(self, bookmark: int) -> None:
        self._position, stream = self._bookmarks[bookmark]
        self._stream = stream.copy()
        self._next = bookmark * self._gap

    def _inflate(self, file: BinaryIO, most: int) -> bytes:
        if self._stream.eof:  # gzip allows several members in a row.
            if self._window != _EITHER_HEADER:
                raise ends_early()
            self._stream = zlib.decompressobj(self._window)
        packed = read_at(file, self._position, _READ_SIZE)
        part = self._stream.decompress(packed, most)
        if not packed and not part:
            raise ends_early()
        unused = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        self._position += len(packed) - len(unused)
        return part


class CheckedInflatedStream(InflatedStream):
    """An inflated stream that tests the checksum after its last byte."""

    def read(self, offset: int, count: int) -> bytearray:
        data = super().read(offset, count)
        if offset + count == self._size:
            self._next = -1
            with self._path.open("rb") as file:
                while not self._stream.eof and not self._inflate(file, 1):
                    pass
        return data
