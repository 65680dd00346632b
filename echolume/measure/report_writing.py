"""Building a DICOM measurement report (TID 1500) with highdicom. Each measurement is a group of its own."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.coding import Code
from pydicom.tag import BaseTag, Tag

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.dicom.arrangement import arrange
from echolume.formats.dicom.copied_elements import cleaned
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.identity import KEYWORDS, header_of, identity_of
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.identity import DicomIdentity
from echolume.formats.reports import MAKER
from echolume.measure import report_codes as codes
from echolume.measure.entries import Entry, Frames
from echolume.measure.fingerprint import StandIn, fingerprint_of, measured_clip
from echolume.measure.quantity import Quantity, quantities
from echolume.measure.report_reading import SCHEME, VERSION
from echolume.measure.reported import study_of
from echolume.measure.scale import Size
from echolume.measure.shapes import Area, Ellipse, Shape
from echolume.measure.worksheet import Worksheet
from echolume.version import __version__

_SERIES_NUMBER = 900  # After the scanner's own series.
_DEVICE_UID = "2.25.211307460935218946013785520468201973541"  # The program's; it names no installation.
_MOST_EXPLICIT_POINTS = 8000  # In explicit VR, an element of numbers holds at most 64 KiB.
_REQUIRED = """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID
    AccessionNumber""".split()  # noqa: SIM905
_COPIED = """StudyInstanceUID StudyDescription ReferringPhysicianName IssuerOfPatientID PatientAge PatientSize
    PatientWeight PatientIdentityRemoved DeidentificationMethod DeidentificationMethodCodeSequence
    LongitudinalTemporalInformationModified""".split()  # noqa: SIM905
_STUDY_TAGS = {Tag(keyword) for keyword in _REQUIRED + _COPIED}
_ANY_CLASS = uid.UltrasoundMultiFrameImageStorage  # highdicom raises for a retired or private one.
_CONTAINS = sr.RelationshipTypeValues.CONTAINS

_Group = sr.PlanarROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def build_report(
    sheets: Sequence[Worksheet], progress: Callable[[int, int], None]
) -> tuple[Dataset, list[str]]:
    """Return the report, and notices on what it lacks."""
    study, notices = _study_elements(measured_clip(sheets[0]))
    count = sum(len(sheet.measurements) for sheet in sheets)
    groups = []
    images: dict[str, DicomIdentity] = {}
    for sheet in sheets:
        clip = measured_clip(sheet)
        shared = {
            "version": VERSION,
            "count": count,
            "file": clip.name,
            "clip_fingerprint": fingerprint_of(clip),
        }
        for entry, size in zip(Frames(clip).entries(sheet.measurements), sheet.sizes, strict=True):
            who, frame_number = _image_of(clip, entry.measurement.frame)
            image = None
            if who:
                images[who.instance_uid] = who
                image = sr.SourceImageForRegion(_ANY_CLASS, who.instance_uid, frame_number)
            else:
                notices.append(
                    f"{clip.name} is not a DICOM image with valid UIDs, so the report cannot refer to it. "
                    "Other programs will list the values, and only Echolume will draw the shapes."
                )
            record = shared | {"instance_uid": who.instance_uid if who else ""}
            groups.append(_group(entry, size, image, record))
            progress(len(groups), count)
    is_long = any(
        len(each.shape.points) > _MOST_EXPLICIT_POINTS for sheet in sheets for each in sheet.measurements
    )
    report = _document(groups, images, implicit=is_long)
    report.update(study)
    return report, list(dict.fromkeys(notices))


def _study_elements(clip: Clip) -> tuple[Dataset, list[str]]:
    """Return the patient's and the study's elements that are well formed: from the file, if it is there."""
    header = header_of(clip.identity or DicomIdentity())
    if clip.identity and clip.files and (stored := _stored_header(clip.files[0])) is not None:
        found = identity_of(stored)
        if (found.patient_id, found.patient_name, found.study_uid) == study_of(clip):
            header = stored
    study, notices = cleaned(header, _STUDY_TAGS.__contains__)
    del study.SpecificCharacterSet
    for tag in _empty_optional_tags(study):
        del study[tag]
    if "StudyInstanceUID" not in study:
        study.StudyInstanceUID = uid.generate_uid(None)
        notices.append("The clip is in no DICOM study, so the report starts a new one.")
    if not study.get("PatientID"):
        notices.append("The clip has no Patient ID, so neither has the report. An archive may refuse it.")
    return study, notices


def _empty_optional_tags(study: Dataset) -> list[BaseTag]:
    return [element.tag for element in study if element.is_empty and element.keyword in _COPIED]


def _stored_header(path: Path) -> Dataset | None:
    with contextlib.suppress(InputError), errors_prefixed(path.name):
        return read_header(path)[0]
    return None


def _image_of(clip: Clip, frame: int | None) -> tuple[DicomIdentity | None, list[int] | None]:
    """Return the DICOM image that holds a frame, if it can be referred to, and the frame's number in it."""
    who = clip.identity
    count = clip.frame_count if isinstance(clip, StandIn) else len(clip)
    if who is None or frame is None:
        return None, None
    if not who.instance_uid and len(clip.files) == count:  # A folder, with a file for each frame.
        header = _stored_header(clip.files[frame])
        who = identity_of(header) if header else who
        count = 1
        frame = 0
    uids = (who.study_uid, who.series_uid, who.class_uid, who.instance_uid)
    if not all(len(each) <= 64 and re.fullmatch(uid.RE_VALID_UID, each) for each in uids):
        return None, None
    return who, [_stored_frame(clip, frame) + 1] if count > 1 else None


