"""The XML that describes an OME-TIFF: which plane each page is, and its scale and time."""

import math
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from echolume.errors import InputError
from echolume.formats.frame_limits import MAX_FRAMES, check_frame_count
from echolume.formats.header_fields import header_unit_seconds, millimetres_in, positive


class Plane(NamedTuple):
    time: int
    slice: int
    channel: int


def parse(description: str) -> Element | None:
    """Parse the XML, or return None. The counts are checked, since tifffile lists that many planes."""
    try:
        root = ElementTree.fromstring(description)
    except ElementTree.ParseError:
        return None
    sized = sum(math.prod(abs(int(it.get(f"Size{axis}", 1))) for axis in "ZCT") for it in images_in(root))
    runs = root.iterfind(".//{*}TiffData")
    listed = sum(abs(int(run.get(name, 0))) for run in runs for name in ("PlaneCount", "NumPlanes"))
    if (planes := max(sized, listed)) > MAX_FRAMES:
        raise InputError(f"its {planes:,} planes are past the limit of {MAX_FRAMES:,}")
    return root


def images_in(root: Element) -> list[Element]:
    return root.findall(".//{*}Pixels")


def physical_size(image: Element, axis: str) -> tuple[float | None, float | None]:
    """Return a pixel's size along "X", "Y" or "Z", and the millimetres in its unit if that is a length."""
    unit = image.get(f"PhysicalSize{axis}Unit", "um")
    return positive(image.get(f"PhysicalSize{axis}")), millimetres_in(unit)


def plane_counts(image: Element) -> dict[str, int]:
    """Return the counts by axis, slowest first. A colour page holds several of SizeC's channels."""
    counts = {axis: int(image.get(f"Size{axis}", 1)) for axis in image.get("DimensionOrder", "XYZCT")[:1:-1]}
    channel = image.find("{*}Channel")
    samples = 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    return counts | {"C": max(counts["C"] // samples, 1)}


def pages_of(root: Element, image: Element, name: str, page_count: int) -> dict[Plane, int]:
    """Return the image's planes that are in the file of this name, in order, and the page of each."""
    counts = plane_counts(image)
    listed = 0
    sizes = list(counts.values())
    pages: dict[Plane, int] = {}
    for run in image.findall("{*}TiffData") or [Element("TiffData")]:
        file = run.find("{*}UUID")
        if file is not None and not _is_own(root, file, name):
            continue
        page = int(run.get("IFD", 0))
        first = int(np.ravel_multi_index([int(run.get(f"First{axis}", 0)) for axis in counts], sizes))
        usual = 1 if "IFD" in run.attrib else page_count
        stated = int(run.get("PlaneCount", run.get("NumPlanes", 0))) or usual
        count = min(stated, math.prod(sizes) - first)
        listed += count
        check_frame_count(listed)
        if not 0 <= page <= page_count - count:
            raise InputError(f"the file is cut short: it has {page_count} of its {page + count} pages")
        places = dict(zip(counts, np.unravel_index(first + np.arange(count), sizes), strict=True))
        for number, plane in enumerate(map(Plane, *(places[axis].tolist() for axis in "TZC")), page):
            pages[plane] = number
    return dict(sorted(pages.items()))


def _is_own(root: Element, file: Element, name: str) -> bool:
    """Whether a UUID element refers to this file. The identifier comes first, as files get renamed."""
    if root.get("UUID") and file.text:
        return file.text.strip() == root.get("UUID")
    return file.get("FileName", name) == name


def times_of(image: Element, planes: list[Plane]) -> list[float] | None:
    """Return seconds: each plane's own if all have one, or else by the image's interval."""
    stamps = {}
    for entry in image.iterfind("{*}Plane[@DeltaT]"):
        plane = Plane(*(int(entry.get(f"The{axis}", 0)) for axis in "TZC"))
        seconds = header_unit_seconds(entry.get("DeltaTUnit", "s")) or math.nan
        stamps[plane] = float(entry.attrib["DeltaT"]) * seconds
    times = [stamps.get(plane, math.nan) for plane in planes]
    if times[0] < times[-1] and (np.diff(times) >= 0).all():
        return times
    interval = positive(image.get("TimeIncrement"))
    unit = header_unit_seconds(image.get("TimeIncrementUnit", "s"))
    return [plane.time * interval * unit for plane in planes] if interval and unit else None
