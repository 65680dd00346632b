"""A folder as a volume: its DICOM series, however deep they lie, or else its pictures."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.folder import damaged_among, is_frame, natural_order
from echolume.formats.reading import recognise
from echolume.formats.volumes import stack
from echolume.formats.volumes.stored import StoredVolume

MAX_FILES = 200_000
_NEVER_DICOM = (".raw", ".mrc", ".map", ".nii")  # Whose first bytes can pass for a data set's.


def is_dicomdir(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR"


def files_in(folder: Path, *, deep: bool) -> Iterator[Path]:
    """In natural order, a folder's own before its subfolders'. Hidden ones are left."""
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if deep and not name.startswith("."))
        count += len(folders) + len(names)
        if count > MAX_FILES:
            raise InputError(f"the folder is past the limit of {MAX_FILES:,} files; open one series' folder")
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, sorted(paths, key=natural_order))


def is_dicom(path: Path) -> bool:
    """A file named .dcm counts even if it is damaged, so that none is skipped in silence."""
    suffix = path.suffix.lower()
    if is_dicomdir(path) or suffix in _NEVER_DICOM:
        return False
    return suffix == ".dcm" or not os.access(path, os.R_OK) or recognise(path) == "dicom"


def dicom_files(folder: Path, *, deep: bool) -> Iterator[Path]:
    """Those that can be recognised, and then those that must have been DICOM once."""
    found, others = [], []
    for path in files_in(folder, deep=deep):
        if is_dicom(path):
            found.append(path)
            yield path
        elif not is_dicomdir(path):
            others.append(path)
    yield from damaged_among(others, found)


def holds_pictures(folder: Path) -> bool:
    """Whether its own files are slices that are not DICOM. A lone logo beside a disc's folders is not."""
    if any(dicom_files(folder, deep=False)):
        return False
    pictures = (path for path in files_in(folder, deep=False) if is_frame(path, recognise))
    return len(list(itertools.islice(pictures, 2))) == 2 and not any(map(is_dicomdir, folder.iterdir()))


def open_stored(folder: Path, index: int) -> StoredVolume:
    if holds_pictures(folder):
        return stack.open_stored(folder, index)
    if not (files := list(dicom_files(folder, deep=True))):
        raise InputError("the folder holds no DICOM series and no stack of pictures")
    from echolume.formats.volumes.dicom import open_files

    return open_files(files, index, folder)
