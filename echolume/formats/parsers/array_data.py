"""The data that a header describes: in one file or many, raw, compressed or as text."""

import bz2
import contextlib
import io
import math
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats import streams
from echolume.formats.file_errors import check_length, counted, errors_prefixed
from echolume.formats.memory import check_fits
from echolume.formats.parsers.stored_array import MAX_SIDE, StoredArray, packed_array
from echolume.formats.streams import BEST_DEFLATE_RATIO, FileRanges, RawStream, Stream

_LINE_ENDS = 4  # Bytes that an editor or a transfer may add.
_QUICK_TO_UNPACK = {"gzip": 16 << 20, "bzip2": 1 << 20, "hex": 1 << 20, "text": 1 << 20}
_NUMBERED = re.compile(r"([^%]*%0?\d{0,2}(?:\.\d{1,2})?[diu][^%]*?)((?:\s+-?\d+){0,4})")
_CHUNK = 1 << 18
_LONGEST_NUMBER = 4096
_Opener = Callable[[Path], tuple[Stream, int]]  # Gives a file's stream, and where the data starts in it.


@dataclass(frozen=True)
class ArrayData:
    array: StoredArray
    files: tuple[Path, ...]
    is_raw: bool
    notices: tuple[str, ...]


def is_list(entry: str) -> bool:
    return bool(re.fullmatch(r"(?i)LIST(\s+\dD?)?", entry))


def data_file(header: Path, name: str) -> Path:
    """Return the file that a detached header names. Devices and pipes count as missing."""
    data = header.parent / name
    if not os.path.isfile(data):  # noqa: PTH113  Path's own raises for a name that is too long.
        raise InputError(f"its data file {name!r} is missing")
    return data


def data_files(header: Path, entry: str, listed: Sequence[str], slices: int) -> list[Path]:
    """Return the files of an entry that is a name, a numbered pattern, or LIST for those `listed`."""
    if is_list(entry):
        files = [data_file(header, name) for name in listed]
    elif (numbered := _NUMBERED.fullmatch(entry)) and not os.path.isfile(header.parent / entry):  # noqa: PTH113
        given = [int(number) for number in numbered[2].split()]
        first = given[0] if given else 1
        last = given[1] if len(given) > 1 else first + slices - 1
        step = given[2] if len(given) > 2 and given[2] else 1
        numbers = range(first, last + (1 if step > 0 else -1), step)
        files = [data_file(header, numbered[1] % number) for number in numbers[:MAX_SIDE]]
    else:
        files = [data_file(header, entry)]
    if not files:
        raise InputError("its header names no data files")
    return files


def open_array(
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
) -> ArrayData:
    """Open an array, whose `shape` comes slowest first.

    `encoding` is "raw", "gzip", "bzip2", "hex" or "text". In each file the data follows `start` bytes, then
    so many `lines`, then `skip` bytes, which count after decompression. A `skip` of -1 puts it at the end.
    `is_whole` means that compressed data is known not to be cut short. A file that `may_be_longer` than its
    array gets a notice instead of an error, and so does one in which lines or bytes are skipped.
    """
    counts = np.cumprod(shape, dtype=object)
    if counts[-1] % len(files) or not any(count % len(files) == 0 for count in counts[:-1]):
        raise InputError(f"its {len(files)} data files do not match its sizes, {list(shape[::-1])}")
    size = counts[-1] * dtype.itemsize // len(files)
    if skip < 0 and encoding != "raw":
        raise InputError("only raw data can be found from the end of its file")

    excess = _ExcessCheck(shape, dtype, size, tolerated=may_be_longer or lines > 0 or skip > 0)

    def open_one(path: Path) -> tuple[Stream, int]:
        at = _after_lines(path, start, lines)
        if encoding == "raw":
            skipped = skip
            if skip < 0:
                skipped = max(path.stat().st_size - size - at, 0)
                excess.check_skipped(skipped)
            at += skipped
            excess.check_raw(path, at + size)
            return RawStream(path, at, size), 0
        stream, first = _decoded(path, at, skip, size, dtype, encoding)
        if path != files[0]:  # Of a set, one is enough to show a wrong size early.
            return _CheckedAtEnd(stream, first + size, excess), first
        return excess.check_packed(stream, path, first + size, encoding, is_whole=is_whole), first

    array = packed_array(_JoinedFiles(files, size, open_one), shape, dtype)
    return ArrayData(array, tuple(files), encoding == "raw", excess.notices)


