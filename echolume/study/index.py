"""Listing the patients, studies and clips under a folder, by their headers."""

import collections
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.file_errors import cause_of, check_is_path, errors_prefixed
from echolume.formats.folder_sample import is_folder
from echolume.formats.identity import DicomIdentity, parse_date
from echolume.formats.listing import MAX_FILES, damaged_among, disc_name, is_dicomdir, name_order
from echolume.formats.staging import check_target
from echolume.formats.tables.spreadsheet import write_rows
from echolume.study.entry import IndexEntry, Kind, damaged
from echolume.study.file_entry import file_entry
from echolume.study.grouping import StudyTimes, list_order

COLUMNS = (
    "file",
    "kind",
    "patient_name",
    "patient_id",
    "patient_id_issuer",
    "birth_date",
    "sex",
    "study_date",
    "study_time",
    "study_description",
    "study_id",
    "accession",
    "modality",
    "series_number",
    "series_description",
    "instance_number",
    "frames",
    "rows",
    "columns",
    "study_uid",
    "series_uid",
    "instance_uid",
    "class_uid",
    "duplicate_of",
    "cause",
    "format_version",
)
FORMAT_VERSION = 1
_NO_FORMULA = re.compile(r"[0-9][-0-9./:]*|-+")  # Some scanners write dashes for an unknown ID.

PathLike = str | os.PathLike[str]
Progress = Callable[[int], object]


def index_folder(folder: PathLike, *, progress: Progress | None = None) -> Iterator[IndexEntry]:
    """Yield an entry for each image, video and DICOM object under a folder, as it is found.

    Only headers are read. A damaged file is yielded with its `cause`, and stops nothing.

    Parameters
    ----------
    folder : path-like
        A folder, with all its subfolders; or a DICOMDIR, for the files that it names.
    progress : callable, optional
        Called with the number of files looked at so far. What it raises stops the work.

    Raises
    ------
    InputError
        If the folder is missing or cannot be read; or, after as many entries, if it is past 200,000 files.

    Examples
    --------
    >>> import pydicom.examples
    >>> entries = list(index_folder(pydicom.examples.get_path("dicomdir")))
    >>> len(entries), sorted({entry.identity.patient_id for entry in entries})
    (31, ['77654033', '98890234'])
    """
    check_is_path(folder)
    with errors_prefixed(os.fspath(folder)):
        path = Path(folder).absolute()
        if not path.is_file():
            os.scandir(path).close()
        elif not is_dicomdir(path):
            raise InputError("it is a file; give a folder or a DICOMDIR")
    return index_paths([path], progress=progress)


def index_paths(paths: Iterable[Path], *, progress: Progress | None = None) -> Iterator[IndexEntry]:
    """As `index_folder`, for any number of files, folders and DICOMDIRs."""
    search = _Search(progress)
    first_files: dict[tuple[str, ...], Path] = {}
    for path in paths:
        for entry in search.entries_of(path):
            key = _instance_key(entry)
            first = first_files.setdefault(key, entry.path) if key else entry.path
            yield entry if first == entry.path else dataclasses.replace(entry, duplicate_of=first)


def _instance_key(entry: IndexEntry) -> tuple[str, ...]:
    """Anonymisers may give every file one UID, so a copy has to match in the rest too."""
    it = entry.identity
    if it is None or not it.instance_uid or entry.kind is Kind.DAMAGED:
        return ()
    return it.instance_uid, it.instance_number, entry.time, it.series_uid, it.patient_id, it.patient_name


