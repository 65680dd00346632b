"""Uncompressed frames, in a plain or a deflated file. Their length shows the subsampling and the count."""

import io
import threading
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder

from echolume.errors import InputError
from echolume.formats.dicom.colour_heuristics import has_other_layout, is_flat, is_grey
from echolume.formats.dicom.elements import decimal
from echolume.formats.dicom.header import read_meta, transfer_syntax
from echolume.formats.dicom.pixels import PixelElement, Pixels, colour_model, find_pixels
from echolume.formats.file_errors import check_length
from echolume.formats.streams import InflatedStream, RawStream, Stream

_LENGTHS = 2**32  # Some writers go on past what an element's length can hold.
_SUBSAMPLED = 2  # Values stored for each pixel, in 4:2:2.
_LAYOUTS = {0: "colours pixel by pixel", 1: "a plane for each colour"}  # By Planar Configuration.
_PHOTOMETRIC = {1: "MONOCHROME2", _SUBSAMPLED: "YBR_FULL_422", 3: "RGB"}  # By values a pixel.
_PACKINGS = {_SUBSAMPLED: "4:2:2 colour", 3: "full colour"}


class PlainPixels(Pixels):
    def __init__(self, path: Path, header: Dataset, count: int, file: BinaryIO, at: int) -> None:
        """Open the element that starts `at` this offset in the open `file`, or in its inflated data."""
        super().__init__(header, count)
        syntax = transfer_syntax(header)
        self._lock = threading.Lock()
        self._is_big_endian = syntax == uid.ExplicitVRBigEndian
        is_subsampled = header.PhotometricInterpretation.endswith("_422") and header.SamplesPerPixel == 3
        self._values = _SUBSAMPLED if is_subsampled else header.SamplesPerPixel  # For each pixel.
        self._stream: Stream
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            file.seek(0)
            read_meta(file)
            self._stream = InflatedStream(path, file.tell(), at + self._size(count) // 3, wrapped=False)
        else:
            self._stream = RawStream(path, 0, at)
        self._element = find_pixels(bytes(self._stream.read(at, 12)), at)
        length = self._length(path, self._element)
        self._correct_packing(length)
        self._check_count(length)
        if header.BitsStored < header.BitsAllocated and decimal(header, "HighBit") >= header.BitsStored:
            self.notices.append(
                f"Its High Bit does not fit its {header.BitsStored} stored bits, so the lowest were read."
            )

    def _size(self, frames: int, values: int = 0) -> int:
        header = self.header
        bits = frames * header.Rows * header.Columns * (values or self._values) * header.BitsAllocated
        return (bits + 7) // 8

    def _length(self, path: Path, element: PixelElement) -> int:
        length = element.length
        expected = self._size(self.count)
        if length is None or length in (expected % _LENGTHS, (expected + 1) % _LENGTHS):
            length = expected
        if isinstance(self._stream, InflatedStream):  # Only inflating it shows whether it is cut short.
            self._stream.read(element.start + length - 1, 1)
        else:
            check_length(path.stat().st_size, element.start + length)
        return length

    def _fills(self, length: int, frames: int, values: int = 0) -> bool:
        """Whether so many frames fill this length. Padding is less than a row or a column."""
        spare = length - self._size(frames, values)
        return 0 <= spare < max(min(self.header.Rows, self.header.Columns), 2)

    def _whole_frames(self, length: int) -> int:
        """Return how many frames fill this length, or 0."""
        frames = 8 * length // self._size(8)
        return frames if self._fills(length, frames) else 0

    def _correct_packing(self, length: int) -> None:
        header = self.header
        stated = self._values
        is_colour = colour_model(header.PhotometricInterpretation) != "grey"
        contradicts_itself = is_colour != (header.SamplesPerPixel > 1)
        choices = (stated, 3, _SUBSAMPLED, 1) if is_colour or contradicts_itself else (stated,)
        found = next((values for values in choices if self._fills(length, self.count, values)), stated)
        if found != stated and not contradicts_itself and self._whole_frames(length):
            # Either the count or the packing is wrong, and only the picture can show which.
            needed = 0.0 if found > stated else 0.5
            if self._grey_share(stated) > 0.5 or self._grey_share(found) < needed:
                found = stated
        self._values = found
        if is_colour and {found, stated} == {3, _SUBSAMPLED}:
            self.report_correction(_PACKINGS[stated], _PACKINGS[found])
        if header.PhotometricInterpretation in ("YBR_ICT", "YBR_RCT"):
            self.notices.append("Its header names a colour model of JPEG 2000, so it was read as RGB.")
        self.correct_colour(1 if found == 1 else 3, "YBR" if found == _SUBSAMPLED else "")

    def _grey_share(self, values: int) -> float:
        if values == 1 or self.header.BitsAllocated != 8:
            return 0.0
        frame = self._frame(0, values, self.header.PlanarConfiguration)
        models = ("YBR",) if values == _SUBSAMPLED else ("YBR", "RGB")
        return max(is_grey(frame, model).mean() for model in models)

    def _check_count(self, length: int) -> None:
        needed = self._size(self.count)
        if length < needed:  # The count may be wrong, but so may the size, and nothing shows which.
            raise InputError(
                f"its pixel data is cut short: it has {length:,} bytes, and its header calls for {needed:,}"
            )
        if self._fills(length, self.count):
            return
        if frames := self._whole_frames(length):
            self.correct_count(frames)
        else:
            self.notices.append(
                f"Its pixel data has {length - needed:,} bytes more than its header calls for, which are "
                "left out. If the picture looks slanted, the header's size is wrong."
            )

    def correct_layout(self) -> None:
        """Take the other Planar Configuration, if a frame is an ultrasound picture only in that."""
        header = self.header
        planar = int(bool(header.PlanarConfiguration))
        if self._values != 3:
            return
        as_pixels = self._frame(0, 3, planar=0)
        if is_flat(as_pixels):  # A cine may start blank.
            as_pixels = self._frame(self.count // 2, 3, planar=0)
        as_planes = np.moveaxis(as_pixels.reshape(3, header.Rows, header.Columns), 0, -1)
        stated, other = (as_planes, as_pixels) if planar else (as_pixels, as_planes)
        if has_other_layout(stated, other, colour_model(header.PhotometricInterpretation)):
            self.notices.append(
                f"Its header says {_LAYOUTS[planar]}, but the picture shows {_LAYOUTS[1 - planar]}, "
                "which is how it was read."
            )
            header.PlanarConfiguration = 1 - planar

    def _decode(self, index: int) -> tuple[np.ndarray, str]:
        header = self.header
        return self._frame(index, self._values, header.PlanarConfiguration), header.PhotometricInterpretation

    def _frame(self, index: int, values: int, planar: int) -> np.ndarray:
        header = self.header
        # Single bits, and bytes in big-endian words, must be read from the start of a byte or a word.
        run = 2 if self._is_big_endian else 1
        if header.BitsAllocated % 8:
            run = 8
        first = index - index % run
        frames = index % run + 1
        size = self._size(frames, values)
        with self._lock:
            start = self._element.start + self._size(first, values)
            data = self._stream.read(start, size + size % 2 if self._is_big_endian else size)
        if len(data) < size:
            raise InputError("the file is cut short: it has shrunk since it was opened")
        options: dict[str, Any] = {
            "rows": header.Rows,
            "columns": header.Columns,
            "number_of_frames": frames,
            "samples_per_pixel": 1 if values == 1 else 3,
            "photometric_interpretation": _PHOTOMETRIC[values],
            "planar_configuration": int(bool(planar) and values == 3),
            "bits_allocated": header.BitsAllocated,
            "bits_stored": header.BitsStored,
            "pixel_representation": header.PixelRepresentation,
            "pixel_keyword": "PixelData",
            "pixel_vr": self._element.vr,
        }
        decoder = get_decoder(uid.ExplicitVRBigEndian if self._is_big_endian else uid.ExplicitVRLittleEndian)
        return decoder.as_array(io.BytesIO(data), index=frames - 1, raw=True, **options)[0]
