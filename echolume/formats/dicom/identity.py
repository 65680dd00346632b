"""Telling whether files are of one patient and one study, without keeping who that is."""

import hashlib
from pathlib import Path

from pydicom import Dataset
from pydicom.tag import Tag

from echolume.formats.dicom.header import read_header

_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate")
_STUDY = "StudyInstanceUID"
_STUDY_WITHOUT_UID = ("StudyID", "AccessionNumber", "StudyDate")


def study_key(header: Dataset) -> bytes:
    """The same only for files that agree on both. Anonymisers can give several patients one study's UID."""
    study = (_STUDY,) if _stored(header, _STUDY) else _STUDY_WITHOUT_UID
    return hashlib.sha256(b"\0".join(_stored(header, keyword) for keyword in (*_PATIENT, *study))).digest()


def read_study_key(path: Path) -> bytes:
    return study_key(read_header(path, [Tag(name) for name in (*_PATIENT, _STUDY, *_STUDY_WITHOUT_UID)])[0])


def _stored(header: Dataset, keyword: str) -> bytes:
    """Not converted, because pydicom would quote a malformed value in its log."""
    value = getattr(header.get_item(keyword, keep_deferred=True), "value", None) or b""
    return (value if isinstance(value, bytes) else str(value).encode()).strip(b"\0 ").rstrip(b"^=")
