"""Opening a file or folder as a volume, with its format's module, and gathering its voxels."""

import contextlib
import importlib
import math
import operator
import os
import threading
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, check_not_empty, errors_prefixed
from echolume.formats.listing import dicom_files, holds_pictures
from echolume.formats.memory import check_fits
from echolume.formats.parsers.stored_array import Selection
from echolume.formats.signatures import find_companion, volume_kind
from echolume.formats.volume import Box, Progress, Volume, VolumeSource, assumed_length_notice
from echolume.formats.volumes import stack
from echolume.formats.volumes.raw import LayoutNeeded, RawLayout, guess_byte_order, guess_layout, open_raw
from echolume.formats.volumes.stored import StoredVolume

# Other kinds of file are read as clips, and stacked.
_READERS = {
    "dicom": "echolume.formats.volumes.dicom",
    "mrc": "echolume.formats.volumes.mrc",
    "tiff": "echolume.formats.volumes.tiff",
    "npy": "echolume.formats.array_files.npy",
    "nifti": "echolume.formats.array_files.nifti",
    "nrrd": "echolume.formats.array_files.nrrd",
    "metaimage": "echolume.formats.array_files.metaimage",
}
_EVERYTHING = (slice(None),) * 3


def read_volume(
    path: str | os.PathLike[str],
    index: int = 0,
    *,
    raw: RawLayout | None = None,
    progress: Progress | None = None,
) -> Volume:
    """Read a volume: `data[k, j, i]` in real units, and an `affine` from (i, j, k, 1) to RAS millimetres.

    Parameters
    ----------
    path : path-like
        NIfTI, NRRD, MetaImage, MRC, TIFF, .npy or DICOM; a folder of slices, or one slice of a DICOM series.
    index : int
        Which of the file's `choices`: its time points, channels or series.
    raw : RawLayout, optional
        Read the file as raw voxels.
    progress : callable, optional
        Called with (planes done, planes). What it raises stops the work.

    Raises
    ------
    InputError
        With the file's name and the cause, if it is missing, cut short, foreign or too large for memory.
    """
    stored = _open(path, index, raw)
    with contextlib.closing(stored):
        return Volume(_gather(stored, _EVERYTHING, os.fspath(path), progress), stored.header)


def open_volume(
    path: str | os.PathLike[str], index: int = 0, *, raw: RawLayout | None = None
) -> VolumeSource:
    """Open a volume as `read_volume` does, but read only headers. `read(box)` gives any block of voxels."""
    stored = _open(path, index, raw)
    lock = threading.Lock()

    def read(box: Box) -> np.ndarray:
        with lock:
            return _gather(stored, box, os.fspath(path), None)

    return VolumeSource(stored.header, read, stored.close)


def _gather(stored: StoredVolume, box: Box, subject: str, progress: Progress | None) -> np.ndarray:
    header = stored.header
    spans = [range(size)[span] for size, span in zip(header.shape, box, strict=True)]
    shape = [len(span) for span in spans]
    with errors_prefixed(subject):
        if any(span.step != 1 for span in spans):
            raise InputError("a box cannot skip voxels")
        size = " × ".join(map(str, shape[::-1]))
        check_fits(math.prod(shape) * header.dtype.itemsize, f"a volume of {size} {header.dtype}")
    block = np.empty(shape, header.dtype)

    def parts() -> Generator[tuple[Selection, np.ndarray], None, None]:
        with errors_prefixed(subject):
            yield from stored.parts(tuple(slice(span.start, span.stop) for span in spans))

    done = 0
    with contextlib.closing(parts()) as pieces:
        for where, values in pieces if block.size else ():
            block[where] = values
            done += values.size
            if progress:
                progress(done * len(block) // block.size, len(block))
    return block


def _open(path: str | os.PathLike[str], index: int, raw: RawLayout | None) -> StoredVolume:
    check_is_path(path)
    if not hasattr(index, "__index__"):
        raise InputError(f"the index must be a whole number, not {index!r}")
    if raw is not None and not isinstance(raw, RawLayout):
        raise InputError(f"raw must be a RawLayout, not {type(raw).__name__}")
    subject = os.fspath(path)
    index = operator.index(index)
    with errors_prefixed(subject):
        path = Path(os.path.abspath(path)) if Path(path).name in ("", "..") else Path(path).absolute()  # noqa: PTH100
        stored = _open_any(path, index, raw)
        if stored:
            own = [path] if path.is_file() else []
            files = tuple(dict.fromkeys((*own, *stored.header.files)))
            name = stored.header.name or path.name
            header = replace(stored.header, name=name, index=index, path=path, files=files)
            if isinstance(length := header.sweep_record.get("length"), float):
                header = replace(header, notices=(*header.notices, assumed_length_notice(length)))
            return replace(stored, header=header)
        needed = layout_needed(path, subject)
    raise needed


def _open_any(path: Path, index: int, raw: RawLayout | None) -> StoredVolume | None:
    """Open a file or folder with its reader. Return None if the file needs a layout."""
    if path.is_dir():
        return _open_folder(path, index)
    check_not_empty(path)
    if raw:
        return open_raw(path, index, raw)
    kind = volume_kind(path)
    if kind == "raw" or (kind is None and not path.suffix):
        return None
    if kind is None:
        raise InputError(
            "it is not NIfTI, NRRD, MetaImage, MRC, TIFF, .npy or DICOM, or its header is cut short"
        )
    return reader_of(kind).open_stored(path, index)


def _open_folder(folder: Path, index: int) -> StoredVolume:
    """Open a folder's pictures, or else its DICOM series, however deep they lie."""
    if holds_pictures(folder):
        return stack.open_stored(folder, index)
    if not (files := list(dicom_files(folder, deep=True))):
        raise InputError("the folder holds no DICOM series and no stack of pictures")
    from echolume.formats.volumes.dicom import open_files

    return open_files(files, index, folder)


def reader_of(kind: str) -> ModuleType:
    """Return the module whose `open_stored(path, index)` reads this kind of file."""
    return importlib.import_module(_READERS[kind]) if kind in _READERS else stack


def layout_needed(path: Path, subject: str) -> LayoutNeeded:
    """Return the request for a file's layout, with the best guess that its name, size or neighbours give."""
    size = path.stat().st_size
    guess = guess_layout(path)
    message = f"{subject}: it has no header; give its shape and type to read it as raw"
    for beside in filter(None, (find_companion(path, ".nhdr"), find_companion(path, ".mhd"))):
        with contextlib.suppress(InputError), open_volume(beside) as source:
            header = source.header
            if path in header.files:
                message = f"{subject}: it has no header; open {beside.name}, or give its shape and type"
                spacing = header.spacing if header.calibrated else None
                layout = RawLayout(header.shape, header.stored_dtype, 0, spacing)
                guess = guess_byte_order(path, layout) if layout.file_size == size else guess
    return LayoutNeeded(message, size, guess)
