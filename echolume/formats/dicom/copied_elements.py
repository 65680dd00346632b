"""Copying to a derived image those of a source's elements that still hold and are well formed.

A notice names an element and never its value. For the same reason, text is checked before pydicom converts
it: pydicom would quote a bad value in a warning and in its log.
"""

import re
from collections.abc import Callable
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, decode_bytes, python_encoding
from pydicom.datadict import (
    dictionary_description,
    dictionary_has_tag,
    dictionary_VM,
    dictionary_VR,
    keyword_for_tag,
)
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import STR_VR, TEXT_VR_DELIMS, validate_value

from echolume.formats.clip_output import Excerpt
from echolume.formats.dicom.colour import is_shifted
from echolume.formats.dicom.elements import CORNERS
from echolume.formats.dicom.header import read_header
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.signatures import recognise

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
    *CORNERS,
    "PhysicalUnitsXDirection",
    "PhysicalUnitsYDirection",
    "PhysicalDeltaX",
    "PhysicalDeltaY",
)
_SHUTTERS = range(0x0018_1600, 0x0018_1625)
_OVERLAYS = range(0x5000_0000, 0x5200_0000), range(0x6000_0000, 0x6100_0000)  # The first are curves.
DATA_SET = range(0x0008_0000, 0x7FE0_0000)


def _letters(term: str) -> str:
    return re.sub("[^A-Z0-9]", "", term.upper())


# Scanners misspell these, as in "ISO-IR 144". Taken for Latin-1, the patient's name would be another.
_CHARACTER_SETS = {_letters(term): term for term in python_encoding} | {"UTF8": "ISO_IR 192"}


def names_a_kind(tag: BaseTag) -> bool:
    """Whether a UID element names a class, a syntax or a list of codes, rather than an object."""
    return keyword_for_tag(tag).endswith(("ClassUID", "SyntaxUID", "ContextUID", "ResourceUID", "SchemeUID"))


def cleaned(
    source: Dataset, is_wanted: Callable[[BaseTag], bool], *, any_uids: bool = False
) -> tuple[Dataset, list[str]]:
    """Return the wanted public elements that are well formed, and a notice on the others.

    `any_uids` keeps objects' UIDs that are ill formed, for a caller that replaces them.
    """
    terms = []
    if (names := source.get(_CHARACTER_SET)) is not None:
        terms = [names.value] if names.VM < 2 else list(names.value)
    terms = [_CHARACTER_SETS.get(_letters(str(term))) for term in terms]
    known = None not in terms
    cleaner = _Cleaner(convert_encodings(terms if known and terms else None), any_uids)
    header = cleaner.copy(source, lambda tag: tag != _CHARACTER_SET and is_wanted(tag))
    # Latin-1 is how text is read when the file names no character set.
    header.SpecificCharacterSet = terms if known and any(terms) else "ISO_IR 100"
    dropped = ", ".join(map(_name, sorted(cleaner.dropped | (set() if known else {_CHARACTER_SET}))))
    return header, [f"Left out as malformed: {dropped}."] if dropped else []


def _name(tag: BaseTag) -> str:
    return f"{dictionary_description(tag)} {tag}" if dictionary_has_tag(tag) else str(tag)


class _Cleaner:
    def __init__(self, encodings: list[str], any_uids: bool) -> None:
        self._encodings = encodings
        self._any_uids = any_uids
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
        # A number of the wrong type may still be good.
        if element.VR not in allowed and {element.VR, allowed[0]} <= _NUMBERS:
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
        if sequence.tag == _REGIONS:  # One bad region must not lose the others' calibration.
            whole = [item for item in items if all(item.get(need) is not None for need in _REGION_NEEDS)]
            if len(whole) < len(items):
                self.dropped.add(_REGIONS)
            return whole
        for item, original in zip(items, sequence.value, strict=True):
            if (original.keys() - item.keys()) & self.dropped:  # The item may be meaningless without it.
                raise ValueError
        return items

    def _text_values(self, tag: BaseTag, vr: str, stored: bytes) -> str | list[str]:
        text = decode_bytes(stored, self._encodings, TEXT_VR_DELIMS).rstrip("\0 ")
        is_link = tag == _STUDY or (self._any_uids and vr == "UI" and not names_a_kind(tag))
        if is_link and re.fullmatch(r"[!-\[\]-~]{1,64}", text):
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
    """Whether the number of values fits the tag's multiplicity, such as "1", "1-3", "2-n" or "2-2n"."""
    if element.is_empty or element.VR == "SQ" or not _is_standard(element.tag):
        return True
    least, _, most = dictionary_VM(element.tag).partition("-")
    if most.endswith("n"):
        return int(least) <= element.VM and element.VM % int(most[:-1] or 1) == 0
    return int(least) <= element.VM <= int(most or least)


def _tags(keywords: str) -> set[BaseTag]:
    return set(map(Tag, keywords.split()))


