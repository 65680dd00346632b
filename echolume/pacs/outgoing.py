"""The files that are about to be sent."""

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.dicom.file_set import listed_files
from echolume.formats.file_errors import cause_of, check_not_empty, counted, errors_prefixed
from echolume.formats.listing import dicom_files, files_in, is_dicom, is_dicomdir
from echolume.pacs.files import DicomFile, inspect_file
from echolume.pacs.sockets import check_cancelled


@dataclass
class Outgoing:
    """The `files` that can be sent, and a line in `problems` for each that cannot."""

    files: list[DicomFile] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def gather(paths: Iterable[Path], cancel: threading.Event) -> Outgoing:
    """Check the files, and the DICOM files that folders hold or DICOMDIRs name. Each file is taken once."""
    outgoing = Outgoing()
    seen = set()
    for path in _expanded(paths, outgoing):
        check_cancelled(cancel)
        try:
            with errors_prefixed(str(path)):
                if (real := path.resolve()) not in seen:
                    seen.add(real)
                    outgoing.files.append(_inspected(path))
        except InputError as error:
            outgoing.problems.append(str(error))
    return outgoing


def _inspected(path: Path) -> DicomFile:
    check_not_empty(path)
    if not (path.is_file() and is_dicom(path)):
        raise InputError("it is not DICOM; save it as DICOM first")
    return inspect_file(path)


def _expanded(paths: Iterable[Path], outgoing: Outgoing) -> Iterator[Path]:
    def report_unreadable(error: OSError) -> None:
        outgoing.problems.append(f"{error.filename}: {cause_of(error)}")

    for path in paths:
        try:
            if is_dicomdir(path) and os.path.isfile(path):  # noqa: PTH113  Path.is_file can raise.
                yield from listed_files(path)
                continue
            with errors_prefixed(str(path)):
                is_folder = path.is_dir()
                others = {file for file in files_in(path, deep=True) if not is_dicomdir(file)}
        except InputError as error:
            outgoing.problems.append(str(error))
            continue
        if not is_folder:
            yield path
            continue
        for _ in os.walk(path, onerror=report_unreadable):  # The listing passes over these in silence.
            pass
        count = len(others)
        for file in dicom_files(path, deep=True):
            others.discard(file)
            yield file
        if len(others) == count:
            outgoing.problems.append(f"{path}: it holds no DICOM file")
        elif others:
            outgoing.notes.append(f"{path}: passed over {counted(len(others), 'file')}, as not DICOM")
