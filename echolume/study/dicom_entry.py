"""Describing a DICOM file by a few of its elements. The pixel data is measured, and not read."""

import functools
import os
import struct
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from echolume.errors import InputError
from echolume.formats.dicom.compressed import ITEM
from echolume.formats.dicom.header import read_elements
from echolume.formats.dicom.identity import KEYWORDS, text_of
from echolume.formats.dicom.pixels import END_OF_ITEMS, find_pixels
from echolume.formats.dicom.reader import open_pixels, read_image_header
from echolume.formats.file_errors import check_length, errors_prefixed
from echolume.formats.identity import DicomIdentity
from echolume.formats.reports import is_report
from echolume.formats.streams import open_bounded, read_at
from echolume.study.entry import IndexEntry, Kind, damaged

_SIZES = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated")
_OTHERS = (
    "FileSetConsistencyFlag",
    "SpecificCharacterSet",
    "NumberOfFrames",
    "PhotometricInterpretation",
    "ImagePositionPatient",
    "FrameTime",
    "ContentTime",
    "AcquisitionTime",
)
_TAGS = frozenset(int(Tag(keyword)) for keyword in (*KEYWORDS.values(), *_SIZES, *_OTHERS))
_REPORT_CLASSES = "1.2.840.10008.5.1.4.1.1.88."
_ULTRASOUND = ("US", "IVUS")
_TOMOGRAPHY = ("CT", "MR", "PT", "NM", "RTDOSE")
_PIXEL_GROUP = (b"\xe0\x7f", b"\x7f\xe0")


def dicom_entry(path: Path) -> IndexEntry | None:
    """Return None if the file only starts like DICOM without a preamble. Raise if nothing is legible."""
    with open_bounded(path) as file:
        header, end = read_elements(file, _TAGS)
        identity = DicomIdentity(**{name: _shared(text_of(header, key)) for name, key in KEYWORDS.items()})
        if not (identity.class_uid or "Rows" in header or read_at(file, 128, 4) == b"DICM"):
            return None
        try:
            with errors_prefixed(""):
                return _checked_entry(path, file, header, end, identity)
        except InputError as error:
            # These elements come after the patient's and the study's, which are then known to be whole.
            is_legible = identity.series_uid or "Rows" in header
            return damaged(path, str(error).removeprefix(": "), identity if is_legible else None)


@functools.lru_cache(4096)
def _shared(text: str) -> str:
    """Return one copy of a text that many files repeat, to keep a long list small."""
    return text


def _checked_entry(
    path: Path, file: BinaryIO, header: Dataset, end: int | None, identity: DicomIdentity
) -> IndexEntry:
    size = os.fstat(file.fileno()).st_size
    time = text_of(header, "ContentTime") or text_of(header, "AcquisitionTime")
    has_pixels = "Rows" in header if end is None else read_at(file, end, 2) in _PIXEL_GROUP
    is_renamed_dicomdir = "FileSetConsistencyFlag" in header
    if not has_pixels and (is_renamed_dicomdir or not _is_image_class(identity.class_uid)):
        check_length(size, end or 0)
        return IndexEntry(path, _kind_without_pixels(path, identity), identity, time=time)
    rows, columns, samples, bits = (_count(header, keyword) for keyword in _SIZES)
    stated = text_of(header, "NumberOfFrames") or "1"
    frames = int(stated) if stated.isdecimal() else 0
    photometric = text_of(header, "PhotometricInterpretation")
    values = 2 if photometric.endswith("_422") else samples or 1
    needed = frames * rows * columns * values * bits // 8
    if not (has_pixels and needed and photometric and (end is None or _is_whole(file, end, size, needed))):
        # The reader corrects some headers, and words the cause for the others.
        pixels = open_pixels(path, *read_image_header(path))
        pixels.close()
        frames = pixels.count
        rows = pixels.header.Rows
        columns = pixels.header.Columns
    kind = _kind_of_image(header, identity, frames)
    return IndexEntry(path, kind, identity, frames, rows, columns, time)


def _count(header: Dataset, keyword: str) -> int:
    """Return a 16-bit number, or 0. pydicom's conversion would take as long as reading the header."""
    element = header.get_item(keyword, keep_deferred=True)
    if not isinstance(element, RawDataElement) or not element.value or len(element.value) != 2:
        return 0
    return int.from_bytes(element.value, "little" if element.is_little_endian else "big")


def _is_image_class(class_uid: str) -> bool:
    """An object of no class at all counts too, so that it is reported as damaged."""
    return not class_uid or "Image Storage" in uid.UID_dictionary.get(class_uid, ("",))[0]


def _kind_without_pixels(path: Path, identity: DicomIdentity) -> Kind:
    if not identity.class_uid.startswith(_REPORT_CLASSES):
        return Kind.OTHER
    return Kind.MEASUREMENTS if is_report(path) else Kind.REPORT


def _kind_of_image(header: Dataset, identity: DicomIdentity, frames: int) -> Kind:
    modality = identity.modality.upper()
    if frames <= 1:
        is_slice = modality not in _ULTRASOUND and text_of(header, "ImagePositionPatient")
        return Kind.SLICE if is_slice else Kind.STILL
    is_stack = modality in _TOMOGRAPHY and "FrameTime" not in header
    return Kind.VOLUME if is_stack or identity.class_uid == uid.EnhancedUSVolumeStorage else Kind.CINE


def _is_whole(file: BinaryIO, at: int, size: int, needed: int) -> bool:
    """Whether the Pixel Data element `at` this offset lies within the file, and is long enough."""
    element = find_pixels(read_at(file, at, 12), at)
    if element.length is not None:
        return needed <= element.length <= size - element.start
    if read_at(file, size - 8, 4) == END_OF_ITEMS:
        return True
    position = element.start
    while position + 8 <= size:  # Other elements may follow the pixels.
        tag, length = struct.unpack("<4sI", read_at(file, position, 8))
        if tag != ITEM:
            return tag == END_OF_ITEMS
        position += 8 + length
    return False
