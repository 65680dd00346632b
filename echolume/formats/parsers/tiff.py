"""Checks of a TIFF file before tifffile decodes it, and the entries of its description."""

import json
import math
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPage

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.parsers.jpeg import check_codestream
from echolume.formats.streams import BEST_DEFLATE_RATIO

RECORD_TAG = 65371  # From the range that is free for private use.
FEW_CHANNELS = 4  # More than this are probably an unnamed axis, not channels.
_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_PAGE_BYTES = 256  # Room for the tags of one.
# The most that a byte can unpack to, by compression: none, LZW, deflate, PackBits, deflate, Zstandard.
_BEST_RATIOS = {1: 1, 5: 2731, 8: BEST_DEFLATE_RATIO, 32773: 64, 32946: BEST_DEFLATE_RATIO, 50000: 1 << 15}
_CODESTREAMS = (7, 33003, 33004, 33005, 34712, 34892)  # JPEG and JPEG 2000.
_LARGEST_SPARE_TILE = 1 << 24  # Values. A tile may be larger than its picture.


def needs_bigtiff(size: int, pages: int) -> bool:
    return size + pages * _PAGE_BYTES > _CLASSIC_TIFF_BYTES


def check_chain(tiff: TiffFile) -> int:
    """Raise for a broken chain of pages, which tifffile only logs. Return where the last page points."""
    if not len(tiff.pages):
        raise InputError("the file is cut short: it ends before its first page")
    last = tiff.pages[-1]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    offset = tiff.filehandle.read(tiff.tiff.offsetsize)
    following = int.from_bytes(offset, "little" if tiff.byteorder == "<" else "big")
    needed = max(following + 1, *map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    check_length(tiff.filehandle.size, needed)
    return following


def check_page(page: Any) -> None:
    """Raise if the file lacks a page's data. tifffile would allocate the page and its parts first."""
    file = page.parent.filehandle
    key = page.keyframe
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    needed = max(map(sum, parts), default=0)
    values = math.prod(key.chunks)
    if key.compression in _BEST_RATIOS:
        blank = sum(not length for _, length in parts) if key.is_tiled else 0  # Writers may leave those out.
        bits = (key.size - blank * values) * int(np.min(key.bitspersample))
        needed = max(needed, bits // 8 // _BEST_RATIOS[key.compression])
    check_length(file.size, needed)
    if values > max(4 * key.size, _LARGEST_SPARE_TILE):
        raise InputError(f"it is damaged: a picture of shape {key.shape} has tiles of shape {key.chunks}")
    if not key.is_contiguous and len(parts) < (expected := math.prod(key.chunked)):
        raise InputError(f"it is cut short: a picture has {len(parts):,} of its {expected:,} parts")
    if key.compression in _CODESTREAMS:
        rows = key.tilelength if key.is_tiled else key.rowsperstrip
        columns = key.tilewidth if key.is_tiled else key.imagewidth
        for packed, _ in file.read_segments(page.dataoffsets, page.databytecounts, lock=file.lock):
            check_codestream(packed or b"", rows + 16, columns + 16, key.samplesperpixel)  # Whole blocks.


def imagej_entries(tiff: TiffFile, first: TiffPage) -> dict[str, Any]:
    """Return ImageJ's entries. For types and sizes that its flavour lacks, Echolume writes them as JSON."""
    return tiff.imagej_metadata or (tifffile_entries(first) if RECORD_TAG in first.tags else {})


def tifffile_entries(first: TiffPage) -> dict[str, Any]:
    return json.loads(first.description) if first.is_shaped and first.description.startswith("{") else {}
