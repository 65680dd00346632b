"""Listing the frames and the DICOM files in a folder."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.signatures import recognise

# A file with such a name is a frame even when it is damaged, so that none is skipped silently.
FRAME_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm", ".npy"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".flv", ".ogv"}
_FRAME_FORMATS = {"dicom", "still", "tiff", "npy", "metaimage", "nrrd"}
MAX_FILES = 200_000
NEVER_DICOM = (".raw", ".mrc", ".map", ".nii")  # Their first bytes can look like a DICOM data set.


def natural_order(path: Path) -> tuple[tuple[str | int, ...], str]:
    return name_order(path.name)


def name_order(name: str) -> tuple[tuple[str | int, ...], str]:
    # The suffix counts too: DICOM files are often named by a UID, whose last number is no suffix.
    parts = re.split(r"([0-9]+)", name.casefold())
    return tuple([int(part) if index % 2 else part for index, part in enumerate(parts)]), name


def is_candidate(path: Path) -> bool:
    return not path.name.startswith(".") and not is_dicomdir(path) and path.is_file()


def is_frame(path: Path, recognise: Callable[[Path], str | None]) -> bool:
    if not is_candidate(path):
        return False
    return path.suffix.lower() in FRAME_SUFFIXES or recognise(path) in _FRAME_FORMATS


def damaged_among(others: list[Path], frames: list[Path]) -> list[Path]:
    """Return those of the unrecognised files that are named like frames, or empty with their suffix."""
    names = {(path.parent, without_numbers(path.name)) for path in frames}
    suffixes = {(path.parent, suffix) for path in frames for suffix in ("", _suffix(path))}
    return [
        path
        for path in others
        if (path.parent, without_numbers(path.name)) in names
        or ((path.parent, _suffix(path)) in suffixes and path.stat().st_size == 0)
    ]


def without_numbers(name: str) -> str:
    return re.sub(r"[0-9]+(\.[0-9]+)*", "0", name.casefold())


def _suffix(path: Path) -> str:
    """Return the suffix's letters. The last number of a UID is no suffix."""
    return path.suffix.lower().strip(".0123456789")


def disc_name(name: str) -> str:
    """A mounted disc may show a name in another case, with a full stop, or with a version such as ";1"."""
    return name.casefold().removesuffix(";1").rstrip(".")


def is_dicomdir(path: Path) -> bool:
    return disc_name(path.name) == "dicomdir"


def files_in(folder: Path, *, deep: bool) -> Iterator[Path]:
    """Yield the files that are not hidden, in natural order, a folder's own before its subfolders'."""
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if deep and not name.startswith("."))
        count += len(folders) + len(names)
        if count > MAX_FILES:
            raise InputError(f"the folder is past the limit of {MAX_FILES:,} files; open one series' folder")
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, sorted(paths, key=natural_order))


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM. One named .dcm counts even if damaged, so that none is skipped silently."""
    suffix = path.suffix.lower()
    if is_dicomdir(path) or suffix in NEVER_DICOM:
        return False
    return suffix == ".dcm" or not os.access(path, os.R_OK) or recognise(path) == "dicom"


def dicom_files(folder: Path, *, deep: bool) -> Iterator[Path]:
    """Yield the files that are recognised as DICOM, and then those that seem to be damaged DICOM."""
    found = []
    others = []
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
