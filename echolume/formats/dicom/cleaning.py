"""Copying a source's header without its malformed elements.

A notice names an element and never its value. For the same reason, text is checked before pydicom converts
it: pydicom would quote a bad value in a warning and in its log.
"""

import re
from collections.abc import Callable
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, decode_bytes, python_encoding
from pydicom.datadict import dictionary_description, dictionary_has_tag, dictionary_VM, dictionary_VR
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import STR_VR, TEXT_VR_DELIMS, validate_value

_CHARACTER_SET, _STUDY, _REGIONS, _LOSSY = map(
    Tag, ("SpecificCharacterSet", "StudyInstanceUID", "SequenceOfUltrasoundRegions", "LossyImageCompression")
)
_ONE_TEXT = ("LT", "ST", "UT", "UR")  # In these, a backslash separates no values.
# Control codes, and the mark that pydicom puts for bytes that it cannot decode.
_NOT_TEXT = re.compile(r"[\x00-\x1a\x1c-\x1f\x7f-\x9f\ufffd]")
_NUMBERS = {"US", "SS", "UL", "SL", "FL", "FD"}
_OLD_SEPARATORS = {"DA": ".", "TM": ":"}  # Dates and times as they were written before 1993.
_CHOICES = {
    Tag("PatientSex"): ("M", "F", "O"),
    Tag("Laterality"): ("L", "R"),
    Tag("BurnedInAnnotation"): ("YES", "NO"),
    _LOSSY: ("00", "01"),
}
_REGION_NEEDS = (
    "RegionLocationMinX0",
    "RegionLocationMinY0",
    "RegionLocationMaxX1",
    "RegionLocationMaxY1",
    "PhysicalUnitsXDirection",
    "PhysicalUnitsYDirection",
    "PhysicalDeltaX",
    "PhysicalDeltaY",
)


def _letters(term: str) -> str:
    return re.sub("[^A-Z0-9]", "", term.upper())


# Scanners misspell these, as in "ISO-IR 144". Taken for Latin-1, the patient's name would be another.
_CHARACTER_SETS = {_letters(term): term for term in python_encoding} | {"UTF8": "ISO_IR 192"}


def cleaned(source: Dataset, is_wanted: Callable[[BaseTag], bool]) -> tuple[Dataset, list[str]]:
    """The wanted public elements that are well formed, and a notice on the others."""
    names = source.get(_CHARACTER_SET)
    terms = [] if names is None else [names.value] if names.VM < 2 else list(names.value)
    terms = [_CHARACTER_SETS.get(_letters(str(term))) for term in terms]
    known = None not in terms
    cleaner = _Cleaner(convert_encodings(terms if known and terms else None))
    header = cleaner.copy(source, lambda tag: tag != _CHARACTER_SET and is_wanted(tag))
    # Latin-1 is how text is read when the file names no character set.
    header.SpecificCharacterSet = terms if known and any(terms) else "ISO_IR 100"
    dropped = ", ".join(map(_name, sorted(cleaner.dropped | (set() if known else {_CHARACTER_SET}))))
    return header, [f"Left out as malformed: {dropped}."] if dropped else []


def _name(tag: BaseTag) -> str:
    return f"{dictionary_description(tag)} {tag}" if dictionary_has_tag(tag) else str(tag)


