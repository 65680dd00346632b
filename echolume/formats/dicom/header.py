"""Parsing a DICOM file up to its pixels. pydicom would trust any length, and inflate any stream whole."""

import hashlib
import io
import zlib
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom import Dataset, filereader, uid
from pydicom.tag import BaseTag, Tag

from echolume.errors import InputError
from echolume.formats.dicom.skimming import PIXEL_TAGS, skim
from echolume.formats.streams import open_bounded, read_at

_PREAMBLE = 128
_TRANSFER_SYNTAX = 0x0002_0010
_LAST_META_TAG = 0x0002_FFFF
_MAX_DEFLATED_HEADER = 32 << 20
_USUAL_DEFLATED_HEADER = 1 << 20
_LIKELY_RATIO = 100
_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate")
_STUDY = "StudyInstanceUID"
_STUDY_WITHOUT_UID = ("StudyID", "AccessionNumber", "StudyDate")


def read_header(path: Path, tags: list[BaseTag] | None = None) -> tuple[Dataset, int]:
    """Return the data set, or only these tags, and its pixels' offset in the file or the inflated data."""
    with open_bounded(path) as file:
        meta = read_meta(file)
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            return _inflated_header(file, meta, tags)
        file.seek(0)
        return pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=tags), file.tell()  # type: ignore[arg-type]


def read_elements(file: BinaryIO, tags: frozenset[int]) -> tuple[Dataset, int | None]:
    """Return only these elements, and the offset at which `skim` stopped; None for a deflated file."""
    has_preamble = read_at(file, _PREAMBLE, 4) == b"DICM"
    start = _PREAMBLE + 4 if has_preamble else 0
    meta, start = skim(file, start, (_TRANSFER_SYNTAX,), last_tag=_LAST_META_TAG)
    stated = _stored(meta, "TransferSyntaxUID").decode("latin-1")
    if stated == uid.DeflatedExplicitVRLittleEndian:
        file.seek(start)
        return _inflated_header(file, meta, list(map(BaseTag, tags)))[0], None
    is_big_endian = stated == uid.ExplicitVRBigEndian if stated else read_at(file, start, 2) == b"\x00\x08"
    return skim(file, start, tags, little_endian=not is_big_endian)


def read_meta(file: BinaryIO) -> Dataset:
    """Read the file's meta information, and leave the file at the start of the data set."""
    filereader.read_preamble(file, force=True)
    return filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)


def _inflated_header(file: BinaryIO, meta: Dataset, tags: list[BaseTag] | None) -> tuple[Dataset, int]:
    packed = file.read(_MAX_DEFLATED_HEADER)
    limit = min(_MAX_DEFLATED_HEADER, _USUAL_DEFLATED_HEADER + _LIKELY_RATIO * len(packed))
    start = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, limit))
    header = filereader.read_dataset(
        start,
        False,
        True,
        stop_when=lambda tag, *_: tag in PIXEL_TAGS,
        specific_tags=tags,  # type: ignore[arg-type]
    )
    if start.tell() >= limit:
        raise InputError(
            f"its header unpacks to more than {limit >> 20} MiB, which is the limit for its size"
        )
    header.file_meta = pydicom.FileMetaDataset(meta)
    return header, start.tell()


def transfer_syntax(header: Dataset) -> uid.UID:
    if syntax := header.file_meta.get("TransferSyntaxUID"):
        return syntax
    implicit, little_endian = header.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def study_key(header: Dataset) -> bytes:
    """Return a hash of the patient and the study. Anonymisers can give several patients one study's UID."""
    study = (_STUDY,) if _stored(header, _STUDY) else _STUDY_WITHOUT_UID
    return hashlib.sha256(b"\0".join(_stored(header, keyword) for keyword in (*_PATIENT, *study))).digest()


def read_study_key(path: Path) -> bytes:
    return study_key(read_header(path, [Tag(name) for name in (*_PATIENT, _STUDY, *_STUDY_WITHOUT_UID)])[0])


def _stored(header: Dataset, keyword: str) -> bytes:
    """Return an element's bytes, unconverted, because pydicom would quote a malformed value in its log."""
    value = getattr(header.get_item(keyword, keep_deferred=True), "value", None) or b""
    return (value if isinstance(value, bytes) else str(value).encode()).strip(b"\0 ").rstrip(b"^=")
