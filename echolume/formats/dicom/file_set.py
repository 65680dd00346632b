"""The files that a disc's DICOMDIR names. Its records are read one by one, so the first come at once."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, filereader

from echolume.errors import InputError
from echolume.formats.dicom.header import read_meta
from echolume.formats.dicom.identity import identity_of, text_of
from echolume.formats.dicom.pixels import UNDEFINED_LENGTH
from echolume.formats.file_errors import check_length, check_not_empty, errors_prefixed
from echolume.formats.identity import DicomIdentity
from echolume.formats.listing import disc_name
from echolume.formats.streams import open_bounded

_RECORDS = 0x0004_1220
_BIG_ENDIAN = "1.2.840.10008.1.2.2"
_LEVELS = 8


@dataclass(frozen=True, slots=True, repr=False)
class _Record:
    """A patient, a study, a series, or a file that is not there. Records know each other by offset."""

    identity: DicomIdentity | None
    next: int
    first_child: int


@dataclass(frozen=True, slots=True, repr=False)
class AbsentFile:
    """A record whose file cannot be read. If it points outside the folder, `path` is the DICOMDIR's."""

    path: Path
    cause: str
    identity: DicomIdentity | None = None


def listed_files(dicomdir: Path) -> list[Path]:
    """Return them all, with any that are missing last. Raise if the DICOMDIR is damaged."""
    paths = []
    with errors_prefixed(str(dicomdir)):
        for found in read_file_set(dicomdir):
            if isinstance(found, AbsentFile) and found.path == dicomdir:
                raise InputError(f"{found.cause}; give the folder instead")
            paths.append(found.path if isinstance(found, AbsentFile) else found)
        if not paths:
            raise InputError("it names no files; give its folder instead")
    return paths


def read_file_set(dicomdir: Path) -> Iterator[Path | AbsentFile]:
    """Yield each file that is there, and then each that is not. Raise if the DICOMDIR is damaged."""
    folder = dicomdir.parent
    names_in = functools.lru_cache(64)(_names_in)
    records: dict[int, _Record] = {}
    problems: dict[int, AbsentFile] = {}
    for number, item in enumerate(_records(dicomdir), 1):
        offset = item.seq_item_tell
        file_id = text_of(item, "ReferencedFileID")
        if file_id and item.get("RecordInUseFlag") != 0:
            # Some writers separate the names as their system does.
            parts = [part.strip() for part in re.split(r"[\\/]", file_id)]
            if not parts[0] or any(part == ".." or ":" in part or "\0" in part for part in parts):
                problems[offset] = AbsentFile(dicomdir, f"its record {number} points outside its folder")
            elif path := _find(folder, parts, names_in):
                yield path
            else:
                cause = "the DICOMDIR lists it, but it is missing"
                problems[offset] = AbsentFile(folder.joinpath(*parts), cause)
        records[offset] = _Record(
            None if file_id else identity_of(item),
            _offset(item, "OffsetOfTheNextDirectoryRecord"),
            _offset(item, "OffsetOfReferencedLowerLevelDirectoryEntity"),
        )
    parents = _parents(records) if problems else {}
    for offset, absent in problems.items():
        yield dataclasses.replace(absent, identity=_inherited_identity(offset, records, parents))


def _records(dicomdir: Path) -> Iterator[Dataset]:
    check_not_empty(dicomdir)
    with open_bounded(dicomdir) as file:
        is_little_endian = text_of(read_meta(file), "TransferSyntaxUID") != _BIG_ENDIAN
        is_implicit, length = _enter_sequence(file, is_little_endian)
        size = os.fstat(file.fileno()).st_size
        end = None if length == UNDEFINED_LENGTH else file.tell() + length
        while end is None or file.tell() < end:
            check_length(size, file.tell() + 8)
            item = filereader.read_sequence_item(file, is_implicit, is_little_endian, "iso8859")
            if item is None:
                return
            if file.tell() >= size:  # Half a file's name must not be reported as a missing file.
                check_length(size, end or size + 8)
            if not item:  # Zeros read as empty records.
                raise InputError("it is damaged: one of its records is empty")
            yield item


def _enter_sequence(file: BinaryIO, is_little_endian: bool) -> tuple[bool, int]:
    """Go to the first record. Return whether the elements have implicit types, and the records' length."""
    start = file.tell()
    is_implicit = not file.read(6)[4:].isalpha()
    file.seek(start)
    filereader.read_dataset(
        file, is_implicit, is_little_endian, stop_when=lambda tag, *_: tag >= _RECORDS or tag == 0
    )
    head = file.read(8 if is_implicit else 12)
    if head[:4] not in (b"\x04\x00\x20\x12", b"\x00\x04\x12\x20"):
        raise InputError("it is not a DICOMDIR, or is cut short before its records")
    return is_implicit, int.from_bytes(head[-4:], "little" if is_little_endian else "big")


def _offset(item: Dataset, keyword: str) -> int:
    value = item.get(keyword)
    return value if isinstance(value, int) else 0


def _names_in(folder: Path) -> dict[str, str]:
    """Return a folder's names, each under itself and under its plain form."""
    try:
        names = os.listdir(folder)  # noqa: PTH208  Only the names are needed.
    except OSError:
        return {}
    return {disc_name(name): name for name in names} | {name: name for name in names}


def _find(folder: Path, parts: list[str], names_in: Callable[[Path], dict[str, str]]) -> Path | None:
    for part in parts:
        if part not in ("", "."):
            names = names_in(folder)
            name = names.get(part) or names.get(disc_name(part))
            if name is None:
                return None
            folder /= name
    return folder


def _parents(records: dict[int, _Record]) -> dict[int, int]:
    parents: dict[int, int] = {}
    for offset, record in records.items():
        child = record.first_child
        while child in records and child not in parents:
            parents[child] = offset
            child = records[child].next
    return parents


def _inherited_identity(
    offset: int, records: dict[int, _Record], parents: dict[int, int]
) -> DicomIdentity | None:
    """Return what the records above a file's say about it."""
    fields: dict[str, str] = {}
    for _ in range(_LEVELS):  # Damaged offsets can lead in a circle.
        if offset not in parents:
            break
        offset = parents[offset]
        if identity := records[offset].identity:
            fields |= {name: text for name, text in dataclasses.asdict(identity).items() if text}
    return DicomIdentity(**fields) if fields else None