class _Search:
    """One pass over files and folders. It enters no folder twice, whatever links lead to it."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self._count = 0
        self._entered: set[object] = set()

    def entries_of(self, path: Path) -> Iterator[IndexEntry]:
        if os.path.isdir(path):  # noqa: PTH112  Path.is_dir can raise.
            yield from self._tree(path)
        elif is_dicomdir(path) and os.path.isfile(path):  # noqa: PTH113
            yield from self._disc(path)
        elif entry := self._file(path):
            yield entry

    def _step(self, path: Path) -> None:
        self._count += 1
        if self._count > MAX_FILES:
            raise InputError(
                f"{path.parent}: the list is past the limit of {MAX_FILES:,} files; open a subfolder"
            )
        if self._progress:
            self._progress(self._count)

    def _file(self, path: Path) -> IndexEntry | None:
        self._step(path)
        return file_entry(path)

    def _disc(self, dicomdir: Path) -> Iterator[IndexEntry]:
        """List the files that a DICOMDIR names. If it is damaged, search its folder for the others."""
        listed = set()
        is_damaged = False
        for found in _read_dicomdir(dicomdir):
            if isinstance(found, IndexEntry):
                is_damaged = isinstance(found, _UnreadableDicomdir)
                if not is_damaged:
                    yield found
            elif found not in listed:
                listed.add(found)
                yield self._file(found) or damaged(found, "the DICOMDIR lists it, but it is not DICOM")
        if is_damaged:
            yield from (entry for entry in self._tree(dicomdir.parent) if entry.path not in listed)

    def _tree(self, root: Path) -> Iterator[IndexEntry]:
        """List a folder's files before its subfolders', and what links lead to last."""
        above = set(root.resolve().parents)
        waiting = collections.deque([root])
        dicomdirs = []
        while waiting:
            folder = waiting.popleft()
            self._step(folder)
            try:
                found = self._enter(folder, above)
            except OSError as error:
                yield damaged(folder, f"the folder cannot be read: {cause_of(error)}")
                continue
            subfolders = [entry for entry in found if is_folder(entry)]
            waiting.extend(folder / entry.name for entry in subfolders if entry.is_symlink())
            waiting.extendleft(folder / entry.name for entry in subfolders[::-1] if not entry.is_symlink())
            names = [entry.name for entry in found if not is_folder(entry)]
            dicomdirs += [folder / name for name in names if disc_name(name) == "dicomdir"]
            yield from self._files(folder / name for name in names if disc_name(name) != "dicomdir")
        for dicomdir in filter(os.path.isfile, dicomdirs):  # They show which files are missing.
            for listed in _read_dicomdir(dicomdir):
                if self._progress:
                    self._progress(self._count)
                if isinstance(listed, IndexEntry):
                    yield listed

    def _enter(self, folder: Path, above: set[Path]) -> list[os.DirEntry[str]]:
        """Return what a folder holds, unless it was entered before, or a link has led up out of the tree."""
        status = folder.stat()
        key = (status.st_dev, status.st_ino) if status.st_ino else folder.resolve()
        if key in self._entered or (folder.is_symlink() and folder.resolve() in above):
            return []
        self._entered.add(key)
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if not entry.name.startswith(".")]
        return sorted(shown, key=lambda entry: name_order(entry.name))

    def _files(self, paths: Iterable[Path]) -> Iterator[IndexEntry]:
        """List one folder's files, and then the unrecognised ones that are named like its DICOM files."""
        dicom = []
        others = []
        for path in paths:
            if entry := self._file(path):
                dicom += [path] if entry.identity else []
                yield entry
            elif os.path.isfile(path):  # noqa: PTH113
                others.append(path)
        try:
            suspects = damaged_among(others, dicom) if others else []
        except OSError:  # One was removed meanwhile.
            return
        for path in suspects:
            yield damaged(path, "it is named like the DICOM files beside it, but is empty or damaged")


def _read_dicomdir(dicomdir: Path) -> Iterator[Path | IndexEntry]:
    from echolume.formats.dicom.file_set import read_file_set

    try:
        with errors_prefixed(""):
            for found in read_file_set(dicomdir):
                yield found if isinstance(found, Path) else damaged(found.path, found.cause, found.identity)
    except InputError as error:
        yield _UnreadableDicomdir(dicomdir, Kind.DAMAGED, cause=str(error).removeprefix(": "))


class _UnreadableDicomdir(IndexEntry):
    """Unlike a fault in one record, this means that the DICOMDIR may name more files."""


def write_index(path: PathLike, entries: Iterable[IndexEntry]) -> None:
    """Write entries as CSV, a row for each file, in the study panel's order.

    Raises
    ------
    InputError
        If the name does not end in .csv, or the file cannot be written.
    """
    check_is_path(path)
    check_target(Path(path), [".csv"])
    times: StudyTimes = {}
    write_rows(Path(path), COLUMNS, map(_row, sorted(entries, key=lambda entry: list_order(entry, times))))


def _row(entry: IndexEntry) -> dict[str, object]:
    texts = dataclasses.asdict(entry.identity or DicomIdentity())
    for name in ("birth_date", "study_date"):
        texts[name] = str(parse_date(texts[name]) or texts[name])
    return {
        # IDs, UIDs and dates are written exactly, for other programs to match. None can be a formula.
        **{
            name: collections.UserString(text) if _NO_FORMULA.fullmatch(text) else text
            for name, text in texts.items()
        },
        "file": str(entry.path),
        "kind": entry.kind.value,
        "frames": entry.frames,
        "rows": entry.rows,
        "columns": entry.columns,
        "duplicate_of": str(entry.duplicate_of or ""),
        "cause": entry.cause,
        "format_version": FORMAT_VERSION,
    }
