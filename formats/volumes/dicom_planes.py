"""Where each frame of a DICOM file lies, and what its values mean. Nothing here names a patient."""

import math
import operator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.dicom.frames import StoredFrames, transfer_syntax
from echolume.formats.dicom.geometry import (
    frame_times,
    pixel_aspect,
    pixel_spacing,
    ultrasound_regions,
)
from echolume.formats.dicom.reader import read_image_header
from echolume.formats.volumes.dicom_elements import decimal, decimals, grouped, merged, words
from echolume.formats.volumes.stored import NO_RESCALE

MAX_FRAMES = 200_000
_LITTLE_ENDIAN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_UPRIGHT = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plane:
    """One frame. Lengths are in mm, and pairs are (row, column).

    Attributes
    ----------
    bare_at : where the Pixel Data element starts, if it holds plain greys that need no decoder.
    directions : those of a row and of a column, in LPS.
    position : the first pixel's, or None.
    oriented : whether those two are the patient's, and not a frame of the file's own.
    traits : what can tell frames at one position apart, by the word for it.
    """

    path: Path
    frame: int
    frames: int
    bare_at: int | None
    series: str
    series_number: int
    instance: str
    instance_number: float
    modality: str
    image_type: tuple[str, ...]
    shape: tuple[int, int]
    dtype: np.dtype
    bits: int
    colour: bool
    timed: bool
    spacing: tuple[float, float] | None
    aspect: float
    thickness: float | None
    directions: tuple[float, ...]
    position: tuple[float, ...] | None
    oriented: bool
    rescale: tuple[float, float]
    traits: dict[str, Any]

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.directions[:3], self.directions[3:])
        return normal / np.linalg.norm(normal)


def planes_in(path: Path) -> list[Plane]:
    header, element, count = read_image_header(path)
    if count > MAX_FRAMES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_FRAMES:,} for a volume")
    if count > 1:
        StoredFrames(path, header, element, count)  # Refuses a count that the file cannot hold.
    palette = header.PhotometricInterpretation == "PALETTE COLOR"
    colour = palette or (header.get("SamplesPerPixel") or 1) > 1
    bare = transfer_syntax(header) in _LITTLE_ENDIAN and header.BitsAllocated in (8, 16, 32)
    size = 1 if palette else max(header.BitsAllocated // 8, 1)
    modality = str(header.get("Modality") or "").strip().upper()
    regions = ultrasound_regions(header)
    spacing = pixel_spacing(header, regions) if regions or modality == "US" else None
    first = Plane(
        path=path,
        frame=0,
        frames=count,
        bare_at=element if bare and not colour else None,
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
        timed=count > 1 and frame_times(header, count) is not None,
        spacing=spacing,
        aspect=pixel_aspect(header, regions) or 1.0,
        thickness=None,
        directions=_UPRIGHT,
        position=None,
        oriented=False,
        rescale=(positive(decimal(header, "DoseGridScaling")) or 1.0, 0.0),
        traits={},
    )
    detectors = list(header.get("DetectorInformationSequence") or [])[:1]
    shared = grouped(next(iter(header.get("SharedFunctionalGroupsSequence") or []), Dataset()))
    first = _described(first, merged(header, *detectors, *shared) if detectors or shared else header)
    groups = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) == count:
        return [_described(replace(first, frame=n), merged(*grouped(one))) for n, one in enumerate(groups)]
    return [first] if count == 1 else _stepped(first, header)


def _described(plane: Plane, item: Dataset) -> Plane:
    """With whatever the item says."""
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
    if plane.modality != "US" and (spacing := decimals(item, 2, "PixelSpacing")) and min(spacing) > 0:
        changes["spacing"] = spacing
    steps = (positive(abs(decimal(item, name))) for name in ("SpacingBetweenSlices", "SliceThickness"))
    changes["thickness"] = next(filter(None, steps), plane.thickness)
    slope, intercept = decimals(item, 1, "RescaleSlope"), decimals(item, 1, "RescaleIntercept")
    if slope or intercept:
        changes["rescale"] = ((slope or (0,))[0] or 1.0, (intercept or (0.0,))[0])
    if plane.colour:
        changes["rescale"] = NO_RESCALE
    traits = {
        "echo": decimals(item, 1, "EchoTime", "EffectiveEchoTime", "EchoNumbers"),
        "image type": words(item, "FrameType") or plane.traits.get("image type") or plane.image_type,
        "b-value": decimals(item, 1, "DiffusionBValue"),
        "time point": decimals(item, 1, "TemporalPositionIndex", "TemporalPositionIdentifier"),
        "acquisition": decimals(item, 1, "AcquisitionNumber"),
    }
    return replace(plane, traits=plane.traits | {word: one for word, one in traits.items() if one}, **changes)


def _stepped(first: Plane, header: Dataset) -> list[Plane]:
    """The frames of a file from before functional groups: a dose, a SPECT volume, a capture or a cine."""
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
