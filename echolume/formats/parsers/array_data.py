"""The data behind a header: in one file or many, bare, compressed or as text."""

import bz2
import contextlib
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import cut_short, errors_prefixed
from echolume.formats.memory import check_fits
from echolume.formats.parsers.excess_data import Surplus
from echolume.formats.parsers.stored_array import packed_array
from echolume.formats.raw import data_file
from echolume.formats.streams import BEST_DEFLATE_RATIO, Bare, CheckedInflated, Stream, lines_of
from echolume.formats.volumes.stored import MAX_SIDE, StoredArray

_NUMBERED = re.compile(r"([^%]*%0?\d{0,2}(?:\.\d{1,2})?[diu][^%]*?)((?:\s+-?\d+){0,4})")
_CHUNK = 1 << 18
_MAX_NAME = 4096


@dataclass(frozen=True)
class Payload:
    array: StoredArray
    files: tuple[Path, ...]
    is_raw: bool
    notices: tuple[str, ...]


def is_list(entry: str) -> bool:
    return bool(re.fullmatch(r"(?i)LIST(\s+\dD?)?", entry))


def data_files(header: Path, entry: str, listed: Sequence[str], slices: int) -> list[Path]:
    """The files of an entry that is a name, a numbered pattern, or LIST for those `listed` after it."""
    if is_list(entry):
        files = [data_file(header, name) for name in listed]
    elif (numbered := _NUMBERED.fullmatch(entry)) and not os.path.isfile(header.parent / entry):  # noqa: PTH113
        given = [int(number) for number in numbered[2].split()]
        first = given[0] if given else 1
        last, step = [*given[1:2], first + slices - 1][0], [*given[2:3], 1][0] or 1
        numbers = range(first, last + (1 if step > 0 else -1), step)
        files = [data_file(header, numbered[1] % number) for number in numbers[:MAX_SIDE]]
    else:
        files = [data_file(header, entry)]
    if not files:
        raise InputError("its header names no data files")
    return files


def payload(
    files: Sequence[Path],
    shape: Sequence[int],
    dtype: np.dtype,
    encoding: str,
    *,
    start: int = 0,
    lines: int = 0,
    skip: int = 0,
    is_whole: bool = False,
    may_be_longer: bool = False,
) -> Payload:
    """The array, whose `shape` comes slowest first.

    `encoding` is "raw", "gzip", "bzip2", "hex" or "text". In each file the data follows `start` bytes, then
    so many `lines`, then `skip` bytes, which count after decompression. A `skip` of -1 puts it at the end.
    `is_whole` says that compressed data is known not to be cut short. A file that `may_be_longer` than its
    array gets a notice for it, and is not refused. That goes too for any of which a part is skipped.
    """
    counts = np.cumprod(shape, dtype=object)
    if counts[-1] % len(files) or not any(count % len(files) == 0 for count in counts[:-1]):
        raise InputError(f"its {len(files)} data files do not match its sizes, {list(shape[::-1])}")
    size = counts[-1] * dtype.itemsize // len(files)
    if skip < 0 and encoding != "raw":
        raise InputError("only raw data can be found from the end of its file")

    surplus = Surplus(shape, dtype, size, tolerated=may_be_longer or lines > 0 or skip > 0)

    def open_one(path: Path) -> tuple[Stream, int]:
        at = _after_lines(path, start, lines)
        if encoding == "raw":
            skipped = skip
            if skip < 0:
                skipped = max(path.stat().st_size - size - at, 0)
                surplus.check_skipped(skipped)
            at += skipped
            surplus.check_raw(path, at + size)
            return Bare(path, at, size), 0
        stream, first = _decoded(path, at, skip, size, dtype, encoding)
        if path != files[0]:  # Of a set, one is enough to show a wrong size early.
            return surplus.checked_at_end(stream, first + size), first
        return surplus.check_packed(stream, path, first + size, encoding, is_whole=is_whole), first

    array = packed_array(_Joined(files, size, open_one), shape, dtype)
    return Payload(array, tuple(files), encoding == "raw", surplus.notices)


