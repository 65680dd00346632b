"""Reading the elements that name the patient and the study."""

import functools

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.valuerep import TEXT_VR_DELIMS

from echolume.formats.identity import DicomIdentity

KEYWORDS = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "patient_id_issuer": "IssuerOfPatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_uid": "StudyInstanceUID",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "study_id": "StudyID",
    "accession": "AccessionNumber",
    "study_description": "StudyDescription",
    "series_uid": "SeriesInstanceUID",
    "series_number": "SeriesNumber",
    "series_description": "SeriesDescription",
    "modality": "Modality",
    "class_uid": "SOPClassUID",
    "instance_uid": "SOPInstanceUID",
    "instance_number": "InstanceNumber",
}
_MOST_BYTES = 1024  # The standard allows 194 characters at most.
_tag_of = functools.cache(Tag)


def identity_of(header: Dataset) -> DicomIdentity:
    return DicomIdentity(**{name: text_of(header, keyword) for name, keyword in KEYWORDS.items()})


def header_of(who: DicomIdentity) -> Dataset:
    """Return an identity's elements, unchecked as a file's are. Pass them through `cleaned`."""
    header = Dataset()
    header.SpecificCharacterSet = "ISO_IR 192"
    for name, keyword in KEYWORDS.items():
        if value := getattr(who, name).encode(errors="replace"):
            header[keyword] = RawDataElement(Tag(keyword), None, len(value), value, 0, True, True)
    return header


def text_of(header: Dataset, keyword: str) -> str:
    """Return an element's text. It is decoded here, because pydicom would log a malformed value."""
    value = getattr(header.get_item(_tag_of(keyword), keep_deferred=True), "value", None)
    if isinstance(value, bytes) and value.isascii() and b"\x1b" not in value:
        value = value.decode()
    elif isinstance(value, bytes):
        value = decode_bytes(value[:_MOST_BYTES], _encodings(header), TEXT_VR_DELIMS | set(b"^="))
    return "" if value is None else str(value)[:_MOST_BYTES].strip("\0 ")


def _encodings(header: Dataset) -> list[str]:
    try:
        return convert_encodings(header.get("SpecificCharacterSet"))
    except Exception:  # pydicom converts an element on first use, and fails in many ways.
        return convert_encodings(None)
