"""TIFF stills and stacks as clips, with the scale and timing that their description gives."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import TiffFile

from echolume.errors import InputError
from echolume.formats.clip import Clip, Decode
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.from_array import raw_frame_decoder
from echolume.formats.file_errors import closed_on_error
from echolume.formats.frame_limits import check_frame_count, check_frame_size
from echolume.formats.header_fields import header_unit_seconds, millimetres_in, positive
from echolume.formats.parsers import ome
from echolume.formats.parsers.tiff import (
    FEW_CHANNELS,
    RECORD_TAG,
    check_chain,
    check_page,
    imagej_entries,
    needs_bigtiff,
    tifffile_entries,
)
from echolume.formats.staging import open_output


@dataclass(frozen=True)
class Frames:
    """The pages that are frames. `count` is the description's, and may be more than there are pages."""

    pages: Sequence[int]
    count: int
    times: Sequence[float] | np.ndarray | None
    spacing: tuple[float, float] | None
    aspect: float | None
    notices: Sequence[str]


def _find_frames(tiff: TiffFile) -> Frames:
    if not tiff.is_ome:
        return _plain_frames(tiff)
    root = ome.parse(tiff.ome_metadata or "")
    if root is not None and (frames := _ome_frames(tiff, root)):
        return frames
    frames = _plain_frames(tiff)
    notice = "Its OME description is damaged or in another file, so every page is taken for a frame."
    return replace(frames, notices=[*frames.notices, notice])


def _plain_frames(tiff: TiffFile) -> Frames:
    """Find the frames of a TIFF without OME. Its resolution is a scale only if ImageJ names the unit."""
    pages: Sequence[int] = range(len(tiff.pages))
    if tiff.pages[0].shape != tiff.pages[-1].shape:
        pages = [index for index, page in enumerate(tiff.pages) if not page.aspage().is_reduced]
    first = tiff.pages[pages[0]].aspage()
    imagej = imagej_entries(tiff, first)
    shaped = tifffile_entries(first)
    if tiff.imagej_metadata:
        sizes = [int(imagej.get(axis, 1)) for axis in ("frames", "slices", "channels")]
        count = int(imagej.get("images", len(pages)))
        channels = sizes[2]
    else:
        shape = shaped.get("shape", [])
        sizes = [size for axis, size in enumerate(shape) if math.prod(shape[axis:]) > first.size]
        count = math.prod(sizes) if shaped.get("truncated") else len(pages)
        channels = dict(zip(shaped.get("axes", ""), sizes, strict=False)).get("C", 1)
    check_frame_count(count)
    notices = _check_axes(sizes, channels, may_be_frames=imagej.get("mode") == "grayscale")
    notices += _unlisted(len(pages) - count)
    interval = _frame_interval(imagej)
    times = np.arange(count) * interval if interval else None
    x_unit = millimetres_in(imagej.get("unit"))
    y_unit = millimetres_in(imagej["yunit"]) if "yunit" in imagej else x_unit
    across, down = map(positive, first.resolution)
    spacing = (y_unit / down, x_unit / across) if x_unit and y_unit and down and across else None
    aspect = across / down if down and across else None
    return Frames(pages, count, times, spacing, aspect, notices)


def _frame_interval(imagej: Mapping[str, object]) -> float | None:
    interval = positive(imagej.get("finterval"))
    rate = positive(imagej.get("fps"))
    unit = header_unit_seconds(imagej.get("tunit", "s"))
    if interval and unit:
        return interval * unit
    return 1 / rate if rate else None


def _check_axes(sizes: Sequence[int], channels: int, *, may_be_frames: bool = False) -> list[str]:
    """Raise unless the pages run along one axis; return notices. tifffile calls an unnamed axis channels."""
    if len(varying := [size for size in sizes if size > 1]) > 1:
        raise InputError(
            f"it is a hyperstack of {' × '.join(map(str, varying))} pictures; "
            "save one channel and one slice of it, or open it as a volume"
        )
    if 1 < channels <= FEW_CHANNELS and not may_be_frames:
        raise InputError(f"it is a hyperstack of {channels} channels; save one of them, or save it as RGB")
    if channels > 1:
        return [f"The file calls its {channels} pages channels; they are taken for frames."]
    return []


def _unlisted(pages: int) -> list[str]:
    return [f"Its description leaves out {pages:,} of its pages, which are not read."] if pages > 0 else []