# These describe the old object, its series or its stored pixels.
_STALE = _tags(
    """InstanceCreationDate InstanceCreationTime InstanceCreatorUID InstanceCoercionDateTime LengthToEnd
    SeriesDate SeriesTime ReferencedPerformedProcedureStepSequence RelatedGeneralSOPClassUID
    OriginalSpecializedSOPClassUID SOPInstanceStatus SOPAuthorizationDateTime SOPAuthorizationComment
    DerivationDescription DerivationCodeSequence SourceImageSequence SourceInstanceSequence IconImageSequence
    ReferencedSeriesSequence StudiesContainingOtherReferencedInstancesSequence MACParametersSequence
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence DimensionOrganizationSequence
    DimensionIndexSequence DimensionOrganizationType ConcatenationUID InConcatenationNumber
    InConcatenationTotalNumber ConcatenationFrameOffsetNumber SOPInstanceUIDOfConcatenationSource
    FrameExtractionSequence PresentationLUTShape PresentationLUTSequence"""
)
# Group 0028 is about the stored pixels, so of that group only what is named is kept.
_PICTURE = _tags(
    """PixelSpacing PixelSpacingCalibrationType PixelSpacingCalibrationDescription PixelAspectRatio
    UltrasoundColorDataPresent QualityControlImage BurnedInAnnotation RecognizableVisualFeatures
    LongitudinalTemporalInformationModified LossyImageCompression LossyImageCompressionRatio
    LossyImageCompressionMethod"""
)
# These hold while grey values keep their meaning. Each pair is of use only if it is complete.
_GREY_SCALES = [_tags("WindowCenter WindowWidth"), _tags("RescaleIntercept RescaleSlope")]
_GREY = set().union(*_GREY_SCALES, _tags("RescaleType VOILUTFunction VOILUTSequence"))
_TIMING = _tags(
    """FrameTime FrameTimeVector CineRate RecommendedDisplayFrameRate FrameDelay ImageTriggerDelay StartTrim
    StopTrim EffectiveDuration ActualFrameDuration PreferredPlaybackSequencing RWaveTimeVector"""
)
# Other elements call for these, and an empty one will do.
_KEPT_EVEN_IF_EMPTY = _tags(
    """Laterality NumberOfStages NumberOfViewsInStage PositionReferenceIndicator ContrastBolusAgent
    PatientBreedDescription PatientSexNeutered ResponsiblePerson ResponsibleOrganization
    ClinicalTrialProtocolName ClinicalTrialSiteID ClinicalTrialSiteName ClinicalTrialTimePointID"""
)
# The first cannot stay once all of the second that the source had are lost.
_DEPENDENTS = {
    Tag("PositionReferenceIndicator"): _tags("FrameOfReferenceUID"),
    Tag("PatientIdentityRemoved"): _tags("DeidentificationMethod DeidentificationMethodCodeSequence"),
    Tag("VOILUTFunction"): _tags("WindowCenter VOILUTSequence"),
}
_POSITION = _tags("ImagePositionPatient ImageOrientationPatient")


def source_headers(excerpt: Excerpt) -> list[Dataset]:
    """Return the DICOM sources' headers: the first whole, and of a folder's other frames only the UIDs."""
    source = excerpt.source
    files = list(source.files)
    if source.path and source.path.is_dir():
        files = [files[index] for index in excerpt.indices]
    with errors_prefixed(source.name):
        paths = [path for path in files if recognise(path) == "dicom"]
        uids = list(_tags("SOPClassUID SOPInstanceUID"))
        return [read_header(path, None if path is paths[0] else uids)[0] for path in paths]


def make_consistent(header: Dataset, source: Dataset) -> None:
    """Keep a copied header valid although malformed elements were left out of it."""
    for tag in _KEPT_EVEN_IF_EMPTY & source.keys():
        header.setdefault(tag, None)
    for scale in _GREY_SCALES:
        if not all(tag in header and not header[tag].is_empty for tag in scale):
            for tag in scale:
                header.pop(tag, None)
    for dependent, needs in _DEPENDENTS.items():
        if needs & source.keys() and not needs & header.keys():
            header.pop(dependent, None)


def copy_elements(source: Dataset, excerpt: Excerpt) -> tuple[Dataset, list[str]]:
    """Return the elements that carry over to the derived object, and notices on what was lost."""
    stale = set(_STALE)
    if len(excerpt) == 1:
        stale |= _TIMING
    if excerpt.is_cropped:
        stale |= _POSITION
    is_grey = source.PhotometricInterpretation == "MONOCHROME2" and len(excerpt.shape) == 2
    picture = _PICTURE | (_GREY if is_grey else set())
    if is_shifted(source):  # It has been read with its rescale applied.
        picture -= _tags("RescaleIntercept RescaleSlope RescaleType")
    is_partial = excerpt.is_cropped or not excerpt.has_every_frame

    def is_drawn_over(tag: BaseTag) -> bool:
        return not tag.is_private and any(int(tag) in span for span in (_SHUTTERS, *_OVERLAYS))

    def is_wanted(tag: BaseTag) -> bool:
        if tag.group == 0x0028:
            return tag in picture
        return int(tag) in DATA_SET and tag not in stale and not (is_partial and is_drawn_over(tag))

    header, notices = cleaned(source, is_wanted)
    make_consistent(header, source)
    if is_partial and any(map(is_drawn_over, source.keys())):
        notices.append("Its overlays and shutters are left out, because they describe the whole image.")
    return header, notices
