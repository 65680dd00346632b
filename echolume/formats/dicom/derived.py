"""The header of a derived image: what it inherits, what it is, and where it came from."""

import datetime
import re
from typing import Any

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, encode_string

from echolume.formats.dicom.cleaning import cleaned
from echolume.formats.dicom.copied_elements import inherited, source_headers
from echolume.formats.dicom.enhanced import arrange
from echolume.formats.dicom.geometry_writer import set_scale, set_timing
from echolume.formats.dicom.storage import ULTRASOUND, describe_pixels
from echolume.formats.excerpt import Excerpt
from echolume.formats.record import Record

RECORD_GROUP, RECORD_CREATOR, RECORD_ELEMENT = 0x0009, "ECHOLUME", 0x01

# These must be present, and may be empty.
_REQUIRED = """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName
    StudyID AccessionNumber Manufacturer PatientOrientation""".split()  # noqa: SIM905
_DESCRIPTION_BYTES = 64
_LOSSY_METHODS = {
    "jpeg": "ISO_10918_1",
    "mjpeg": "ISO_10918_1",
    "jpegls": "ISO_14495_1",
    "jpeg2000": "ISO_15444_1",
    "htj2k": "ISO_15444_15",
    "mpeg2video": "ISO_13818_2",
    "h264": "ISO_14496_10",
    "hevc": "ISO_23008_2",
}


def derived_header(excerpt: Excerpt, record: Record) -> tuple[Dataset, list[str]]:
    """Everything but the pixel data, and notices on what the source had that it lacks."""
    sources = source_headers(excerpt)
    header, notices = inherited(sources[0], excerpt) if sources else (_new_study(), [])
    references = [reference for source in sources if (reference := _reference(source, excerpt))]
    if len(references) < len(sources):
        notices.append("It has no valid instance UID, so the result cannot refer to it.")
    if references:
        header.SourceImageSequence = references
    header.Modality = header.get("Modality") or "US"
    describe_pixels(header, excerpt, sources[0] if sources else None)
    header.Rows, header.Columns = excerpt.source.shape[:2]  # The regions are judged against these.
    notices += set_scale(header, excerpt, is_ultrasound=header.SOPClassUID in ULTRASOUND)
    header.Rows, header.Columns = excerpt.shape[:2]
    if len(excerpt) > 1:
        set_timing(header, excerpt)
    _identify(header, excerpt, record)
    _record_derivation(header, excerpt, record)
    return header, notices


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item


def _code(value: str, meaning: str) -> list[Dataset]:
    return [_item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def _new_study() -> Dataset:
    now = datetime.datetime.now()
    return _item(StudyDate=f"{now:%Y%m%d}", StudyTime=f"{now:%H%M%S}", StudyID="1")


def _reference(source: Dataset, excerpt: Excerpt) -> Dataset | None:
    uids, _ = cleaned(source, lambda tag: tag in ("SOPClassUID", "SOPInstanceUID"))
    kind, instance = uids.get("SOPClassUID", ""), uids.get("SOPInstanceUID", "")
    if not (kind and re.match(r"[12]\.", instance or "")):
        return None
    reference = _item(
        ReferencedSOPClassUID=kind,
        ReferencedSOPInstanceUID=instance,
        SpatialLocationsPreserved="NO" if excerpt.is_cropped else "YES",
        PurposeOfReferenceCodeSequence=_code("121322", "Source image for image processing operation"),
    )
    stored = max(len(source.get("PerFrameFunctionalGroupsSequence") or []), len(excerpt.source))
    if len(excerpt) < stored and len(excerpt.source.files) == 1:
        frames = arrange(source, stored).frames
        reference.ReferencedFrameNumber = [frames[index] + 1 for index in excerpt.indices]
    return reference


def _identify(header: Dataset, excerpt: Excerpt, record: Record) -> None:
    old_series = header.get("SeriesInstanceUID")
    shared = (
        [excerpt.batch, header.get("StudyInstanceUID", ""), old_series]
        if excerpt.batch and old_series
        else None
    )
    header.SeriesInstanceUID = uid.generate_uid(entropy_srcs=shared) if shared else uid.generate_uid(None)
    header.SOPInstanceUID = uid.generate_uid(None)
    header.StudyInstanceUID = header.get("StudyInstanceUID") or uid.generate_uid(None)
    header.SeriesNumber = 1000 + int(header.get("SeriesNumber") or 0) % 1_000_000
    header.InstanceNumber = header.get("InstanceNumber") or 1
    header.SeriesDescription = _marked_description(header, " (despeckled)" if record.settings else " (copy)")
    for keyword in _REQUIRED:
        header.setdefault(keyword, "")
    # It is required of a part that is paired or unknown, and forbidden for any other.
    if (
        not any(map(header.get, ("BodyPartExamined", "AnatomicRegionSequence")))
        and "ImageLaterality" not in header
    ):
        header.setdefault("Laterality", "")


def _marked_description(header: Dataset, mark: str) -> str:
    """Validators and archives count its bytes, and a letter may take several."""
    text = (header.get("SeriesDescription") or "Echolume").removesuffix(mark)
    encodings = convert_encodings(header.get("SpecificCharacterSet"))
    while len(encode_string(text + mark, encodings)) > _DESCRIPTION_BYTES:
        text = text[:-1]
    return text + mark


def _record_derivation(header: Dataset, excerpt: Excerpt, record: Record) -> None:
    header.ImageType = ["DERIVED", "SECONDARY", *(header.get("ImageType") or [])[2:]]
    header.DerivationDescription = record.summary[:1024]
    if record.settings:
        header.DerivationCodeSequence = _code("113087", "Smoothing")
    equipment = _item(
        Manufacturer="Echolume",
        SoftwareVersions=record.software,
        ContributionDateTime=f"{datetime.datetime.now().astimezone():%Y%m%d%H%M%S%z}",
        PurposeOfReferenceCodeSequence=_code("109102", "Processing Equipment"),
    )
    header.ContributingEquipmentSequence = [*header.get("ContributingEquipmentSequence", []), equipment]
    header.private_block(RECORD_GROUP, RECORD_CREATOR, create=True).add_new(
        RECORD_ELEMENT, "UT", record.to_text()
    )
    if lossy := excerpt.source.lossy:
        header.LossyImageCompression = "01"
        # A ratio needs a method for each of its values, so only a missing method is filled in.
        if lossy in _LOSSY_METHODS and not header.get("LossyImageCompressionMethod"):
            header.LossyImageCompressionMethod = _LOSSY_METHODS[lossy]
