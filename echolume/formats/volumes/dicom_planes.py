"""Where each frame of a DICOM file lies, and what its values mean. Nothing here names a patient."""

import contextlib
import math
import operator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.dicom import elements
from echolume.formats.dicom.arrangement import Cartesian, cartesian_layout
from echolume.formats.dicom.elements import decimal, decimals, grouped, merged, words
from echolume.formats.dicom.header import study_key, transfer_syntax
from echolume.formats.dicom.pixels import Pixels, bytes_for
from echolume.formats.dicom.plain import PlainPixels
from echolume.formats.dicom.reader import open_pixels, read_image_header
from echolume.formats.header_fields import positive
from echolume.formats.parsers.metadata import spacing_assumed
from echolume.formats.parsers.stored_array import NO_RESCALE

MAX_FRAMES = 200_000
_LITTLE_ENDIAN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plane:
    """One frame. Lengths are in mm, and pairs are (row, column).

    Attributes
    ----------
    raw_offset : where the Pixel Data element starts, if it holds plain greys that need no decoder.
    study : differs between patients, and between studies.
    data_type : what an ultrasound frame's values measure, or "".
    directions : those of a row and of a column, in LPS.
    position : the first pixel's, or None.
    oriented : whether those two are the patient's, and not a frame of the file's own.
    traits : the values that distinguish frames at one position, by name, such as "echo".
    """

    path: Path
    frame: int = 0
    frames: int
    raw_offset: int | None
    study: bytes
    series: str
    series_number: int
    instance: str
    instance_number: float
    modality: str
    image_type: tuple[str, ...]
    data_type: str = ""
    shape: tuple[int, int]
    dtype: np.dtype
    bits: int
    colour: bool
    timed: bool
    spacing: tuple[float, float] | None
    aspect: float
    thickness: float | None = None
    directions: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
    position: tuple[float, ...] | None = None
    oriented: bool = False
    rescale: tuple[float, float]
    traits: dict[str, tuple[float | str, ...]] = field(default_factory=dict)
    notices: tuple[str, ...]

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.directions[:3], self.directions[3:])
        return normal / np.linalg.norm(normal)


def read_planes(path: Path) -> list[Plane]:
    header, element, count = read_image_header(path)
    pixels = _checked_pixels(path, header, element, count)
    count = pixels.count if pixels else count
    if count > MAX_FRAMES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_FRAMES:,} for a volume")
    palette = header.PhotometricInterpretation == "PALETTE COLOR"
    colour = palette or (header.get("SamplesPerPixel") or 1) > 1
    is_plain = isinstance(pixels, PlainPixels) and transfer_syntax(header) in _LITTLE_ENDIAN
    is_video = bool(pixels and pixels.keyframes)
    is_raw = is_plain and header.BitsAllocated in (8, 16, 32)
    size = 1 if palette else bytes_for(header.BitsAllocated)
    modality = str(header.get("Modality") or "").strip().upper()
    regions = elements.ultrasound_regions(header)
    spacing = elements.pixel_spacing(header, regions) if regions or modality == "US" else None
    first = Plane(
        path=path,
        frames=count,
        raw_offset=element if is_raw and not colour else None,
        study=study_key(header),
        series=str(header.get("SeriesInstanceUID") or ""),
        series_number=int(decimal(header, "SeriesNumber")),
        instance=str(header.get("SOPInstanceUID") or path),
        instance_number=decimal(header, "InstanceNumber"),
        modality=modality if modality.isalpha() and len(modality) <= 8 else "",
        image_type=words(header, "ImageType"),
        shape=(header.Rows, header.Columns),
        dtype=np.dtype(f"{'i' if header.get('PixelRepresentation') and not palette else 'u'}{size}"),
        bits=8 if palette else min(int(header.get("BitsStored") or 8 * size), 8 * size),
        colour=colour,
        timed=count > 1 and (elements.frame_times(header, count) is not None or is_video),
        spacing=spacing,
        aspect=elements.pixel_aspect(header, regions) or 1.0,
        rescale=(positive(decimal(header, "DoseGridScaling")) or 1.0, 0.0),
        notices=tuple(pixels.notices if pixels else ()),
    )
    if cartesian := cartesian_layout(header, count):
        return _cartesian_planes(first, cartesian)
    detectors = list(header.get("DetectorInformationSequence") or [])[:1]
    shared = grouped(next(iter(header.get("SharedFunctionalGroupsSequence") or []), Dataset()))
    first = _with_item(first, merged(header, *detectors, *shared) if detectors or shared else header)
    groups = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) == count:
        items = (merged(*grouped(group)) for group in groups)
        return [_with_item(replace(first, frame=n), item, is_of_frame=True) for n, item in enumerate(items)]
    if groups:
        notice = f"Its header describes {len(groups):,} frames, not {count:,}, so their places are not used."
        first = replace(first, notices=(*first.notices, notice))
    return [first] if count == 1 else _planes_by_offset(first, header)


