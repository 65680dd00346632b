"""What becomes of each element: PS3.15's table E.1-1, and stricter rules for what it does not list."""

import enum
import functools
import importlib
import pkgutil

from pydicom.datadict import dictionary_has_tag, keyword_for_tag
from pydicom.tag import BaseTag, Tag

from echolume.formats.dicom.copied_elements import names_a_kind

_TABLES = "dicomanonymizer.dicom_anonymization_databases"
_PREFIX = "dicomfields_"
# The table's lists, by its codes: X removes, Z empties, D puts a dummy, and U replaces a UID.
_CODES = ("X", "Z", "D", "U", "Z_D", "X_Z", "X_D", "X_Z_D", "X_Z_U_STAR")


class Action(enum.Enum):
    KEEP = enum.auto()
    REMOVE = enum.auto()
    EMPTY = enum.auto()
    DUMMY = enum.auto()
    NEW_UID = enum.auto()
    SHIFT = enum.auto()


def _tags(keywords: str) -> set[BaseTag]:
    return set(map(Tag, keywords.split()))


# Patient, study request, visit, media, signature and results groups. No image needs what they hold.
_PERSONAL_GROUPS = {0x0010, 0x0032, 0x0038, 0x0088, 0x0400, 0x4008}
_ALSO_REMOVED = _tags(
    """IssuerOfAccessionNumberSequence OrderPlacerIdentifierSequence OrderFillerIdentifierSequence
    PrivateDataElementCharacteristicsSequence CodingSchemeIdentificationSequence WaveformSequence
    RequestingServiceCodeSequence ReferencedRequestSequence ConsentForClinicalTrialUseSequence
    DeidentificationMethod DeidentificationMethodCodeSequence TransducerData DocumentTitle
    ContentDescription AlternateContentDescriptionSequence PatientSexNeutered TimeSource
    NTPSourceAddress"""
)
# Dates that are known to all. Moved, they would give the shift away.
_PUBLIC_DATES = _tags("ContextGroupVersion ContextGroupLocalVersion")
_BIRTH_DATE = Tag("PatientBirthDate")
_ACQUISITION_CONTEXT = Tag("AcquisitionContextSequence")
_FREE_TEXT = ("LT", "ST", "UT", "UC", "UR", "AE")
_CODE_VALUES = _tags("LongCodeValue URNCodeValue")
_OPAQUE = ("OB", "OW", "UN")
_PIXEL_GROUP = 0x0028  # Its binary values are palettes and other tables.


@functools.cache
def edition() -> str:
    """Return the newest edition of the standard that dicom-anonymizer has a table of, such as "2026c"."""
    names = (module.name for module in pkgutil.iter_modules(importlib.import_module(_TABLES).__path__))
    return max(name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX))


@functools.cache
def _codes() -> dict[BaseTag, str]:
    table = importlib.import_module(f"{_TABLES}.{_PREFIX}{edition()}")
    # Its longer entries are ranges, for curves and overlays. Those groups are removed whole.
    return {
        Tag(entry): code for code in _CODES for entry in getattr(table, f"{code}_TAGS") if len(entry) == 2
    }


def is_removed(tag: BaseTag) -> bool:
    """Whether the tag alone shows that an element goes. An unknown one may hold anything."""
    if tag.is_private or not dictionary_has_tag(tag) or tag in _ALSO_REMOVED:
        return True
    if tag.group < 0x0008 or tag.group >> 8 in (0x50, 0x60):
        return True
    code = _codes().get(tag)
    return code == "X" or (code is None and tag.group in _PERSONAL_GROUPS)


def action_for(tag: BaseTag, vr: str, *, may_be_required: bool) -> Action:
    """Return an element's action. Where the table gives a choice, one that `may_be_required` stays."""
    if is_removed(tag):
        return Action.REMOVE
    code = _codes().get(tag, "")
    if tag == _BIRTH_DATE:
        return Action.EMPTY
    if tag in _PUBLIC_DATES:
        return Action.DUMMY
    if vr in ("DA", "DT"):  # The option of modified dates overrides the table.
        return Action.SHIFT
    if vr == "TM" or code == "X_Z_U_STAR":
        return Action.KEEP
    if vr == "UI":
        return Action.KEEP if not code and names_a_kind(tag) else Action.NEW_UID
    if not code:
        return _unlisted_action(tag, vr)
    if vr == "SQ":  # A sequence has no dummy, and few may be empty.
        return (
            Action.EMPTY
            if code == "Z" or (tag == _ACQUISITION_CONTEXT and may_be_required)
            else Action.REMOVE
        )
    if code.startswith("X") and not may_be_required:
        return Action.REMOVE
    return Action.DUMMY if code.endswith("D") else Action.EMPTY


def _unlisted_action(tag: BaseTag, vr: str) -> Action:
    if vr == "PN":
        return Action.EMPTY
    if vr in _FREE_TEXT and tag not in _CODE_VALUES:
        return Action.DUMMY if keyword_for_tag(tag) == "TextValue" else Action.REMOVE
    return Action.REMOVE if vr in _OPAQUE and tag.group != _PIXEL_GROUP else Action.KEEP
