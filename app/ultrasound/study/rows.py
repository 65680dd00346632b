"""The rows of the study panel, and their words."""

import enum
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from echolume.formats.file_errors import counted, printable
from echolume.formats.identity import DicomIdentity, clock_text, parse_date
from echolume.study.entry import CLIPS, IndexEntry, Kind
from echolume.study.grouping import Key, list_order

_NOUNS = {
    Kind.STILL: "Still",
    Kind.CINE: "Cine",
    Kind.PICTURE: "Picture",
    Kind.VIDEO: "Video",
    Kind.SLICE: "Series",
    Kind.VOLUME: "Volume",
    Kind.MEASUREMENTS: "Measurements",
    Kind.REPORT: "Report",
    Kind.OTHER: "Not an image",
    Kind.DAMAGED: "Damaged",
}


class Level(enum.Enum):
    PATIENT = enum.auto()
    STUDY = enum.auto()
    FOLDER = enum.auto()
    FILE = enum.auto()  # Or the slices of a series.


@dataclass(eq=False, slots=True, repr=False)
class Row:
    """A heading with `children`, or a row of files with `entries`. It was made for the entry `first`."""

    level: Level
    key: Key
    first: IndexEntry
    parent: "Row | None"
    children: list["Row"] = field(default_factory=list)
    entries: list[IndexEntry] = field(default_factory=list)

    @property
    def kind(self) -> Kind | None:
        return self.first.kind if self.level is Level.FILE else None

    @property
    def is_clip(self) -> bool:
        return self.kind in CLIPS

    def file_rows(self) -> Iterator["Row"]:
        if self.level is Level.FILE:
            yield self
        for child in self.children:
            yield from child.file_rows()

    def readable_files(self) -> list[Path]:
        """Return the files of a row of files."""
        entries = sorted(self.entries, key=list_order) if len(self.entries) > 1 else self.entries
        return [entry.path for entry in entries if not entry.cause]

    def is_within(self, other: "Row") -> bool:
        return self is other or (self.parent is not None and self.parent.is_within(other))


def describe(row: Row, root: Path | None) -> list[str]:
    """Return a row's title and its further lines. A folder's name is given from the opened folder, `root`."""
    entry = row.first
    identity = entry.identity or DicomIdentity()
    if row.level is Level.PATIENT:
        born = parse_date(identity.birth_date)
        details = [identity.patient_id and f"ID {identity.patient_id}", f"born {born}" if born else ""]
        lines = [identity.display_name or "No name", _joined(*details) or "No ID"]
    elif row.level is Level.STUDY:
        when = identity.display_time or "No date"
        lines = [_joined(when, identity.study_description or identity.accession)]
    elif row.level is Level.FOLDER:
        lines = [_folder_name(entry.path.parent, root)]
    else:
        lines = _describe_files(row, entry, identity)
    return [_printable(line) for line in lines if line]


def _describe_files(row: Row, entry: IndexEntry, identity: DicomIdentity) -> list[str]:
    noun = _NOUNS[entry.kind]
    if entry.kind is Kind.DAMAGED:
        return [entry.path.name, entry.cause[:1].upper() + entry.cause[1:]]
    if entry.kind is Kind.SLICE:
        slices = sum(not one.duplicate_of for one in row.entries) or len(row.entries)
        title = f"{identity.modality} series {identity.series_number}".strip()
        return [title, counted(slices, "slice"), identity.series_description]
    if entry.identity is None:
        return [entry.path.name, noun]
    frames = counted(entry.frames, "frame") if entry.frames and entry.frames > 1 else ""
    is_image = entry.rows is not None
    title = f"{noun} {identity.instance_number}".strip() if is_image else noun
    modality = identity.modality if identity.modality not in ("US", "SR") else ""
    details = _joined(clock_text(entry.time), frames, modality, identity.series_description)
    name = f"Copy of {entry.duplicate_of.name}" if entry.duplicate_of else entry.path.name
    return [title, details, name]


def _printable(text: str) -> str:
    return text if text.isprintable() else printable(text)  # It is slow, and seldom needed.


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _folder_name(folder: Path, root: Path | None) -> str:
    if root is not None and folder.is_relative_to(root) and folder != root:
        return str(folder.relative_to(root))
    return folder.name or str(folder)


def study_details(entry: IndexEntry) -> list[str]:
    """Return what describes a study, and may be in only some of its files."""
    it = entry.identity or DicomIdentity()
    return [text for text in (it.study_description, it.accession) if text]


def searchable_text(row: Row, root: Path | None) -> str:
    """Return all that finds a row of files, its patient's and its study's words included."""
    entry = row.first
    words = [entry.path.name, _folder_name(entry.path.parent, root), _NOUNS[entry.kind]]
    if it := entry.identity:
        dates = [f"{date} {date:%Y%m%d}" for date in (it.date, parse_date(it.birth_date)) if date]
        words += [it.patient_name, it.patient_id, *dates, it.series_description, it.modality]
        words += {*study_details(entry), *study_details((row.parent or row).first)}
    return _folded(_printable(" ".join(words)))


def search_words(text: str) -> list[str]:
    """Split what the user typed. A name may be typed as it is shown, or as DICOM stores it."""
    return _folded(text).replace(",", " ").replace("^", " ").split()


def _folded(text: str) -> str:
    """Remove case and accents, so that "muller" finds "Müller"."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
