"""Finding and decoding one frame of a DICOM file's pixel data, without reading the others."""

import io
import itertools
import struct
import threading
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import as_pixel_options

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.codestream import check_codestream
from echolume.formats.dicom.codecs import decoder_for
from echolume.formats.dicom.header import read_meta
from echolume.formats.streams import Inflated, open_bounded

_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_PIXEL_DATA = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP")
_BEST_RLE_RATIO = 64

Span = tuple[int, int]


def transfer_syntax(header: pydicom.Dataset) -> uid.UID:
    if syntax := header.file_meta.get("TransferSyntaxUID"):
        return syntax
    implicit, little_endian = header.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def find_pixels(file: BinaryIO, element: int) -> tuple[int, str]:
    """Where the value of the Pixel Data element starts, and its representation."""
    head = _read(file, element, 12)
    if len(head) < 8:
        raise InputError("the file is cut short: it ends before its pixel data")
    if head[:4] not in _PIXEL_DATA:
        raise InputError("floating-point DICOM pixels are not supported")
    explicit = head[4:6] in (b"OB", b"OW", b"UN")
    return element + (12 if explicit else 8), "OW" if head[4:6] == b"OW" else "OB"


class StoredFrames:
    def __init__(self, path: Path, header: pydicom.Dataset, element: int, count: int) -> None:
        """`element` is where the Pixel Data element starts in the file."""
        self._path, self._syntax = path, transfer_syntax(header)
        self._decoder = decoder_for(self._syntax)
        for keyword, usual in (
            ("SamplesPerPixel", 1),
            ("PlanarConfiguration", 0),
            ("PixelRepresentation", 0),
            ("BitsStored", header.BitsAllocated),
        ):
            if header.get(keyword) is None:
                setattr(header, keyword, usual)
        self._options: dict[str, Any] = as_pixel_options(header, pixel_keyword="PixelData", raw=True)
        self._options.pop("extended_offsets", None)
        self._shape = (header.Rows, header.Columns, header.SamplesPerPixel)
        samples = 2 if header.PhotometricInterpretation == "YBR_FULL_422" else header.SamplesPerPixel
        self._bits, self._count = header.Rows * header.Columns * samples * header.BitsAllocated, count
        self._lock = threading.Lock()
        size = path.stat().st_size
        with open_bounded(path) as file:
            if self._syntax.is_deflated:
                self._open_deflated(file, element)
                return
            self._start, self._options["pixel_vr"] = find_pixels(file, element)
            if self._syntax.is_encapsulated:
                self._frames = _group_fragments(file, _fragments(file, self._start, size), count)
                is_rle = self._syntax == uid.RLELossless
                needed = self._start + is_rle * count * self._bits // 8 // _BEST_RLE_RATIO
            else:
                needed = self._start + count * self._bits // 8
        if size < needed:
            raise cut_short(size, needed)

    def _open_deflated(self, file: BinaryIO, element: int) -> None:
        """The whole data set is one stream, and only going through it tells whether it is cut short."""
        read_meta(file)
        length = -(-self._count * self._bits // 8)
        self._inflated = Inflated(self._path, file.tell(), element + length, wrapped=False)
        start, self._options["pixel_vr"] = find_pixels(io.BytesIO(self._inflated.read(element, 12)), 0)
        self._start = element + start
        self._inflated.read(self._start + length - 1, 1)

    def decode(self, index: int) -> tuple[np.ndarray, str]:
        """A frame's stored values, and the photometric interpretation that they really have."""
        if self._syntax.is_deflated:
            first = index - index % 8 if self._bits % 8 else index  # Eight frames always fill whole bytes.
            frames = index - first + 1
            with self._lock:
                data = self._inflated.read(
                    self._start + first * self._bits // 8, -(-frames * self._bits // 8)
                )
            run: dict[str, Any] = self._options | {"number_of_frames": frames}
            frame, found = self._decoder.as_array(data, index=frames - 1, **run)
        elif self._syntax.is_encapsulated:
            with self._path.open("rb") as file:
                packed = b"".join(_read(file, *span) for span in self._frames[index])
            if self._syntax != uid.RLELossless:
                check_codestream(packed, *self._shape)
            alone: dict[str, Any] = self._options | {"number_of_frames": 1}
            frame, found = self._decoder.as_array(encapsulate([packed]), index=0, **alone)
        else:
            with self._path.open("rb") as file:
                file.seek(self._start)
                frame, found = self._decoder.as_array(file, index=index, **self._options)
        return frame, str(found["photometric_interpretation"])


def _read(file: BinaryIO, start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(length)


def _fragments(file: BinaryIO, position: int, size: int) -> list[Span]:
    """Every item after the offset table. That table is often empty or wrong, so it is not used."""
    spans = []
    while position + 8 <= size:
        tag, length = struct.unpack("<4sI", _read(file, position, 8))
        if tag == _END_OF_ITEMS:
            break
        if tag != _ITEM:
            raise InputError("its compressed pixel data is damaged")
        spans.append((position + 8, length))
        position += 8 + length
    if position > size:
        raise cut_short(size, position)
    return spans[1:]


def _group_fragments(file: BinaryIO, fragments: list[Span], count: int) -> list[list[Span]]:
    if len(fragments) == count:
        return [[fragment] for fragment in fragments]
    starts = [i for i, (start, _) in enumerate(fragments) if _read(file, start, 8).startswith(_FRAME_STARTS)]
    if count == 1 and fragments and len(starts) < 2:
        return [fragments]
    if len(starts) < count:
        raise InputError(
            f"the file is cut short: it has {len(starts) or len(fragments)} of its {count} frames"
        )
    return [fragments[start:stop] for start, stop in itertools.pairwise([*starts, len(fragments)])]