def _decoded(path: Path, at: int, skip: int, size: int, dtype: np.dtype, encoding: str) -> tuple[Stream, int]:
    """Return the stream, and where the data starts in it."""
    if encoding == "gzip":
        return streams.CheckedInflatedStream(path, at, skip + size), skip
    if encoding == "bzip2":
        if skip + size > BEST_DEFLATE_RATIO * path.stat().st_size:  # bzip2 has no useful best ratio.
            check_fits(skip + size, "unpacking it")
            _ForwardStream(lambda: _unbzipped(path, at)).read(skip + size - 1, 1)
        return _ForwardStream(lambda: _unbzipped(path, at)), skip
    needed = at + skip + 2 * (size if encoding == "hex" else size // dtype.itemsize) - 1
    check_length(path.stat().st_size, needed)
    return _ForwardStream(lambda: _parsed(path, at + skip, None if encoding == "hex" else dtype)), 0


class _JoinedFiles:
    """Files of `size` bytes each. All are checked at once, but only one's decoder is kept."""

    def __init__(self, files: Sequence[Path], size: int, open_one: _Opener) -> None:
        self._files = files
        self._size = size
        self._open_one = open_one
        self._current = -1
        for number in reversed(range(len(files))):
            self._read_in(number, 0, 0)

    def read(self, offset: int, count: int) -> bytes | bytearray:
        parts = []
        while count:
            number, within = divmod(offset, self._size)
            length = min(count, self._size - within)
            parts.append(self._read_in(number, within, length))
            offset += length
            count -= length
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _read_in(self, number: int, offset: int, count: int) -> bytes | bytearray:
        path = self._files[number]
        with errors_prefixed(path.name) if len(self._files) > 1 else contextlib.nullcontext():
            if number != self._current:
                self._stream, self._skip = self._open_one(path)
                self._current = number
            return self._stream.read(self._skip + offset, count) if count else b""


class _ForwardStream:
    """A stream that has to start again to go back."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._restart = chunks
        self._chunks = chunks()
        self._buffer = b""
        self._at = 0

    def read(self, offset: int, count: int) -> bytearray:
        if offset < self._at:
            self._chunks = self._restart()
            self._buffer = b""
            self._at = 0
        data = bytearray()
        while True:
            first = offset + len(data) - self._at
            data += self._buffer[first : first + count - len(data)]
            if len(data) == count:
                return data
            if (chunk := next(self._chunks, None)) is None:
                raise InputError("the file is cut short: its data ends early")
            self._at += len(self._buffer)
            self._buffer = chunk


def _after_lines(path: Path, start: int, lines: int) -> int:
    if lines <= 0:
        return start
    with path.open("rb") as file:
        file.seek(start)
        for part in streams.lines_of(file, _CHUNK):
            lines -= part.endswith(b"\n")
            if not lines:
                break
        return file.tell()


def _unbzipped(path: Path, start: int) -> Iterator[bytes]:
    with bz2.open(io.BufferedReader(FileRanges(path, [range(start, path.stat().st_size)]), _CHUNK)) as stream:
        yield from iter(lambda: stream.read(_CHUNK), b"")


def _parsed(path: Path, start: int, dtype: np.dtype | None) -> Iterator[bytes]:
    """Yield the bytes of decimal numbers of this type; without a type, of hexadecimal digits."""
    with FileRanges(path, [range(start, path.stat().st_size)]) as file:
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
            if len(rest) > _LONGEST_NUMBER:
                raise InputError("its data is not numbers written as text")
            yield _packed_numbers(words, dtype)


def _packed_numbers(words: list[bytes], dtype: np.dtype) -> bytes:
    numbers = [float(word) if dtype.kind == "f" else int(word) for word in words]
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        for number in (min(numbers, default=0), max(numbers, default=0)):
            if not limits.min <= number <= limits.max:
                raise InputError(f"its data holds {number}, which its type, {dtype.name}, cannot")
    return np.array(numbers, dtype).tobytes()


class _ExcessCheck:
    """Finds data past the `size` bytes that each file should hold, a sign of a wrong size or type.

    An excess too small to come from a wrong size gets a notice. A larger one is refused, unless `tolerated`.
    """

    def __init__(self, shape: Sequence[int], dtype: np.dtype, size: int, *, tolerated: bool) -> None:
        self._layout = " × ".join(str(side) for side in shape[::-1] if side > 1) or "1"
        self._layout += f" {dtype.name}"
        self._least_mismatch = math.ceil(size / max(shape))
        self._slabs = [size // side for side in shape if side > 1 and size % side == 0]
        self._tolerated = tolerated
        self.notices: tuple[str, ...] = ()

    def check_raw(self, path: Path, end: int) -> None:
        extra = path.stat().st_size - end
        if extra <= 0 or (extra <= _LINE_ENDS and _last_bytes(path, extra).isspace()):
            return
        amount = f"{counted(extra, 'byte')} more"
        if extra >= self._least_mismatch and not self._tolerated:
            raise self._mismatch(amount)
        self._set_notice(amount)

    def check_skipped(self, skipped: int) -> None:
        """Add a notice if what precedes data at a file's end is whole rows of it, which is seldom right."""
        if skipped > 0 and any(skipped % slab == 0 for slab in self._slabs):
            self._set_notice(f"{skipped:,} bytes more")

    def check_packed(self, stream: Stream, path: Path, end: int, encoding: str, *, is_whole: bool) -> Stream:
        """Check a stream and return the one to read. If that would be slow, it is checked at its end.

        Gzip data that is not known to be whole is always unpacked now, in case it is cut short.
        """
        if encoding == "gzip" and int.from_bytes(_last_bytes(path, 4), "little") == end % 2**32:
            return stream  # A gzip stream ends with its length.
        if end > _QUICK_TO_UNPACK[encoding] and (is_whole or encoding != "gzip"):
            return _CheckedAtEnd(stream, end, self)
        stream.read(end - 1, 1)
        if _has_byte_at(stream, end):
            if not self._tolerated:
                self.check_end(stream, end)
            self._set_notice("more")
        return stream

    def check_end(self, stream: Stream, end: int) -> None:
        if _has_byte_at(stream, end + self._least_mismatch - 1):
            raise self._mismatch("more")

    def _mismatch(self, amount: str) -> InputError:
        return InputError(
            f"its header does not match its data, which holds {amount} than {self._layout}; "
            "correct the header's sizes or type"
        )

    def _set_notice(self, amount: str) -> None:
        self.notices = (
            f"The data holds {amount} than the header's {self._layout}, and the rest is not read. "
            "If the picture looks wrong, check the header's sizes, type and offset.",
        )


@dataclass
class _CheckedAtEnd:
    """A stream that is checked for excess data when its last byte is first read."""

    stream: Stream
    end: int
    excess: _ExcessCheck
    checked: bool = False

    def read(self, offset: int, count: int) -> bytes | bytearray:
        data = self.stream.read(offset, count)
        if offset + count == self.end and not self.checked:
            self.excess.check_end(self.stream, self.end)
            self.checked = True
        return data


def _last_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return streams.read_at(file, max(path.stat().st_size - count, 0), count)


def _has_byte_at(stream: Stream, offset: int) -> bool:
    try:
        stream.read(offset, 1)
    except (InputError, ValueError, zlib.error):  # Whatever follows the data is not more of it.
        return False
    return True