def _checked_pixels(path: Path, header: Dataset, element: int, count: int) -> Pixels | None:
    """Correct the header by the pixels. A single slice's damage is left to be reported when it is read."""
    try:
        with contextlib.closing(open_pixels(path, header, element, count)) as pixels:
            return pixels
    except Exception:  # Decoders raise every kind of exception on damaged data.
        if count > 1:
            raise
        return None


def _cartesian_planes(first: Plane, layout: Cartesian) -> list[Plane]:
    across = layout.spacing[1] if layout.spacing else 1.0
    if layout.spacing and not layout.slice_distance:
        first = replace(first, notices=(*first.notices, spacing_assumed(across)))
    first = replace(first, spacing=layout.spacing, timed=False, modality="US")
    step = layout.slice_distance or across
    planes = []
    for frame in range(first.frames):
        time, index = divmod(frame, layout.slices)
        position = (0.0, 0.0, step * index)
        planes.append(replace(first, frame=frame, position=position, traits={"time point": (time,)}))
    return planes


def _with_item(plane: Plane, item: Dataset, *, is_of_frame: bool = False) -> Plane:
    """Return the plane, updated with the elements that the item has."""
    changes: dict[str, Any] = {}
    if directions := decimals(item, 6, "ImageOrientationPatient", "ImageOrientationVolume"):
        row, column = directions[:3], directions[3:]
        lengths = math.hypot(*row), math.hypot(*column)
        if min(lengths) > 0.5 and abs(sum(map(operator.mul, row, column))) < 0.5:
            changes["directions"] = tuple(value / lengths[n // 3] for n, value in enumerate(directions))
            changes["oriented"] = "ImageOrientationPatient" in item
    if position := decimals(item, 3, "ImagePositionPatient", "ImagePositionVolume"):
        changes["position"] = position
    elif not plane.position and plane.frames == 1 and (location := decimals(item, 1, "SliceLocation")):
        changes["position"] = tuple(replace(plane, **changes).normal * location[0])
    # In ultrasound, the file's own Pixel Spacing is often a placeholder, and has been checked already.
    spacing = decimals(item, 2, "PixelSpacing")
    if spacing and min(spacing) > 0 and (is_of_frame or plane.modality != "US"):
        changes["spacing"] = spacing
    changes["data_type"] = elements.data_type(item) or plane.data_type
    steps = (positive(abs(decimal(item, name))) for name in ("SpacingBetweenSlices", "SliceThickness"))
    changes["thickness"] = next(filter(None, steps), plane.thickness)
    if decimals(item, 1, "RescaleSlope", "RescaleIntercept"):
        changes["rescale"] = (decimal(item, "RescaleSlope") or 1.0, decimal(item, "RescaleIntercept"))
    if plane.colour:
        changes["rescale"] = NO_RESCALE
    traits = {
        "echo": decimals(item, 1, "EchoTime", "EffectiveEchoTime", "EchoNumbers"),
        "image type": words(item, "FrameType") or plane.traits.get("image type") or plane.image_type,
        "b-value": decimals(item, 1, "DiffusionBValue"),
        "time point": decimals(item, 1, "TemporalPositionIndex", "TemporalPositionIdentifier"),
        "time": decimals(item, 1, "TemporalPositionTimeOffset"),
        "phase": decimals(item, 1, "NominalCardiacTriggerDelayTime", "NominalRespiratoryTriggerDelayTime"),
        "acquisition": decimals(item, 1, "AcquisitionNumber"),
    }
    return replace(plane, traits=plane.traits | {word: one for word, one in traits.items() if one}, **changes)


def _planes_by_offset(first: Plane, header: Dataset) -> list[Plane]:
    """Place the frames of a file without functional groups: a dose, a SPECT volume, a capture or a cine."""
    count = first.frames
    offsets = decimals(header, count, "GridFrameOffsetVector", "SliceLocationVector")
    if offsets is None and first.thickness and not first.timed:
        step = math.copysign(first.thickness, decimal(header, "SpacingBetweenSlices"))
        # A gated study goes through its slices again and again.
        offsets = tuple(step * n for n in decimals(header, count, "SliceVector") or range(count))
    if offsets is None:
        return [replace(first, frame=n, position=None) for n in range(count)]
    positions = np.add(first.position or (0, 0, 0), np.outer(np.subtract(offsets, offsets[0]), first.normal))
    return [replace(first, frame=n, position=tuple(at)) for n, at in enumerate(positions.tolist())]
