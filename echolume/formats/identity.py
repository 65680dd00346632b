"""Whose a DICOM object is, and its place in a study."""

import datetime
import re
from dataclasses import dataclass

_TIME = re.compile(r"([01]\d|2[0-3]):?([0-5]\d):?([0-5]\d)?")


@dataclass(frozen=True, kw_only=True, repr=False)  # Without a repr, no traceback or log can quote it.
class DicomIdentity:
    """Each field is the element's text as it is stored, or "" if the element is absent."""

    patient_name: str = ""
    patient_id: str = ""
    patient_id_issuer: str = ""
    birth_date: str = ""
    sex: str = ""
    study_uid: str = ""
    study_date: str = ""
    study_time: str = ""
    study_id: str = ""
    accession: str = ""
    study_description: str = ""
    series_uid: str = ""
    series_number: str = ""
    series_description: str = ""
    modality: str = ""
    class_uid: str = ""
    instance_uid: str = ""
    instance_number: str = ""

    @property
    def display_name(self) -> str:
        """The patient's name as "Family, Given Middle"."""
        spelling = next((group for group in self.patient_name.split("=") if group.strip("^ ")), "")
        family, *others = (part.strip() for part in spelling.split("^"))
        return ", ".join(filter(None, [family, " ".join(filter(None, others[:2]))]))

    @property
    def date(self) -> datetime.date | None:
        """The study's date, if it is a valid one."""
        return parse_date(self.study_date)

    @property
    def display_time(self) -> str:
        """The study's date and time as "2024-03-25 14:05", as far as they are valid."""
        return f"{self.date} {clock_text(self.study_time)[:5]}".strip() if self.date else ""


def clock_text(time: str) -> str:
    """Return DICOM's HHMMSS as HH:MM:SS, or "" if it is not valid. Older scanners put colons in it."""
    parts = _TIME.match(time)
    return ":".join(filter(None, parts.groups())) if parts else ""


def parse_date(text: str) -> datetime.date | None:
    """Parse DICOM's YYYYMMDD. Older scanners put dots, dashes or slashes between the parts."""
    digits = "".join(character for character in text if character not in ".-/ ")
    try:
        return datetime.date.fromisoformat(digits) if digits.isdecimal() else None
    except ValueError:
        return None