def _decoded(path: Path, at: int, skip: int, size: int, dtype: np.dtype, encoding: str) -> tuple[Stream, int]:
    """The stream, and where the data starts in it."""
    if encoding == "gzip":
        return CheckedInflated(path, at, skip + size), skip
    if encoding == "bzip2":
        if skip + size > BEST_DEFLATE_RATIO * path.stat().st_size:  # bzip2 has no useful best ratio.
            check_fits(skip + size, "unpacking it")
            _Forward(lambda: _unbzipped(path, at)).read(skip + size - 1, 1)
        return _Forward(lambda: _unbzipped(path, at)), skip
    needed = at + skip + 2 * (size if encoding == "hex" else size // dtype.itemsize) - 1
    if path.stat().st_size < needed:
        raise cut_short(path.stat().st_size, needed)
    return _Forward(lambda: _parsed(path, at + skip, None if encoding == "hex" else dtype)), 0


class _Joined:
    """Files of `size` bytes each. All are checked at once, but only one's decoder is kept."""

    def __init__(
        self, files: Sequence[Path], size: int, open_one: Callable[[Path], tuple[Stream, int]]
    ) -> None:
        self._files, self._size, self._open_one = files, size, open_one
        self._current = -1
        for number in reversed(range(len(files))):
            self._read_in(number, 0, 0)

    def read(self, offset: int, count: int) -> bytes | bytearray:
        parts = []
        while count:
            number, within = divmod(offset, self._size)
            length = min(count, self._size - within)
            parts.append(self._read_in(number, within, length))
            offset, count = offset + length, count - length
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _read_in(self, number: int, offset: int, count: int) -> bytes | bytearray:
        path = self._files[number]
        with errors_prefixed(path.name) if len(self._files) > 1 else contextlib.nullcontext():
            if number != self._current:
                (self._stream, self._skip), self._current = self._open_one(path), number
            return self._stream.read(self._skip + offset, count) if count else b""


class _Forward:
    """A stream that has to start again to go back."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._restart = chunks
        self._chunks, self._held, self._at = chunks(), b"", 0

    def read(self, offset: int, count: int) -> bytearray:
        if offset < self._at:
            self._chunks, self._held, self._at = self._restart(), b"", 0
        data = bytearray()
        while True:
            first = offset + len(data) - self._at
            data += self._held[first : first + count - len(data)]
            if len(data) == count:
                return data
            if (chunk := next(self._chunks, None)) is None:
                raise InputError("the file is cut short: its data ends early")
            self._held, self._at = chunk, self._at + len(self._held)


def _after_lines(path: Path, start: int, lines: int) -> int:
    if lines <= 0:
        return start
    with path.open("rb") as file:
        file.seek(start)
        for part in lines_of(file, _CHUNK):
            lines -= part.endswith(b"\n")
            if not lines:
                break
        return file.tell()


class _Reopened(io.RawIOBase):
    """A file that is closed between reads. While it is open, Windows will neither move nor delete it."""

    def __init__(self, path: Path, start: int) -> None:
        self._path = path
        self._at = start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb") as file:
            file.seek(self._at)
            count = file.readinto(buffer)
        self._at += count
        return count


def _unbzipped(path: Path, start: int) -> Iterator[bytes]:
    with bz2.open(io.BufferedReader(_Reopened(path, start), _CHUNK)) as stream:
        yield from iter(lambda: stream.read(_CHUNK), b"")


def _parsed(path: Path, start: int, dtype: np.dtype | None) -> Iterator[bytes]:
    """Numbers in decimal, or without a type, bytes in hexadecimal."""
    with _Reopened(path, start) as file:
        rest = b""
        while text := rest + (chunk := file.read(_CHUNK)):
            if dtype is None:
                digits = b"".join(text.split())
                whole = len(digits) // 2 * 2 if chunk else len(digits)
                rest = digits[whole:]
                yield bytes.fromhex(digits[:whole].decode())
                continue
            words = text.replace(b",", b" ").split()
            rest = words.pop() if chunk and words and text.endswith(words[-1]) else b""
            if len(rest) > _MAX_NAME:
                raise InputError("its data is not numbers written as text")
            yield _packed_numbers(words, dtype)


def _packed_numbers(words: list[bytes], dtype: np.dtype) -> bytes:
    numbers = [(float if dtype.kind == "f" else int)(word) for word in words]
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        for number in (min(numbers, default=0), max(numbers, default=0)):
            if not limits.min <= number <= limits.max:
                raise InputError(f"its data holds {number}, which its type, {dtype.name}, cannot")
    return np.array(numbers, dtype).tobytes()
