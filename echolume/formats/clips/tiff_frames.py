"""Which pages of a TIFF are a clip's frames, with the scale and timing that its description gives."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import check_frame_count, positive
from echolume.formats.header_fields import millimetres_in, seconds_in
from echolume.formats.parsers import ome

RECORD_TAG = 65371  # From the range that is free for private use.
FEW_CHANNELS = 4  # More are likelier to be an axis that its writer was given no name for.


@dataclass(frozen=True)
class Frames:
    """`count` is as the description states it, which may be more than there are pages."""

    pages: Sequence[int]
    count: int
    times: Sequence[float] | np.ndarray | None = None
    spacing: tuple[float, float] | None = None
    aspect: float | None = None
    notices: Sequence[str] = ()


def frames_in(tiff: Any) -> Frames:
    if not tiff.is_ome:
        return _plain_frames(tiff)
    root = ome.parse(tiff.ome_metadata or "")
    if root is not None and (frames := _ome_frames(tiff, root)):
        return frames
    frames = _plain_frames(tiff)
    notice = "Its OME description is damaged or in another file, so every page is taken for a frame."
    return replace(frames, notices=[*frames.notices, notice])


def imagej_entries(tiff: Any, first: Any) -> dict[str, Any]:
    """Types and sizes that ImageJ's flavour cannot hold are written with the same entries as JSON."""
    return tiff.imagej_metadata or (_tifffile_entries(first) if RECORD_TAG in first.tags else {})


def _tifffile_entries(first: Any) -> dict[str, Any]:
    return json.loads(first.description) if first.is_shaped and first.description.startswith("{") else {}


def _plain_frames(tiff: Any) -> Frames:
    """A plain TIFF's resolution is a printer's. Only ImageJ's, which names its unit, is a calibration."""
    pages: Sequence[int] = range(len(tiff.pages))
    if tiff.pages[0].shape != tiff.pages[-1].shape:
        pages = [index for index, page in enumerate(tiff.pages) if not page.is_reduced]
    first = tiff.pages[pages[0]].aspage()
    imagej, shaped = imagej_entries(tiff, first), _tifffile_entries(first)
    if tiff.imagej_metadata:
        sizes = [int(imagej.get(axis, 1)) for axis in ("frames", "slices", "channels")]
        count, channels = int(imagej.get("images", len(pages))), sizes[2]
    else:
        shape = shaped.get("shape", [])
        sizes = [size for axis, size in enumerate(shape) if math.prod(shape[axis:]) > first.size]
        count = math.prod(sizes) if shaped.get("truncated") else len(pages)
        channels = dict(zip(shaped.get("axes", ""), sizes, strict=False)).get("C", 1)
    check_frame_count(count)
    notices = _check_axes(sizes, channels, may_be_frames=imagej.get("mode") == "grayscale")
    notices += _unlisted(len(pages) - count)
    interval = _frame_interval(imagej)
    x_unit = millimetres_in(imagej.get("unit"))
    y_unit = millimetres_in(imagej["yunit"]) if "yunit" in imagej else x_unit
    across, down = map(positive, first.resolution)
    return Frames(
        pages,
        count,
        times=np.arange(count) * interval if interval else None,
        spacing=(y_unit / down, x_unit / across) if x_unit and y_unit and down and across else None,
        aspect=across / down if down and across else None,
        notices=notices,
    )


def _frame_interval(imagej: dict[str, Any]) -> float | None:
    interval, rate = positive(imagej.get("finterval")), positive(imagej.get("fps"))
    unit = seconds_in(imagej.get("tunit", "s"))
    if interval and unit:
        return interval * unit
    return 1 / rate if rate else None


def _check_axes(sizes: Sequence[int], channels: int, *, may_be_frames: bool = False) -> list[str]:
    """Pages are frames if they run along one axis. tifffile calls an axis that has no name channels."""
    if len(long := [size for size in sizes if size > 1]) > 1:
        raise InputError(
            f"it is a hyperstack of {' × '.join(map(str, long))} pictures; "
            "save one channel and one slice of it, or open it as a volume"
        )
    if 1 < channels <= FEW_CHANNELS and not may_be_frames:
        raise InputError(f"it is a hyperstack of {channels} channels; save one of them, or save it as RGB")
    return (
        [f"The file calls its {channels} pages channels; they are taken for frames."] if channels > 1 else []
    )


def _unlisted(pages: int) -> list[str]:
    return [f"Its description leaves out {pages:,} of its pages, which are not read."] if pages > 0 else []


def _ome_frames(tiff: Any, root: Element) -> Frames | None:
    """Only this file's planes, since a set of files usually has one for each channel or position."""
    found = [
        (image, pages)
        for image in ome.images_in(root)
        if (pages := ome.pages_of(root, image, tiff.filehandle.name, len(tiff.pages)))
    ]
    if not found:
        return None
    image, pages = found[0]
    sizes = [len(set(places)) for places in zip(*pages, strict=True)]
    notices = _check_axes(sizes, sizes[2])
    if len(pages) < (whole := math.prod(ome.plane_counts(image).values())):
        notices.append(f"The file holds {len(pages):,} of its image's {whole:,} planes; only those are read.")
    numbers, times = list(pages.values()), ome.times_of(image, list(pages))
    if all(len(held) == 1 and _ome_grid(other) == _ome_grid(image) for other, held in found):
        numbers = [number for _, held in found for number in held.values()]  # It was saved page by page.
    elif len(found) > 1:
        notices.append(f"The file holds {len(found):,} images; only the first is read.")
    if len(found) == 1 and tiff.pages[-1].shape == tiff.pages[numbers[0]].shape:  # Else it is a thumbnail.
        notices += _unlisted(len(tiff.pages) - len(numbers))
    (across, x_unit), (down, y_unit) = (ome.physical_size(image, axis) for axis in "XY")
    return Frames(
        numbers,
        len(numbers),
        times=times,
        spacing=(down * y_unit, across * x_unit) if across and down and x_unit and y_unit else None,
        aspect=down / across if across and down else None,
        notices=notices,
    )


def _ome_grid(image: Element) -> list[object]:
    return [(image.get(f"Size{axis}"), ome.physical_size(image, axis)) for axis in "XY"]
