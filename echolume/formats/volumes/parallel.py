"""Decoding slices and writing gzip on several cores. The codecs release the interpreter's lock."""

import collections
import contextlib
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 8
_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"  # No name and no date, so the bytes can be repeated.
_LAST_BLOCK = b"\x03\x00"
_BLOCK_BYTES = 1 << 20


@contextlib.contextmanager
def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Iterator[Result]]:
    """Map in order, a few items ahead of the caller. The items are drawn on the caller's thread."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pool = ThreadPoolExecutor(threads, "echolume-codec")

    def results() -> Iterator[Result]:
        pending: collections.deque[Future[Result]] = collections.deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


def _deflated(block: memoryview) -> bytes:
    """Deflate a block to a whole byte, so that blocks can be joined. Voxels gain little past level 1."""
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(block) + compressor.flush(zlib.Z_SYNC_FLUSH)


def write_gzip(file: BinaryIO, parts: Iterable[bytes]) -> None:
    checksum = 0
    size = 0

    def blocks() -> Iterator[memoryview]:
        nonlocal checksum, size
        for part in parts:
            checksum = zlib.crc32(part, checksum)
            size += len(part)
            for start in range(0, len(part), _BLOCK_BYTES):
                yield memoryview(part)[start : start + _BLOCK_BYTES]

    file.write(_HEADER)
    with map_in_threads(_deflated, blocks()) as packed:
        file.writelines(packed)
    file.write(_LAST_BLOCK + struct.pack("<II", checksum, size % 2**32))
