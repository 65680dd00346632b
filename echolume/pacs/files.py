"""Checking that a DICOM file is whole, without reading its pixels."""

import contextlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import filereader, uid
from pydicom.tag import Tag

from echolume.errors import EcholumeError, InputError
from echolume.formats.dicom.header import read_header, read_meta, transfer_syntax
from echolume.formats.dicom.identity import text_of
from echolume.formats.file_errors import cause_of, check_length
from echolume.formats.streams import ends_early, open_bounded

_KEYWORDS = ("SOPClassUID", "SOPInstanceUID", "PatientIdentityRemoved", "BurnedInAnnotation")
_PIXEL_GROUP = 0x7FE0
_READ_SIZE = 1 << 14


@dataclass(frozen=True, repr=False)
class DicomFile:
    """What sending a file takes.

    Attributes
    ----------
    start : the offset of the data set.
    lacks_uid : only the meta information, which is not sent, has the instance's UID.
    deidentified, has_burned_in_text : what the header says.
    """

    path: Path
    class_uid: str
    instance_uid: str
    syntax: str
    start: int
    size: int
    lacks_uid: bool
    deidentified: bool
    has_burned_in_text: bool


def inspect_file(path: Path) -> DicomFile:
    """Raise `InputError` if the file is damaged, cut short, or lacks the UIDs by which DICOM stores it."""
    with unquoted_errors():
        return _inspect(path)


@contextlib.contextmanager
def unquoted_errors() -> Iterator[None]:
    """Replace a parser's errors, which may quote the patient's details."""
    try:
        yield
    except (EcholumeError, MemoryError):
        raise
    except Exception as error:
        is_systems = isinstance(error, OSError) and error.strerror
        raise InputError(cause_of(error) if is_systems else "it is damaged or cut short") from None


def _inspect(path: Path) -> DicomFile:
    header, _ = read_header(path, [Tag(keyword) for keyword in _KEYWORDS])
    class_uid, instance_uid, removed, burned_in = (text_of(header, keyword) for keyword in _KEYWORDS)
    lacks_uid = not instance_uid
    instance_uid = instance_uid or text_of(header.file_meta, "MediaStorageSOPInstanceUID")
    if not all(re.fullmatch(r"[ -\[\]-~]{1,64}", text) for text in (class_uid, instance_uid)):
        raise InputError(
            "it has no SOP Class UID or no SOP Instance UID, without which DICOM cannot store it"
        )
    syntax = transfer_syntax(header)
    if not re.fullmatch(r"[0-9.]{1,64}", syntax):
        raise InputError("it is damaged: its transfer syntax is not a UID")
    size = path.stat().st_size
    with open_bounded(path) as file:
        read_meta(file)
        start = file.tell()
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            _check_inflates(file)
        else:
            is_implicit = not re.fullmatch(rb"[A-Z]{2}", file.read(6)[4:])
            if syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):  # Some state the other.
                syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
            file.seek(start)
            has_pixels = _check_elements(file, size, is_implicit, syntax != uid.ExplicitVRBigEndian)
            if not has_pixels and "Image Storage" in uid.UID(class_uid).name:
                raise InputError("the file is cut short: it ends before its pixel data")
    return DicomFile(
        path, class_uid, instance_uid, syntax, start, size, lacks_uid, removed == "YES", burned_in == "YES"
    )


def _check_elements(file: BinaryIO, size: int, is_implicit: bool, is_little_endian: bool) -> bool:
    """Step over every element, and return whether there are pixels."""
    has_pixels = False
    end = file.tell()
    try:
        for element in filereader.data_element_generator(file, is_implicit, is_little_endian, defer_size=0):
            end = file.tell()
            check_length(size, end)
            has_pixels |= element.tag.group == _PIXEL_GROUP
    except EOFError:
        end = -1
    if end != size:
        raise InputError("the file is cut short: its last element is not whole")
    return has_pixels


def _check_inflates(file: BinaryIO) -> None:
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    while not stream.eof:
        if not (packed := file.read(_READ_SIZE)):
            raise ends_early()
        stream.decompress(packed)
