"""Where each frame of a DICOM file lies, and what its values mean. Nothing here names a patient."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.dicom.frames import StoredFrames
from echolume.formats.dicom.geometry import (
    frame_times,
    number_in,
    numbers_in,
    pixel_aspect,
    pixel_spacing,
    ultrasound_regions,
)
from echolume.formats.dicom.reader import read_image_header
from echolume.formats.volumes.stored import NO_RESCALE

MAX_FRAMES = 200_000
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PlanePositionVolumeSequence",
    "PlaneOrientationVolumeSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "MREchoSequence",
    "MRDiffusionSequence",
    "MRImageFrameTypeSequence",
)
_UPRIGHT = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plane:
    """One frame. Lengths are in mm, and pairs are (row, column).

    Attributes
    ----------
    directions : those of a row and of a column, in LPS.
    position : the first pixel's, or None.
    oriented : whether those two are the patient's, and not a frame of the file's own.
    traits : what can tell frames at one position apart, by the word for it.
    """

    path: Path
    frame: int
    frames: int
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
    regions = ultrasound_regions(header)
    palette = header.PhotometricInterpretation == "PALETTE COLOR"
    size = 1 if palette else max(header.BitsAllocated // 8, 1)
    modality = str(header.get("Modality") or "").strip().upper()
    first = Plane(
        path=path,
        frame=0,
        frames=count,
        series=str(header.get("SeriesInstanceUID") or ""),
        series_number=int(np.nan_to_num(number_in(header, "SeriesNumber"))),
        instance=str(header.get("SOPInstanceUID") or path),
        instance_number=number_in(header, "InstanceNumber"),
        modality=modality if modality.isalpha() and len(modality) <= 8 else "",
        image_type=_words(header, "ImageType"),
        shape=(header.Rows, header.Columns),
        dtype=np.dtype(f"{'i' if header.get('PixelRepresentation') and not palette else 'u'}{size}"),
        bits=8 if palette else min(int(header.get("BitsStored") or 8 * size), 8 * size),
        colour=palette or (header.get("SamplesPerPixel") or 1) > 1,
        timed=count > 1 and frame_times(header, count) is not None,
        spacing=pixel_spacing(header, regions),
        aspect=pixel_aspect(header, regions) or 1.0,
        thickness=None,
        directions=_UPRIGHT,
        position=None,
        oriented=False,
        rescale=(positive(number_in(header, "DoseGridScaling")) or 1.0, 0.0),
        traits={},
    )
    detectors = list(header.get("DetectorInformationSequence") or [])[:1]
    shared = _grouped(next(iter(header.get("SharedFunctionalGroupsSequence") or []), Dataset()))
    first = _described(first, _merged(header, *detectors, *shared) if detectors or shared else header)
    groups = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) == count:
        return [_described(replace(first, frame=n), _merged(*_grouped(one))) for n, one in enumerate(groups)]
    return [first] if count == 1 else _stepped(first, header)


def _grouped(groups: Dataset) -> list[Dataset]:
    return [item for name in _GROUPS for item in list(groups.get(name) or [])[:1]]


def _merged(*items: Dataset) -> Dataset:
    merged = Dataset()
    for item in items:
        merged.update(item)
    return merged


def _words(item: Dataset, keyword: str) -> tuple[str, ...]:
    value = item.get(keyword) or ()
    return tuple(str(word).strip().upper() for word in ([value] if isinstance(value, str) else value))


def _finite(item: Dataset, count: int, *keywords: str) -> tuple[float, ...] | None:
    found = (numbers_in(item, keyword) for keyword in keywords)
    return next((tuple(one) for one in found if len(one) == count and all(map(math.isfinite, one))), None)


def _described(plane: Plane, item: Dataset) -> Plane:
    """With whatever the item says."""
    changes: dict[str, Any] = {}
    if directions := _finite(item, 6, "ImageOrientationPatient", "ImageOrientationVolume"):
        row, column = directions[:3], directions[3:]
        lengths = math.hypot(*row), math.hypot(*column)
        if min(lengths) > 0.5 and abs(np.dot(row, column)) < 0.5:
            changes["directions"] = tuple(value / lengths[n // 3] for n, value in enumerate(directions))
            changes["oriented"] = "ImageOrientationPatient" in item
    if position := _finite(item, 3, "ImagePositionPatient", "ImagePositionVolume"):
        changes["position"] = position
    elif not plane.position and plane.frames == 1 and (location := _finite(item, 1, "SliceLocation")):
        changes["position"] = tuple(replace(plane, **changes).normal * location[0])
    if plane.modality != "US" and (spacing := _finite(item, 2, "PixelSpacing")) and min(spacing) > 0:
        changes["spacing"] = spacing
    steps = (positive(abs(number_in(item, name))) for name in ("SpacingBetweenSlices", "SliceThickness"))
    changes["thickness"] = next(filter(None, steps), plane.thickness)
    slope, intercept = _finite(item, 1, "RescaleSlope"), _finite(item, 1, "RescaleIntercept")
    if slope or intercept:
        changes["rescale"] = ((slope or (0,))[0] or 1.0, (intercept or (0.0,))[0])
    if plane.colour:
        changes["rescale"] = NO_RESCALE
    traits = {
        "echo": _finite(item, 1, "EchoTime", "EffectiveEchoTime", "EchoNumbers"),
        "image type": _words(item, "FrameType") or plane.traits.get("image type") or plane.image_type,
        "b-value": _finite(item, 1, "DiffusionBValue"),
        "time point": _finite(item, 1, "TemporalPositionIndex", "TemporalPositionIdentifier"),
        "acquisition": _finite(item, 1, "AcquisitionNumber"),
    }
    return replace(plane, traits=plane.traits | {word: one for word, one in traits.items() if one}, **changes)


def _stepped(first: Plane, header: Dataset) -> list[Plane]:
    """The frames of a file from before functional groups: a dose, a SPECT volume, a capture or a cine."""
    count = first.frames
    offsets = _finite(header, count, "GridFrameOffsetVector", "SliceLocationVector")
    if offsets is None and first.thickness and not first.timed:
        step = math.copysign(first.thickness, number_in(header, "SpacingBetweenSlices"))
        # A gated study goes through its slices again and again.
        offsets = tuple(step * n for n in _finite(header, count, "SliceVector") or range(count))
    if offsets is None:
        return [replace(first, frame=n, position=None) for n in range(count)]
    positions = np.add(first.position or (0, 0, 0), np.outer(np.subtract(offsets, offsets[0]), first.normal))
    return [replace(first, frame=n, position=tuple(at)) for n, at in enumerate(positions.tolist())]
