"""Writing a header and its frames, plain or compressed without loss."""

import collections
import itertools
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import itemize_fragment

from echolume.formats.dicom.pixels import END_OF_ITEMS, UNDEFINED_LENGTH

_MOST_THREADS = 4
_WAITING_BYTES = 32 << 20
_JPEG_LS_START = b"\xff\xd8\xff\xf7"


def compressed_syntax(header: Dataset) -> uid.UID:
    """Return JPEG-LS, or RLE for pixels with spare bits, whose number the JPEG-LS coder cannot be told."""
    return uid.RLELossless if header.BitsStored < header.BitsAllocated else uid.JPEGLSLossless


def write_file(path: Path, header: Dataset, frames: Iterable[np.ndarray], size: int) -> None:
    """Write little-endian frames of `size` bytes in all, in the syntax that the header's meta data names."""
    syntax = header.file_meta.TransferSyntaxUID
    plain = syntax == uid.ExplicitVRLittleEndian
    with path.open("wb") as file:
        pydicom.dcmwrite(file, header, enforce_file_format=True)
        vr = b"OW" if plain and header.BitsAllocated > 8 else b"OB"
        length = size + size % 2 if plain else UNDEFINED_LENGTH
        file.write(struct.pack("<HH2sxxI", 0x7FE0, 0x0010, vr, length))
        if plain:
            file.writelines(frame.tobytes() for frame in frames)
            file.write(b"\0" * (size % 2))
            return
        file.write(itemize_fragment(b""))  # The offset table may be empty.
        encode = _run_length_coded if syntax == uid.RLELossless else _jpeg_ls_coded
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        with ThreadPoolExecutor(threads, "echolume-encode") as pool:
            file.writelines(map(itemize_fragment, _in_order(pool, threads, encode, frames)))
        file.write(END_OF_ITEMS + bytes(4))  # Its length is 0.


def _in_order(
    pool: ThreadPoolExecutor,
    threads: int,
    encode: Callable[[np.ndarray], bytes],
    frames: Iterable[np.ndarray],
) -> Iterator[bytes]:
    """Encode a few frames at a time. `pool.map` would take the whole clip into memory."""
    pending: collections.deque[Future[bytes]] = collections.deque()
    for frame in frames:
        pending.append(pool.submit(encode, frame))
        if len(pending) > min(threads, _WAITING_BYTES // frame.nbytes):
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def _jpeg_ls_coded(frame: np.ndarray) -> bytes:
    import imagecodecs

    unsigned = np.ascontiguousarray(frame).view(f"<u{frame.itemsize}")
    # Noise grows when it is coded, and the codec's own buffer has too little room for that.
    coded = bytes(imagecodecs.jpegls_encode(unsigned, out=2 * frame.nbytes + 1024))
    coded = coded[coded.index(_JPEG_LS_START) :]  # DICOM has no place for the SPIFF header before it.
    return coded + b"\0" * (len(coded) % 2)


def _run_length_coded(frame: np.ndarray) -> bytes:
    """Code each byte of each sample as a PackBits segment, highest first. pydicom's coder is too slow."""
    import imagecodecs

    planes = np.atleast_3d(frame).astype(frame.dtype.newbyteorder(">"), order="C").view(np.uint8)
    segments = [imagecodecs.packbits_encode(plane.copy(), axis=-1) for plane in np.moveaxis(planes, 2, 0)]
    segments = [bytes(segment) + b"\0" * (len(segment) % 2) for segment in segments]
    offsets = list(itertools.accumulate(map(len, segments[:-1]), initial=64))
    return struct.pack("<16I", len(segments), *offsets, *[0] * (15 - len(offsets))) + b"".join(segments)
