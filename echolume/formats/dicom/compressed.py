"""Compressed pixel data: frames that are coded one by one, or one MPEG-2, H.264 or HEVC stream.

pydicom's decoders go by the header, and its choice for lossless JPEG and JPEG-LS is GDCM, which kills the
process on a damaged frame.
"""

import io
import itertools
import re
import struct
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.dicom.header import transfer_syntax
from echolume.formats.dicom.pixels import END_OF_ITEMS, Pixels, bytes_for, colour_model
from echolume.formats.file_errors import check_length, closed_on_error
from echolume.formats.frame_limits import check_frame_size
from echolume.formats.parsers.jpeg import Codestream, read_codestream, size_mismatch
from echolume.formats.streams import FileRanges, read_at

_PICTURE_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP")
_KNOWN_SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
    *uid.RLETransferSyntaxes,
)
ITEM = b"\xfe\xff\x00\xe0"
_BEST_RLE_RATIO = 64
# The standard allows MP4 and transport streams, and for MPEG-2 any container or none.
_CONTAINERS = {
    "mov": rb".{4}(ftyp|moov|mdat|wide|free|skip)",
    "mpegts": rb"(.{4})?\x47.{187}(.{4})?\x47",
    "mpeg": rb"\0{2,}\x01[\xba\xe0]",
    "mpegvideo": rb"\0{2,}\x01\xb3",
    "hevc": rb"\0{2,}\x01[\x40\x42\x46\x4e]\x01",
    "h264": rb"\0{2,}\x01",
}
_END_OF_PICTURE = b"\xff\xd9"
_NEXT_PICTURE = re.compile(rb"\xff\xd9[\0\xff]?(\xff\xd8\xff[\xc0-\xfe]|\xff\x4f\xff\x51)")


@dataclass(frozen=True, slots=True)
class Fragment:
    """Where an item's data lies, with its first and last few bytes."""

    start: int
    length: int
    head: bytes
    tail: bytes


def open_compressed(path: Path, header: Dataset, count: int, file: BinaryIO, position: int) -> Pixels:
    """Open the items that start at this position in the open `file`, as a video or as pictures."""
    size = path.stat().st_size
    fragments = []
    is_closed = False  # Whether the mark for their end was found.
    while position + 8 <= size:
        item = read_at(file, position, 16)
        tag, length = struct.unpack_from("<4sI", item)
        if is_closed := tag == END_OF_ITEMS:
            break
        if tag != ITEM:
            raise InputError("its compressed pixel data is damaged")
        tail = read_at(file, position + length, 8)
        fragments.append(Fragment(position + 8, length, item[8 : 8 + length], tail))
        position += 8 + length
    check_length(size, position)
    # The first item is a table of offsets. It is often empty or wrong, so it is not used.
    fragments = [fragment for fragment in fragments[1:] if fragment.length]
    if not fragments:
        raise InputError("the file is cut short: its compressed pixel data is empty")
    if transfer_syntax(header) in uid.MPEGTransferSyntaxes and not _starts_frame(fragments[0]):
        return VideoPixels(path, header, count, fragments)
    return CompressedPixels(path, header, count, fragments, is_closed=is_closed)


def _starts_frame(fragment: Fragment) -> bool:
    return fragment.head.startswith(_PICTURE_STARTS) or _rle_segments(fragment.head) > 0


