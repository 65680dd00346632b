"""The items that encapsulated pixel data is cut into."""

import bisect
import io
import itertools
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.dicom.pixels import read_at

ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True, slots=True)
class Fragment:
    """`head` and `tail` are its first and last few bytes."""

    start: int
    length: int
    head: bytes
    tail: bytes


def list_fragments(file: BinaryIO, position: int, size: int) -> tuple[list[Fragment], bool]:
    """Those that hold data, and whether the mark for their end was found."""
    fragments, is_closed = [], False
    while position + 8 <= size:
        item = read_at(file, position, 16)
        tag, length = struct.unpack_from("<4sI", item)
        if is_closed := tag == _END_OF_ITEMS:
            break
        if tag != ITEM:
            raise InputError("its compressed pixel data is damaged")
        tail = read_at(file, position + length, 8)
        fragments.append(Fragment(position + 8, length, item[8 : 8 + length], tail))
        position += 8 + length
    if position > size:
        raise cut_short(size, position)
    # The first item is a table of offsets. It is often empty or wrong, so it is not used.
    fragments = [fragment for fragment in fragments[1:] if fragment.length]
    if not fragments:
        raise InputError("the file is cut short: its compressed pixel data is empty")
    return fragments, is_closed


class JoinedFragments(io.RawIOBase):
    """Their data as one file. The real file is open only during a read."""

    def __init__(self, path: Path, fragments: list[Fragment]) -> None:
        self._path = path
        self._fragments = fragments
        self._offsets = [0, *itertools.accumulate(fragment.length for fragment in fragments)]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._offsets[-1])[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        number = bisect.bisect_right(self._offsets, self._position) - 1
        if number == len(self._fragments):
            return 0
        fragment, skipped = self._fragments[number], self._position - self._offsets[number]
        with self._path.open("rb") as file:
            file.seek(fragment.start + skipped)
            count = file.readinto(memoryview(buffer)[: fragment.length - skipped])
        self._position += count
        return count
