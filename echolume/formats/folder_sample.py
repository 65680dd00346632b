"""Telling a folder of frames from a folder of separate pictures, by a few of its files."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from echolume.errors import InputError
from echolume.formats.clips.reading import open_clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.listing import (
    FRAME_SUFFIXES,
    VIDEO_SUFFIXES,
    is_frame,
    name_order,
    without_numbers,
)
from echolume.formats.signatures import recognise

_FILES_SAMPLED = 12
_PICTURES_DECODED = 3
_LONGEST_FRAME_SECONDS = 1.0  # Stills that were stored by hand lie further apart.
_FEWEST_UNTIMED_FRAMES = 20  # A few ultrasound pictures that no times tie together are likelier stills.
_TIME = re.compile(r"(\d\d)(\d\d)(\d\d(?:\.\d+)?)")

Item = TypeVar("Item")


@dataclass(frozen=True)
class FolderSample:
    """A folder's own `names` and `subfolders`, and a few of its frames, spread from the first to the last."""

    names: list[str]
    subfolders: list[str]
    frames: list[Path]
    dicom: list[Path]  # Those of `frames` that are DICOM.

    @property
    def has_video(self) -> bool:
        return any(_suffix(name) in VIDEO_SUFFIXES for name in self.names)


def sample_folder(folder: Path) -> FolderSample:
    names: list[str] = []
    subfolders: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                (subfolders if is_folder(entry) else names).append(entry.name)
    names.sort(key=_quick_order)
    subfolders.sort(key=_quick_order)
    # A description beside each frame must not take the frames' place in the sample.
    likely = [name for name in names if _suffix(name) in FRAME_SUFFIXES]
    frames = []
    dicom = []
    for name in sorted({*spread(names), *spread(likely)}, key=name_order):
        with contextlib.suppress(OSError):
            if is_frame(path := folder / name, recognise):
                frames.append(path)
                dicom += [path] if recognise(path) == "dicom" else []
    return FolderSample(names, subfolders, frames, dicom)


def _quick_order(name: str) -> tuple[int, str]:
    """The same as the natural order for names that differ only in a number, and much quicker."""
    return len(name), name


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()  # Quicker than making a path of each name.


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False


def spread(items: Sequence[Item], count: int = _FILES_SAMPLED) -> list[Item]:
    """Return so many items at even steps, with the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]


def holds_one_clip(sample: FolderSample) -> bool:
    """Whether the folder's own files seem to be the frames of one clip."""
    if len(sample.frames) < 2 or sample.has_video:
        return False
    if sample.dicom:
        return not sample.subfolders and _are_dicom_frames(sample.dicom, len(sample.names))
    if len({without_numbers(path.name) for path in sample.frames}) > 1:
        return False
    kinds = set()
    for path in spread(sample.frames, _PICTURES_DECODED):
        try:
            with errors_prefixed(""), open_clip(path) as still:
                kinds.add((len(still), still.shape, still.dtype))
        except InputError:  # A clip reports a later frame's damage when it gets there.
            if path is sample.frames[0]:
                return False
    return len(kinds) == 1 and kinds.pop()[0] == 1


def _are_dicom_frames(paths: list[Path], files: int) -> bool:
    """Whether they are single frames of one series and one scale, and were not taken seconds apart."""
    from echolume.formats.dicom.elements import pixel_spacing, ultrasound_regions
    from echolume.formats.dicom.header import study_key
    from echolume.formats.dicom.identity import text_of
    from echolume.formats.dicom.reader import read_image_header

    kinds = set()
    times = []
    sound = 0
    is_ultrasound = False
    for path in paths:
        try:
            with errors_prefixed(""):
                header, _, count = read_image_header(path)
                study = study_key(header)
                size = (header.Rows, header.Columns, header.PhotometricInterpretation)
                scale = [f"{mm:.4g}" for mm in pixel_spacing(header, ultrasound_regions(header)) or ()]
                kinds.add((study, text_of(header, "SeriesInstanceUID"), size, *scale))
        except InputError:
            if path is paths[0]:
                return False
            continue
        if count > 1 or len(kinds) > 1:
            return False
        sound += 1
        is_ultrasound = text_of(header, "Modality") == "US"
        if time := _TIME.fullmatch(text_of(header, "ContentTime") or text_of(header, "AcquisitionTime")):
            times.append(3600 * int(time[1]) + 60 * int(time[2]) + float(time[3]))
    seconds = max(times) - min(times) if times else 0
    if is_ultrasound and not seconds and files < _FEWEST_UNTIMED_FRAMES:
        return False
    return sound > 1 and seconds <= _LONGEST_FRAME_SECONDS * (files - 1)