class _Cleaner:
    def __init__(self, encodings: list[str]) -> None:
        self._encodings = encodings
        self.dropped: set[BaseTag] = set()

    def copy(self, source: Dataset, is_wanted: Callable[[BaseTag], bool] = lambda _: True) -> Dataset:
        result = Dataset()
        for tag in sorted(source.keys()):
            if tag.is_private or tag.element == 0 or not is_wanted(tag):  # Element 0 is a group's length.
                continue
            try:
                result.add(self._checked(source, tag))
            except Exception:  # pydicom converts an element on first use, and fails in many ways.
                self.dropped.add(tag)
        return result

    def _checked(self, source: Dataset, tag: BaseTag) -> DataElement:
        raw: Any = source.get_item(tag, keep_deferred=True)
        stated = None if raw.VR == "UN" else raw.VR
        allowed = [stated] if stated and not _is_standard(tag) else dictionary_VR(tag).split(" or ")
        if allowed[0] in STR_VR and stated in (None, *STR_VR) and raw.is_raw:
            values = self._text_values(tag, allowed[0], raw.value or b"")
            element = DataElement(tag, allowed[0], values, validation_mode=config.IGNORE)
        else:
            element = source[tag]
        if (
            element.VR not in allowed and {element.VR, allowed[0]} <= _NUMBERS
        ):  # The number may still be good.
            element = DataElement(tag, allowed[0], element.value, validation_mode=config.RAISE)
        if element.VR not in allowed or not _has_right_count(element):
            raise ValueError
        if element.VR == "SQ":
            return DataElement(tag, "SQ", self._items(element))
        if element.VR in ("OW", "OL", "OF", "OD", "OV") and source.original_encoding[1] is False:
            raise ValueError  # Its bytes are big endian.
        return element

    def _items(self, sequence: DataElement) -> list[Dataset]:
        items = [self.copy(item) for item in sequence.value]
        if sequence.tag == _REGIONS:  # One bad region does not cost the others their calibration.
            whole = [item for item in items if all(item.get(need) is not None for need in _REGION_NEEDS)]
            if len(whole) < len(items):
                self.dropped.add(_REGIONS)
            return whole
        for item, original in zip(items, sequence.value, strict=True):
            if (original.keys() - item.keys()) & self.dropped:  # The item may be meaningless without it.
                raise ValueError
        return items

    def _text_values(self, tag: BaseTag, vr: str, stored: bytes) -> Any:
        text = decode_bytes(stored, self._encodings, TEXT_VR_DELIMS).rstrip("\0 ")
        if tag == _STUDY and re.fullmatch(r"[!-\[\]-~]{1,64}", text):
            return text  # However ill formed, it is what ties the result to its study.
        if _NOT_TEXT.search(re.sub(r"[\n\f\r]", "", text) if vr in _ONE_TEXT else text):
            raise ValueError
        values = [text] if vr in _ONE_TEXT else [value.strip() for value in text.split("\\")]
        if vr in _OLD_SEPARATORS:
            values = [value.replace(_OLD_SEPARATORS[vr], "") for value in values]
        if tag == _LOSSY:
            values = [value and value.zfill(2) for value in values]
        if vr == "DS":  # A number that is merely too long, or has a decimal comma, is still the number.
            values = [_decimal(value) for value in values]
        for value in filter(None, values):
            validate_value(vr, value, config.RAISE)
            is_range = vr in _OLD_SEPARATORS and "-" in value  # Only a query may hold one.
            if is_range or value not in _CHOICES.get(tag, [value]) or (vr == "PN" and _too_many_parts(value)):
                raise ValueError
        return values if len(values) > 1 else values[0]


def _decimal(text: str) -> str:
    text = text.replace(",", ".")
    return text if len(text) <= 16 else f"{float(text):.9g}"


def _too_many_parts(name: str) -> bool:
    return any(spelling.count("^") > 4 for spelling in name.split("="))


def _is_standard(tag: BaseTag) -> bool:
    try:
        return bool(dictionary_VR(tag))
    except KeyError:
        return False


def _has_right_count(element: DataElement) -> bool:
    """Against a multiplicity such as "1", "1-3", "2-n" or "2-2n"."""
    if element.is_empty or element.VR == "SQ" or not _is_standard(element.tag):
        return True
    least, _, most = dictionary_VM(element.tag).partition("-")
    if most.endswith("n"):
        return int(least) <= element.VM and element.VM % int(most[:-1] or 1) == 0
    return int(least) <= element.VM <= int(most or least)
