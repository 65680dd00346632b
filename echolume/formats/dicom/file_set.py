"""The paths of the files that a DICOMDIR names."""

import functools
import re
from pathlib import Path

from pydicom.dataelem import RawDataElement

from echolume.errors import InputError
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.identity import text_of
from echolume.formats.file_errors import check_length, check_not_empty, errors_prefixed


def listed_files(dicomdir: Path) -> list[Path]:
    """Return them all, including any that are missing. Raise if the DICOMDIR is damaged."""

    @functools.cache
    def names_in(folder: Path) -> dict[str, str]:
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
        return {_plain(name): name for name in names} | {name: name for name in names}

    paths = []
    with errors_prefixed(str(dicomdir)):
        check_not_empty(dicomdir)
        header, _ = read_header(dicomdir)
        stored = header.get_item("DirectoryRecordSequence")
        if isinstance(stored, RawDataElement):  # pydicom would read a cut one without an error.
            check_length(dicomdir.stat().st_size, stored.value_tell + stored.length)
        for record in header.get("DirectoryRecordSequence") or []:
            if not (file_id := text_of(record, "ReferencedFileID")) or record.get("RecordInUseFlag") == 0:
                continue
            path = dicomdir.parent
            for part in map(str.strip, re.split(r"[\\/]", file_id)):
                if part in ("", "..") or ":" in part:
                    raise InputError("one of its records points outside its folder; give the folder instead")
                path /= names_in(path).get(part) or names_in(path).get(_plain(part), part)
            paths.append(path)
        if not paths:
            raise InputError("it names no files; give its folder instead")
    return paths


def _plain(name: str) -> str:
    """A mounted disc may show a name in another case, with a full stop, or with a version such as ";1"."""
    return name.casefold().removesuffix(";1").rstrip(".")