def _ome_frames(tiff: TiffFile, root: Element) -> Frames | None:
    """Find the frames in this file alone, since a set usually has a file for each channel or position."""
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
    numbers = list(pages.values())
    times = ome.times_of(image, list(pages))
    if all(len(held) == 1 and _ome_grid(other) == _ome_grid(image) for other, held in found):
        numbers = [number for _, held in found for number in held.values()]  # It was saved page by page.
    elif len(found) > 1:
        notices.append(f"The file holds {len(found):,} images; only the first is read.")
    if len(found) == 1 and tiff.pages[-1].shape == tiff.pages[numbers[0]].shape:  # Else it is a thumbnail.
        notices += _unlisted(len(tiff.pages) - len(numbers))
    (across, x_unit), (down, y_unit) = (ome.physical_size(image, axis) for axis in "XY")
    spacing = (down * y_unit, across * x_unit) if across and down and x_unit and y_unit else None
    aspect = down / across if across and down else None
    return Frames(numbers, len(numbers), times, spacing, aspect, notices)


def _ome_grid(image: Element) -> list[object]:
    return [(image.get(f"Size{axis}"), ome.physical_size(image, axis)) for axis in "XY"]


def open_clip(path: Path) -> Clip:
    tiff = TiffFile(path)
    with closed_on_error(tiff.close):
        check_chain(tiff)
        frames = _find_frames(tiff)
        pages = frames.pages
        count = frames.count
        first = tiff.pages[pages[0]].aspage()
        check_frame_size(first.imagelength, first.imagewidth)

        def decode_page(index: int) -> np.ndarray:
            return _pixels(tiff.pages[pages[index]].aspage())

        decode: Decode = decode_page
        if len(pages) == 1 < count:  # Past 4 GB, ImageJ writes one page and then raw frames.
            dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
            decode = raw_frame_decoder(path, first.dataoffsets[0], count, first.shape, dtype)
        elif len(pages) < count:
            raise InputError(f"the file is cut short: it has {len(pages)} of its {count} frames")
        is_jpeg = first.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
        return Clip(
            path.name,
            count,
            decode,
            times=frames.times,
            spacing=frames.spacing,
            aspect=frames.aspect,
            lossy="jpeg" if is_jpeg else "",
            notices=frames.notices,
            close=tiff.close,
        )


def _pixels(page: Any) -> np.ndarray:
    check_frame_size(page.imagelength, page.imagewidth)
    if math.prod(page.shape) > 4 * page.imagelength * page.imagewidth:
        raise InputError(f"a page of shape {page.shape} is neither a grey nor a colour picture")
    check_page(page)
    pixels = page.asarray().reshape(page.shaped)  # (planes, depth, rows, columns, samples)
    pixels = np.moveaxis(pixels[:, 0, :, :, 0], 0, -1) if len(pixels) > 1 else pixels[0, 0]
    kind = page.photometric
    if kind == tifffile.PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[pixels[..., 0].astype(int)]
    if kind == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "ub":
        return ~pixels if pixels.dtype == bool else 2**page.bitspersample - 1 - pixels
    decoded_to_rgb = kind == tifffile.PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    if kind > tifffile.PHOTOMETRIC.RGB and not decoded_to_rgb:
        raise InputError(f"the colour space {getattr(kind, 'name', kind)} is not supported; save it as RGB")
    return pixels


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    source = excerpt.source
    count = len(excerpt)
    colour = len(excerpt.shape) == 3
    # ImageJ's flavour carries the scale and the frame interval, but only for these types.
    imagej = excerpt.dtype.name in (("uint8",) if colour else ("uint8", "uint16", "float32"))
    big = needs_bigtiff(excerpt.size_in_bytes, count)
    axes = "YXS" if colour else "YX"
    metadata: dict[str, object] = {"axes": f"T{axes}" if count > 1 else axes}
    if excerpt.times is not None:
        metadata["finterval"] = float(excerpt.times[-1]) / (count - 1)
    if source.spacing:
        metadata["unit"] = "mm"
    down, across = source.spacing or (source.aspect, 1.0)
    with open_output(paths[0]) as file:
        tifffile.imwrite(
            file,
            iter(frames),
            shape=excerpt.stack_shape,
            dtype=excerpt.dtype,
            photometric="rgb" if colour else "minisblack",
            imagej=imagej and not big,
            bigtiff=big,
            # ImageJ does not read Zstandard, and 1.52 silently misreads Deflate with a predictor.
            # tifffile takes a width of 1 for an axis of samples, and then cannot compress.
            compression="zlib" if excerpt.compress and excerpt.shape[1] > 1 else None,
            resolution=(1 / across, 1 / down),
            resolutionunit="none",
            metadata=metadata,
            software=record.software,
            extratags=[(RECORD_TAG, "s", 0, record.to_text(), True)],
        )
    return []


def record_text(path: Path) -> str:
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.tags.valueof(RECORD_TAG, "")
