"""Handing a file or folder to its format's module, and gathering the voxels that it gives."""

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
from echolume.formats.clip import errors_prefixed
from echolume.formats.memory import check_fits
from echolume.formats.signatures import partner, volume_kind
from echolume.formats.volume import Box, Progress, Volume, VolumeSource
from echolume.formats.volumes.raw import (
    LayoutNeeded,
    RawLayout,
    guess_layout,
    open_raw,
    with_likely_byte_order,
)
from echolume.formats.volumes.stored import Selection, StoredVolume

_OWN_MODULES = ("nifti", "nrrd", "metaimage", "mrc", "tiff", "npy", "dicom")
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
        Read the file as bare voxels.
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
    """As `read_volume`, but only headers are read. The source's `read(box)` gives any block of voxels."""
    stored, lock = _open(path, index, raw), threading.Lock()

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
    with contextlib.closing(parts()) as coming:
        for where, values in coming if block.size else ():
            block[where] = values
            done += values.size
            if progress:
                progress(done * len(block) // block.size, len(block))
    return block


def _open(path: str | os.PathLike[str], index: int, raw: RawLayout | None) -> StoredVolume:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not {type(path).__name__}")
    if not hasattr(index, "__index__"):
        raise InputError(f"the index must be a whole number, not {index!r}")
    if raw is not None and not isinstance(raw, RawLayout):
        raise InputError(f"raw must be a RawLayout, not {type(raw).__name__}")
    subject, index = os.fspath(path), operator.index(index)
    with errors_prefixed(subject):
        path = Path(os.path.abspath(path)) if Path(path).name in ("", "..") else Path(path).absolute()  # noqa: PTH100
        stored = _open_any(path, index, raw)
        if stored:
            files = tuple(dict.fromkeys((*[path] * path.is_file(), *stored.header.files)))
            name = stored.header.name or path.name
            return replace(
                stored, header=replace(stored.header, name=name, index=index, path=path, files=files)
            )
        needed = layout_needed(path, subject)
    raise needed


def _open_any(path: Path, index: int, raw: RawLayout | None) -> StoredVolume | None:
    """None if the file needs a layout."""
    if path.is_dir():
        module = "folder"
    elif path.stat().st_size == 0:
        raise InputError("the file is empty")
    elif raw:
        return open_raw(path, index, raw)
    elif (kind := volume_kind(path)) == "raw" or (kind is None and not path.suffix):
        return None
    elif kind is None:
        raise InputError(
            "it is not NIfTI, NRRD, MetaImage, MRC, TIFF, .npy or DICOM, or its header is cut short"
        )
    else:
        module = kind if kind in _OWN_MODULES else "stack"
    return reader_of(module).open_stored(path, index)


def reader_of(kind: str) -> ModuleType:
    """The module whose `open_stored(path, index)` reads this kind of file."""
    return importlib.import_module(f"echolume.formats.volumes.{kind}")


def layout_needed(path: Path, subject: str) -> LayoutNeeded:
    """The request for a file's layout, with the best guess that its name, size or neighbours give."""
    size, guess = path.stat().st_size, guess_layout(path)
    message = f"{subject}: it has no header; give its shape and type to read it as raw"
    for beside in filter(None, (partner(path, ".nhdr"), partner(path, ".mhd"))):
        with contextlib.suppress(InputError), open_volume(beside) as source:
            header = source.header
            if path in header.files:
                message = f"{subject}: it has no header; open {beside.name}, or give its shape and type"
                layout = RawLayout(
                    header.shape, header.stored_dtype, 0, header.spacing if header.calibrated else None
                )
                guess = with_likely_byte_order(path, layout) if layout.file_size == size else guess
    return LayoutNeeded(message, size, guess)
