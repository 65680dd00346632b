"""Reading a DICOM image's timing, scale, regions and position. A malformed element counts as absent."""

import contextlib
import functools
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag

from echolume.formats.frame_scale import Region, plausible_aspect
from echolume.formats.header_fields import positive

_LAYOUTS = {1: "2d", 2: "m-mode", 3: "spectral", 4: "waveform", 5: "graphics"}
_UNIT_NAMES = ("", "%", "dB", "cm", "s", "Hz", "dB/s", "cm/s", "cm²", "cm²/s", "cm³", "cm³/s", "°")
_UNITS = dict(enumerate(_UNIT_NAMES))
CORNERS = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")
UNIT_CODES = {name: code for code, name in _UNITS.items()}
LAYOUT_CODES = {name: code for code, name in _LAYOUTS.items()}
CENTIMETRES = 3  # The code of that unit.
_SWEEPING = 0b10000  # Of Region Flags. It is set for "sweeping" and for "sweeping then scrolling".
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
    "TemporalPositionSequence",
    "CardiacSynchronizationSequence",
    "RespiratorySynchronizationSequence",
    "ImageDataTypeSequence",
)
TISSUE = "tissue intensity"
# The standard's terms. Others are free text, which a label must not hold.
_DATA_TYPES = (
    TISSUE,
    "tissue velocity",
    "flow velocity",
    "flow power",
    "flow variance",
    "elasticity",
    "perfusion",
    "sound speed",
    "attenuation",
)


def numbers_in(item: Dataset, keyword: str) -> list[float]:
    try:
        value = item.get(keyword)
        if isinstance(value, bytes):  # Past 64 kB, a list has to be stored with an unknown VR.
            value = value.decode().split("\\")
        values = [value] if isinstance(value, str | int | float) else list(value)
        return [float(str(number).replace(",", ".")) for number in values]
    except Exception:  # pydicom converts an element on first use, and fails in many ways.
        return []


def _number(item: Dataset, keyword: str) -> float:
    return next(filter(math.isfinite, numbers_in(item, keyword)[:1]), 0.0)


def _pair(item: Dataset, keyword: str) -> tuple[float, float] | None:
    values = numbers_in(item, keyword)
    return (values[0], values[1]) if len(values) == 2 and all(map(positive, values)) else None


def frame_times(header: Dataset, count: int) -> np.ndarray | None:
    gaps = numbers_in(header, "FrameTimeVector")
    interval = positive(_number(header, "FrameTime") / 1000)
    points_at_interval = header.get("FrameIncrementPointer") == 0x00181063
    if len(gaps) in (count, count - 1) and sum(gaps) > 0 and not (interval and points_at_interval):
        # The first entry belongs to the first frame and should be 0. Some scanners leave it out.
        return np.cumsum([0, *gaps[len(gaps) - count + 1 :]]) / 1000
    rate = positive(_number(header, "CineRate")) or positive(_number(header, "RecommendedDisplayFrameRate"))
    if interval:
        return np.arange(count) * interval
    return np.arange(count) / rate if rate else None


def ultrasound_regions(header: Dataset) -> list[Region]:
    regions = []
    for item in header.get("SequenceOfUltrasoundRegions") or []:
        left, top, right, bottom = (int(_number(item, corner)) for corner in CORNERS)
        down, across = (_UNITS.get(int(_number(item, f"PhysicalUnits{axis}Direction")), "") for axis in "YX")
        # The reference pixel counts from the region's corner.
        row, column = (decimals(item, 1, f"ReferencePixel{axis}0") for axis in "YX")
        reference_column = left + int(column[0]) if column else left
        sweeps = bool(int(_number(item, "RegionFlags")) & _SWEEPING)
        is_still = _number(header, "NumberOfFrames") <= 1
        region = Region(
            box=(left, top, right, bottom),
            layout=_LAYOUTS.get(int(_number(item, "RegionSpatialFormat")), "none"),
            data_type=int(_number(item, "RegionDataType")),
            units=(down, across),
            deltas=(_number(item, "PhysicalDeltaY"), _number(item, "PhysicalDeltaX")),
            # Many scanners write the size where the last pixel belongs.
            fits=right <= header.Columns and bottom <= header.Rows,
            reference_pixel=(top + int(row[0]), reference_column) if row else None,
            reference_values=(
                _number(item, "ReferencePixelPhysicalValueY"),
                _number(item, "ReferencePixelPhysicalValueX"),
            ),
            sweeps=sweeps,
            sweep_column=reference_column if sweeps and column and is_still else None,
        )
        regions.append(region)
    return regions


def agreed(values: Sequence[Any]) -> Any:
    return values[0] if values and np.allclose(values, values[0], rtol=1e-4, atol=0) else None


def pixel_spacing(header: Dataset, regions: Sequence[Region]) -> tuple[float, float] | None:
    """Return the frame's spacing. Regions that are stale, or that disagree, give none."""
    if any(region.shows_resizing for region in regions):
        return None
    if spacings := [region.spacing for region in regions if region.spacing]:
        return agreed(spacings)
    for shared in header.get("SharedFunctionalGroupsSequence") or []:
        for measures in shared.get("PixelMeasuresSequence") or []:
            return _pair(measures, "PixelSpacing")
    spacing = _pair(header, "PixelSpacing")
    return None if spacing == (1, 1) and header.get("Modality") == "US" else spacing  # A placeholder.


def pixel_aspect(header: Dataset, regions: Sequence[Region]) -> float | None:
    if ratio := _pair(header, "PixelAspectRatio"):
        return plausible_aspect(ratio[0] / ratio[1])
    return agreed([spacing[0] / spacing[1] for region in regions if (spacing := region.spacing)])


def grouped(groups: Dataset) -> list[Dataset]:
    return [item for name in _GROUPS for item in list(groups.get(name) or [])[:1]]


def merged(*items: Dataset) -> Dataset:
    whole = Dataset()
    for item in items:
        whole.update(item)
    return whole


def words(item: Dataset, keyword: str) -> tuple[str, ...]:
    value = item.get(keyword) or ()
    return tuple(str(word).strip().upper() for word in ([value] if isinstance(value, str) else value))


def decimals(item: Dataset, count: int, *keywords: str) -> tuple[float, ...] | None:
    """Return the first of these elements that holds exactly `count` finite numbers."""
    for keyword in keywords:
        numbers = _numbers(item, keyword)
        if len(numbers) == count and all(map(math.isfinite, numbers)):
            return tuple(numbers)
    return None


def decimal(item: Dataset, keyword: str) -> float:
    numbers = decimals(item, 1, keyword)
    return numbers[0] if numbers else 0.0


def data_type(item: Dataset) -> str:
    """Return what an ultrasound frame's values measure, in words; "" if that is not stated."""
    name = "".join(words(item, "DataType")[:1]).lower().replace("_", " ")
    return name if name in ("", *_DATA_TYPES) else f"data type {zlib.crc32(name.encode()):08x}"


@functools.cache
def _entry(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in ("DS", "IS")


def _numbers(item: Dataset, keyword: str) -> list[float]:
    """Return an element's numbers. pydicom's conversion of text would take most of a series' time."""
    tag, is_text = _entry(keyword)
    element = item.get_item(tag, keep_deferred=True)
    if element is None:
        return []
    if is_text and isinstance(element.value, bytes):
        with contextlib.suppress(ValueError):
            return [float(word) for word in element.value.split(b"\\")]
    return numbers_in(item, keyword)
