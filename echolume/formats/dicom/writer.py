"""Writing a derived DICOM image, or a de-identified copy, without loss and a frame at a time."""

import datetime
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, encode_string

from echolume.errors import InputError
from echolume.formats.clip import describe_frame
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.dicom.arrangement import arrange
from echolume.formats.dicom.colour import SHIFT, SHIFT_MARK, is_shifted
from echolume.formats.dicom.copied_elements import cleaned, copy_elements, source_headers
from echolume.formats.dicom.geometry_writer import decimal_string, set_scale, set_timing
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.identity import header_of
from echolume.formats.dicom.pixel_writer import compressed_syntax, write_file

MAX_PLAIN_BYTES = 2**32 - 2  # An element's length has 32 bits. Beyond that, frames are run-length coded.
_ULTRASOUND_STILL = uid.UltrasoundImageStorage
_ULTRASOUND_CINE = uid.UltrasoundMultiFrameImageStorage
_ULTRASOUND = (_ULTRASOUND_STILL, _ULTRASOUND_CINE)
# Secondary captures of several frames, by pixel type and number of samples.
_CAPTURED_CINES = {
    ("uint8", 1): uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    ("uint16", 1): uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    ("int16", 1): uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    ("uint8", 3): uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_RECORD_GROUP = 0x0009
_RECORD_CREATOR = "ECHOLUME"
_RECORD_ELEMENT = 0x01
_RECORD_CREATOR_UID = uid.UID("2.25.240611585447163386125731406412391746911")
# These must be present, and may be empty.
_REQUIRED = """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName
    StudyID AccessionNumber Manufacturer""".split()  # noqa: SIM905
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


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    notices: list[str] = []
    if (header := excerpt.stored_header) is None:
        header, notices = _derived_header(excerpt, record)
        frames = _stored_frames(frames, header, excerpt.source.name)
    else:
        frames = (frame.astype(frame.dtype.newbyteorder("<"), copy=False) for frame in frames)
        _add_required(header)
    _mark_lossy(header, excerpt.source.lossy)
    meta = pydicom.FileMetaDataset()
    if excerpt.deidentifier:
        header = excerpt.deidentifier.apply(header, is_derived=excerpt.stored_header is None)
        if record.settings:  # The source's description has gone, and a viewer must still show this.
            header.SeriesDescription = "Despeckled"
        # The profile allows no private element, so the record goes in the file's meta information.
        meta.PrivateInformationCreatorUID = _RECORD_CREATOR_UID
        text = record.to_text().encode()
        meta.PrivateInformation = text + b" " * (len(text) % 2)
    else:
        block = header.private_block(_RECORD_GROUP, _RECORD_CREATOR, create=True)
        block.add_new(_RECORD_ELEMENT, "UT", record.to_text())
    if excerpt.compress:
        meta.TransferSyntaxUID = compressed_syntax(header)
    else:
        fits = excerpt.size_in_bytes <= MAX_PLAIN_BYTES
        meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if fits else uid.RLELossless
    header.file_meta = meta
    write_file(paths[0], header, frames, excerpt.size_in_bytes)
    return notices


def record_text(path: Path) -> str:
    header, _ = read_header(path)
    if header.file_meta.get("PrivateInformationCreatorUID") == _RECORD_CREATOR_UID:
        return (header.file_meta.get("PrivateInformation") or b"").decode(errors="replace")
    try:
        return header.get_private_item(_RECORD_GROUP, _RECORD_ELEMENT, _RECORD_CREATOR).value
    except KeyError:
        return ""


def _derived_header(excerpt: Excerpt, record: Record) -> tuple[Dataset, list[str]]:
    """Return a derived image's header, and notices on what the source had that it lacks."""
    sources = source_headers(excerpt)
    if sources:
        header, notices = copy_elements(sources[0], excerpt)
    elif excerpt.source.identity:  # It was made from a DICOM clip, as an M-mode is.
        header, notices = cleaned(header_of(excerpt.source.identity), lambda _: True)
    else:
        header, notices = _new_study(), []
    references = [reference for source in sources if (reference := _reference(source, excerpt))]
    if len(references) < len(sources):
        notices.append("It has no valid instance UID, so the result cannot refer to it.")
    if references:
        header.SourceImageSequence = references
    header.Modality = header.get("Modality") or "US"
    _describe_pixels(header, excerpt, sources[0] if sources else None)
    header.Rows, header.Columns = excerpt.source.shape[:2]  # The regions are checked against these.
    notices += set_scale(header, excerpt, is_ultrasound=header.SOPClassUID in _ULTRASOUND)
    header.Rows, header.Columns = excerpt.shape[:2]
    if len(excerpt) > 1:
        set_timing(header, excerpt)
    _identify(header, excerpt, record)
    _record_derivation(header, excerpt, record)
    return header, notices


def _describe_pixels(header: Dataset, excerpt: Excerpt, original: Dataset | None) -> None:
    """Set the pixel description and the class. `original` is the source's header, if it is DICOM."""
    colour = len(excerpt.shape) == 3
    black, white = excerpt.value_range
    header.SamplesPerPixel = 3 if colour else 1
    header.PhotometricInterpretation = "RGB" if colour else "MONOCHROME2"
    if colour:
        header.PlanarConfiguration = 0
    bits = 8 * excerpt.dtype.itemsize
    header.BitsAllocated = bits
    if original:  # Its range is that of its stored bits.
        bits = round(np.ptp(excerpt.source.value_range)).bit_length()
    if len(excerpt) > 1:  # A cine has 8 bits, or from 9 to 16.
        bits = max(bits, 9 if header.BitsAllocated > 8 else 8)
    has_scale = "WindowCenter" in header or "RescaleSlope" in header
    if not colour and not has_scale and white - black < 2**bits - 1:
        header.WindowCenter = decimal_string((black + white + 1) / 2)
        header.WindowWidth = decimal_string(white - black + 1)
    header.BitsStored = bits
    header.HighBit = bits - 1
    header.PixelRepresentation = int(excerpt.dtype.kind == "i")
    _choose_class(header, excerpt, original)


def _choose_class(header: Dataset, excerpt: Excerpt, original: Dataset | None) -> None:
    """Set the class: ultrasound, which holds only 8 unsigned bits, or else a secondary capture."""
    cine = _CAPTURED_CINES.get((excerpt.dtype.name, header.SamplesPerPixel))
    if header.Modality in ("US", "IVUS") and excerpt.dtype == np.uint8 and header.BitsStored == 8:
        header.SOPClassUID = _ULTRASOUND_CINE if len(excerpt) > 1 else _ULTRASOUND_STILL
    elif len(excerpt) == 1:
        header.SOPClassUID = uid.SecondaryCaptureImageStorage
        header.ConversionType = "WSD"
        if "RescaleSlope" in header:
            header.RescaleType = header.get("RescaleType") or "US"  # Unspecified.
    elif original and (cine is None or original.get("PixelRepresentation")):
        header.SOPClassUID = header.get("SOPClassUID") or _ULTRASOUND_CINE  # No valid class has such a cine.
    elif cine:
        header.SOPClassUID = cine
        header.ConversionType = "WSD"
        _describe_captured_cine(header)
    else:
        pixels = describe_frame(excerpt.source.shape, excerpt.dtype)
        raise InputError(f"{excerpt.source.name}: DICOM has no cine of {pixels}; write .tif or .npy")


def _describe_captured_cine(header: Dataset) -> None:
    header.BurnedInAnnotation = header.get("BurnedInAnnotation") or "YES"
    if header.SamplesPerPixel == 3:
        return
    header.PresentationLUTShape = "IDENTITY"
    if header.PixelRepresentation:  # The class has no sign, so the values are stored higher and rescaled.
        header.PixelRepresentation = 0
        header.RescaleIntercept = -SHIFT
        header.RescaleSlope = 1
        header.RescaleType = SHIFT_MARK
    elif header.BitsAllocated == 8 or "RescaleSlope" not in header:
        header.RescaleIntercept = 0
        header.RescaleSlope = 1
        header.RescaleType = "US"
    header.RescaleType = header.get("RescaleType") or "US"


def _stored_frames(frames: Iterable[np.ndarray], header: Dataset, name: str) -> Iterator[np.ndarray]:
    """Yield frames as stored, little endian. Raise for a value past its bits, which readers would wrap."""
    bits = header.BitsStored
    for frame in frames:
        low = -(2 ** (bits - 1)) if frame.dtype.kind == "i" else 0
        if bits < header.BitsAllocated and not low <= frame.min() <= frame.max() < low + 2**bits:
            raise InputError(
                f"{name}: the result does not fit the file's {bits} bits; narrow the value range"
            )
        if is_shifted(header):
            frame = frame.view(np.uint16) ^ SHIFT
        yield frame.astype(frame.dtype.newbyteorder("<"), copy=False)


def _item(**elements: object) -> Dataset:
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
    kind = uids.get("SOPClassUID", "")
    instance = uids.get("SOPInstanceUID", "")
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
    if excerpt.batch and old_series:
        shared = [excerpt.batch, header.get("StudyInstanceUID", ""), old_series]
        header.SeriesInstanceUID = uid.generate_uid(entropy_srcs=shared)
    else:
        header.SeriesInstanceUID = uid.generate_uid(None)
    header.SOPInstanceUID = uid.generate_uid(None)
    header.StudyInstanceUID = header.get("StudyInstanceUID") or uid.generate_uid(None)
    header.SeriesNumber = 1000 + int(header.get("SeriesNumber") or 0) % 1_000_000
    header.InstanceNumber = header.get("InstanceNumber") or 1
    header.SeriesDescription = _marked_description(header, " (despeckled)" if record.settings else " (copy)")
    _add_required(header)
    header.setdefault("PatientOrientation", "")
    # Laterality is required for a body part that is paired or unknown, and forbidden for any other.
    has_part = header.get("BodyPartExamined") or header.get("AnatomicRegionSequence")
    if not has_part and "ImageLaterality" not in header:
        header.setdefault("Laterality", "")


def _add_required(header: Dataset) -> None:
    for keyword in _REQUIRED:
        header.setdefault(keyword, "")


def _marked_description(header: Dataset, mark: str) -> str:
    """Append a mark to the series' description, within the limit in bytes. A letter may take several."""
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


def _mark_lossy(header: Dataset, lossy: str) -> None:
    if lossy:
        header.LossyImageCompression = "01"
        # A ratio needs a method for each of its values, so only a missing method is filled in.
        if lossy in _LOSSY_METHODS and not header.get("LossyImageCompressionMethod"):
            header.LossyImageCompressionMethod = _LOSSY_METHODS[lossy]
