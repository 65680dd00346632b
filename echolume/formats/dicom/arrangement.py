"""How a file's frames are arranged: by enhanced DICOM's functional groups, or in Philips' 3D export."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from pydicom import Dataset

from echolume.formats.dicom import elements
from echolume.formats.dicom.elements import CENTIMETRES, TISSUE, data_type, decimal, decimals
from echolume.formats.header_fields import positive

_CLASS = "1.2.840.113543.6.6.1.3.10002"
_MAKER = "PMS QLAB CART EXPORT"
_GROUP = 0x3001
_CREATOR = "Philips3D"
_SLICES = 0x01
_SLICE_DISTANCE = 0x03
_FIRST_BLOCK = 0x10


@dataclass(frozen=True)
class Arrangement:
    """The file's `frames` that make the clip, in order, with their times and spacings if stated."""

    frames: Sequence[int]
    times: np.ndarray | None = None
    spacings: list[tuple[float, ...]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def spacing(self) -> tuple[float, float] | None:
        return elements.agreed(self.spacings)


def slices_notice(volumes: int) -> str:
    whole = "a volume" if volumes == 1 else f"{volumes:,} volumes"
    return f"These frames are the slices of {whole}, not a time series. Open it as a volume to see that."


def arrange(header: Dataset, count: int) -> Arrangement:
    """Choose and order an enhanced file's frames, which may differ in data type, scale, time or place."""
    groups = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) != count:
        return Arrangement(range(count))
    items = [elements.merged(*elements.grouped(group)) for group in groups]
    types = [data_type(item) for item in items]
    notices = []
    kept = TISSUE if TISSUE in types else types[0]
    frames = [number for number in range(count) if types[number] == kept]
    if len(frames) < count:
        others = ", ".join(sorted({name or "no stated type" for name in types if name != kept}))
        notices.append(f"Only its frames of {kept or 'no stated type'} are read. Left out: {others}.")

    places = {decimals(items[number], 3, "ImagePositionPatient", "ImagePositionVolume") for number in frames}
    offsets = {n: time[0] for n in frames if (time := decimals(items[n], 1, "TemporalPositionTimeOffset"))}
    # A sweep passes each place at a time of its own. Slices that share a time are a volume.
    is_timed = len(set(offsets.values())) == len(frames) > 1
    times = None
    if is_timed:
        frames.sort(key=offsets.__getitem__)
        times = np.array([offsets[number] for number in frames])
    elif len(places) > 1:
        notices.append(slices_notice(len(frames) // len(places)))

    spacings = [pair for number in frames if (pair := decimals(items[number], 2, "PixelSpacing"))]
    arrangement = Arrangement(frames, times, spacings, notices)
    if spacings and not arrangement.spacing:
        notices.append("Its frames differ in scale, so the clip has none.")
    return arrangement


@dataclass(frozen=True)
class Cartesian:
    """Philips' Cartesian export of 3D ultrasound, in which each of the header's frames is a whole volume.

    Each volume's slices follow one another. Lengths are in mm, and `spacing` is (row, column).
    """

    slices: int
    spacing: tuple[float, float] | None
    slice_distance: float | None


def stated_slices(header: Dataset) -> int:
    """Return the number of slices in each volume; 1 for any other kind of file."""
    return int(_private_number(header, _SLICES, "I") or 1) if _is_cartesian(header) else 1


def cartesian_layout(header: Dataset, count: int) -> Cartesian | None:
    """Return the layout of pixel data with `count` flat frames; None for any other kind of file."""
    if not _is_cartesian(header):
        return None
    slices = stated_slices(header)
    if slices == 1:  # An anonymiser has removed the private elements.
        slices = count // int(header.get("NumberOfFrames") or 1)
    if slices < 2:
        return None
    down, across = (positive(10 * abs(decimal(header, f"PhysicalDelta{axis}"))) for axis in "YX")
    in_cm = all(decimal(header, f"PhysicalUnits{axis}Direction") == CENTIMETRES for axis in "YX")
    if not (in_cm and down and across):
        return Cartesian(slices, None, None)
    distance = _private_number(header, _SLICE_DISTANCE, "d")
    return Cartesian(slices, (down, across), distance and 10 * distance)


def _is_cartesian(header: Dataset) -> bool:
    maker = str(header.get("Manufacturer", "")).upper()
    return header.get("SOPClassUID") == _CLASS or maker == _MAKER or _block(header) is not None


def _block(header: Dataset) -> int | None:
    """Find the private block. pydicom's own search sorts the whole header, which slows a series."""
    creators = [tag for tag in header.keys() if tag >> 8 == _GROUP << 8]  # noqa: SIM118  It would convert all.
    return next((tag.element for tag in creators if header[tag].value == _CREATOR), None)


def _private_number(header: Dataset, offset: int, code: str) -> float | None:
    """Read a private element. `code` is struct's, for a file that does not state its elements' types."""
    tag = (_GROUP, (_block(header) or _FIRST_BLOCK) << 8 | offset)
    value = header[tag].value if tag in header else None
    if isinstance(value, bytes):
        value = struct.unpack(f"<{code}", value)[0] if len(value) == struct.calcsize(f"<{code}") else None
    return positive(value)
