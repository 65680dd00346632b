"""Philips' Cartesian export of 3D ultrasound, in which each of the header's frames is a whole volume."""

import struct
from dataclasses import dataclass

from pydicom import Dataset

from echolume.formats.clip import positive
from echolume.formats.dicom.elements import decimal

_CLASS, _MAKER = "1.2.840.113543.6.6.1.3.10002", "PMS QLAB CART EXPORT"
_GROUP, _CREATOR, _SLICES, _SLICE_DISTANCE = 0x3001, "Philips3D", 0x01, 0x03
_FIRST_BLOCK = 0x10
_CENTIMETRES = 3


@dataclass(frozen=True)
class Cartesian:
    """Each volume's slices follow one another. Lengths are in mm, and `spacing` is (row, column)."""

    slices: int
    spacing: tuple[float, float] | None
    slice_distance: float | None


def stated_slices(header: Dataset) -> int:
    """Of each volume; 1 for any other kind of file."""
    return int(_private_number(header, _SLICES, "I") or 1) if _is_cartesian(header) else 1


def cartesian_layout(header: Dataset, count: int) -> Cartesian | None:
    """`count` is the number of flat frames that the pixel data holds."""
    if not _is_cartesian(header):
        return None
    slices = stated_slices(header)
    if slices == 1:  # An anonymiser has removed the private elements.
        slices = count // int(header.get("NumberOfFrames") or 1)
    if slices < 2:
        return None
    down, across = (positive(10 * abs(decimal(header, f"PhysicalDelta{axis}"))) for axis in "YX")
    in_cm = all(decimal(header, f"PhysicalUnits{axis}Direction") == _CENTIMETRES for axis in "YX")
    if not (in_cm and down and across):
        return Cartesian(slices, None, None)
    distance = _private_number(header, _SLICE_DISTANCE, "d")
    return Cartesian(slices, (down, across), distance and 10 * distance)


def _is_cartesian(header: Dataset) -> bool:
    maker = str(header.get("Manufacturer", "")).upper()
    return header.get("SOPClassUID") == _CLASS or maker == _MAKER or _block(header) is not None


def _block(header: Dataset) -> int | None:
    """Where its private elements are. pydicom's own search sorts the whole header, which slows a series."""
    creators = [tag for tag in header.keys() if tag >> 8 == _GROUP << 8]  # noqa: SIM118  It would convert all.
    return next((tag.element for tag in creators if header[tag].value == _CREATOR), None)


def _private_number(header: Dataset, offset: int, code: str) -> float | None:
    """`code` is struct's, for a file that does not state its elements' types."""
    tag = (_GROUP, (_block(header) or _FIRST_BLOCK) << 8 | offset)
    value = header[tag].value if tag in header else None
    if isinstance(value, bytes):
        value = struct.unpack(f"<{code}", value)[0] if len(value) == struct.calcsize(f"<{code}") else None
    return positive(value)
