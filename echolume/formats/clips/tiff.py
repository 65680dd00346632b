"""TIFF stills and stacks."""

import contextlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_size, cut_short
from echolume.formats.clips.tiff_frames import RECORD_TAG, frames_in
from echolume.formats.excerpt import Excerpt
from echolume.formats.parsers.jpeg import check_codestream
from echolume.formats.raw import frames_at
from echolume.formats.record import Record
from echolume.formats.staging import open_output
from echolume.formats.streams import BEST_DEFLATE_RATIO

_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_PAGE_BYTES = 256  # Room for the tags of one.
# The most that a byte can unpack to, by compression: none, LZW, deflate, PackBits, deflate, Zstandard.
_BEST_RATIOS = {1: 1, 5: 2731, 8: BEST_DEFLATE_RATIO, 32773: 64, 32946: BEST_DEFLATE_RATIO, 50000: 1 << 15}
_CODESTREAMS = (7, 33003, 33004, 33005, 34712, 34892)  # JPEG and JPEG 2000.
_LARGEST_SPARE_TILE = 1 << 24  # Values. A tile may be larger than its picture.


def open_clip(path: Path) -> Clip:
    with contextlib.ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        check_complete(tiff)
        frames = frames_in(tiff)
        pages, count = frames.pages, frames.count
        first = tiff.pages[pages[0]].aspage()
        check_frame_size(first.imagelength, first.imagewidth)

        def decode(index: int) -> np.ndarray:
            return _pixels(tiff.pages[pages[index]].aspage())

        if len(pages) == 1 < count:  # Past 4 GB, ImageJ writes one page and then bare frames.
            dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
            decode = frames_at(path, first.dataoffsets[0], count, first.shape, dtype)  # type: ignore[assignment]
        elif len(pages) < count:
            raise InputError(f"the file is cut short: it has {len(pages)} of its {count} frames")
        is_jpeg = first.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
        clip = Clip(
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
        on_failure.pop_all()
    return clip


def needs_bigtiff(size: int, pages: int) -> bool:
    return size + pages * _PAGE_BYTES > _CLASSIC_TIFF_BYTES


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
            extratags=[(RECORD_TAG, "s", 0, record.to_text(), True)],
        )
    return []


def record_text(path: Path) -> str:
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.tags.valueof(RECORD_TAG, "")
