"""What to search for, and what a search finds."""

import re
import unicodedata
from dataclasses import astuple, dataclass

from echolume.errors import InputError
from echolume.formats.identity import DicomIdentity
from echolume.pacs.dates import dicom_dates

MOST_STUDIES = 1000

_LONGEST = {"patient's name": 60, "patient ID": 64, "accession number": 16, "description": 62}


@dataclass(frozen=True, kw_only=True, repr=False)  # Without a repr, no traceback or log can quote it.
class Query:
    """The studies that match every field that is given. In text, * and ? are wildcards.

    Attributes
    ----------
    patient_name : the start of the family name, or of both names: "Smith, J" or "John Smith".
    date : the study's date or a range, as people write them: "25 March 2024", "2024-01..2024-03".
    description : a part of the study's description.
    """

    patient_name: str = ""
    patient_id: str = ""
    date: str = ""
    accession: str = ""
    modality: str = ""
    description: str = ""
    study_uid: str = ""

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) for value in astuple(self)):
            raise InputError("every field of a search must be text")
        self.requests()

    @property
    def matches_everything(self) -> bool:
        return not any(value.strip("*?^, ") for value in astuple(self))

    def requests(self) -> list[dict[str, str]]:
        """Return the DICOM keys of each request to make. Two names are tried in both orders."""
        texts = (self.patient_name, self.patient_id, self.accession, self.description)
        name, patient_id, accession, description = map(_checked, texts, _LONGEST)
        modality = self.modality.strip().upper()
        if not re.fullmatch(r"[A-Z0-9_]{0,16}", modality):
            raise InputError("the modality must be one code, such as US")
        if description and not _has_wildcard(description):
            description = f"*{description}*"
        keys = {
            "PatientID": patient_id,
            "StudyDate": dicom_dates(self.date) if self.date.strip() else "",
            "AccessionNumber": accession,
            "ModalitiesInStudy": modality,
            "StudyDescription": description,
            "StudyInstanceUID": checked_uid(self.study_uid) if self.study_uid.strip() else "",
        }
        return [{"PatientName": pattern, **keys} for pattern in _name_patterns(name)]


@dataclass(frozen=True, repr=False)
class Study:
    """A study on a server. `files` is its number of images and reports, if the server tells."""

    identity: DicomIdentity
    modalities: tuple[str, ...] = ()
    files: int | None = None

    @property
    def uid(self) -> str:
        return self.identity.study_uid

    @property
    def date_text(self) -> str:
        return str(self.identity.date or self.identity.study_date)


@dataclass(frozen=True)
class Found:
    """The studies, newest first. With `problems`, there may be others, or some may not match."""

    studies: list[Study]
    problems: list[str]

    @property
    def complete(self) -> bool:
        return not self.problems


def checked_uid(text: str) -> str:
    if not re.fullmatch(r"[0-9][0-9.]{0,63}", text.strip()):
        raise InputError("a study's UID is made of digits and dots, 64 at most")
    return text.strip()


def _checked(text: str, field: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    if len(text) > _LONGEST[field]:
        raise InputError(f"the {field} has more than {_LONGEST[field]} characters")
    if any(letter == "\\" or unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(f"the {field} holds a backslash or a character that is not text")
    return text


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def _name_patterns(name: str) -> list[str]:
    """DICOM stores "Family^Given"."""
    if not name or "^" in name or ("," not in name and _has_wildcard(name)):
        return [name]
    if "," in name:
        family, given = (part.strip().rstrip("*") for part in name.split(",", 1))
        return [f"{family}*^{'*'.join(given.split())}*" if given else f"{family}*"]
    words = name.split()
    patterns = ["*".join(words[start:] + words[:start]) + "*" for start in range(len(words))]
    return list(dict.fromkeys(patterns))
