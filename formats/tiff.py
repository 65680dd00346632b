"""TIFF stills and stacks."""

import contextlib
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_count, check_frame_size, cut_short, positive
from echolume.formats.codestream import check_codestream
from echolume.formats.excerpt import Excerpt
from echolume.formats.raw import frames_at
from echolume.formats.record import Record
from echolume.formats.staging import open_output
from echolume.formats.streams import BEST_DEFLATE_RATIO
from echolume.formats.units import millimetres_in

_SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0}
_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_PAGE_BYTES = 256  # Room for the tags of one.
_RECORD_TAG = 65371  # From the range that is free for private use.
# The most that a byte can unpack to, by compression: none, LZW, deflate, PackBits, deflate, Zstandard.
_BEST_RATIOS = {1: 1, 5: 2731, 8: BEST_DEFLATE_RATIO, 32773: 64, 32946: BEST_DEFLATE_RATIO, 50000: 1 << 15}
_CODESTREAMS = (7, 33003, 33004, 33005, 34712, 34892)  # JPEG and JPEG 2000.
_LARGEST_SPARE_TILE = 1 << 24  # Values. A tile may be larger than its picture.


def open_clip(path: Path) -> Clip:
    with contextlib.ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        pages = _frame_pages(tiff)
        first, count = tiff.pages[pages[0]].aspage(), len(pages)
        check_frame_size(first.imagelength, first.imagewidth)
        # A plain TIFF's resolution is a printer's. Only ImageJ's, which names its unit, is a calibration.
        imagej = imagej_entries(tiff, first)
        stated = int(imagej.get("images", count))
        check_frame_count(stated)
        if sum(imagej.get(axis, 1) > 1 for axis in ("channels", "slices", "frames")) > 1:
            raise InputError("it is a hyperstack; save one channel and one slice of it, or save it as RGB")

        def decode(index: int) -> np.ndarray:
            return _pixels(tiff.pages[pages[index]].aspage())

        if count == 1 < stated:  # Past 4 GB, ImageJ writes one page and then bare frames.
            dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
            decode = frames_at(path, first.dataoffsets[0], stated, first.shape, dtype)  # type: ignore[assignment]
        elif count < stated:
            raise InputError(f"the file is cut short: it has {count} of its {stated} frames")
        interval = _frame_interval(imagej)
        x_unit = millimetres_in(imagej.get("unit"))
        y_unit = millimetres_in(imagej["yunit"]) if "yunit" in imagej else x_unit
        across, down = map(positive, first.resolution)
        clip = Clip(
            path.name,
            stated,
            decode,
            times=np.arange(stated) * interval if interval else None,
            spacing=(y_unit / down, x_unit / across) if x_unit and y_unit and down and across else None,
            aspect=across / down if down and across else None,
            lossy="jpeg"
            if first.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
            else "",
            close=tiff.close,
        )
        on_failure.pop_all()
    return clip


def imagej_entries(tiff: Any, first: Any) -> dict[str, Any]:
    """Types and sizes that ImageJ's flavour cannot hold are written with the same entries as JSON."""
    is_own = _RECORD_TAG in first.tags and first.is_shaped
    return tiff.imagej_metadata or (json.loads(first.description) if is_own else {})


def needs_bigtiff(size: int, pages: int) -> bool:
    return size + pages * _PAGE_BYTES > _CLASSIC_TIFF_BYTES


def _frame_interval(imagej: dict[str, Any]) -> float | None:
    interval, rate = positive(imagej.get("finterval")), positive(imagej.get("fps"))
    unit = _SECONDS_PER_UNIT.get(imagej.get("tunit", "s"))
    if interval and unit:
        return interval * unit
    return 1 / rate if rate else None


def _frame_pages(tiff: Any) -> Sequence[int]:
    """The pages that are frames, and not thumbnails."""
    check_complete(tiff)
    if tiff.pages[0].shape == tiff.pages[-1].shape:
        return range(len(tiff.pages))
    return [index for index, page in enumerate(tiff.pages) if not page.is_reduced]


def check_complete(tiff: Any) -> int:
    """tifffile only logs a broken chain of pages, and goes on. Returns where the last page points."""
    if not len(tiff.pages):
        raise InputError("the file is cut short: it ends before its first page")
    size, last = tiff.filehandle.size, tiff.pages[-1]
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    following = int.from_bytes(
        tiff.filehandle.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    needed = max(following + 1, *map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    if needed > size:
        raise cut_short(size, needed)
    return following


def check_page(page: Any) -> None:
    """tifffile takes the memory for a page and for its parts before it sees whether they are there."""
    file, key = page.parent.filehandle, page.keyframe
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    needed, values = max(map(sum, parts), default=0), math.prod(key.chunks)
    if key.compression in _BEST_RATIOS:
        blank = sum(not length for _, length in parts) if key.is_tiled else 0  # Writers may leave those out.
        bits = (key.size - blank * values) * int(np.min(key.bitspersample))
        needed = max(needed, bits // 8 // _BEST_RATIOS[key.compression])
    if needed > file.size:
        raise cut_short(file.size, needed)
    if values > max(4 * key.size, _LARGEST_SPARE_TILE):
        raise InputError(f"it is damaged: a picture of shape {key.shape} has tiles of shape {key.chunks}")
    if not key.is_contiguous and len(parts) < math.prod(key.chunked):
        raise InputError(
            f"it is cut short: a picture has {len(parts):,} of its {math.prod(key.chunked):,} parts"
        )
    if key.compression in _CODESTREAMS:
        rows, columns = (
            (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, key.imagewidth)
        )
        for packed, _ in file.read_segments(page.dataoffsets, page.databytecounts, lock=file.lock):
            check_codestream(packed or b"", rows + 16, columns + 16, key.samplesperpixel)  # Whole blocks.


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


def write(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    source, count, colour = excerpt.source, len(excerpt), len(excerpt.shape) == 3
    # ImageJ's flavour carries the scale and the frame interval, but only for these types.
    imagej = excerpt.dtype.name in (("uint8",) if colour else ("uint8", "uint16", "float32"))
    big = needs_bigtiff(excerpt.size_in_bytes, count)
    metadata: dict[str, object] = {"axes": "T" * (count > 1) + "YX" + "S" * colour}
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
            resolution=(1 / across, 1 / down),
            resolutionunit="none",
            metadata=metadata,
            software=record.software,
            extratags=[(_RECORD_TAG, "s", 0, record.to_text(), True)],
        )
    return []


def record_text(path: Path) -> str:
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.tags.valueof(_RECORD_TAG, "")
