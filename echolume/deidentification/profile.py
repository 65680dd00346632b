"""Applying PS3.15's basic profile to a header, with clean pixels and modified dates, and declaring it."""

import datetime
import re
from dataclasses import dataclass

from pydicom import DataElement, Dataset, config, uid

from echolume.deidentification.key import Key
from echolume.deidentification.origin import Origin
from echolume.deidentification.table import Action, action_for, edition
from echolume.formats.identity import DicomIdentity

_METHODS = {
    "113100": "Basic Application Confidentiality Profile",
    "113101": "Clean Pixel Data Option",
    "113107": "Retain Longitudinal Temporal Information Modified Dates Option",
}
# These classes require none of the elements that the table lets go if it can.
_PLAIN_CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
_STANDARD_UIDS = "1.2.840.10008."
_DUMMY_TEXT = "REMOVED"
_DUMMY_DATE = "19000101"
_DUMMIES = {
    "AS": "000Y",
    "DA": _DUMMY_DATE,
    "DT": _DUMMY_DATE,
    "PN": "REMOVED^",
    "OB": b"\0\0",
    "UN": b"\0\0",
}
_UNSET_CLOCKS = (datetime.date(1900, 1, 1), datetime.date(1970, 1, 1))
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_WORD = 3
_LONG_WORD = 6  # One so long is not part of another by chance.
_SITE = ("InstitutionName", "StationName")
_TYPED_CODES = ("BodyPartExamined", "ContentLabel")


@dataclass(frozen=True, repr=False)
class Profile:
    """De-identifies the header of one output.

    Attributes
    ----------
    identity : the source's. Its name and numbers are searched for even if the header has lost them.
    processing : how the pixels were filtered or cropped. It gives the output a series of its own.
    part : which frames are written, if not all. It gives the output an instance UID of its own.
    """

    key: Key
    origin: Origin
    identity: DicomIdentity | None = None
    processing: str = ""
    part: str = ""

    def apply(self, header: Dataset, *, is_derived: bool = False) -> Dataset:
        """Return a de-identified copy of a header whose elements are well formed.

        Only the copy of a source gets the UIDs by which other files refer to it; a derived image gets others.
        """
        result = self._copy(header, may_be_required=header.get("SOPClassUID") not in _PLAIN_CLASSES)
        _clean_labels(result, _telling_texts(header, self.identity or DicomIdentity()))
        origin = self.origin
        processing = [self.processing] if is_derived else []
        part = [self.part] if is_derived else []
        result.PatientName = result.PatientID = self.key.pseudonym(origin.patient)
        result.StudyInstanceUID = self.key.uid(origin.study)
        result.SeriesInstanceUID = self.key.uid(origin.series, *processing)
        result.SOPInstanceUID = self.key.uid(origin.instance, *processing, *part)
        if self.identity is None:  # Its date and time are those of saving, and would give the shift away.
            result.StudyDate = result.StudyTime = ""
        _declare(result)
        return result

    def _copy(self, source: Dataset, *, may_be_required: bool) -> Dataset:
        result = Dataset()
        for element in source:
            action = action_for(element.tag, element.VR, may_be_required=may_be_required)
            if action is not Action.REMOVE:
                value = self._value(element, action)
                result.add(DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE))
        return result

    def _value(self, element: DataElement, action: Action) -> object:
        if action is Action.EMPTY or element.is_empty:
            return None
        if action is Action.DUMMY:
            return _DUMMIES.get(element.VR, _DUMMY_TEXT)
        if element.VR == "SQ":
            return [self._copy(item, may_be_required=True) for item in element.value]
        if action is Action.KEEP:
            return element.value
        return list(map(self._new_uid if action is Action.NEW_UID else self._shifted, _texts(element)))

    def _new_uid(self, old: str) -> str:
        is_well_known = old.startswith(_STANDARD_UIDS) and uid.UID(old, config.IGNORE).keyword
        return old if is_well_known else self.key.uid(old)

    def _shifted(self, text: str) -> str:
        """Move a date, or a date and time. One that is only a year or a month stays as coarse."""
        stated = re.split("[+-]", text)[0]  # The time zone goes.
        digits = stated[:8]
        try:
            date = datetime.date.fromisoformat(digits + "0701"[max(len(digits) - 4, 0) :])
        except ValueError:
            return ""
        if date in _UNSET_CLOCKS or date.year < 1900:  # Moved, it would give the shift away.
            return _DUMMY_DATE
        date -= datetime.timedelta(self.key.shift_days(self.origin.patient))
        return f"{date:%Y%m%d}"[: len(digits)] + stated[8:]


def _texts(element: DataElement) -> list[str]:
    return list(map(str, element.value)) if element.VM > 1 else [str(element.value or "")]


def _telling_texts(header: Dataset, known: DicomIdentity) -> re.Pattern[str]:
    """Return a search for the names, numbers and dates of the patient, the staff and the site."""
    others = set[str]()
    for element in header.iterall():
        if element.VR == "PN":
            others.update(*map(_WORD.findall, _texts(element)))
        elif element.VR == "DA" or element.keyword in _SITE:
            others.update(_texts(element))
    # A station may be named after the scanner, and a patient's name may be part of its make, as Philip is.
    scanner = f"{header.get('Manufacturer')} {header.get('ManufacturerModelName')}".casefold()
    words = {word for word in others if word.casefold() not in scanner}
    words.update(_WORD.findall(known.patient_name), [known.patient_id, known.accession, known.birth_date])
    words.add(str(header.get("DeviceSerialNumber") or ""))
    patterns = []
    for word in words:
        if len(word) >= _LONG_WORD and word.casefold() not in scanner:
            patterns.append(re.escape(word))
        elif len(word) >= _SHORTEST_WORD or not word.isascii():
            patterns.append(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])")
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _clean_labels(header: Dataset, telling: re.Pattern[str]) -> None:
    """Replace the short texts that the table keeps, where something telling was typed into them."""
    for element in header.iterall():
        is_label = element.VR in ("LO", "SH") or element.keyword in _TYPED_CODES
        if is_label and any(map(telling.search, _texts(element))):
            element.value = [_DUMMY_TEXT if telling.search(text) else text for text in _texts(element)]


def _declare(header: Dataset) -> None:
    header.PatientIdentityRemoved = "YES"
    header.DeidentificationMethod = [
        f"Echolume: basic profile of DICOM PS3.15 {edition()}",
        "Dates moved by one shift for each patient",
        "Burned-in text blanked automatically",
    ]
    header.DeidentificationMethodCodeSequence = []
    for value, meaning in _METHODS.items():
        code = Dataset()
        code.CodeValue = value
        code.CodingSchemeDesignator = "DCM"
        code.CodeMeaning = meaning
        header.DeidentificationMethodCodeSequence.append(code)
    header.LongitudinalTemporalInformationModified = "MODIFIED"
    header.BurnedInAnnotation = "NO"
