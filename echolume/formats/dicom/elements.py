"""Reading the elements that place a DICOM frame. A malformed one counts as absent."""

import contextlib
import functools
import math
import zlib

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag

from echolume.formats.dicom.geometry import numbers_in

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
# The standard's terms. Any other is free text, which a label must not hold.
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
    """The first of these elements that holds just so many finite numbers."""
    for keyword in keywords:
        numbers = _numbers(item, keyword)
        if len(numbers) == count and all(map(math.isfinite, numbers)):
            return tuple(numbers)
    return None


def decimal(item: Dataset, keyword: str) -> float:
    return (decimals(item, 1, keyword) or (0.0,))[0]


def data_type(item: Dataset) -> str:
    """What an ultrasound frame's values measure, in words; "" if it does not say."""
    name = "".join(words(item, "DataType")[:1]).lower().replace("_", " ")
    return name if name in ("", *_DATA_TYPES) else f"data type {zlib.crc32(name.encode()):08x}"


@functools.cache
def _entry(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in ("DS", "IS")


def _numbers(item: Dataset, keyword: str) -> list[float]:
    """pydicom's conversion of numbers written as text would take most of the time that a series needs."""
    tag, is_text = _entry(keyword)
    element = item.get_item(tag, keep_deferred=True)
    if element is None:
        return []
    if is_text and isinstance(element.value, bytes):
        with contextlib.suppress(ValueError):
            return [float(word) for word in element.value.split(b"\\")]
    return numbers_in(item, keyword)