def _stored_frame(clip: Clip, frame: int) -> int:
    """Return a frame's place in its file. An enhanced file's frames are chosen and sorted in reading."""
    header = _stored_header(clip.files[0]) if clip.files else None
    if header is None or not (groups := header.get("PerFrameFunctionalGroupsSequence")):
        return frame
    return arrange(header, len(groups)).frames[frame]


def _evidence(who: DicomIdentity) -> Dataset:
    """Return what highdicom needs of an image, without the name, which it might quote in a warning."""
    image = Dataset()
    for keyword in _REQUIRED:
        setattr(image, keyword, None)
    image.SOPClassUID = _ANY_CLASS
    for name in ("study_uid", "series_uid", "instance_uid"):
        setattr(image, KEYWORDS[name], getattr(who, name) or uid.generate_uid(None))
    return image


def _group(
    entry: Entry, size: Size, image: sr.SourceImageForRegion | None, record: dict[str, object]
) -> _Group:
    measurement = entry.measurement
    shape = measurement.shape
    graphic = _graphic(shape)
    found = [(codes.concept_of(quantity), quantity) for quantity in quantities(size)]
    if measurement.known_length:
        found.append((codes.KNOWN_LENGTH, Quantity("", "", measurement.known_length, "mm", 1e-3)))
    name = _as_text(measurement.name) or shape.kind
    tracking = sr.TrackingIdentifier(uid=uid.generate_uid(None), identifier=name)
    finding = codes.BACKGROUND if measurement.background else None
    group: _Group
    if image and isinstance(shape, Area):
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking,
            referenced_region=sr.ImageRegion(*graphic, image),
            finding_type=finding,
            measurements=[_number(*each, None) for each in found],
        )
    else:
        places = [sr.CoordinatesForMeasurement(*graphic, image)] if image else None
        numbers = [_number(*each, places) for each in found]
        group = sr.MeasurementsAndQualitativeEvaluations(tracking, finding_type=finding, measurements=numbers)
        if image and not numbers:
            place = sr.ScoordContentItem(codes.SOURCE, *graphic, relationship_type=_CONTAINS)
            place.ContentSequence = sr.ContentSequence([image])
            group[0].ContentSequence.append(place)
    by_hand = "Calibrated by hand." if size.scale.source == "hand" and found else ""
    drawing = json.dumps(record | json.loads(entry.to_json()), separators=(",", ":"))
    comments = [(codes.COMMENT, _as_text(text)) for text in (measurement.text, by_hand, size.note)]
    for concept, text in [*comments, (codes.ECHOLUME_DRAWING, drawing)]:
        if text:
            group[0].ContentSequence.append(sr.TextContentItem(concept, text, _CONTAINS))
    return group


def _graphic(shape: Shape) -> tuple[str, np.ndarray]:
    """Return the graphic type and its points. DICOM has a pixel's corner at whole numbers, not its centre."""
    if isinstance(shape, Ellipse):  # DICOM wants the ends of the major axis, and then those of the minor.
        centre = np.mean(shape.points[:2], axis=0)
        _, radii, directions = np.linalg.svd(np.array(shape.points[1:]) - centre)
        major, minor = radii[:, None] * directions
        return "ELLIPSE", centre + 0.5 + np.array([-major, major, -minor, minor])
    return "POINT" if len(shape.points) == 1 else "POLYLINE", np.array(shape.outline) + 0.5


def _number(
    concept: Code, quantity: Quantity, places: list[sr.CoordinatesForMeasurement] | None
) -> sr.Measurement:
    unit = codes.ucum_unit(quantity.unit)
    number = sr.Measurement(concept, float(quantity.value), unit, referenced_coordinates=places)
    if len(quantity.number) <= 16:  # Viewers show this one. Floating Point Value keeps every digit.
        number[0].MeasuredValueSequence[0].NumericValue = quantity.number
    return number


def _as_text(text: str) -> str:
    """Return a text without the control codes and lone surrogates that DICOM forbids."""
    return re.sub(r"[\x00-\x09\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).strip()


def _document(groups: list[_Group], images: dict[str, DicomIdentity], *, implicit: bool) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, name=MAKER)
    observer = sr.ObserverContext(sr.CodedConcept("121007", "DCM", "Device"), device)
    context = sr.ObservationContext(observer_device_context=observer)
    report = sr.ComprehensiveSR(
        evidence=[_evidence(who) for who in images.values() or [DicomIdentity()]],
        content=sr.MeasurementReport(context, codes.ULTRASOUND, groups)[0],
        series_instance_uid=uid.generate_uid(None),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        manufacturer=MAKER,
        software_versions=__version__,
        series_description="Measurements",
        specific_character_set="ISO_IR 192",
        transfer_syntax_uid=uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian,
    )
    if not images:  # highdicom needs one, so it was given a blank.
        del report.CurrentRequestedProcedureEvidenceSequence
    for element in report.iterall():
        for reference in element.value if element.keyword == "ReferencedSOPSequence" else ():
            reference.ReferencedSOPClassUID = images[reference.ReferencedSOPInstanceUID].class_uid
    scheme = Dataset()
    scheme.CodingSchemeDesignator = SCHEME
    scheme.CodingSchemeName = MAKER
    report.CodingSchemeIdentificationSequence = [scheme]
    return report
