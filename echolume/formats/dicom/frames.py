"""Choosing the reader for a DICOM file's pixel data, by what it holds more than by its header."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.clip import check_frame_count
from echolume.formats.dicom.colour_heuristics import has_other_model
from echolume.formats.dicom.compressed import CompressedPixels, starts_frame
from echolume.formats.dicom.fragments import ITEM, list_fragments
from echolume.formats.dicom.mpeg import VideoPixels
from echolume.formats.dicom.pixels import (
    Pixels,
    colour_model,
    correction_notice,
    find_pixels,
    read_at,
    transfer_syntax,
)
from echolume.formats.dicom.plain import PlainPixels
from echolume.formats.streams import open_bounded

_MAY_BE_ULTRASOUND = ("US", "IVUS", "OT", "SC", "", None)  # Frame grabbers do not say what they copied.


def open_pixels(path: Path, header: Dataset, at: int, count: int) -> Pixels:
    """`at` is where the Pixel Data element starts. The header is corrected to agree with the pixels."""
    for keyword, usual in (
        ("SamplesPerPixel", 1),
        ("PlanarConfiguration", 0),
        ("PixelRepresentation", 0),
        ("BitsStored", header.BitsAllocated),
    ):
        if not header.get(keyword):
            setattr(header, keyword, usual)
    if header.SamplesPerPixel not in (1, 3):
        raise InputError(f"pixels of {header.SamplesPerPixel} samples are not supported")
    photometric = header.PhotometricInterpretation
    if header.SamplesPerPixel == 3 and not photometric.startswith(("RGB", "YBR", "MONOCHROME", "PALETTE")):
        raise InputError(f"the photometric interpretation {photometric!r} is not supported")
    pixels = _reader(path, header, at, count)
    check_frame_count(pixels.count)
    is_colour = (header.SamplesPerPixel, header.BitsAllocated, header.PixelRepresentation) == (3, 8, 0)
    if not is_colour or header.get("Modality") not in _MAY_BE_ULTRASOUND or isinstance(pixels, VideoPixels):
        return pixels
    if isinstance(pixels, PlainPixels):
        pixels.follow_layout()
    frame, photometric = pixels.decode(0)
    model = colour_model(photometric)
    return _OtherModel(pixels, model) if has_other_model(frame, model) else pixels


def _reader(path: Path, header: Dataset, at: int, count: int) -> Pixels:
    syntax = transfer_syntax(header)
    with open_bounded(path) as file:
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            return PlainPixels(path, header, count, file, at)
        element = find_pixels(read_at(file, at, 12), at)
        is_plain_syntax = syntax in uid.UncompressedTransferSyntaxes
        if read_at(file, element.start, 4) == ITEM and not (is_plain_syntax and element.length is not None):
            fragments, is_closed = list_fragments(file, element.start, path.stat().st_size)
            if syntax in uid.MPEGTransferSyntaxes and not starts_frame(fragments[0]):
                return VideoPixels(path, header, count, fragments)
            return CompressedPixels(path, header, count, fragments, is_closed=is_closed)
        if is_plain_syntax:
            return PlainPixels(path, header, count, file, at)
        if element.length is None:
            raise InputError("its compressed pixel data is damaged or cut short")
        pixels = PlainPixels(path, header, count, file, at)
        pixels.tell("that it is compressed", "plain values")
        return pixels


class _OtherModel(Pixels):
    """Frames that are RGB where they are said to be YBR, or the reverse."""

    def __init__(self, pixels: Pixels, stated: str) -> None:
        super().__init__(pixels.header, pixels.count)
        self._pixels = pixels
        self._stated = stated
        self._found = "YBR_FULL" if stated == "RGB" else "RGB"
        self.lossy = pixels.lossy
        self.notices = list(pixels.notices)
        found = colour_model(self._found)
        if (mistaken := correction_notice(found, stated)) in self.notices:  # The header was right after all.
            self.notices.remove(mistaken)
        else:
            self.notices.append(
                f"As {stated}, next to nothing in the picture is grey, so it was read as {found}."
            )

    def decode(self, index: int) -> tuple[np.ndarray, str]:
        frame, photometric = self._pixels.decode(index)
        return frame, self._found if colour_model(photometric) == self._stated else photometric
