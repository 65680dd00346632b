"""The formats that a clip can be saved in, and writing frames with their modules."""

import mmap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, describe_frame
from echolume.formats.clip_output import RECORD_OPENING, Excerpt, Record
from echolume.formats.file_errors import errors_prefixed, import_writer
from echolume.formats.header_fields import METAIMAGE_TYPES
from echolume.formats.signatures import recognise
from echolume.formats.staging import check_replaceable, staged

_SEQUENCE = "clips.sequence"


@dataclass(frozen=True)
class Format:
    """A writable format. `module` has `save_clip` and `record_text`. `kind` is its name in `recognise`."""

    label: str
    suffixes: tuple[str, ...]
    module: str
    kind: str
    help: str

    @property
    def holds_tracking(self) -> bool:
        return self.module == _SEQUENCE

    def holds(self, clip: Clip) -> bool:
        if self.holds_tracking:
            return clip.dtype.str[1:] in METAIMAGE_TYPES.values()
        if self.label == "PNG":
            return clip.dtype == np.uint8 or (clip.dtype == np.uint16 and len(clip.shape) == 2)
        return self.label != "DICOM" or (clip.dtype.kind in "ui" and clip.dtype.itemsize <= 2)

    def load(self) -> ModuleType:
        return import_writer(self.module, self.label)


FORMATS = {
    "dicom": Format(
        "DICOM",
        (".dcm", ".dicom"),
        "dicom.writer",
        "dicom",
        "Lossless. A derived image in the same study, with its regions and timing.",
    ),
    "mp4": Format(
        "MP4", (".mp4",), "clips.video", "mov", "Lossy: for showing, not for measuring. Plays everywhere."
    ),
    "tiff": Format(
        "TIFF", (".tif", ".tiff"), "clips.tiff", "tiff", "Lossless. One file, with scale and frame rate."
    ),
    "png": Format(
        "PNG", (".png",), "clips.still", "still", "Lossless. A numbered file for each frame, with no scale."
    ),
    "npy": Format(
        "NumPy", (".npy",), "array_files.npy", "npy", "Lossless. One array, with no scale or timing."
    ),
    "mha": Format(
        "PLUS sequence",
        (".igs.mha", ".mha"),
        _SEQUENCE,
        "metaimage",
        "Lossless. MetaImage, with the tracking, scale and timing.",
    ),
    "nrrd": Format(
        "Slicer sequence",
        (".seq.nrrd", ".nrrd"),
        _SEQUENCE,
        "nrrd",
        "Lossless. NRRD, with the tracking, scale and timing.",
    ),
}


def format_named(name: str) -> Format:
    """Return the format with this name or extension."""
    for key, known in FORMATS.items():
        if name.lower() == key or f".{name.lower()}" in known.suffixes:
            return known
    raise InputError(f"the format must be dicom, mha, mp4, npy, nrrd, png or tiff, not {name!r}")


def format_of(target: Path) -> Format:
    for known in FORMATS.values():
        if target.suffix.lower() in known.suffixes:
            return known
    raise InputError(f"{target}: the output must end in .png, .tif, .dcm, .mp4, .npy, .mha or .nrrd")


def output_paths(target: Path, count: int) -> list[Path]:
    """Return the files that so many frames go to. Only PNG needs several, which are numbered."""
    if count == 1 or format_of(target) is not FORMATS["png"]:
        return [target]
    return [_numbered(target, number, count) for number in range(1, count + 1)]


def _numbered(target: Path, number: int, count: int) -> Path:
    return target.with_stem(f"{target.stem}_{number:0{max(4, len(str(count)))}}")


def write_frames(
    frames: Iterable[np.ndarray], target: Path, excerpt: Excerpt, record: Record, derived: bool = False
) -> list[str]:
    """Write an excerpt's frames one at a time, whole or not at all. Return notices on what was left out.

    `derived` means that the user did not name the target. Such a file, like a numbered one, replaces only
    Echolume's own outputs.
    """
    file_format = format_of(target)
    source = excerpt.source
    paths = output_paths(target, len(excerpt))
    if not file_format.holds(source):
        pixels = describe_frame(source.shape, source.dtype)
        raise InputError(f"{target}: {file_format.label} cannot hold {pixels}; write .tif or .npy")
    writer = file_format.load()
    unnamed = [path for path in paths if derived or path != target]
    with staged(paths, keep_names=False) as temporary:
        check_replaceable(unnamed, is_own_output)
        if len(paths) > 1 and (leftover := _numbered(target, len(paths) + 1, len(paths))).exists():
            raise InputError(
                f"{leftover}: it would look like part of this clip; remove it or choose another name"
            )
        notices = writer.save_clip(frames, temporary, replace(excerpt, name=target.name), record)
        check_replaceable(unnamed, is_own_output)  # One may have been created while the frames were made.
    return notices


def read_record(path: Path) -> Record | None:
    """Return how a file was made, if Echolume wrote it."""
    return Record.from_text(_record_text(path))


def is_own_output(path: Path) -> bool:
    """Whether a file holds a record, or what is left of one after the file was cut short."""
    try:
        text = _record_text(path)
    except InputError:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(RECORD_OPENING.encode()) >= 0
    return RECORD_OPENING in str(text)


def _record_text(path: Path) -> str:
    with errors_prefixed(str(path)):
        kind = recognise(path)
        return next((known.load().record_text(path) for known in FORMATS.values() if known.kind == kind), "")
