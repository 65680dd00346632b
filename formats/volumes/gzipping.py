"""One gzip stream, packed on several cores."""

import collections
import os
import struct
import zlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"  # No name and no date, so the bytes can be repeated.
_LAST_BLOCK = b"\x03\x00"
_BLOCK_BYTES = 1 << 20
_MAX_THREADS = 8


def _packed(block: memoryview) -> bytes:
    """Ends on a byte's edge, so that blocks packed apart can be joined. Voxels gain little past level 1."""
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH)


def write_gzip(file: BinaryIO, parts: Iterable[bytes]) -> None:
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pending: collections.deque[Future[bytes]] = collections.deque()
    checksum = size = 0
    file.write(_HEADER)
    with ThreadPoolExecutor(threads, "echolume-gzip") as pool:
        for part in parts:
            checksum, size = zlib.crc32(part, checksum), size + len(part)
            for start in range(0, len(part), _BLOCK_BYTES):
                pending.append(pool.submit(_packed, memoryview(part)[start : start + _BLOCK_BYTES]))
                if len(pending) > 2 * threads:
                    file.write(pending.popleft().result())
        file.writelines(block.result() for block in pending)
    file.write(_LAST_BLOCK + struct.pack("<II", checksum, size % 2**32))
