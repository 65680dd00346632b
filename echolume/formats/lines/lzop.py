"""The .lzo files of the program lzop, in which Clarius scanners pack their lines."""

import bisect
import struct
import zlib
from typing import NamedTuple

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.streams import Stream

SIGNATURE = b"\x89LZO\0\r\n\x1a\n"
_HEADER = struct.Struct(">9s3H2B4IB")  # From version 0.94 on. It ends with the length of the file's name.
_OLDEST_VERSION = 0x0940
_LZO1X_METHODS = (1, 2, 3)
_UNSUPPORTED_FLAGS = 0x0C40  # A filter, several parts, or an extra field.
_UNPACKED_SUMS = {0x1: zlib.adler32, 0x100: zlib.crc32}
_PACKED_SUMS = (0x2, 0x200)
_MAX_BLOCK_BYTES = 64 << 20
_MAX_BLOCKS = 100_000
_BEST_RATIO = 256


class _Block(NamedTuple):
    start: int
    packed: int
    unpacked: int
    sums: tuple[int, ...]


class LzopStream:
    """The `size` unpacked bytes of a stream of `length` packed ones. Each block unpacks on its own."""

    def __init__(self, source: Stream, length: int) -> None:
        at = 0

        def take(count: int) -> bytes | bytearray:
            nonlocal at
            at += count
            check_length(length, at)
            return source.read(at - count, count)

        _, version, _, _, method, _, flags, _, _, _, name_bytes = _HEADER.unpack(take(_HEADER.size))
        if version < _OLDEST_VERSION or method not in _LZO1X_METHODS or flags & _UNSUPPORTED_FLAGS:
            raise InputError("it is packed in an unusual way; unpack it with `lzop -d`")
        at += name_bytes + 4  # And the header's checksum.
        self._source = source
        self._checks = [check for flag, check in _UNPACKED_SUMS.items() if flags & flag]
        self._blocks: list[_Block] = []
        self._offsets = [0]
        self._kept = (-1, b"")
        while unpacked := int.from_bytes(take(4)):
            packed, *sums = struct.unpack(f">{1 + len(self._checks)}I", take(4 + 4 * len(self._checks)))
            if not packed <= unpacked <= min(_MAX_BLOCK_BYTES, _BEST_RATIO * packed):
                raise InputError("it is damaged: the sizes of a packed block do not fit each other")
            if len(self._blocks) == _MAX_BLOCKS:
                raise InputError(f"it is past the limit of {_MAX_BLOCKS:,} packed blocks")
            if packed < unpacked:
                at += 4 * sum(bool(flags & flag) for flag in _PACKED_SUMS)
            self._blocks.append(_Block(at, packed, unpacked, tuple(sums)))
            self._offsets.append(self._offsets[-1] + unpacked)
            at += packed
        self.size = self._offsets[-1]

    def read(self, offset: int, count: int) -> bytearray:
        check_length(self.size, offset + count)
        data = bytearray()
        while len(data) < count:
            number = bisect.bisect_right(self._offsets, offset + len(data)) - 1
            if self._kept[0] != number:
                self._kept = number, self._unpacked(self._blocks[number])
            first = offset + len(data) - self._offsets[number]
            data += self._kept[1][first : first + count - len(data)]
        return data

    def _unpacked(self, block: _Block) -> bytes:
        from imagecodecs import lzo_decode

        data = bytes(self._source.read(block.start, block.packed))
        if block.packed < block.unpacked:
            data = bytes(lzo_decode(data, out=block.unpacked))
        if len(data) != block.unpacked or tuple(check(data) for check in self._checks) != block.sums:
            raise InputError("it is damaged: a packed block does not match its checksum")
        return data