class CompressedPixels(Pixels):
    """Frames coded one by one. Their streams decide the codec, layout, colour model and count."""

    def __init__(
        self, path: Path, header: Dataset, count: int, fragments: list[Fragment], *, is_closed: bool
    ) -> None:
        super().__init__(header, count)
        self._path = path
        if not _starts_frame(fragments[0]):
            if (syntax := transfer_syntax(header)) not in _KNOWN_SYNTAXES:
                raise InputError(f"the DICOM transfer syntax {syntax.name!r} is not supported")
            raise InputError("it is damaged: its pixel data does not start with a compressed picture")
        self._frames = _group(fragments, count)
        if len(self._frames) < count and not is_closed:
            raise InputError(f"the file is cut short: it has {len(self._frames)} of its {count} frames")
        self.correct_count(len(self._frames))
        self._stated_colour = str(header.PhotometricInterpretation)
        self._is_rle = _rle_segments(fragments[0].head) > 0
        if self._is_rle:
            self._correct_by_rle(fragments)
        else:
            self._correct_by_stream(_codestream(self._packed(0)))

    def _correct_by_rle(self, fragments: list[Fragment]) -> None:
        header = self.header
        needed = self.count * header.Rows * header.Columns * header.BitsAllocated // 8 // _BEST_RLE_RATIO
        check_length(sum(fragment.length for fragment in fragments), needed)
        samples = _rle_segments(fragments[0].head) / bytes_for(header.BitsAllocated)
        if samples not in (1, 3) or header.BitsAllocated % 8:
            raise InputError(
                f"it is damaged: its run-length coding is not of {header.BitsAllocated}-bit pixels"
            )
        self.correct_colour(int(samples))

    def _correct_by_stream(self, stream: Codestream) -> None:
        header = self.header
        # Other sizes are likelier to be damage, and JPEG's decoders invent what the data lacks.
        sizes = [(header.Columns, header.Rows), *_padded_sizes(header.Rows, header.Columns)]
        is_supported = stream.samples in (1, 3) and 1 <= stream.bits <= 32
        if (stream.rows, stream.columns) not in sizes or not is_supported:
            raise size_mismatch(stream, header.Rows, header.Columns, header.SamplesPerPixel)
        check_frame_size(stream.rows, stream.columns)
        self.correct_size(stream.rows, stream.columns)
        self.correct_colour(stream.samples, self._colour_of(stream))
        allocated = 8 * bytes_for(stream.bits)
        # Lossless codecs may code more or fewer bits than are in use. Lossy JPEG has only 8 or 12.
        is_lossy_jpeg = stream.codec == "jpeg"
        if stream.bits > header.BitsAllocated or (is_lossy_jpeg and allocated != header.BitsAllocated):
            stated = f"{header.BitsStored} bits in {header.BitsAllocated}"
            self.report_correction(stated, f"{stream.bits} in {allocated}")
            header.BitsAllocated = allocated
            header.BitsStored = stream.bits
        if is_lossy_jpeg:
            self.lossy = "jpeg"

    def _colour_of(self, stream: Codestream) -> str:
        stated = colour_model(self._stated_colour)
        # Lossless coders leave the components as they are, and write their usual markers regardless.
        if stream.codec == "lossless jpeg" and stated != "grey":
            return stated
        if stream.colour or stated != "grey":
            return stream.colour or stated
        return "YBR" if stream.codec == "jpeg" else "RGB"

    def _packed(self, index: int) -> bytes:
        with self._path.open("rb") as file:
            return b"".join(read_at(file, one.start, one.length) for one in self._frames[index])

    def _decode(self, index: int) -> tuple[np.ndarray, str]:
        header = self.header
        packed = self._packed(index)
        shape = (header.Rows, header.Columns, header.SamplesPerPixel)
        size = bytes_for(header.BitsAllocated)
        bits = header.BitsStored
        photometric = header.PhotometricInterpretation
        if self._is_rle:
            frame = _decode_rle(packed, *shape, size)
        else:
            stream = _codestream(packed)
            if (stream.rows, stream.columns, stream.samples) != shape or stream.bits > 8 * size:
                raise size_mismatch(stream, *shape)
            frame = _decode_picture(packed, stream)
            if stream.samples == 3 and (model := self._colour_of(stream)) != colour_model(photometric):
                photometric = "RGB" if model == "RGB" else "YBR_FULL"
            if stream.codec == "jpeg" and bits < stream.bits and not header.PixelRepresentation:
                frame = np.minimum(frame, 2**bits - 1)  # Ringing must not wrap round.
            bits = min(bits, stream.bits) if stream.codec.endswith("jpeg") else stream.bits
        frame = frame.astype(f"{'i' if header.PixelRepresentation else 'u'}{size}")
        # This clears an overlay from the spare bits, and gives a sign to values that were coded without one.
        if (spare := 8 * size - bits) > 0:
            frame = frame << spare >> spare
        return frame, photometric


def _padded_sizes(rows: int, columns: int) -> list[tuple[int, ...]]:
    """Return the size itself, and the sizes to which encoders round it up to whole blocks."""
    padded = ([side + -side % block for block in (1, 2, 8, 16)] for side in (rows, columns))
    return list(itertools.product(*padded))


def _codestream(packed: bytes) -> Codestream:
    if stream := read_codestream(packed):
        return stream
    raise InputError("it is damaged: a compressed picture has no header")


def _group(fragments: list[Fragment], count: int) -> list[list[Fragment]]:
    """Return the fragments of each frame."""
    starts = [number for number, fragment in enumerate(fragments) if _starts_frame(fragment)]
    # A frame whose start is damaged keeps its place, and is reported when it is reached.
    if len(starts) < count == len(fragments) and all(_is_whole(fragments[n]) for n in starts):
        starts = list(range(count))
    return [fragments[start:stop] for start, stop in itertools.pairwise([*starts, len(fragments)])]


def _is_whole(fragment: Fragment) -> bool:
    return _rle_segments(fragment.head) > 0 or _END_OF_PICTURE in fragment.tail


