"""What a folder holds for a batch: files of their own, or the frames of one clip."""

import re
from collections.abc import Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.clips.writing import is_own_output
from echolume.formats.listing import is_frame, natural_order
from echolume.formats.signatures import recognise

FOLDER_RULES = {"files": "Every file on its own", "clip": "The stills in each folder are one clip"}
# A file with such a name is an input even when it is damaged, so that it is reported.
_INPUT_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
    *(".dcm", ".dicom", ".npy", ".npz", ".mha", ".mhd", ".nrrd", ".nhdr", ".nii"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".gif"),
}


class Finder:
    """Searches folders for inputs, skipping earlier results under `output`."""

    def __init__(self, rule: str, output: Path) -> None:
        if rule not in FOLDER_RULES:
            raise InputError(f"folders must be one of {', '.join(FOLDER_RULES)}, not {rule!r}")
        self._rule, self._output = rule, output.resolve()
        self.passed_over: list[Path] = []  # Files that are not images.

    def inputs_in(self, folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Yield files, and folders that are one clip. An unreadable folder is yielded, to be reported."""
        real = folder.resolve()
        if real in ancestors:  # A link back up the tree.
            return
        ancestors += (real,)
        try:
            entries = sorted((path for path in folder.iterdir() if path.name[0] != "."), key=natural_order)
            folders = [path for path in entries if path.is_dir()]
            files = [path for path in entries if not path.is_dir() and self._accepts(path, ancestors)]
            frames = {path for path in files if self._rule == "clip" and is_frame(path, recognise)}
        except OSError:
            yield folder
            return
        if frames:
            yield folder
        yield from (path for path in files if path not in frames)
        for inner in folders:
            yield from self.inputs_in(inner, ancestors)

    def _accepts(self, path: Path, ancestors: tuple[Path, ...]) -> bool:
        if _is_input(path):
            return not (self._output in ancestors and _is_result(path))
        self.passed_over.append(path)
        return False


def files_of(source: Path) -> list[Path]:
    """Return a job's file, or the files in its folder."""
    try:
        return list(source.iterdir())
    except OSError:
        return [source]


def _is_input(path: Path) -> bool:
    if path.name.upper() == "DICOMDIR" or (path.exists() and not path.is_file()):
        return False
    # DICOM files are often named IM0001, or by a UID.
    if path.suffix.lower() in _INPUT_SUFFIXES or re.fullmatch(r"[^.]*[0-9.]*[0-9]", path.name):
        return True
    try:
        return recognise(path) not in (None, "npz")  # Any zip file starts as an .npz does.
    except OSError:
        return True


def _is_result(path: Path) -> bool:
    try:
        return is_own_output(path)
    except OSError:
        return False  # Treat it as an input, so that the error is reported.
