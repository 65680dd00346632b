"""One gzip stream, packed on several cores."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from echolume.formats.volumes.parallel import in_order

_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"  # No name and no date, so the bytes can be repeated.
_LAST_BLOCK = b"\x03\x00"
_BLOCK_BYTES = 1 << 20


def _packed(block: memoryview) -> bytes:
    """Ends on a byte's edge, so that blocks packed apart can be joined. Voxels gain little past level 1."""
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH)


def write_gzip(file: BinaryIO, parts: Iterable[bytes]) -> None:
    checksum = size = 0

    def blocks() -> Iterator[memoryview]:
        nonlocal checksum, size
        for part in parts:
            checksum, size = zlib.crc32(part, checksum), size + len(part)
            for start in range(0, len(part), _BLOCK_BYTES):
                yield memoryview(part)[start : start + _BLOCK_BYTES]

    file.write(_HEADER)
    with in_order(_packed, blocks()) as packed:
        file.writelines(packed)
    file.write(_LAST_BLOCK + struct.pack("<II", checksum, size % 2**32))