class VideoPixels(Pixels):
    """Frames that are one video stream."""

    def __init__(self, path: Path, header: Dataset, count: int, fragments: list[Fragment]) -> None:
        from echolume.formats.parsers.video import Video

        def source() -> BinaryIO:
            ranges = [range(fragment.start, fragment.start + fragment.length) for fragment in fragments]
            return io.BufferedReader(FileRanges(path, ranges))

        super().__init__(header, count)
        head = source().read(512)
        matches = (name for name, start in _CONTAINERS.items() if re.match(start, head, re.DOTALL))
        if not (container := next(matches, "")):
            syntax = transfer_syntax(header).name
            raise InputError(f"its {syntax!r} pixel data is damaged, or in a container that is not supported")
        self._lock = threading.Lock()
        video = Video(source, container, sum(fragment.length for fragment in fragments))
        self._video = video
        with closed_on_error(video.close):
            first = video.decode(0)
        self.notices += video.notices
        self.correct_count(video.index.count)
        self.correct_size(*first.shape[:2])
        self.lossy = video.lossy
        self.keyframes = video.index.keyframes
        self.times = video.index.times
        self.aspect = video.aspect
        # The decoder gives RGB, whatever the header calls the stream's colours.
        header.SamplesPerPixel = 3 if first.ndim == 3 else 1
        header.PhotometricInterpretation = "RGB" if first.ndim == 3 else "MONOCHROME2"
        header.BitsAllocated = header.BitsStored = 8 * first.itemsize
        header.PixelRepresentation = 0

    def _decode(self, index: int) -> tuple[np.ndarray, str]:
        with self._lock:
            return self._video.decode(index), self.header.PhotometricInterpretation

    def close(self) -> None:
        with self._lock:
            self._video.close()


def _decode_picture(packed: bytes, stream: Codestream) -> np.ndarray:
    """Decode a frame. The components are left as they are stored, except JPEG 2000's."""
    if _NEXT_PICTURE.search(packed, stream.data_start):
        raise InputError("it is damaged: several compressed pictures are stored as one frame")
    if stream.codec == "jpeg" and stream.bits == 8:
        with Image.open(io.BytesIO(packed), formats=["JPEG"]) as image:
            if (image.height, image.width) != (stream.rows, stream.columns):
                raise InputError("it is damaged: a JPEG picture states two sizes")
            if not stream.assumed_rgb:  # Asking for what libjpeg takes the components to be converts nothing.
                image.draft("YCbCr", image.size)
            return np.asarray(image)
    import imagecodecs

    # Decoding into a buffer of the stated size refuses a stream that goes on to state a larger one.
    buffer: Any = bytearray(stream.rows * stream.columns * stream.samples * bytes_for(stream.bits))
    if stream.codec == "jpeg2000":
        frame = imagecodecs.jpeg2k_decode(packed, out=buffer)
    elif packed.rfind(_END_OF_PICTURE) < stream.data_start:
        # libjpeg would fill in the rest, and CharLS can take seconds to give up.
        raise InputError("it is cut short: a compressed picture has no end")
    elif stream.codec == "jpegls":
        frame = imagecodecs.jpegls_decode(packed, out=buffer)
    else:
        space = "RGB" if stream.samples == 3 else None  # The same in and out means no conversion.
        frame = imagecodecs.jpeg8_decode(packed, colorspace=space, outcolorspace=space, out=buffer)
    if frame.shape[:2] != (stream.rows, stream.columns):  # It came a component at a time.
        frame = np.moveaxis(frame, 0, -1)
    if frame.shape[:2] != (stream.rows, stream.columns):
        raise InputError("it is damaged: a compressed picture does not decode to the size that it states")
    return frame


def _rle_segments(packed: bytes) -> int:
    """Return a run-length coded frame's segments, one for each byte of each sample; 0 for other data."""
    count, first = struct.unpack("<II", packed[:8].ljust(8, b"\0"))
    return count if count < 16 and first == 64 else 0


def _decode_rle(packed: bytes, rows: int, columns: int, samples: int, size: int) -> np.ndarray:
    """Decode a run-length coded frame whose samples have `size` bytes."""
    if _rle_segments(packed) != samples * size or len(packed) < 64:
        raise InputError(f"it is damaged: a run-length coded frame lacks its {samples * size} segments")
    bounds = [*struct.unpack_from(f"<{samples * size}I", packed, 4), len(packed)]
    planes = [_unpacked(packed[start:stop], rows, columns) for start, stop in itertools.pairwise(bounds)]
    frame = np.stack(planes, axis=-1).view(f">u{size}").astype(f"u{size}", copy=False)
    return frame if samples > 1 else frame[..., 0]


def _unpacked(segment: bytes, rows: int, columns: int) -> np.ndarray:
    plane = _first_bytes(segment, rows * columns)
    # Padding may unpack to a few bytes. A whole row or column more means that the header's size is wrong.
    if plane is None or _first_bytes(segment, rows * columns + max(min(rows, columns), 2)):
        raise InputError(
            f"it is damaged: a run-length coded frame does not unpack to {columns} × {rows} pixels"
        )
    return np.asarray(plane).reshape(rows, columns)


def _first_bytes(segment: bytes, count: int) -> Image.Image | None:
    """Unpack so many bytes, or return None. They make one line, as Pillow cuts a run at a line's end."""
    try:
        return Image.frombytes("L", (count, 1), segment, "packbits", "L")
    except ValueError:
        return None
