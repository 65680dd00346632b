"""Describing a file of any format by its first and last bytes."""

import stat
from pathlib import Path
from typing import BinaryIO

from echolume.errors import EcholumeError, InputError
from echolume.formats.clips.reading import open_clip
from echolume.formats.file_errors import check_not_empty, errors_prefixed
from echolume.formats.listing import FRAME_SUFFIXES, NEVER_DICOM, VIDEO_SUFFIXES
from echolume.formats.signatures import VIDEO_SIGNATURES, recognise
from echolume.formats.streams import read_at
from echolume.formats.tab_choice import ULTRASOUND, VOLUME, tabs_for
from echolume.study.entry import IndexEntry, Kind, damaged

_IMAGE_SUFFIXES = FRAME_SUFFIXES | VIDEO_SUFFIXES | {".dicom"}
_MOST_BOXES = 64


def file_entry(path: Path) -> IndexEntry | None:
    """Describe a file, or its damage. Return None if it is not for the list, as a text file is not."""
    suffix = path.suffix.lower()
    try:
        with errors_prefixed(""):
            return _describe(path, suffix)
    except MemoryError:
        return damaged(path, "the memory ran out while it was read")
    except EcholumeError as error:
        # A file that cannot even be opened may be DICOM, which often has no suffix, or a number for one.
        is_foreign = suffix.strip(".0123456789") and suffix not in _IMAGE_SUFFIXES
        if is_foreign and isinstance(error.__cause__, OSError):
            return None
        return damaged(path, str(error).removeprefix(": "))


def _describe(path: Path, suffix: str) -> IndexEntry | None:
    is_named_as_image = suffix in _IMAGE_SUFFIXES
    if not stat.S_ISREG(path.stat().st_mode):  # Opening a named pipe would wait for ever.
        return damaged(path, "it is not an ordinary file") if is_named_as_image else None
    kind = recognise(path)
    if suffix in NEVER_DICOM and kind != "nifti":  # Raw voxels can start like anything.
        return None
    entry = None
    if kind == "dicom":
        from echolume.study.dicom_entry import dicom_entry

        entry = dicom_entry(path)
    elif kind == "still" or kind in VIDEO_SIGNATURES:
        with path.open("rb") as file:
            is_whole = _ends_properly(file, kind, path.stat().st_size)
        if not is_whole:
            open_clip(path).close()  # It raises with the cause, unless the file only has an unusual end.
        entry = IndexEntry(path, Kind.PICTURE if kind == "still" else Kind.VIDEO)
    elif kind is not None and (kind != "npz" or suffix == ".npz"):  # Any ZIP archive starts like that.
        return _array_entry(path)
    if entry is None and is_named_as_image:
        check_not_empty(path)
        raise InputError("it is damaged, or is not what its name says: it is not DICOM, a picture or a video")
    return entry


def _array_entry(path: Path) -> IndexEntry | None:
    """Describe a file whose format holds clips, volumes and other things."""
    tabs = tabs_for(path)
    if not tabs:
        open_clip(path).close()
    elif tabs[0] not in (ULTRASOUND, VOLUME):
        return None
    return IndexEntry(path, Kind.VOLUME if tabs[:1] == (VOLUME,) else Kind.PICTURE)


def _ends_properly(file: BinaryIO, kind: str, size: int) -> bool:
    """Whether the file ends as its format does. True for the formats that cannot show it cheaply."""
    head = read_at(file, 0, 8)
    if kind == "mov":
        return _boxes_are_whole(file, size)
    if kind == "avi":
        return int.from_bytes(head[4:], "little") + 8 <= size
    if head.startswith(b"BM"):
        return int.from_bytes(head[2:6], "little") <= size
    if kind == "still":
        return read_at(file, max(size - 8, 0), 8).endswith((b"IEND\xaeB`\x82", b"\xff\xd9"))
    return True


def _boxes_are_whole(file: BinaryIO, size: int) -> bool:
    """Whether an MP4 file's outer boxes fill it. An interrupted recording lacks its index, "moov"."""
    position = 0
    has_index = False
    for _ in range(_MOST_BOXES):
        if position >= size:
            return position == size and has_index
        head = read_at(file, position, 16)
        has_index |= head[4:8] == b"moov"
        length = int.from_bytes(head[:4], "big")
        if length == 1:
            length = int.from_bytes(head[8:], "big")
        position += length or size - position
    return has_index
