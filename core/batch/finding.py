"""What a folder holds for a batch: files of their own, or the frames of one clip."""

import re
from collections.abc import Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.folder import natural_order
from echolume.formats.reading import recognise
from echolume.formats.writing import read_record

FOLDER_RULES = {
    "auto": "Numbered stills are a clip",
    "files": "Every file on its own",
    "clip": "Each folder is one clip",
}
_STILL_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
# A file with such a name is an input even when it is damaged, so that it is reported.
_INPUT_SUFFIXES = _STILL_SUFFIXES | {
    *(".dcm", ".dicom", ".npy", ".npz", ".mha", ".mhd", ".nrrd", ".nhdr"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".gif"),
}


class Finder:
    """`passed_over` gathers the files that are no pictures. `output` is where earlier results may lie."""

    def __init__(self, rule: str, output: Path) -> None:
        if rule not in FOLDER_RULES:
            raise InputError(f"folders must be one of {', '.join(FOLDER_RULES)}, not {rule!r}")
        self._rule, self._output = rule, output.resolve()
        self.passed_over: list[Path] = []

    def inputs_in(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Files, and folders that are one clip. A folder that cannot be listed is given, to be reported."""
        real = folder.resolve()
        if real in above:  # A link back up the tree.
            return
        try:
            entries = sorted((path for path in folder.iterdir() if path.name[0] != "."), key=natural_order)
        except OSError:
            yield folder
            return
        above += (real,)
        files, folders = [], []
        for path in entries:
            if path.is_dir():
                folders.append(path)
            elif not _is_input(path):
                self.passed_over.append(path)
            elif not (self._output in above and _is_result(path)):
                files.append(path)
        if files and (self._rule == "clip" or (self._rule == "auto" and _are_frames(files))):
            files = [folder]
        yield from files
        for inner in folders:
            yield from self.inputs_in(inner, above)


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
        return read_record(path) is not None
    except InputError:
        return True  # One that was cut short.


def _are_frames(files: list[Path]) -> bool:
    """Two or more stills of one size and kind, whose names differ only in their numbers."""
    from PIL import Image

    names = {re.sub("[0-9]+", "0", path.name.casefold()) for path in files}
    if len(files) < 2 or len(names) > 1 or files[0].suffix.lower() not in _STILL_SUFFIXES:
        return False
    kinds = set()
    for path in files:
        try:
            with Image.open(path) as image:  # This reads only the header.
                kinds.add((image.size, image.mode))
                if len(kinds) > 1 or getattr(image, "is_animated", False):
                    return False
        except Exception:  # On its own it will be reported, and the rest will go on.
            return False
    return True
